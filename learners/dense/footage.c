/* Chains that close a cycle in time.
 *
 * A segment starts with a grid of points. Flow takes each from frame to frame, until the segment is
 * long enough or most are lost, and then all the way back. A point that returns to where it began
 * was followed rightly, and its places are a label that no model had a say in. The small steps add
 * up to changes of view and light that one step could not bridge. */
#include "learners/dense/footage.h"

#include <string.h>

#include "core/luma.h"
#include "matchers/alignment/flow.h"

enum {
    MAX_LENGTH = 25,   /* of a segment, in frames */
    MAX_SEGMENTS = 16, /* of a clip */
    MAX_CLIPS = 256,
    GRID = 14, /* pixels between a segment's points */
    ALIGNMENT_STEPS = 4,
};

#define REACH 40.f     /* of flow, in pixels */
#define MIN_SCORE 0.7f /* of an alignment of two consecutive frames */
#define MAX_GAP 0.8f   /* between the two ends of a cycle, in pixels */
#define MIN_HELD 0.4f  /* the share of its points with which a segment goes on */

typedef struct {
    ps_segment segments[MAX_SEGMENTS];
    int count;
} clip;

/* A point of the open segment. */
typedef struct {
    ps_point places[MAX_LENGTH];
} chain;

struct ps_footage {
    ps_isa isa;
    clip clips[MAX_CLIPS];
    ps_footage_totals totals;
    /* Of the open clip: one segment in `interval` is kept, and `skip` frames are to pass first. */
    int interval, skip;
    /* The open segment. */
    ps_size size;
    int length, chain_count, started;
    uint8_t *frames[MAX_LENGTH];
    ps_pyramid pyramids[MAX_LENGTH];
    chain *chains;
    size_t chain_capacity;
};

int ps_footage_create(ps_footage **footage, ps_isa isa, ps_error *error)
{
    if (!(*footage = ps_alloc(1, sizeof **footage)))
        return PS_NO_MEMORY(error);
    (*footage)->isa = isa;
    (*footage)->interval = 1;
    return PS_OK;
}

static void free_segment(ps_segment *segment)
{
    free((void *)segment->views->pixels);
    free(segment->chains);
}

void ps_footage_destroy(ps_footage *footage)
{
    if (!footage)
        return;
    for (clip *c = footage->clips; c < footage->clips + MAX_CLIPS; c++)
        for (int i = 0; i < c->count; i++)
            free_segment(&c->segments[i]);
    for (int i = 0; i < MAX_LENGTH; i++) {
        free(footage->frames[i]);
        ps_pyramid_free(&footage->pyramids[i]);
    }
    free(footage->chains);
    free(footage);
}

/* Moves a point from one frame to the next, or returns false. */
static bool step(const ps_pyramid *from, const ps_pyramid *to, ps_point *point, ps_point guess,
                 float reach)
{
    ps_template patch;
    ps_warp warp = ps_warp_upright(*point, 1);
    if (!ps_template_cut(&patch, from, &warp, PS_AFFINE))
        return false;
    ps_flow(from, to, *point, 2, reach, &guess);
    warp.centre = ps_point_plus(*point, guess);
    const float score = ps_align(&patch, to, &warp, ALIGNMENT_STEPS);
    *point = warp.centre;
    return score > MIN_SCORE && ps_template_pins(&patch, score, 0) &&
           ps_pyramid_holds(to, *point, 3);
}

static bool closes_cycle(const ps_footage *footage, const chain *c)
{
    ps_point point = c->places[footage->length - 1];
    for (int i = footage->length - 1; i > 0; i--)
        if (!step(&footage->pyramids[i], &footage->pyramids[i - 1], &point, (ps_point){0, 0},
                  REACH))
            return false;
    return ps_apart(point, c->places[0]) < MAX_GAP;
}

/* Keeps every other segment, so that those of a long clip stay evenly spread. */
static void thin_out(ps_footage *footage, clip *c)
{
    for (int i = 0; i < c->count; i += 2) {
        free_segment(&c->segments[i]);
        c->segments[i / 2] = c->segments[i + 1];
    }
    c->count /= 2;
    footage->interval *= 2;
}

