#include "learners/evaluation/metrics.h"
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

TEST_MAIN(CASE(fpr95_is_a_share_of_the_non_matching_pairs_and_counts_ties),
          CASE(the_interval_holds_the_figure_and_narrows_with_more_points))
