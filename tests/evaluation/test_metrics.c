#include "core/random.h"
#include "evaluation/patches/metrics.h"
#include "learners/paired.h"
#include "tests/support/pictures.h"

/* `count` matching pairs at 1, 2, ..., and as many others from `offset` + 1 on. */
static ps_pair_metrics measure(int count, float offset)
{
    ps_scene scene = {.point_count = count,
                      .pair_count = 2 * count,
                      .match_count = count,
                      .points = scratch((size_t)count, sizeof(int)),
                      .pairs = scratch(2 * (size_t)count, sizeof(ps_labelled_pair))};
    ps_scored_pair *scored = scratch(2 * (size_t)count, sizeof *scored);
    for (int i = 0; i < count; i++) {
        scene.points[i] = i;
        scene.pairs[2 * i] = (ps_labelled_pair){i, i, true};
        scene.pairs[2 * i + 1] = (ps_labelled_pair){7 * i % count, (7 * i + 1) % count, false};
        scored[2 * i] = (ps_scored_pair){(float)i + 1, 2 * i};
        scored[2 * i + 1] = (ps_scored_pair){(float)i + 1 + offset, 2 * i + 1};
    }
    ps_pair_metrics metrics;
    OK(ps_measure_pairs(&scene, scored, 1, &metrics, &problem));
    return metrics;
}

TEST(fpr95_is_a_share_of_the_non_matching_pairs_and_counts_ties)
{
    const ps_pair_metrics metrics = measure(100, 75);
    NEAR(metrics.threshold, 95, 0);
    NEAR(metrics.fpr95, 20, 1e-9);
    NEAR(metrics.roc_area, 100 - 25 * 25 / 2.0 / 100, 1e-9);
    NEAR(measure(30, 0).threshold, 29, 0); /* 28 would admit only 93% */
}

TEST(the_interval_holds_the_figure_and_narrows_with_more_points)
{
    const ps_pair_metrics few = measure(100, 75), many = measure(1600, 1200);
    CHECK(few.low < 20 && few.high > 20 && many.low < 20 && many.high > 20);
    BETWEEN((few.high - few.low) / (many.high - many.low), 3, 5.5);
}

/* How often the interval misses a true difference of 0, with groups whose cases are all alike. */
static double false_alarms(int groups, int cases, float chance)
{
    enum { TRIALS = 2000 };
    ps_random random = {1};
    int alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        ps_paired_sums sums = {0};
        for (int k = 0; k < groups; k++) {
            const int first = ps_random_unit(&random) < chance ? cases : 0;
            ps_paired_add(&sums, cases, first, ps_random_unit(&random) < chance ? cases : 0);
        }
        const ps_paired_result result = ps_paired_finish(&sums, 1);
        alarms += result.low > 0 || result.high < 0;
    }
    return (double)alarms / TRIALS;
}

TEST(a_paired_interval_is_wrong_once_in_twenty)
{
    BETWEEN(false_alarms(200, 1, 0.3f), 0.03, 0.065);
    BETWEEN(false_alarms(50, 8, 0.3f), 0.03, 0.065);
    BETWEEN(false_alarms(300, 1, 0.005f), 0, 0.05);
    ps_paired_sums sums = {0};
    for (int k = 0; k < 300; k++)
        ps_paired_add(&sums, 1, k < 40, k < 39);
    CHECK(ps_paired_finish(&sums, 1).high > 0);
    for (int k = 0; k < 12; k++)
        ps_paired_add(&sums, 1, 1, 0);
    CHECK(ps_paired_finish(&sums, 1).high < 0);
}

TEST_MAIN(CASE(a_paired_interval_is_wrong_once_in_twenty),
          CASE(fpr95_is_a_share_of_the_non_matching_pairs_and_counts_ties),
          CASE(the_interval_holds_the_figure_and_narrows_with_more_points))
