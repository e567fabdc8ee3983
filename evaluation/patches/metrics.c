/* FPR95: the threshold is the smallest distance that admits 95% of the matching pairs, and the
 * figure is the share of non-matching pairs at or below it. Ties count against the descriptor, so
 * a constant one scores 100. In the area under the ROC curve a tie counts half.
 *
 * The interval is a percentile bootstrap over points, not over pairs, because pairs that share a
 * point rise and fall together. A matching pair counts as often as its point is drawn, and a
 * non-matching pair as the product of its two points' draws.
 *
 * Rank-1: the share of matching pairs (a, b) in which b is strictly nearer to a than any patch of
 * another point in the gallery. */
#include "evaluation/patches/metrics.h"

#include <string.h>

#include "core/random.h"
#include "learners/matrix.h"

enum { RESAMPLES = 1000, BLOCK = 128 };

typedef struct {
    float distance;
    int a, b; /* points */
} weighed_pair;

static int nearest_first(const void *a, const void *b)
{
    const ps_scored_pair *first = a, *second = b;
    const int order = ps_ascending_floats(&first->distance, &second->distance);
    return order ? order : first->pair - second->pair;
}

/* NaN if the draws leave either kind of pair out. */
static double fpr95_under(const weighed_pair *pairs, int count, const uint8_t *draws,
                          float *threshold)
{
    int64_t matching = 0, others = 0, admitted = 0, mistaken = 0;
    for (const weighed_pair *p = pairs; p < pairs + count; p++) {
        matching += p->a == p->b ? draws[p->a] : 0;
        others += p->a == p->b ? 0 : draws[p->a] * draws[p->b];
    }
    *threshold = INFINITY;
    for (const weighed_pair *p = pairs; p < pairs + count && p->distance <= *threshold; p++) {
        admitted += p->a == p->b ? draws[p->a] : 0;
        mistaken += p->a == p->b ? 0 : draws[p->a] * draws[p->b];
        if (100 * admitted >= 95 * matching)
            *threshold = p->distance;
    }
    return matching && others ? 100.0 * (double)mistaken / (double)others : NAN;
}

static double roc_area(const weighed_pair *pairs, int count, int matching)
{
    double area = 0, nearer = 0;
    for (int i = 0; i < count;) {
        double tied[2] = {0};
        for (const float distance = pairs[i].distance; i < count && pairs[i].distance == distance;
             i++)
            tied[pairs[i].a == pairs[i].b]++;
        area += tied[0] * (nearer + tied[1] / 2);
        nearer += tied[1];
    }
    return 100 * area / ((double)matching * (count - matching));
}

static void bootstrap(const weighed_pair *pairs, int count, uint8_t *draws, int points,
                      uint64_t seed, ps_pair_metrics *metrics)
{
    float figures[RESAMPLES] = {(float)metrics->fpr95}, threshold;
    int kept = 1;
    ps_random random = {seed};
    for (int round = 1; round < RESAMPLES; round++) {
        memset(draws, 0, (size_t)points);
        for (int k = 0; k < points; k++)
            draws[ps_random_below(&random, points)]++;
        figures[kept] = (float)fpr95_under(pairs, count, draws, &threshold);
        kept += !isnan(figures[kept]);
    }
    qsort(figures, (size_t)kept, sizeof *figures, ps_ascending_floats);
    metrics->low = figures[kept / 40];
    metrics->high = figures[kept - 1 - kept / 40];
}

int ps_measure_pairs(const ps_scene *scene, ps_scored_pair *scored, uint64_t seed,
                     ps_pair_metrics *metrics, ps_error *error)
{
    const int count = scene->pair_count;
    if (!scene->match_count || scene->match_count == count)
        return PS_FAIL(error, "scoring needs both matching and non-matching pairs");
    for (int i = 0; i < count; i++)
        if (!isfinite(scored[i].distance))
            return PS_FAIL(error, "a distance is NaN or infinite");
    qsort(scored, (size_t)count, sizeof *scored, nearest_first);
    PS_SCRATCH(weighed_pair, pairs, count, error);
    PS_SCRATCH(uint8_t, draws, scene->point_count, error);
    for (int i = 0; i < count; i++) {
        const ps_labelled_pair *pair = &scene->pairs[scored[i].pair];
        pairs[i] =
            (weighed_pair){scored[i].distance, scene->points[pair->a], scene->points[pair->b]};
    }
    metrics->fpr95 = fpr95_under(pairs, count, memset(draws, 1, (size_t)scene->point_count),
                                 &metrics->threshold);
    metrics->roc_area = roc_area(pairs, count, scene->match_count);
    bootstrap(pairs, count, draws, scene->point_count, seed, metrics);
    return PS_OK;
}

