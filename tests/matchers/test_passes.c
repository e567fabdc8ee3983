/* Joining the way forward and the way back, of one point whose true x is ten times the frame. */
#include "matchers/targets/passes.h"
#include "tests/support/check.h"

enum { FRAMES = 12, STEPS = 2 * FRAMES - 1 };

/* A letter a frame: q is a query, v visible and right, w visible and wrong, h hidden and far off,
 * d drifted by 2 pixels, and a space not started. */
static ps_followed place_of(char letter, int64_t frame)
{
    const ps_point at = {10.f * (float)frame, letter == 'w'   ? 90
                                              : letter == 'h' ? 50
                                              : letter == 'd' ? 2
                                                              : 0};
    const float confidence = letter == 'q' ? 1 : letter == 'h' ? 0.1f : letter == ' ' ? 0 : 0.9f;
    return (ps_followed){at, {at, at, at, at}, confidence, PS_POINT, letter != ' '};
}

static const ps_followed *joined(const char *forward, const char *back, int steps)
{
    static ps_followed path[FRAMES];
    const ps_target_list list = {&(ps_target){0}, .count = 1};
    float rows[STEPS][3];
    assert_int_equal(ps_target_row_size(&list), 3);
    for (int step = 0; step < steps; step++) {
        const int64_t frame = ps_frame_of_step(step, FRAMES);
        const ps_followed place = place_of((step < FRAMES ? forward : back)[frame], frame);
        ps_target_row_write(&list, &place, rows[step]);
    }
    OK(ps_join_passes(&list, *rows, steps, FRAMES, 256, &problem));
    for (int frame = 0; frame < FRAMES; frame++)
        ps_target_row_read(&list, rows[frame], &path[frame]);
    return path;
}

static void expect_true_path(const char *forward, const char *back, const char *visible)
{
    const ps_followed *path = joined(forward, back, STEPS);
    for (int frame = 0; frame < FRAMES; frame++) {
        NEAR(path[frame].centre.y, 0, 0.01);
        NEAR(path[frame].centre.x, 10 * frame, visible[frame] == 'v' ? 0.01 : 6);
        CHECK(ps_is_visible(&path[frame]) == (visible[frame] == 'v'));
    }
}

TEST(a_point_is_found_before_its_frame_and_on_both_sides_of_an_occlusion)
{
    expect_true_path("    qvvvvvvv", "vvvvqvvvvvvv", "vvvvvvvvvvvv");
    expect_true_path("qvvvhhhhhvvv", "qvhhhhhvvvvv", "vvvvhhhvvvvv");
    assert_int_equal(ps_frame_of_step(STEPS, FRAMES), -1);
}

TEST(the_pass_that_arrives_wrong_at_a_query_is_not_believed)
{
    expect_true_path("qvvwwwwwqvvv", "qvvvvvvvqvvv", "vvvvvvvvvvvv");
    expect_true_path("qvvvvvvvqvvv", "qwwwwvvvqvvv", "vvvvvvvvvvvv");
    expect_true_path("qvvvvvvvvvvv", "qwwwwwvvvvvv", "vvvvvvvvvvvv");
    expect_true_path("qvvvvhhhhhhq", "qhhhhvvvvvvq", "vvvvvvvvvvvv");
}

TEST(drift_is_taken_out_toward_a_correction)
{
    const ps_followed *path = joined("qddddddddddq", "qvvvvvvvvvvq", STEPS);
    for (int frame = 2; frame < FRAMES; frame++)
        CHECK(path[frame].centre.y < path[frame - 1].centre.y);
    BETWEEN(path[FRAMES - 2].centre.y, 0, 0.3);
}

TEST(a_way_back_that_was_cut_short_is_used_as_far_as_it_got)
{
    const ps_followed *path = joined("        qvvv", "vvvvvvvvqvvv", FRAMES + 5);
    for (int frame = 0; frame < FRAMES; frame++)
        CHECK(ps_is_visible(&path[frame]) == (frame >= 6) && path[frame].started == (frame >= 6));
}

TEST_MAIN(CASE(a_point_is_found_before_its_frame_and_on_both_sides_of_an_occlusion),
          CASE(the_pass_that_arrives_wrong_at_a_query_is_not_believed),
          CASE(drift_is_taken_out_toward_a_correction),
          CASE(a_way_back_that_was_cut_short_is_used_as_far_as_it_got))
