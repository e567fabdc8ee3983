#include "evaluation/report/evaluation.h"

#include <stdio.h>
#include <string.h>

#include "evaluation/report/figures.h"
#include "evaluation/report/page.h"

enum { CURVE_POINTS = 200, BINS = 60, MISTAKES = 8, EXAMPLES = 12 };

#define LEAST_FPR 0.01f

static json_t *row_of(const void *results, int index)
{
    const ps_evaluation *e = (const ps_evaluation *)results + index;
    const ps_pair_metrics *m = &e->metrics;
    return json_pack(
        "{so so si so? so? s[o?o?] so? ss sI so?}", "scene", ps_json_name(e->scene->name), "model",
        ps_json_name(e->name), "pairs", e->scene->pair_count, "fpr95", json_real(m->fpr95), "rank1",
        json_real(e->rank1), "fpr95_interval", json_real(m->low), json_real(m->high), "roc_area",
        json_real(m->roc_area), "distance", e->distance, "bytes", (json_int_t)e->descriptor_bytes,
        "patches_per_second", e->patches_per_second > 0 ? json_real(e->patches_per_second) : NULL);
}

void ps_put_evaluations(ps_bytes *out, const ps_evaluation *results, int count, ps_scores_form form)
{
    static const ps_column columns[] = {{"scene", .heading = "scene"},
                                        {"model", .heading = "model"},
                                        {"pairs", .heading = "pairs"},
                                        {"fpr95", "FPR95", .decimals = 2},
                                        {"fpr95_interval", "95% interval", .decimals = 2},
                                        {"rank1", "rank-1", .decimals = 1},
                                        {"roc_area", "ROC area", .decimals = 2},
                                        {"bytes", .heading = "bytes"},
                                        {"patches_per_second", .heading = "patches/s"},
                                        {0}};
    ps_put_scores(out, &(ps_scores){columns, row_of, results, count, 1}, form);
}

static ps_standing standing_of(const void *results, int model, int models)
{
    const ps_evaluation *all = results;
    ps_standing standing = {.name = all[model].name};
    for (int m = 0; m < models; m++)
        standing.beaten |= all[m].metrics.high < all[model].metrics.low;
    return standing;
}

void ps_page_verdicts(ps_bytes *page, const ps_evaluation *results, int models)
{
    ps_put_best(page, results->scene->name, standing_of, results, models, PS_AS_HTML);
    for (const ps_evaluation *e = results + 1; e < results + models; e++) {
        const ps_evaluation *better = e->metrics.fpr95 < results->metrics.fpr95 ? e : results,
                            *worse = better == e ? results : e;
        if (better->metrics.high < worse->metrics.low)
            ps_page_element(page, "p",
                            "On %s, %s is better than %s: its FPR95 is %.2f against %.2f.",
                            e->scene->name, better->name, worse->name, better->metrics.fpr95,
                            worse->metrics.fpr95);
        else
            ps_page_element(
                page, "p",
                "On %s, the intervals of %s and %s overlap, so neither is shown to be better.",
                e->scene->name, results->name, e->name);
    }
}

static bool is_match(const ps_evaluation *e, int rank)
{
    return e->scene->pairs[e->scored[rank].pair].same;
}

/* The best true positive rate at each of evenly spaced logarithms of the false one. */
static void trace_roc(const ps_evaluation *e, ps_point *points)
{
    const int count = e->scene->pair_count, matching = e->scene->match_count;
    int rank = 0, seen[2] = {0}, admitted = 0;
    for (int k = 0; k < CURVE_POINTS; k++) {
        const float rate = LEAST_FPR * powf(100 / LEAST_FPR, (float)k / (CURVE_POINTS - 1));
        const int allowed = (int)(rate / 100 * (float)(count - matching) + 0.01f);
        for (; rank < count && seen[0] + !is_match(e, rank) <= allowed; rank++) {
            seen[is_match(e, rank)]++;
            if (rank + 1 == count || e->scored[rank + 1].distance > e->scored[rank].distance)
                admitted = seen[1]; /* no threshold parts tied pairs */
        }
        points[k] = (ps_point){rate, 100 * (float)admitted / (float)matching};
    }
}

static int put_roc(ps_bytes *page, const ps_evaluation *results, int models, ps_error *error)
{
    PS_SCRATCH(ps_series, series, models, error);
    PS_SCRATCH(ps_point, points, models * CURVE_POINTS, error);
    for (int m = 0; m < models; m++) {
        trace_roc(&results[m], points + m * CURVE_POINTS);
        series[m] =
            (ps_series){results[m].name, points + m * CURVE_POINTS, CURVE_POINTS, PS_SERIES_LINE};
    }
    ps_page_plot(page,
                 &(ps_plot){"ROC curves.",
                            "non-matching pairs admitted, %",
                            "matching pairs admitted, %",
                            {LEAST_FPR, 0},
                            {100, 100},
                            true,
                            NAN},
                 series, models);
    return PS_OK;
}

