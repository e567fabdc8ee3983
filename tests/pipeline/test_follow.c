/* --follow and --csv, through the whole pipeline. */
#include <signal.h>

#include "matchers/alignment/warp.h"
#include "tests/support/moving.h"
#include "tests/support/program.h"

#define MATCH                                                                                      \
    "patchstream match clip.y4m --model fast --keypoints 60 --set detector.double_below=0 "
#define TARGETS "--follow 146,26,48,48 --follow 205,165 --follow 200,40@60 "

static void need_clip(void)
{
    if (!ps_file_exists("clip.y4m"))
        save_moving_clip("clip.y4m");
}

static double member(const json_t *object, const char *name)
{
    CHECK(json_is_number(json_object_get(object, name)));
    return json_number_value(json_object_get(object, name));
}

static void expect_targets(const json_t *frames)
{
    AT_LEAST(json_array_size(frames), MOVING_FRAMES);
    for (int frame = 0; frame < MOVING_FRAMES; frame++) {
        const json_t *followed = field(frames, (size_t)frame, "followed");
        const ps_point truths[] = {card_view(frame).to, scene_point((ps_point){205, 165}, 0, frame),
                                   scene_point((ps_point){200, 40}, 60, PS_MAX(frame, 60))};
        assert_int_equal(json_array_size(followed), 3);
        for (int i = 0; i < 3; i++) {
            const json_t *target = json_array_get(followed, (size_t)i);
            const bool visible = json_is_true(json_object_get(target, "visible"));
            const float distance = i < 2        ? screen_distance(truths[i], frame)
                                   : frame < 60 ? -99
                                                : 99;
            CHECK(member(target, "id") == i);
            CHECK(json_array_size(json_object_get(target, "corners")) == (i ? 0 : 8));
            CHECK(fabsf(distance) < 34 || visible == (distance > 0));
            const ps_point got = {(float)member(target, "x"), (float)member(target, "y")};
            BETWEEN(ps_apart(got, truths[i]), 0, distance > 34 || i == 2 ? 1 : 45);
        }
    }
}

static const char *expect_row(const char *row, const json_t *record, double track, double x,
                              double y)
{
    const double wanted[] = {member(record, "frame"), member(record, "time"), track, x, y};
    for (int k = 0; k < PS_COUNT(wanted); k++) {
        char *end;
        CHECK(strtod(row, &end) == wanted[k] && *end == (k < 4 ? ',' : '\n'));
        row = end + 1;
    }
    return row;
}

/* The table must say just what the records say. */
static void expect_table(const char *path, const json_t *frames)
{
    static const char header[] = "frame,time,track,x,y\n";
    const char *row = read_file(path, NULL);
    CHECK(!strncmp(row, header, strlen(header)));
    row += strlen(header);
    CHECK(*row);
    for (size_t frame = 0; frame < json_array_size(frames); frame++) {
        const json_t *record = json_array_get(frames, frame),
                     *followed = field(frames, frame, "followed"),
                     *keys = field(frames, frame, "keypoints");
        for (size_t i = 0; i < json_array_size(followed); i++) {
            const json_t *target = json_array_get(followed, i);
            if (json_is_true(json_object_get(target, "visible")))
                row = expect_row(row, record, (double)i, member(target, "x"), member(target, "y"));
        }
        for (size_t j = 0; !followed && j < json_array_size(keys); j++)
            row = expect_row(row, record,
                             json_number_value(json_array_get(field(frames, frame, "tracks"), j)),
                             number_at(keys, j, 0), number_at(keys, j, 1));
    }
    CHECK(!*row);
}

TEST(targets_are_recorded_and_change_nothing_else)
{
    need_clip();
    expect_status(0, MATCH "--jsonl plain.jsonl --csv plain.csv --set pipeline.workers=1");
    expect_status(0, MATCH TARGETS "--jsonl a.jsonl --csv a.csv --set pipeline.workers=1");
    expect_status(0, MATCH TARGETS "--jsonl b.jsonl --set pipeline.workers=3");
    CHECK(same_contents("a.jsonl", "b.jsonl"));
    json_t *plain = read_frames("plain.jsonl"), *frames = read_frames("a.jsonl");
    expect_targets(frames);
    expect_table("a.csv", frames);
    expect_table("plain.csv", plain);
    for (size_t i = 0; i < MOVING_FRAMES; i++)
        CHECK(!json_object_del(json_array_get(frames, i), "followed"));
    CHECK(json_equal(plain, frames));
    json_decref(plain);
    json_decref(frames);
}

