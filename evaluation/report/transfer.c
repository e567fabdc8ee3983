#include "evaluation/report/transfer.h"

#include <stdio.h>
#include <string.h>

#include "descriptors/normalise.h"
#include "evaluation/report/figures.h"
#include "evaluation/report/page.h"

enum { MAX_CONFUSED = 32, MAX_MEANS = 100, MEAN_SIDE = 32, EXAMPLES = 12 };

static json_t *row_of(const void *results, int index)
{
    const ps_transfer_result *r = (const ps_transfer_result *)results + index;
    return json_pack("{so so ss si sf s[ff] so?}", "pictures", ps_json_name(r->test->name), "model",
                     ps_json_name(r->name), "method", r->method.name, "count", r->test->count,
                     "accuracy", r->accuracy, "accuracy_interval", r->low, r->high, "clusters",
                     r->cluster_count ? json_integer(r->used_clusters) : NULL);
}

void ps_put_transfer_results(ps_bytes *out, const ps_transfer_result *results, int count,
                             ps_scores_form form)
{
    static const ps_column columns[] = {{"model", .heading = "model"},
                                        {"method", .heading = "method"},
                                        {"accuracy", "accuracy", .decimals = 2},
                                        {"accuracy_interval", "95% interval", .decimals = 2},
                                        {"clusters", .heading = "clusters"},
                                        {0}};
    ps_put_scores(out, &(ps_scores){columns, row_of, results, count, 1}, form);
}

static void put_confusion(ps_bytes *page, const ps_path_list *classes, const ps_transfer_result *r,
                          int count)
{
    if (classes->count > MAX_CONFUSED) {
        ps_page_element(page, "p", "Confusions are shown for up to %d classes.", MAX_CONFUSED);
        return;
    }
    /* The last column is for the pictures that have no answer. */
    int cells[MAX_CONFUSED][MAX_CONFUSED + 1] = {0}, totals[MAX_CONFUSED] = {0};
    int columns = classes->count;
    for (int i = 0; i < count; i++) {
        cells[r->truths[i]][r->answers[i] < 0 ? classes->count : r->answers[i]]++;
        totals[r->truths[i]]++;
        columns = r->answers[i] < 0 ? classes->count + 1 : columns;
    }
    ps_bytes_puts(page, "<figure><table><tr><th>Class<th>Pictures");
    for (int c = 0; c < columns; c++)
        ps_page_element(page, "th", "%s", c < classes->count ? classes->paths[c] : "no answer");
    for (int truth = 0; truth < classes->count; truth++) {
        ps_bytes_puts(page, "</tr>\n<tr>");
        ps_page_element(page, "th", "%s", classes->paths[truth]);
        ps_bytes_printf(page, "<td>%d", totals[truth]);
        for (int c = 0; c < columns; c++)
            if (cells[truth][c])
                ps_bytes_printf(page, "<td style=\"background:rgba(%s,%.2f)\">%d",
                                c == truth ? "0,114,178" : "213,94,0",
                                0.6 * sqrt((double)cells[truth][c] / totals[truth]),
                                cells[truth][c]);
            else
                ps_bytes_puts(page, "<td>");
    }
    ps_bytes_puts(page, "</tr></table><figcaption>A row is a true class, and a column is what its "
                        "pictures were taken for.</figcaption></figure>\n");
}

typedef struct {
    int cluster, size, answer;
} member;

static int largest_first(const void *a, const void *b)
{
    const member *x = a, *y = b;
    return x->size != y->size ? y->size - x->size : x->cluster - y->cluster;
}

static int by_answer(const void *a, const void *b)
{
    const member *x = a, *y = b;
    return x->answer != y->answer ? x->answer - y->answer : largest_first(a, b);
}

static int add_to_mean(float *mean, int size, const ps_pictures *test, int index, ps_error *error)
{
    uint8_t patch[PS_SCENE_AREA], small[MEAN_SIDE * MEAN_SIDE];
    PS_TRY(ps_pictures_read_patch(test, index, patch, error));
    ps_patch_reduce(patch, PS_SCENE_SIDE, small, MEAN_SIDE);
    for (int i = 0; i < PS_COUNT(small); i++)
        mean[i] += (float)small[i] / (float)size;
    return PS_OK;
}

