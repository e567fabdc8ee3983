/* The CSV file of --targets (docs/guide/following.md). */
#pragma once

#include "core/memory.h"
#include "matchers/targets/list.h"

/* Says whether a row's query will do, before it is added. */
typedef int ps_query_check(void *context, const ps_query *query, ps_error *error);

/* Adds its rows to the list. A row without a frame is of `first_frame`. Errors name the row. */
int ps_target_file_read(ps_target_list *list, const char *path, int64_t first_frame,
                        ps_query_check *check, void *context, ps_error *error);

/* Appends a name as a field that a spreadsheet shows as text, and that is read back as it was. */
void ps_put_csv_name(ps_bytes *text, const char *name);
