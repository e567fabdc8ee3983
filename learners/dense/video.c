/* Some videos have a cut: to a later time and another view, perhaps by way of a few frames of
 * something else. The search is told of only some cuts, as a file does not mark its own. */
#include "learners/dense/video.h"

#include "core/luma.h"
#include "learners/dense/animation.h"
#include "matchers/dense/search.h"

enum {
    WIDTH = 320,
    HEIGHT = 208,
    PIXELS = WIDTH * HEIGHT,
    FRAMES = 32,
    POINTS = 40,
    FEW_POINTS = 6,
    MAX_INTERLUDE = 10
};

#define TRAVEL 130.f
#define SPARSE_SHARE 0.1f /* of the videos, whose points have hardly any companions */
#define SPOT_SHARE 0.35f
#define ZOOM_SHARE 0.4f
#define DISGUISE_SHARE 0.15f
#define CUT_SHARE 0.2f
#define CLUSTER 14.f /* the farthest that a point of a cluster is from the one before */
#define CUT_SHIFT 70.f

typedef struct {
    const ps_video_watcher *watcher;
    ps_animation animation, interlude;
    ps_dense_search *search;
    ps_pyramid pyramids[2];
    struct {
        ps_mark mark;
        ps_dense_point *point;
        ps_point truth;
        bool visible;
    } points[POINTS];
    int count;
    _Alignas(16) float canvas[PIXELS * PS_CANVAS_FLOATS];
    uint8_t rgb[3 * PIXELS], grey[PIXELS], fronts[PIXELS];
} video;

static void show_candidate(void *context, const ps_dense_point *point,
                           const ps_candidate *candidate)
{
    const video *v = context;
    for (int i = 0; i < v->count; i++)
        if (v->points[i].point == point)
            v->watcher->candidate(v->watcher->context, candidate, v->points[i].truth,
                                  v->points[i].visible);
}

static int show_frame(video *v, const ps_animation *animation, float time, int number, bool follows,
                      ps_isa isa, ps_error *error)
{
    ps_animation_draw(animation, time, v->canvas, v->rgb, v->fronts);
    for (int i = 0; i < PIXELS; i++)
        v->grey[i] = (uint8_t)ps_luma(v->rgb[3 * i], v->rgb[3 * i + 1], v->rgb[3 * i + 2]);
    ps_pyramid *pyramid = &v->pyramids[number % 2];
    PS_TRY(ps_pyramid_build(pyramid, &(ps_image){v->grey, WIDTH, HEIGHT, WIDTH}, 1, isa, error));
    for (int i = 0; number && i < v->count; i++)
        v->points[i].visible =
            animation == &v->animation &&
            ps_animation_locate(animation, v->points[i].mark, time, &v->points[i].truth);
    const ps_dense_frame frame = {{v->rgb, WIDTH, HEIGHT, 3 * (ptrdiff_t)WIDTH},
                                  3,
                                  pyramid,
                                  follows ? &v->pyramids[(number + 1) % 2] : NULL};
    return ps_dense_search_step(v->search, &frame, error);
}

/* Points that are close together go wrong together, and the reader must learn that. */
static ps_mark choose_mark(const video *v, int index, float clustering, ps_random *random)
{
    if (index && ps_random_unit(random) < clustering) {
        ps_mark mark = v->points[index - 1].mark;
        mark.texel.x += ps_random_within(random, CLUSTER);
        mark.texel.y += ps_random_within(random, CLUSTER);
        if (ps_animation_locate(&v->animation, mark, 0, &(ps_point){0, 0}))
            return mark;
    }
    return ps_animation_pick(&v->animation, 0, v->rgb, v->fronts, random);
}

static int play(video *v, const ps_footage *footage, ps_isa isa, ps_random *random, ps_error *error)
{
    const ps_size size = {WIDTH, HEIGHT};
    ps_animation_invent(&v->animation, footage, size, TRAVEL, random);
    if (ps_random_unit(random) < ZOOM_SHARE)
        v->animation.camera.zoom.size = 0.3f + 0.5f * ps_random_unit(random);
    while (ps_random_unit(random) < SPOT_SHARE)
        ps_animation_add_spot(&v->animation, random);
    ps_animation_invent(&v->interlude, footage, size, TRAVEL, random);
    /* What hides a point, or takes its scene's place, is often of the same stuff. */
    if (ps_random_unit(random) < DISGUISE_SHARE)
        for (int i = 1; i < v->animation.count; i++)
            ps_sprite_disguise(&v->animation.sprites[i], v->animation.sprites, random);
    if (ps_random_below(random, 3)) {
        v->interlude = v->animation;
        for (ps_sprite *sprite = v->interlude.sprites;
             sprite < v->interlude.sprites + v->interlude.count; sprite++) {
            ps_sprite_disguise(sprite, sprite, random);
            sprite->movement.centre.x += ps_random_within(random, TRAVEL);
            sprite->movement.angle += ps_random_within(random, PS_PI);
        }
    }
    const int cut =
        ps_random_unit(random) < CUT_SHARE ? 1 + ps_random_below(random, FRAMES / 2) : FRAMES;
    const int back = cut + PS_MAX(ps_random_below(random, 2 * MAX_INTERLUDE) - MAX_INTERLUDE, 0);
    const bool told = !ps_random_below(random, 3);
    const float clustering = ps_random_within(random, 0.9f);
    v->count = ps_random_unit(random) < SPARSE_SHARE ? FEW_POINTS : POINTS;
    PS_TRY(show_frame(v, &v->animation, 0, 0, false, isa, error));
    for (int i = 0; i < v->count; i++) {
        v->points[i].mark = choose_mark(v, i, clustering, random);
        ps_animation_locate(&v->animation, v->points[i].mark, 0, &v->points[i].truth);
        PS_TRY(ps_dense_search_add(v->search, v->points[i].truth, &v->points[i].point, error));
    }
    for (int number = 1, skipped = 0; number < FRAMES; number++) {
        if (number == back) {
            skipped = ps_random_below(random, FRAMES);
            v->animation.camera.centre.x += ps_random_within(random, CUT_SHIFT);
            v->animation.camera.centre.y += ps_random_within(random, CUT_SHIFT);
        }
        PS_TRY(show_frame(v, number >= cut && number < back ? &v->interlude : &v->animation,
                          (float)(number + skipped), number,
                          !told || (number != cut && number != back), isa, error));
    }
    return PS_OK;
}

int ps_dense_video_follow(const ps_dense_model *model, const ps_footage *footage, ps_isa isa,
                          uint64_t seed, const ps_video_watcher *watcher, ps_error *error)
{
    video *v = ps_alloc(1, sizeof *v);
    if (!v)
        return PS_NO_MEMORY(error);
    v->watcher = watcher;
    int status = ps_dense_search_create(&v->search, model, isa, error);
    if (!status) {
        ps_dense_search_watch(v->search, show_candidate, v);
        status = play(v, footage, isa, &(ps_random){seed}, error);
    }
    ps_dense_search_destroy(v->search);
    ps_pyramid_free(&v->pyramids[0]);
    ps_pyramid_free(&v->pyramids[1]);
    free(v);
    return status;
}
