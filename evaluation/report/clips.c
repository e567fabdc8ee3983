#include "evaluation/report/clips.h"

#include "evaluation/report/page.h"
#include "media/still.h"

enum { MOST_LINES = 60, GAP = 8 };

void ps_put_clip_verdict(ps_bytes *text, const ps_clip_result *r, const ps_clip_result *first)
{
    if (r->low > 0 || r->high < 0)
        ps_bytes_printf(text, "On %s, %s finds %.1f %s correct matches a pair than %s.", r->clip,
                        r->model, fabs(r->difference), r->low > 0 ? "more" : "fewer", first->model);
    else
        ps_bytes_printf(text, "On %s, there is no clear difference between %s and %s.", r->clip,
                        r->model, first->model);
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
    ps_page_element(page, "figcaption",
                    "%s, between frames %lld and %lld. Correct matches, in blue: %d; those that "
                    "the tracker does not confirm, in orange: %d.%s",
                    r->model, (long long)shown->frames[0], (long long)shown->frames[1], correct,
                    count - correct, step > 1 ? " Only some have a line." : "");
    ps_bytes_puts(page, "</figure>\n");
}

int ps_report_clips(const ps_clip_result *results, int count, int models, const char *path,
                    ps_error *error)
{
    ps_bytes page = {0}, verdict = {0};
    ps_page_begin(&page, "patchstream evaluation");
    for (int i = 0; i < count; i++) {
        if (i % models == 0)
            continue;
        verdict.size = 0;
        ps_put_clip_verdict(&verdict, &results[i], &results[i - i % models]);
        if (!(page.failed |= verdict.failed))
            ps_page_element(&page, "p", "%s", (const char *)verdict.data);
    }
    ps_page_table(&page,
                  (const char *[]){"Clip", "Model", "Pairs of frames", "Frames apart", "Matches",
                                   "Correct", "Difference", "95% interval", NULL});
    for (const ps_clip_result *r = results; r < results + count; r++) {
        ps_bytes_puts(&page, "<tr>");
        ps_page_element(&page, "td", "%s", r->clip);
        ps_page_element(&page, "td", "%s", r->model);
        ps_bytes_printf(&page, "<td>%d<td>%.1f<td>%.1f<td>%.1f", r->frame_pairs, r->gap, r->matches,
                        r->correct);
        if ((r - results) % models)
            ps_bytes_printf(&page, "<td>%+.1f<td>%+.1f to %+.1f</tr>\n", r->difference, r->low,
                            r->high);
        else
            ps_bytes_puts(&page, "<td><td></tr>\n");
    }
    ps_bytes_puts(&page, "</table><p>Figures are means for a pair of far-apart frames, which each "
                         "model matches by its descriptors alone. A match is correct if the "
                         "tracker agrees with it. The difference is in correct matches, from the "
                         "first model.</p>\n");
    for (int i = 0; i < count; i++) {
        if (i % models == 0)
            ps_page_element(&page, "h2", "The first pair of %s", results[i].clip);
        put_example(&page, &results[i], &results[i - i % models].example, i / models);
    }
    const int status = ps_page_save(&page, path, error);
    ps_bytes_free(&page);
    ps_bytes_free(&verdict);
    return status;
}
