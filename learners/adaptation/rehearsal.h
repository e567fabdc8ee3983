/* Generated footage, which stands in for the scenes that a learner is not shown. */
#pragma once

#include "learners/dense/pair.h"

typedef struct ps_dense_rehearsal ps_dense_rehearsal;

int ps_dense_rehearsal_create(ps_dense_rehearsal **rehearsal, ps_isa isa, ps_error *error);
void ps_dense_rehearsal_destroy(ps_dense_rehearsal *rehearsal);

/* Lends a new pair until the next call. */
const ps_dense_pair *ps_dense_rehearsal_draw(ps_dense_rehearsal *rehearsal, ps_random *random);
