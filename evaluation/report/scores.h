/* The table of what `eval` has measured, as text, as JSON or on a page. */
#pragma once

#include <string.h>

#include "core/text.h"

typedef enum { PS_AS_TEXT, PS_AS_JSON, PS_AS_HTML } ps_scores_form;

/* The first two name a row. A cell holds text, a number, an interval or null. */
typedef struct {
    const char *key, *heading;
    int decimals;
    bool difference; /* from the first model: it has a sign, and that model's rows have none */
} ps_column;

/* The columns end with a NULL key. A row may have more keys, which only JSON shows. */
typedef struct {
    const ps_column *columns;
    json_t *(*row)(const void *results, int index);
    const void *results;
    int count, models;
} ps_scores;

void ps_put_scores(ps_bytes *out, const ps_scores *scores, ps_scores_form form);

/* A model among others that were scored on one subject. */
typedef struct {
    const char *name;
    bool beaten; /* another is clearly better */
} ps_standing;

typedef ps_standing ps_standing_of(const void *results, int model, int models);

/* With three or more models, says which is best, or which tie. JSON gets nothing. */
void ps_put_best(ps_bytes *out, const char *subject, ps_standing_of *standing_of,
                 const void *results, int models, ps_scores_form form);

static inline json_t *ps_json_name(const char *name)
{
    return ps_json_string(name, strlen(name));
}
