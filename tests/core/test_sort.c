#include "core/random.h"
#include "core/sort.h"
#include "tests/support/check.h"

TEST(merits_of_either_sign_fall_and_equal_ones_keep_their_order)
{
    enum { COUNT = 2000 };
    ps_random random = {1};
    ps_ranked *items = scratch(2 * (size_t)COUNT, sizeof *items);
    float *merits = scratch(COUNT, sizeof *merits);
    for (uint32_t i = 0; i < COUNT; i++) {
        merits[i] =
            ldexpf((float)ps_random_below(&random, 20) - 9.5f, ps_random_below(&random, 30) - 15) /
            3;
        items[i] = (ps_ranked){merits[i], i};
    }
    ps_sort_by_merit(items, COUNT);
    for (int k = 1; k < COUNT; k++) {
        CHECK(items[k].merit == merits[items[k].index]);
        CHECK(items[k - 1].merit > items[k].merit ||
              (items[k - 1].merit == items[k].merit && items[k - 1].index < items[k].index));
    }
}

TEST_MAIN(CASE(merits_of_either_sign_fall_and_equal_ones_keep_their_order))