typedef struct {
    const ps_scene *scene;
    const ps_descriptor_table *table;
    ps_labelled_pair *matches;
    float *norms; /* squared, of the gallery; NULL unless the metric is L2 */
    int *firsts;  /* for each block of matches: how many rank first, or -1 for want of memory */
} ranking;

/* `products` is a's with the gallery under L2, and rules out most patches at a glance. */
static bool ranks_first(const ranking *r, const ps_labelled_pair *match, const float *products)
{
    const ps_descriptor_table *table = r->table;
    const void *a = ps_table_row(table, match->a);
    const float distance = ps_distance(table->type, a, ps_table_row(table, match->b));
    const float norm = products ? ps_dot(a, a, (size_t)table->type.length) : 0;
    for (int other = 0; other < table->gallery; other++) {
        if (products &&
            0.999f * (norm + r->norms[other]) - 2 * products[other] > distance * distance)
            continue;
        const void *rival = ps_table_row(table, other);
        if (table->type.metric ==
            PS_METRIC_JENSEN_SHANNON) { /* by Pinsker's inequality, and without logarithms */
            const float l1 =
                ps_distance((ps_descriptor_type){PS_METRIC_L1, table->type.length}, a, rival);
            if (0.999f * l1 * l1 / 8 > distance)
                continue;
        }
        if (r->scene->points[other] != r->scene->points[match->a] &&
            ps_distance(table->type, a, rival) <= distance)
            return false;
    }
    return true;
}

static void rank_block(void *context, int block)
{
    const ranking *r = context;
    const ps_descriptor_table *table = r->table;
    const ps_labelled_pair *matches = r->matches + block * BLOCK;
    const int count = PS_MIN(BLOCK, r->scene->match_count - block * BLOCK),
              length = table->type.length;
    float *products =
        r->norms ? ps_alloc((size_t)count * (table->gallery + length), sizeof(float)) : NULL;
    if (r->norms && !products) {
        r->firsts[block] = -1;
        return;
    }
    if (products) {
        float *queries = products + (size_t)count * table->gallery;
        for (int i = 0; i < count; i++)
            memcpy(queries + i * length, ps_table_row(table, matches[i].a), sizeof(float) * length);
        ps_multiply(count, table->gallery, length, 1, queries, false, ps_table_row(table, 0), true,
                    0, products);
    }
    for (int i = 0; i < count; i++)
        r->firsts[block] +=
            ranks_first(r, &matches[i], products ? products + (size_t)i * table->gallery : NULL);
    free(products);
}

int ps_measure_rank1(const ps_scene *scene, const ps_descriptor_table *table, ps_thread_pool *pool,
                     double *rank1, ps_error *error)
{
    const bool l2 = table->type.metric == PS_METRIC_L2;
    const int blocks = ps_round_up(scene->match_count, BLOCK) / BLOCK;
    if (l2)
        PS_TRY(ps_blas_prepare(ps_thread_pool_size(pool), error));
    PS_SCRATCH(ps_labelled_pair, matches, scene->match_count, error);
    PS_SCRATCH(float, norms, table->gallery, error);
    PS_SCRATCH(int, firsts, blocks, error);
    for (int i = 0, count = 0; i < scene->pair_count; i++)
        if (scene->pairs[i].same)
            matches[count++] = scene->pairs[i];
    for (int patch = 0; l2 && patch < table->gallery; patch++)
        norms[patch] = ps_dot(ps_table_row(table, patch), ps_table_row(table, patch),
                              (size_t)table->type.length);
    ps_thread_pool_run(pool, rank_block,
                       &(ranking){scene, table, matches, l2 ? norms : NULL, firsts}, blocks);
    int sum = 0;
    for (int block = 0; block < blocks; block++) {
        if (firsts[block] < 0)
            return PS_NO_MEMORY(error);
        sum += firsts[block];
    }
    *rank1 = 100.0 * sum / scene->match_count;
    return PS_OK;
}
