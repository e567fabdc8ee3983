/* A user's program, which knows only the released header. It reads the members of the structs, so
 * that one which moved gives a wrong value. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/release/0.1.0/patchstream.h"

#define SETTINGS                                                                                   \
    "detector.keypoints = 150\ndetector.double_below = 0\nmatcher.geometry = homography\n"         \
    "train.batch = 16\nmining.max_gap = 4\nmining.min_change = 0\nlearn.held_out = 32\n"           \
    "learn.replay = 500\nlearn.gate = no\nrbm_training.share = 0\n"

enum { SIDE = 320, WIDTH = 240, HEIGHT = 180, STEP = 3, FRAMES = 12, DIMENSION = 96 };

static uint8_t world[SIDE][SIDE];
static ps_message why;

#define EXPECT(condition) expect(condition, __LINE__, #condition)

static void expect(int holds, int line, const char *condition)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: not so: %s (%s)\n", line, condition, why.text);
    exit(EXIT_FAILURE);
}

static int random_below(int limit)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (int)(state >> 16) % limit;
}

static void draw_squares(void)
{
    for (int i = 0; i < 3000; i++) {
        const int side = 4 + random_below(12), grey = random_below(256);
        const int left = random_below(SIDE - side), top = random_below(SIDE - side);
        for (int y = top; y < top + side; y++)
            memset(&world[y][left], grey, (size_t)side);
    }
}

/* The picture moves left by STEP pixels a frame. */
static ps_grey_image frame(int index)
{
    return (ps_grey_image){&world[0][STEP * index], WIDTH, HEIGHT, SIDE};
}

static ps_feature_set *extract(ps_engine *engine, int index)
{
    const ps_grey_image image = frame(index);
    ps_feature_set *set;
    EXPECT(!ps_engine_extract(engine, &image, &set, &why));
    EXPECT(set->count > 100 && set->count <= 150 && set->dimension == DIMENSION && !set->binary);
    for (const ps_feature *f = set->features; f < set->features + set->count; f++) {
        EXPECT(f->x >= 0 && f->x < WIDTH && f->y >= 0 && f->y < HEIGHT);
        EXPECT(f->sigma > 1 && fabsf(f->angle) < 6.3f && f->response != 0 &&
               fabsf(f->response) < 1);
    }
    return set;
}

static float distance_of(const ps_feature_set *a, const ps_feature_set *b,
                         const ps_correspondence *match)
{
    const float *p = (const float *)a->descriptors + match->first * DIMENSION,
                *q = (const float *)b->descriptors + match->second * DIMENSION;
    float square = 0;
    for (int k = 0; k < DIMENSION; k++)
        square += (p[k] - q[k]) * (p[k] - q[k]);
    return sqrtf(square);
}

static void match_two_frames(ps_engine *engine)
{
    ps_feature_set *a = extract(engine, 0), *b = extract(engine, 3);
    ps_match_set *set;
    EXPECT(!ps_engine_match(engine, a, b, &set, &why));
    EXPECT(set->count > 50 && set->fits == PS_FITS_HOMOGRAPHY);
    EXPECT(fabs(set->matrix[2] / set->matrix[8] + 3 * STEP) < 1);
    for (const ps_correspondence *m = set->matches; m < set->matches + set->count; m++) {
        const ps_feature p = a->features[m->first], q = b->features[m->second];
        EXPECT(hypotf(p.x - 3 * STEP - q.x, p.y - q.y) < 4);
        EXPECT(fabsf(m->distance - distance_of(a, b, m)) < 0.02f);
    }
    ps_match_set_free(set);
    ps_feature_set_free(a);
    ps_feature_set_free(b);
}

static void learn_and_adopt(ps_engine *engine)
{
    ps_learner *learner;
    EXPECT(!ps_learner_open(&learner, "run", "fast", SETTINGS, &why));
    for (int i = 0; i <= FRAMES; i++) {
        const ps_grey_image image = frame(i);
        EXPECT(!ps_learner_feed(learner, i < FRAMES ? &image : NULL, &why));
    }
    EXPECT(ps_learner_pairs(learner) >= 16);
    EXPECT(!ps_learner_train(learner, 3, &why) && !ps_learner_save(learner, &why));
    ps_feature_set *before = extract(engine, 0);
    EXPECT(!ps_engine_adopt(engine, learner, &why));
    ps_learner_close(learner);
    ps_feature_set *after = extract(engine, 0);
    EXPECT(distance_of(before, after, &(ps_correspondence){0}) > 0);
    ps_feature_set_free(before);
    ps_feature_set_free(after);
}

/* A message that is too long must be cut to the size that this program gave it. */
static void fail_at_length(void)
{
    struct {
        ps_message why;
        char after[4096];
    } guarded = {0};
    char name[2000] = "";
    memset(name, 'x', sizeof name - 1);
    ps_engine *engine;
    EXPECT(ps_engine_open(&engine, name, NULL, &guarded.why) == -1 && !engine);
    EXPECT(*guarded.why.text && !*guarded.after);
}

int main(void)
{
    draw_squares();
    fail_at_length();
    ps_engine *engine;
    EXPECT(!ps_engine_open(&engine, "fast", SETTINGS, &why));
    match_two_frames(engine);
    learn_and_adopt(engine);
    match_two_frames(engine);
    ps_engine_close(engine);
    return puts(ps_version()) < 0;
}
