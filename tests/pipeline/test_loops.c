/* match --loops. */
#include <signal.h>
#include <unistd.h>

#include "tests/support/pictures.h"
#include "tests/support/program.h"

#define MATCH "patchstream match --loops --model fast --keypoints 200" UNDOUBLED

enum {
    SCENE = 420,
    WIDTH = 240,
    HEIGHT = 180,
    SHOT = 12,
    FRAMES = 4 * SHOT,
    RETURN = 3 * SHOT,
    CAPTION = 40
};

static view view_at(int frame)
{
    const float t = (float)(frame % SHOT), turn = frame < RETURN ? 0 : 0.3f;
    return (view){{SCENE / 2.f + 3 * t - 30 * turn, SCENE / 2.f},
                  {WIDTH / 2.f, HEIGHT / 2.f},
                  1 + turn / 3,
                  turn + t / 100};
}

/* Four shots, of which the last comes back to the scene of the first. All have the same caption. */
static void save_shots(void)
{
    static ps_bytes file;
    if (!file.size) {
        ps_image scenes[4];
        for (int i = 0; i < PS_COUNT(scenes); i++)
            scenes[i] = dead_leaves(SCENE, SCENE, 1 + (uint64_t)i);
        ps_bytes_printf(&file, "YUV4MPEG2 W%d H%d F25:1 Ip A1:1 Cmono\n", WIDTH, HEIGHT);
        for (int frame = 0; frame < FRAMES; frame++) {
            const view v = view_at(frame);
            ps_bytes_puts(&file, "FRAME\n");
            ps_bytes_append(&file,
                            render(&scenes[frame / SHOT % 3], &v, WIDTH, HEIGHT - CAPTION).pixels,
                            WIDTH * (HEIGHT - CAPTION));
            for (int y = 0; y < CAPTION; y++)
                ps_bytes_append(&file, scenes[3].pixels + y * scenes[3].stride, WIDTH);
        }
    }
    write_file("shots.y4m", file.data, file.size);
}

static ps_point point_of(const json_t *frames, size_t frame, double index)
{
    const json_t *keypoints = field(frames, frame, "keypoints");
    CHECK((size_t)index < json_array_size(keypoints));
    return (ps_point){(float)number_at(keypoints, (size_t)index, 0),
                      (float)number_at(keypoints, (size_t)index, 1)};
}

/* Checks each loop against the truth, and returns how many there are. */
static int count_loops(const char *path, const char *kind)
{
    json_t *frames = read_frames(path);
    int count = 0;
    assert_int_equal(json_array_size(frames), FRAMES);
    for (size_t frame = 0; frame < FRAMES; frame++) {
        json_t *loop = field(frames, frame, "loop"), *matches;
        const char *fitted;
        int earlier;
        if (json_is_null(loop))
            continue;
        CHECK(!json_unpack(loop, "{sisos{ss}!}", "frame", &earlier, "matches", &matches, "geometry",
                           "kind", &fitted));
        CHECK(frame >= RETURN && earlier < SHOT && json_array_size(matches) >= 30);
        assert_string_equal(fitted, kind);
        const view then = view_at(earlier), now = view_at((int)frame);
        for (size_t k = 0; k < json_array_size(matches); k++) {
            const ps_point wanted = view_apply(
                               &now, view_undo(&then, point_of(frames, (size_t)earlier,
                                                               number_at(matches, k, 0)))),
                           got = point_of(frames, frame, number_at(matches, k, 1));
            BETWEEN(hypotf(got.x - wanted.x, got.y - wanted.y), 0, 5);
        }
        count++;
    }
    json_decref(frames);
    return count;
}

TEST(a_return_is_a_loop_whatever_the_workers)
{
    save_shots();
    expect_status(0, MATCH
                  "shots.y4m --geometry homography --jsonl one.jsonl --set pipeline.workers=1");
    const int loops = count_loops("one.jsonl", "homography");
    AT_LEAST(loops, 2);
    CHECK(strstr(read_file("err.txt", NULL), text("loops        %d\n", loops)));
    expect_status(0, MATCH
                  "shots.y4m --geometry homography --jsonl two.jsonl --set pipeline.workers=2");
    CHECK(same_contents("one.jsonl", "two.jsonl"));
}

TEST(the_oldest_places_are_forgotten)
{
    save_shots();
    expect_status(
        0, MATCH
        "shots.y4m --config redetect --geometry similarity --jsonl out.jsonl --set loops.places=6");
    AT_LEAST(count_loops("out.jsonl", "similarity"), 2);
    expect_status(0, MATCH "shots.y4m --config redetect --jsonl out.jsonl --set loops.places=2");
    assert_int_equal(count_loops("out.jsonl", ""), 0);
}

