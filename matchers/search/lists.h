/* Sorts two large sets of L2 descriptors into lists of like ones; private to nearest.c. */
#pragma once

#include "matchers/search/rounded.h"

enum { PS_LIST_SIZE = 256, PS_PROBES = 12 };

/* List l has members[starts[l]] up to members[starts[l + 1]], which are rising indices. */
typedef struct {
    int *starts, *members;
} ps_listing;

typedef struct {
    int count;
    ps_listing columns, rows; /* each column is in one list, and each row in PS_PROBES */
} ps_lists;

/* There must be at least PS_PROBES times PS_LIST_SIZE columns. Free it after a failure too. */
int ps_lists_build(ps_lists *lists, ps_descriptor_set columns, ps_descriptor_set rows, int length,
                   ps_isa isa, ps_error *error);
void ps_lists_free(ps_lists *lists);
PS_SCOPE_STRUCT(ps_lists, ps_lists_free)