static int put_means(ps_bytes *page, const ps_pictures *test, const ps_transfer_result *r,
                     ps_error *error)
{
    enum { AREA = MEAN_SIDE * MEAN_SIDE };
    PS_SCRATCH(member, shown, r->cluster_count, error);
    PS_SCRATCH(float, means, MAX_MEANS *AREA, error);
    int filled = 0;
    for (int i = 0; i < test->count; i++) {
        member *m = &shown[r->clusters[i]];
        filled += !m->size;
        *m = (member){r->clusters[i], m->size + 1, r->answers[i]};
    }
    const int count = PS_MIN(filled, MAX_MEANS);
    qsort(shown, (size_t)r->cluster_count, sizeof *shown, largest_first);
    qsort(shown, (size_t)count, sizeof *shown, by_answer);
    for (int m = 0; m < count; m++)
        for (int i = 0; i < test->count; i++)
            if (r->clusters[i] == shown[m].cluster)
                PS_TRY(add_to_mean(means + m * AREA, shown[m].size, test, i, error));
    ps_page_tiles(page, &(ps_tiles){means, count, MEAN_SIDE, AREA, 1, 10, 1, 0, PS_TILES_GREY},
                  "The mean test picture of %s%d clusters, in the order of their classes.",
                  count < filled ? "the largest " : "each of ", count);
    return PS_OK;
}

/* Pairs of one class, from all over the set. Returns their number. */
static int read_examples(const ps_pictures *test, uint8_t *patches, ps_error *error)
{
    int found = 0;
    for (int i = 0; i < test->count && found < EXAMPLES; i += test->count / EXAMPLES + 1) {
        int other = (i + 1) % test->count;
        while (test->labels[other] != test->labels[i])
            other = (other + 1) % test->count;
        uint8_t *pair = patches + 2 * PS_SCENE_AREA * found++;
        PS_TRY(ps_pictures_read_patch(test, i, pair, error));
        PS_TRY(ps_pictures_read_patch(test, other, pair + PS_SCENE_AREA, error));
    }
    return found;
}

static int put_model(ps_bytes *page, const ps_pictures *test, const ps_model *model,
                     ps_error *error)
{
    const ps_figures *figures = ps_figures_of(model);
    if (!figures)
        return PS_OK;
    ps_page_element(page, "h3", "What it has learned");
    if (!figures->examples)
        return figures->filters(page, model->weights, error);
    uint8_t patches[2 * EXAMPLES * PS_SCENE_AREA];
    const int count = read_examples(test, patches, error);
    PS_TRY(count);
    return figures->examples(page, model->weights, patches, count, error);
}

static int put_results(ps_bytes *page, const ps_pictures *training, const ps_pictures *test,
                       const ps_transfer_result *results, int methods, ps_error *error)
{
    ps_page_element(page, "h2", "Model %s", results->name);
    for (const ps_transfer_result *r = results; r < results + methods; r++) {
        ps_page_element(page, "h3", "%s", r->method.name);
        ps_bytes_puts(page, "<div class=\"row\">");
        put_confusion(page, &training->classes, r, test->count);
        if (r->cluster_count)
            PS_TRY(put_means(page, test, r, error));
        ps_bytes_puts(page, "</div>\n");
    }
    return put_model(page, test, results->model, error);
}

/* The results of one method, which are `step` apart. */
typedef struct {
    const ps_transfer_result *first;
    int step;
} method_results;

static ps_standing standing_of(const void *results, int model, int models)
{
    const method_results *all = results;
    const ps_transfer_result *own = all->first + model * all->step;
    ps_standing standing = {.name = own->name};
    for (int m = 0; m < models; m++)
        standing.beaten |= all->first[m * all->step].low > own->high;
    return standing;
}

int ps_report_transfer(const ps_pictures *training, const ps_pictures *test,
                       const ps_transfer_result *results, int models, int methods, const char *path,
                       ps_error *error)
{
    PS_SCOPED(ps_bytes) page = {0};
    ps_page_begin(&page, "patchstream evaluation");
    ps_page_element(&page, "p",
                    "%d pictures of %s, classified by %d of %s. Accuracy is in percent.",
                    test->count, test->name, training->count, training->name);
    for (int k = 0; k < methods; k++) {
        char subject[2 * PS_PATH_SIZE];
        (void)snprintf(subject, sizeof subject, "%s by %s", test->name, results[k].method.name);
        ps_put_best(&page, subject, standing_of, &(method_results){results + k, methods}, models,
                    PS_AS_HTML);
    }
    ps_put_transfer_results(&page, results, models * methods, PS_AS_HTML);
    for (int m = 0; m < models; m++)
        PS_TRY(put_results(&page, training, test, results + m * methods, methods, error));
    return ps_page_save(&page, path, error);
}
