#include "evaluation/report/scores.h"

#include <stdio.h>

#include "core/basics.h"

enum { MAX_COLUMNS = 12, NUMBER_SIZE = 64 };

static const char *cell_text(const ps_column *column, const json_t *row, bool first_model,
                             char room[NUMBER_SIZE])
{
    const json_t *value = json_object_get(row, column->key), *low = json_array_get(value, 0),
                 *high = json_array_get(value, 1);
    const int decimals = column->decimals;
    if (json_is_string(value))
        return json_string_value(value);
    if (!json_is_number(low ? low : value) || (column->difference && first_model))
        return "-";
    const int length = snprintf(room, NUMBER_SIZE / 2, column->difference ? "%+.*f" : "%.*f",
                                decimals, json_number_value(low ? low : value));
    if (high && length < NUMBER_SIZE / 2)
        (void)snprintf(room + length, NUMBER_SIZE / 2,
                       column->difference ? " to %+.*f" : " to %.*f", decimals,
                       json_number_value(high));
    return room;
}

/* Row -1 has the headings. */
static const char *text_at(const ps_scores *s, const json_t *rows, int row, int column,
                           char room[NUMBER_SIZE])
{
    return row < 0 ? s->columns[column].heading
                   : cell_text(&s->columns[column], json_array_get(rows, (size_t)row),
                               row % s->models == 0, room);
}

static void put_text(ps_bytes *out, const ps_scores *s, const json_t *rows)
{
    int widths[MAX_COLUMNS] = {0};
    char room[NUMBER_SIZE];
    for (int r = -1; r < s->count; r++)
        for (int c = 0; s->columns[c].key; c++)
            widths[c] = PS_MAX(widths[c], (int)strlen(text_at(s, rows, r, c, room)));
    for (int r = -1; r < s->count; r++)
        for (int c = 0; s->columns[c].key; c++)
            ps_bytes_printf(out, "%*s%s", c < 2 ? -widths[c] : widths[c],
                            text_at(s, rows, r, c, room), s->columns[c + 1].key ? "  " : "\n");
}

/* On a narrow screen each row becomes a block, with a heading beside each cell. */
static void put_html(ps_bytes *page, const ps_scores *s, const json_t *rows)
{
    char room[NUMBER_SIZE];
    ps_bytes_puts(page, "<table class=\"blocks\">");
    for (int r = -1; r < s->count; r++) {
        ps_bytes_puts(page, "<tr>");
        for (int c = 0; s->columns[c].key; c++) {
            ps_bytes_printf(page, "<%s data-heading=\"%s\">", r < 0 ? "th" : "td",
                            s->columns[c].heading);
            ps_put_html_text(page, text_at(s, rows, r, c, room));
        }
        ps_bytes_puts(page, "</tr>\n");
    }
    ps_bytes_puts(page, "</table>\n");
}

void ps_put_scores(ps_bytes *out, const ps_scores *s, ps_scores_form form)
{
    json_t *rows = json_array();
    for (int r = 0; r < s->count; r++)
        out->failed |= json_array_append_new(rows, s->row(s->results, r)) != 0;
    if (form == PS_AS_JSON) {
        char *text = json_dumps(rows, JSON_COMPACT | JSON_REAL_PRECISION(6));
        if (!(out->failed |= !text))
            ps_bytes_printf(out, "{\"results\":%s}\n", text);
        free(text);
    } else {
        (form == PS_AS_TEXT ? put_text : put_html)(out, s, rows);
    }
    json_decref(rows);
}

void ps_put_best(ps_bytes *out, const char *subject, ps_standing_of *standing_of,
                 const void *results, int models, ps_scores_form form)
{
    if (models < 3 || form == PS_AS_JSON)
        return;
    int unbeaten = 0;
    for (int m = 0; m < models; m++)
        unbeaten += !standing_of(results, m, models).beaten;
    PS_SCOPED(ps_bytes) text = {0};
    ps_bytes_printf(&text, "On %s, ", subject);
    for (int m = 0, left = unbeaten; m < models; m++) {
        const ps_standing standing = standing_of(results, m, models);
        left -= !standing.beaten;
        if (!standing.beaten)
            ps_bytes_printf(&text, "%s%s", standing.name, left > 1 ? ", " : left ? " and " : " ");
    }
    ps_bytes_puts(&text, !unbeaten           ? "no model is best: each is beaten by another."
                         : unbeaten == 1     ? "is best."
                         : unbeaten < models ? "tie for best."
                                             : "tie.");
    if ((out->failed |= text.failed))
        return;
    if (form == PS_AS_TEXT) {
        ps_bytes_printf(out, "%s\n", (const char *)text.data);
        return;
    }
    ps_bytes_puts(out, "<p><b>");
    ps_put_html_text(out, (const char *)text.data);
    ps_bytes_puts(out, "</b></p>\n");
}