static int close_segment(ps_footage *footage, ps_error *error)
{
    clip *c = &footage->clips[footage->totals.clips];
    if (c->count == MAX_SEGMENTS)
        thin_out(footage, c);
    const ps_size size = footage->size;
    const size_t bytes = 3 * (size_t)size.width * size.height;
    const int kept[PS_SEGMENT_VIEWS] = {0, footage->length / 3, footage->length - 1};
    uint8_t *pixels = ps_alloc(PS_SEGMENT_VIEWS * bytes + 1, 1);
    ps_segment *segment = &c->segments[c->count];
    *segment =
        (ps_segment){.views = {{.pixels = pixels}},
                     .chains = ps_alloc((size_t)footage->chain_count, sizeof *segment->chains)};
    if (!pixels || !segment->chains) {
        free_segment(segment);
        return PS_NO_MEMORY(error);
    }
    for (int v = 0; v < PS_SEGMENT_VIEWS; v++)
        segment->views[v] = (ps_image){memcpy(pixels + v * bytes, footage->frames[kept[v]], bytes),
                                       size.width, size.height, 3 * (ptrdiff_t)size.width};
    for (int i = 0; footage->length > 1 && i < footage->chain_count; i++) {
        if (!closes_cycle(footage, &footage->chains[i]))
            continue;
        for (int v = 0; v < PS_SEGMENT_VIEWS; v++)
            segment->chains[segment->chain_count][v] = footage->chains[i].places[kept[v]];
        segment->chain_count++;
    }
    c->count++;
    footage->skip = (footage->interval - 1) * footage->length;
    footage->length = 0;
    return PS_OK;
}

static int start_chains(ps_footage *footage, ps_error *error)
{
    const int columns = footage->size.width / GRID, rows = footage->size.height / GRID;
    if (!ps_grow(&footage->chains, &footage->chain_capacity, (size_t)columns * rows, sizeof(chain)))
        return PS_NO_MEMORY(error);
    footage->chain_count = 0;
    for (int y = GRID / 2; y < rows * GRID; y += GRID)
        for (int x = GRID / 2; x < columns * GRID; x += GRID)
            footage->chains[footage->chain_count++].places[0] = (ps_point){(float)x, (float)y};
    return PS_OK;
}

static void extend_chains(ps_footage *footage, int now)
{
    int held = 0;
    for (int i = 0; i < footage->chain_count; i++) {
        ps_point *places = footage->chains[i].places;
        const ps_point guess = ps_point_minus(places[now - 1], places[PS_MAX(now - 2, 0)]);
        places[now] = places[now - 1];
        if (step(&footage->pyramids[now - 1], &footage->pyramids[now], &places[now], guess, REACH))
            footage->chains[held++] = footage->chains[i];
    }
    footage->chain_count = held;
    if (now == 1)
        footage->started = held;
}

static int take_frame(ps_footage *footage, const ps_image *rgb, ps_error *error)
{
    const ps_size size = footage->size;
    const size_t pixels = (size_t)size.width * size.height;
    uint8_t **frame = &footage->frames[footage->length];
    free(*frame);
    if (!(*frame = ps_alloc(pixels, 4)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_dense_reduce(rgb, 3, size, *frame, error));
    uint8_t *grey = *frame + 3 * pixels;
    for (size_t i = 0; i < pixels; i++)
        grey[i] = (uint8_t)ps_luma((*frame)[3 * i], (*frame)[3 * i + 1], (*frame)[3 * i + 2]);
    return ps_pyramid_build(&footage->pyramids[footage->length],
                            &(ps_image){grey, size.width, size.height, size.width}, 1, footage->isa,
                            error);
}

bool ps_footage_next(ps_footage *footage)
{
    footage->totals.frames++;
    footage->skip = PS_MAX(footage->skip, 0) - 1;
    return footage->skip < 0;
}

int ps_footage_add(ps_footage *footage, const ps_image *rgb, ps_error *error)
{
    if (footage->totals.clips == MAX_CLIPS)
        return PS_REFUSE(error, "the dense net learns from at most %d inputs at once", MAX_CLIPS);
    const ps_size size = ps_dense_size(rgb->width, rgb->height);
    if (footage->length &&
        (size.width != footage->size.width || size.height != footage->size.height))
        PS_TRY(close_segment(footage, error));
    footage->size = size;
    PS_TRY(take_frame(footage, rgb, error));
    if (!footage->length++)
        return start_chains(footage, error);
    extend_chains(footage, footage->length - 1);
    const bool ends = footage->length == MAX_LENGTH ||
                      (float)footage->chain_count <= MIN_HELD * (float)footage->started;
    return ends ? close_segment(footage, error) : PS_OK;
}

int ps_footage_end_clip(ps_footage *footage, ps_error *error)
{
    if (footage->length)
        PS_TRY(close_segment(footage, error));
    footage->interval = 1;
    footage->skip = 0;
    if (footage->totals.clips == MAX_CLIPS || !footage->clips[footage->totals.clips].count)
        return PS_OK;
    const clip *c = &footage->clips[footage->totals.clips++];
    footage->totals.segments += c->count;
    for (int i = 0; i < c->count; i++)
        footage->totals.chains += c->segments[i].chain_count;
    return PS_OK;
}

ps_footage_totals ps_footage_count(const ps_footage *footage)
{
    return footage->totals;
}

const ps_segment *ps_footage_draw(const ps_footage *footage, ps_random *random)
{
    const clip *c = &footage->clips[ps_random_below(random, footage->totals.clips)];
    return &c->segments[ps_random_below(random, c->count)];
}
