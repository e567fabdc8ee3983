/* Mining, replay and augmentation. */
#include "api/models.h"
#include "descriptors/normalise.h"
#include "detectors/extractor.h"
#include "learners/pairs/augment.h"
#include "learners/pairs/miner.h"
#include "learners/pairs/replay.h"
#include "tests/support/pictures.h"

enum { FRAMES = 80, CUT = 45, BAR = 30, SIDE = 32, AREA = SIDE * SIDE };

typedef struct {
    int mined, right, far_apart, longest, across_bar, at_border;
    int flushed; /* of those mined, at the end of the clip */
    int outcomes;
    double value, square; /* sums over the outcomes */
} tally;

typedef ps_image frame_maker(const ps_image scenes[3], int frame);

/* A textured bar slides over the scene from the left. */
static int bar_edge(int64_t frame)
{
    return 5 * (int)frame - BAR;
}

static ps_image frame_of(const ps_image scenes[3], int frame)
{
    const view v = clip_view(frame);
    const ps_image picture = render(&scenes[frame >= CUT], &v, CLIP_WIDTH, CLIP_HEIGHT);
    for (int y = 0; y < CLIP_HEIGHT; y++)
        for (int x = PS_MAX(0, bar_edge(frame));
             frame < CUT && x < PS_MIN(CLIP_WIDTH, bar_edge(frame) + BAR); x++)
            ((uint8_t *)picture.pixels)[y * CLIP_WIDTH + x] =
                scenes[2].pixels[y * WORLD + x - bar_edge(frame)];
    return picture;
}

static void judge(const ps_mined_pairs *pairs, tally *t)
{
    for (const ps_pair_origin *o = pairs->origins; o < pairs->origins + pairs->count; o++) {
        const view before = clip_view((int)o->frames[0]), after = clip_view((int)o->frames[1]);
        const ps_keypoint *a = &o->keypoints[0], *b = &o->keypoints[1];
        const float into_bar = a->x - (float)bar_edge(o->frames[0]);
        ps_point truth = view_apply(&after, view_undo(&before, (ps_point){a->x, a->y}));
        if (o->frames[0] < CUT && into_bar >= 0 && into_bar < BAR)
            truth = (ps_point){(float)bar_edge(o->frames[1]) + into_bar, a->y};
        t->mined++;
        t->right += (o->frames[0] < CUT) == (o->frames[1] < CUT) &&
                    hypotf(truth.x - b->x, truth.y - b->y) < fmaxf(2, b->sigma);
        t->far_apart += o->frames[1] - o->frames[0] >= 10;
        t->longest = PS_MAX(t->longest, (int)(o->frames[1] - o->frames[0]));
        t->across_bar +=
            o->frames[1] < CUT && into_bar >= BAR && b->x < (float)bar_edge(o->frames[1]);
        for (const ps_keypoint *key = a; key <= b; key++)
            t->at_border += fminf(fminf(key->x, CLIP_WIDTH - key->x),
                                  fminf(key->y, CLIP_HEIGHT - key->y)) < 12 * key->sigma;
    }
    for (const ps_outcome *o = pairs->outcomes; o < pairs->outcomes + pairs->outcome_count; o++) {
        t->outcomes++;
        t->value += o->value;
        t->square += o->value * o->value;
    }
}

static tally mine(frame_maker *make, int frames, const char *setting)
{
    const ps_config *config = config_with("detector.keypoints=400", setting, NULL);
    const ps_image scenes[3] = {dead_leaves(WORLD, WORLD, 1), dead_leaves(WORLD, WORLD, 2),
                                dead_leaves(WORLD, WORLD, 3)};
    ps_model *model;
    ps_miner *miner;
    OK(ps_model_open(&model, "fast", &problem));
    CHECK(ps_model_patch_side(model) == SIDE);
    const ps_tracker_setup user = ps_tracker_setup_for(config, model, NULL);
    OK(ps_miner_create(&miner, &config->mining, &user, 0, &problem));
    tally t = {0};
    ps_mined_pairs pairs;
    for (int frame = 0; frame < frames; frame++) {
        OK(ps_miner_push(miner, &(ps_frame){.picture = make(scenes, frame)}, &pairs, &problem));
        judge(&pairs, &t);
    }
    OK(ps_miner_flush(miner, &pairs, &problem));
    judge(&pairs, &t);
    t.flushed = pairs.count;
    ps_miner_destroy(miner);
    ps_model_destroy(model);
    return t;
}

TEST(mined_pairs_are_right_through_occlusion_and_a_cut)
{
    const tally t = mine(frame_of, FRAMES, NULL);
    print_message("# %d pairs, %d right, %d ten frames apart or more, %d across the bar\n", t.mined,
                  t.right, t.far_apart, t.across_bar);
    AT_LEAST(t.mined, 400);
    AT_LEAST(t.right, 0.99 * t.mined);
    AT_LEAST(t.far_apart, 0.5 * t.mined);
    AT_LEAST(t.across_bar, 40);
    assert_int_equal(t.at_border, 0);
    AT_LEAST(t.outcomes, 500);
    NEAR(t.value / t.outcomes, 0, 1e-4);
    AT_LEAST(sqrt(t.square / t.outcomes), 0.2);
}

/* A still camera's noisy picture, over which patches of shade deepen by `dusk`. */
static ps_image still_view(const ps_image scenes[3], int frame, float dusk)
{
    const view v = clip_view(0);
    const ps_image picture = render(&scenes[0], &v, CLIP_WIDTH, CLIP_HEIGHT);
    ps_random random = {(uint64_t)frame};
    uint8_t *pixel = (uint8_t *)picture.pixels;
    for (int y = 0; y < CLIP_HEIGHT; y++)
        for (int x = 0; x < CLIP_WIDTH; x++, pixel++) {
            const float shade = dusk * (1 + sinf((float)x / 7) * sinf((float)y / 6)) / 2;
            *pixel = (uint8_t)ps_clampf((float)*pixel * (1 - shade) + ps_random_within(&random, 5),
                                        0, 255);
        }
    return picture;
}

