#include "evaluation/report/clips.h"

#include <stdio.h>

#include "evaluation/report/page.h"
#include "media/still.h"

enum { MOST_LINES = 60, GAP = 8 };

static json_t *row_of(const void *results, int index)
{
    const ps_clip_result *r = (const ps_clip_result *)results + index;
    return json_pack("{so so si sf sf sf sf s[o?o?] sf sf s[o?o?]}", "clip", ps_json_name(r->clip),
                     "model", ps_json_name(r->model), "pairs", r->frame_pairs, "gap", r->gap,
                     "matches", r->matches, "correct", r->correct, "difference", r->difference,
                     "difference_interval", json_real(r->low), json_real(r->high), "held", r->held,
                     "held_difference", r->held_difference, "held_difference_interval",
                     json_real(r->held_low), json_real(r->held_high));
}

/* In words: how a model compares with the first of its clip. */
static void put_verdict(ps_bytes *out, const ps_clip_result *r, const ps_clip_result *first,
                        ps_scores_form form)
{
    char text[3 * PS_PATH_SIZE], matches[64] = "", points[64] = "";
    if (r->low > 0 || r->high < 0)
        (void)snprintf(matches, sizeof matches, "finds %.1f %s correct matches a pair",
                       fabs(r->difference), r->low > 0 ? "more" : "fewer");
    if (r->held_low > 0 || r->held_high < 0)
        (void)snprintf(points, sizeof points, "holds %.1f %s of each 100 points",
                       fabs(r->held_difference), r->held_low > 0 ? "more" : "fewer");
    if (*matches || *points)
        (void)snprintf(text, sizeof text, "On %s, %s %s%s%s than %s.", r->clip, r->model, matches,
                       *matches && *points ? " and " : "", points, first->model);
    else
        (void)snprintf(text, sizeof text, "On %s, there is no clear difference between %s and %s.",
                       r->clip, r->model, first->model);
    if (form == PS_AS_HTML)
        ps_page_element(out, "p", "%s", text);
    else
        ps_bytes_printf(out, "%s\n", text);
}

static ps_standing standing_of(const void *results, int model, int models)
{
    (void)models;
    const ps_clip_result *r = (const ps_clip_result *)results + model;
    return (ps_standing){r->model, r->beaten};
}

void ps_put_clip_results(ps_bytes *out, const ps_clip_result *results, int count, int models,
                         ps_scores_form form)
{
    static const ps_column columns[] = {{"clip", .heading = "clip"},
                                        {"model", .heading = "model"},
                                        {"pairs", .heading = "pairs"},
                                        {"gap", "apart", .decimals = 1},
                                        {"matches", "matches", .decimals = 1},
                                        {"correct", "correct", .decimals = 1},
                                        {"difference", "difference", 1, true},
                                        {"difference_interval", "95% interval", 1, true},
                                        {"held", "held %", .decimals = 1},
                                        {"held_difference", "difference", 1, true},
                                        {"held_difference_interval", "95% interval", 1, true},
                                        {0}};
    ps_put_scores(out, &(ps_scores){columns, row_of, results, count, models}, form);
    for (int i = 0; i < count && form != PS_AS_JSON; i++)
        if (i % models)
            put_verdict(out, &results[i], &results[i - i % models], form);
        else
            ps_put_best(out, results[i].clip, standing_of, &results[i], models, form);
}

/* `shown` has the pictures, which are written once for all the models of clip number `clip`. */
static void put_example(ps_bytes *page, const ps_clip_result *r, const ps_clip_example *shown,
                        int clip)
{
    const ps_image *pictures = shown->pictures;
    const bool stacked = pictures[0].width > 2 * pictures[0].height;
    const int left = stacked ? 0 : pictures[0].width + GAP,
              top = stacked ? pictures[0].height + GAP : 0;
    const int width = PS_MAX(pictures[0].width, left + pictures[1].width);
    ps_bytes_printf(page, "<figure><svg role=\"img\" width=\"1140\" viewBox=\"0 0 %d %d\">", width,
                    PS_MAX(pictures[0].height, top + pictures[1].height));
    for (int end = 0; end < 2; end++) {
        if (shown != &r->example) {
            ps_bytes_printf(page, "<use href=\"#clip%d-%d\"/>", clip, end);
            continue;
        }
        ps_bytes_printf(
            page, "<image id=\"clip%d-%d\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" href=\"",
            clip, end, end * left, end * top, pictures[end].width, pictures[end].height);
        ps_put_png_url(page, &pictures[end]);
        ps_bytes_puts(page, "\"/>");
    }
    const ps_judged_match *matches = (const void *)r->example.matches.data;
    const int count = (int)(r->example.matches.size / sizeof *matches),
              step = count / MOST_LINES + 1;
    int correct = 0;
    for (int k = 0; k < count; k++) {
        const ps_judged_match *m = &matches[k];
        correct += m->correct;
        const ps_point a = {m->from.x + 0.5f, m->from.y + 0.5f},
                       b = {(float)left + m->to.x + 0.5f, (float)top + m->to.y + 0.5f};
        const char *colour = m->correct ? "#56b4e9" : "#ff6a00";
        ps_bytes_printf(page,
                        "<path d=\"M%.1f %.1fh0M%.1f %.1fh0\" stroke=\"%s\" stroke-width=\"%.1f\" "
                        "stroke-linecap=\"round\"/>",
                        a.x, a.y, b.x, b.y, colour, width / 200.0);
        if (k % step == 0)
            ps_bytes_printf(
                page, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"%.2f\"/>", a.x,
                a.y, b.x, b.y, colour, width / 900.0);
    }
    ps_bytes_puts(page, "</svg>");
    ps_page_element(
        page, "figcaption",
        "%s, between frames %lld and %lld of the input. Correct matches, in blue: %d; those that "
        "the tracker does not confirm, in orange: %d.%s",
        r->model, (long long)shown->frames[0], (long long)shown->frames[1], correct,
        count - correct, step > 1 ? " Only some have a line." : "");
    ps_bytes_puts(page, "</figure>\n");
}

int ps_report_clips(const ps_clip_result *results, int count, int models, const char *path,
                    ps_error *error)
{
    PS_SCOPED(ps_bytes) page = {0};
    ps_page_begin(&page, "patchstream evaluation");
    ps_put_clip_results(&page, results, count, models, PS_AS_HTML);
    ps_bytes_puts(&page,
                  "<p>Figures are means for a pair of far-apart frames, which each model matches "
                  "by its descriptors alone. A match is correct if the tracker agrees with it. A "
                  "tracked point is held if the dense net finds it in one jump. Differences are "
                  "from the first model.</p>\n");
    for (int i = 0; i < count; i++) {
        if (i % models == 0)
            ps_page_element(&page, "h2", "The first pair of %s", results[i].clip);
        put_example(&page, &results[i], &results[i - i % models].example, i / models);
    }
    return ps_page_save(&page, path, error);
}