static void put_histograms(ps_bytes *page, const ps_evaluation *e)
{
    /* The last thousandth goes into the last bin, so that a few outliers do not set the scale. */
    const int count = e->scene->pair_count,
              totals[2] = {count - e->scene->match_count, e->scene->match_count};
    const float low = fminf(e->scored[0].distance, 0);
    float width = fmaxf(e->scored[count - 1 - count / 1000].distance - low, 1e-6f) / BINS;
    if (!strcmp(e->distance, ps_metric_name(PS_METRIC_HAMMING)))
        width = ceilf(width);
    float shares[2][BINS] = {0}, tallest = 0;
    for (int rank = 0; rank < count; rank++) {
        const int bin = (int)ps_clampf((e->scored[rank].distance - low) / width, 0, BINS - 1);
        tallest = fmaxf(tallest,
                        shares[is_match(e, rank)][bin] += 100 / (float)totals[is_match(e, rank)]);
    }
    ps_point outlines[2][2 * BINS + 2];
    for (int kind = 0; kind < 2; kind++)
        for (int edge = 0; edge <= BINS; edge++) {
            outlines[kind][2 * edge] =
                (ps_point){low + width * (float)edge, edge ? shares[kind][edge - 1] : 0};
            outlines[kind][2 * edge + 1] =
                (ps_point){low + width * (float)edge, edge < BINS ? shares[kind][edge] : 0};
        }
    const ps_series series[] = {{"matching", outlines[1], 2 * BINS + 2, PS_SERIES_FILLED},
                                {"non-matching", outlines[0], 2 * BINS + 2, PS_SERIES_FILLED}};
    ps_page_plot(page,
                 &(ps_plot){"Distances; the dashes are the threshold.",
                            e->distance,
                            "pairs, %",
                            {low, 0},
                            {low + BINS * width, 1.05f * tallest},
                            false,
                            e->metrics.threshold},
                 series, 2);
}

static int read_pair(const ps_scene *scene, int pair, uint8_t *sheet, uint8_t *patches,
                     ps_error *error)
{
    const int both[] = {scene->pairs[pair].a, scene->pairs[pair].b};
    for (int k = 0; k < 2; k++) {
        PS_TRY(ps_scene_read_sheet(scene, both[k] / PS_SHEET_PATCHES, sheet, error));
        memcpy(patches + k * PS_SCENE_AREA, sheet + both[k] % PS_SHEET_PATCHES * PS_SCENE_AREA,
               PS_SCENE_AREA);
    }
    return PS_OK;
}

typedef struct {
    uint8_t sheet[PS_SHEET_PATCHES * PS_SCENE_AREA], patches[2 * EXAMPLES * PS_SCENE_AREA];
} workspace;

static int put_mistakes(ps_bytes *page, const ps_evaluation *e, bool misses, workspace *w,
                        ps_error *error)
{
    int found = 0;
    float first = 0, last = 0;
    for (int i = 0; i < e->scene->pair_count && found < MISTAKES; i++) {
        const int rank = misses ? e->scene->pair_count - 1 - i : i;
        if (is_match(e, rank) != misses)
            continue;
        last = e->scored[rank].distance;
        first = found ? first : last;
        PS_TRY(read_pair(e->scene, e->scored[rank].pair, w->sheet,
                         w->patches + 2 * PS_SCENE_AREA * found++, error));
    }
    char caption[128];
    (void)snprintf(caption, sizeof caption, "%s, at %.4g to %.4g",
                   misses ? "The worst misses: the farthest matching pairs"
                          : "The worst false matches: the nearest non-matching pairs",
                   first, last);
    ps_page_pairs(page, w->patches, found, PS_SCENE_SIDE, MISTAKES / 2, caption);
    return PS_OK;
}

static int put_scene(ps_bytes *page, const ps_evaluation *results, int models, workspace *w,
                     ps_error *error)
{
    ps_page_element(page, "h2", "Scene %s", results->scene->name);
    PS_TRY(put_roc(page, results, models, error));
    for (const ps_evaluation *e = results; e < results + models; e++) {
        ps_page_element(page, "h3", "%s", e->name);
        ps_bytes_puts(page, "<div class=\"row\">");
        put_histograms(page, e);
        ps_bytes_puts(page, "<div>");
        PS_TRY(put_mistakes(page, e, false, w, error));
        PS_TRY(put_mistakes(page, e, true, w, error));
        ps_bytes_puts(page, "</div></div>\n");
    }
    return PS_OK;
}

static int put_model(ps_bytes *page, const ps_evaluation *e, workspace *w, ps_error *error)
{
    const ps_figures *figures = e->model ? ps_figures_of(e->model) : NULL;
    if (!figures)
        return PS_OK;
    ps_page_element(page, "h2", "Model %s", e->name);
    if (!figures->examples)
        return figures->filters(page, e->model->weights, error);
    /* Matching pairs from the middle of the ranking: they show a change, and a fair one. */
    int found = 0;
    for (int rank = 0, seen = 0; rank < e->scene->pair_count && found < EXAMPLES; rank++)
        if (is_match(e, rank) && seen++ >= e->scene->match_count / 2)
            PS_TRY(read_pair(e->scene, e->scored[rank].pair, w->sheet,
                             w->patches + 2 * PS_SCENE_AREA * found++, error));
    return figures->examples(page, e->model->weights, w->patches, found, error);
}

int ps_report_evaluations(const ps_evaluation *results, int scenes, int models, const char *path,
                          ps_error *error)
{
    PS_SCRATCH(workspace, w, 1, error);
    PS_SCOPED(ps_bytes) page = {0};
    ps_page_begin(&page, "patchstream evaluation");
    for (int s = 0; s < scenes; s++)
        ps_page_verdicts(&page, results + s * models, models);
    ps_put_evaluations(&page, results, scenes * models, PS_AS_HTML);
    ps_bytes_puts(&page,
                  "<p>Figures are in percent. FPR95 is the share of non-matching pairs under the "
                  "threshold that admits 95% of matching ones: lower is better. Rank-1 is how "
                  "often a patch's match is its nearest. Speed is that of one core.</p>\n");
    for (int s = 0; s < scenes; s++)
        PS_TRY(put_scene(&page, results + s * models, models, w, error));
    for (int m = 0; m < models; m++)
        PS_TRY(put_model(&page, &results[m], w, error));
    return ps_page_save(&page, path, error);
}