static ps_image in_steady_light(const ps_image scenes[3], int frame)
{
    return still_view(scenes, frame, 0);
}

static ps_image at_dusk(const ps_image scenes[3], int frame)
{
    return still_view(scenes, frame, 0.02f * (float)frame);
}

TEST(a_still_camera_learns_from_changing_light_alone)
{
    assert_int_equal(mine(in_steady_light, 25, "mining.max_gap=10").mined, 0);
    const tally t = mine(at_dusk, 45, "mining.max_gap=10");
    AT_LEAST(t.mined, 40);
    AT_LEAST(t.longest, 40);
}

static ps_image with_many_cuts(const ps_image scenes[3], int frame)
{
    (void)scenes;
    const ps_image scene = dead_leaves(WORLD, WORLD, 10 + (uint64_t)frame / 4);
    const view v = clip_view(2 * (frame % 4));
    return render(&scene, &v, CLIP_WIDTH, CLIP_HEIGHT);
}

/* All twelve scenes lie within mining.coast of the end, but the tracker keeps the points of about
 * three. */
TEST(patches_are_not_held_for_tracks_that_are_forgotten)
{
    const tally t = mine(with_many_cuts, 48, "mining.min_change=0");
    print_message("# %d pairs, of which %d were held to the end\n", t.mined, t.flushed);
    AT_LEAST(t.mined, 500);
    BETWEEN(t.flushed, 1, 0.5 * t.mined);
}

TEST(a_long_source_does_not_crowd_out_a_short_one)
{
    enum { CAPACITY = 100, DRAWS = 4000 };
    ps_replay replay;
    ps_random random = {1};
    OK(ps_replay_open(&replay, CAPACITY, 8, &problem));
    uint8_t patches[2 * 16 * 16];
    for (int i = 0; i < 5000; i++) {
        const int source = i >= 1000 && i < 1030;
        ps_reservoir_add(replay.pairs, source, i, memset(patches, source, sizeof patches), &random);
    }
    assert_int_equal(ps_replay_count(&replay), CAPACITY);
    ps_batch batch = {.pairs = scratch(DRAWS, sizeof(ps_pair))};
    ps_replay_draw(&replay, DRAWS, &random, &batch);
    int from_short = 0;
    for (int i = 0; i < DRAWS; i++)
        from_short += *batch.pairs[i].patches[1];
    NEAR((double)from_short / DRAWS, 0.3, 0.03);
    ps_reservoir_destroy(replay.pairs);
}

/* The mean correlation of one augmented patch with its twin, and with the plain middle. */
static void augment(const ps_augment_config *config, double *with_twin, double *with_plain)
{
    enum { WIDE = 56, COUNT = 64 };
    const ps_image source = dead_leaves(WIDE, WIDE, 4);
    const ps_image middle = render(&source, &(view){{12, 12}, {0, 0}, 1, 0}, SIDE, SIDE);
    ps_pair pairs[COUNT];
    for (int i = 0; i < COUNT; i++)
        pairs[i] = (ps_pair){{source.pixels, source.pixels}, i};
    ps_augmenter augmenter;
    ps_thread_pool *pool;
    float *out = scratch((size_t)2 * COUNT * AREA, sizeof *out), plain[AREA];
    ps_augmenter_init(&augmenter, config, SIDE, PS_ISA_AUTO);
    OK(ps_thread_pool_create(&pool, 2, &problem));
    ps_augment_batch(&augmenter, &(ps_batch){pairs, COUNT, WIDE, PS_MINED_SPAN}, 1, pool, out);
    ps_thread_pool_destroy(pool);
    ps_patch_normalise(middle.pixels, AREA, plain);
    *with_twin = *with_plain = 0;
    for (int i = 0; i < COUNT; i++, out += 2 * AREA) {
        NEAR(ps_dot(out, out, AREA) / AREA, 1, 1e-3);
        *with_twin += ps_dot(out, out + AREA, AREA) / (AREA * COUNT);
        *with_plain += ps_dot(out, plain, AREA) / (AREA * COUNT);
    }
}

TEST(augmentation_changes_only_what_it_is_asked_to)
{
    double with_twin, with_plain;
    augment(&(ps_augment_config){0}, &with_twin, &with_plain);
    NEAR(with_plain, 1, 1e-3);
    augment(&(ps_augment_config){.flips = true}, &with_twin, &with_plain);
    NEAR(with_twin, 1, 1e-3);
    BETWEEN(with_plain, -0.2, 0.5);
    const ps_augment_config singly[] = {{.rotation = 0.3f}, {.zoom = 0.3f},     {.stretch = 0.3f},
                                        {.shift = 0.05f},   {.lighting = 0.7f}, {.blur = 1},
                                        {.noise = 0.5f},    {.sunlight = 1},    {.compression = 1}};
    for (int i = 0; i < PS_COUNT(singly); i++) {
        augment(&singly[i], &with_twin, &with_plain);
        BETWEEN(with_twin, 0.4, 0.998);
    }
}

TEST_MAIN(CASE(mined_pairs_are_right_through_occlusion_and_a_cut),
          CASE(a_still_camera_learns_from_changing_light_alone),
          CASE(patches_are_not_held_for_tracks_that_are_forgotten),
          CASE(a_long_source_does_not_crowd_out_a_short_one),
          CASE(augmentation_changes_only_what_it_is_asked_to))