TEST(following_needs_no_geometry_and_no_alignment)
{
    need_clip();
    expect_status(0, MATCH TARGETS "--jsonl a.jsonl --config redetect --geometry none "
                                   "--reference first --set pipeline.split_extract=yes");
    json_t *frames = read_frames("a.jsonl");
    expect_targets(frames);
    json_decref(frames);
}

TEST(a_box_is_drawn_in_the_video)
{
    need_clip();
    expect_status(0, MATCH "--frames 3 --follow 146,26,48,48 --video a.mp4 && "
                           "ffmpeg -v error -i a.mp4 -frames 1 -f rawvideo -pix_fmt rgb24 a.rgb");
    const uint8_t *edge = (uint8_t *)read_file("a.rgb", NULL) + 3 * (74 * CLIP_WIDTH + 170);
    AT_LEAST(PS_MIN(edge[0], edge[2]) - edge[1], 60);
}

TEST(targets_and_rows_survive_killed_stages)
{
    /* The box and the point are behind the screen at the second kill. The clip is given twice,
     * so that the run outlasts the kills. */
    static const struct {
        int frame;
        const char *stage;
    } kills[] = {{8, "sink"}, {33, "match"}, {41, "decode"}, {52, "sink"}};
    need_clip();
    const pid_t pid = start("exec " MATCH TARGETS "--jsonl killed.jsonl --csv killed.csv "
                            "--set pipeline.window=2 --keypoints 400 --model default clip.y4m");
    for (int i = 0; i < PS_COUNT(kills); i++) {
        await_lines("killed.jsonl", kills[i].frame + 2);
        const pid_t victim = stage_pid(pid, kills[i].stage);
        CHECK(!kill(victim, SIGSTOP));
        if (!strcmp(kills[i].stage, "sink")) {
            /* As if it had got halfway through the rows of a frame that is not yet recorded. */
            FILE *table = fopen("killed.csv", "a");
            CHECK(table && fputs("139,1,0,2,3\n6", table) >= 0 && !fclose(table));
        }
        CHECK(!kill(victim, SIGKILL));
    }
    assert_int_equal(finish(pid), 0);
    json_t *frames = read_frames("killed.jsonl");
    expect_targets(frames);
    assert_int_equal(json_array_size(frames), 2 * MOVING_FRAMES);
    expect_table("killed.csv", frames);
    json_decref(frames);
}

TEST(mistakes_are_named_before_anything_is_written)
{
    need_clip();
    expect_refusal(2, "is not X,Y", MATCH "--follow 1,2,3 --csv no.csv");
    expect_refusal(2, "after the last frame, 4", MATCH "--follow 9,9@5 --frames 5 --csv no.csv");
    expect_refusal(2, "at most 10000", MATCH "--follow 9,9 --grid 100 --csv no.csv");
    expect_refusal(1, "outside frame 0, which is 240x180", MATCH "--follow 250,9 --csv no.csv");
    expect_refusal(2, "is an input", MATCH "--csv clip.y4m");
    expect_refusal(2, "two outputs", MATCH "--csv no.csv --jsonl ./no.csv");
    expect_refusal(2, "takes a file", MATCH "--csv -");
    expect_refusal(1, "cannot write /dev/full", MATCH "--csv /dev/full");
    CHECK(!ps_file_exists("no.csv"));
    expect_refusal(0, "target 1 was never followed",
                   MATCH "--start 65 --follow 9,9@4 --follow 9,9@5 --quiet");
}

TEST_MAIN(CASE(targets_are_recorded_and_change_nothing_else),
          CASE(following_needs_no_geometry_and_no_alignment), CASE(a_box_is_drawn_in_the_video),
          CASE(targets_and_rows_survive_killed_stages),
          CASE(mistakes_are_named_before_anything_is_written))