/* The learning rate is so high that descriptors of two versions would not match. */
TEST(places_outlast_the_weights)
{
    save_shots();
    expect_status(
        0,
        MATCH "shots.y4m --geometry homography --jsonl out.jsonl --learn run --set train.batch=8 "
              "--set mining.max_gap=3 --set mining.min_change=0 --set learn.updates_per_frame=0.3 "
              "--set learn.gate=no --set learn.held_out=32 --set learn.publish_every=2 "
              "--set learn.replay=200 --set rbm_training.share=0 --set pipeline.window=3 --set "
              "optimizer.rate=30");
    json_t *frames = read_frames("out.jsonl");
    CHECK(json_integer_value(field(frames, RETURN, "model")) >
          json_integer_value(field(frames, SHOT, "model")));
    json_decref(frames);
    AT_LEAST(count_loops("out.jsonl", "homography"), 2);
}

/* The last shot is held back until the stage has been killed. */
TEST(places_outlast_the_match_stage)
{
    save_shots();
    const int held = SHOT * (WIDTH * HEIGHT + (int)strlen("FRAME\n"));
    const pid_t group =
        start(text("{ head -c -%d shots.y4m; until [ -e go ]; do sleep 0.02; done; tail -c %d "
                   "shots.y4m; } | " MATCH "- --geometry homography --jsonl out.jsonl",
                   held, held));
    await_lines("out.jsonl", 2 * SHOT);
    CHECK(!kill(stage_pid(group, "match"), SIGKILL));
    write_text("go", "");
    assert_int_equal(finish(group), 0);
    AT_LEAST(count_loops("out.jsonl", "homography"), 2);
}

/* Films a long wall. Each row has a frame's place along it, its zoom, and the frame to which it
 * must close a loop, or -1. */
static void expect_loops_along_a_wall(const float (*rows)[3], int count)
{
    enum { WALL = 1400 };
    const ps_image wall = dead_leaves(WALL, SCENE, 1);
    ps_bytes file = {0};
    ps_bytes_printf(&file, "YUV4MPEG2 W%d H%d F1:1 Ip A1:1 Cmono\n", WIDTH, HEIGHT);
    for (int k = 0; k < count; k++) {
        const view v = {
            {rows[k][0], SCENE / 2.f}, {WIDTH / 2.f, HEIGHT / 2.f}, rows[k][1], 0.02f * (float)k};
        ps_bytes_puts(&file, "FRAME\n");
        ps_bytes_append(&file, render(&wall, &v, WIDTH, HEIGHT).pixels, WIDTH * HEIGHT);
    }
    write_file("wall.y4m", file.data, file.size);
    ps_bytes_free(&file);
    expect_status(
        0,
        "patchstream match wall.y4m --loops --keypoints 400 --set loops.gap=3 --jsonl out.jsonl");
    json_t *frames = read_frames("out.jsonl");
    for (int k = 0; k < count; k++) {
        const json_t *earlier = json_object_get(field(frames, (size_t)k, "loop"), "frame");
        assert_int_equal(earlier ? json_integer_value(earlier) : -1, (int)rows[k][2]);
    }
    json_decref(frames);
}

TEST(every_frame_of_a_fast_camera_is_searched)
{
    const float rows[][3] = {{200, 1, -1},  {340, 1, -1},  {480, 1, -1}, {620, 1, -1}, {900, 1, -1},
                             {1200, 1, -1}, {1060, 1, -1}, {350, 1, 1},  {490, 1, 2},  {630, 1, 3}};
    expect_loops_along_a_wall(rows, PS_COUNT(rows));
}

TEST(a_wide_view_that_stays_in_sight_holds_back_no_loop)
{
    const float rows[][3] = {{500, 0.55f, -1}, {340, 1, -1}, {500, 1, -1},
                             {660, 1, -1},     {500, 1, 1},  {345, 1, 1}};
    expect_loops_along_a_wall(rows, PS_COUNT(rows));
}

TEST_MAIN(CASE(a_return_is_a_loop_whatever_the_workers), CASE(the_oldest_places_are_forgotten),
          CASE(places_outlast_the_weights), CASE(places_outlast_the_match_stage),
          CASE(every_frame_of_a_fast_camera_is_searched),
          CASE(a_wide_view_that_stays_in_sight_holds_back_no_loop))
