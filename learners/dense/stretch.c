/* Flow takes a grid of points from frame to frame, and every few frames new points fill the cells
 * that have emptied, so that things which soon change, or come into view late, get chains too. Then
 * flow takes each chain back from its end. For as long as it retraces the way out, the chain closes
 * a cycle. Where it strays, the chain is cut in two, and the way back starts afresh.
 *
 * No model has a say in this, and no geometry, so moving things are followed as well as the scene.
 * A chain lives in a slot, and a slot is used again once its chain has ended. */
#include "learners/dense/stretch.h"

#include <string.h>

#include "core/random.h"
#include "learners/dense/frames.h"
#include "matchers/alignment/flow.h"

enum { SEED_INTERVAL = 3, SLOTS_A_CELL = 2, ALIGNMENT_STEPS = 4 };

#define REACH 40.f      /* of flow, in pixels */
#define NEAR_SCORE 0.9f /* of an alignment at the guess, which then needs no wider search */
#define MIN_SCORE 0.7f
#define MAX_GAP 1.f /* between the way out and the way back, in pixels */
#define FAIR_SHARE 0.3f

/* A slot in one frame. */
typedef struct {
    ps_point place;
    bool used, goes_on; /* to the next frame */
} node;

typedef struct {
    ps_point place, motion;
} way_back;

struct ps_stretch {
    ps_reduced_frames frames;
    int spacing, slots;
    ps_bytes nodes;   /* by frame */
    ps_bytes matches; /* room */
};

int ps_stretch_create(ps_stretch **stretch, int most, int spacing, ps_isa isa, ps_error *error)
{
    PS_ALLOC(*stretch, 1, error);
    **stretch = (ps_stretch){{most, .isa = isa}, .spacing = spacing};
    return PS_OK;
}

void ps_stretch_destroy(ps_stretch *s)
{
    if (!s)
        return;
    ps_reduced_frames_free(&s->frames);
    ps_bytes_free(&s->nodes);
    ps_bytes_free(&s->matches);
    free(s);
}

int ps_stretch_length(const ps_stretch *s)
{
    return s->frames.count;
}

void ps_stretch_clear(ps_stretch *s)
{
    s->frames.count = 0;
}

bool ps_stretch_takes(const ps_stretch *s, ps_size size)
{
    return ps_reduced_frames_take(&s->frames, size);
}

static node *nodes_of(const ps_stretch *s, int frame)
{
    return (node *)(void *)s->nodes.data + (size_t)frame * s->slots;
}

/* Moves a point to a neighbouring frame, or returns false. The guess is tried first, because the
 * wide windows of a search follow the background of a small thing. A wider patch is tried last, for
 * noisy and blurred footage. */
static bool step(const ps_stretch *s, int frame, int next, ps_point *point, ps_point motion)
{
    const ps_pyramid *from = ps_reduced_pyramid(&s->frames, frame),
                     *to = ps_reduced_pyramid(&s->frames, next);
    for (int attempt = 0; attempt < 3; attempt++) {
        ps_template patch;
        const float spacing = attempt < 2 ? 1 : 2;
        ps_warp warp = ps_warp_upright(*point, spacing);
        if (attempt == 1)
            ps_flow(from, to, *point, 2, REACH, &motion);
        if (!ps_template_cut(&patch, from, &warp, PS_AFFINE))
            continue;
        warp.centre = ps_point_plus(*point, motion);
        const float score = ps_align(&patch, to, &warp, ALIGNMENT_STEPS);
        if (score > (attempt ? MIN_SCORE : NEAR_SCORE) && ps_template_pins(&patch, score, 0)) {
            *point = warp.centre;
            /* A patch that overhangs the border is dragged by it. */
            return ps_pyramid_holds(to, *point, spacing * PS_TEMPLATE_SIDE / 2);
        }
    }
    return false;
}

static void extend(ps_stretch *s, int frame)
{
    node *last = nodes_of(s, frame - 1), *now = nodes_of(s, frame);
    const node *before = nodes_of(s, PS_MAX(frame - 2, 0));
    for (int i = 0; i < s->slots; i++) {
        if (!last[i].used)
            continue;
        const ps_point motion =
            before[i].goes_on ? ps_point_minus(last[i].place, before[i].place) : (ps_point){0, 0};
        now[i].place = last[i].place;
        now[i].used = last[i].goes_on = step(s, frame - 1, frame, &now[i].place, motion);
    }
}

static int seed(ps_stretch *s, int frame, const ps_mask *mask, ps_error *error)
{
    const int columns = s->frames.size.width / s->spacing,
              rows = s->frames.size.height / s->spacing;
    PS_SCRATCH(bool, taken, columns *rows, error);
    node *nodes = nodes_of(s, frame), *slot = nodes, *end = nodes + s->slots;
    for (const node *n = nodes; n < end; n++)
        if (n->used)
            taken[PS_MIN((int)n->place.y / s->spacing, rows - 1) * columns +
                  PS_MIN((int)n->place.x / s->spacing, columns - 1)] = true;
    const float width = (float)s->frames.size.width, height = (float)s->frames.size.height,
                half = (float)s->spacing / 2;
    ps_random random = {(uint64_t)frame};
    for (int cell = 0; cell < columns * rows; cell++) {
        const int column = cell % columns, row = cell / columns;
        /* Off the grid, or all would lie alike among the net's cells. */
        ps_point at = {(float)(2 * column + 1) * half, (float)(2 * row + 1) * half};
        at.x += ps_random_within(&random, half / 2);
        at.y += ps_random_within(&random, half / 2);
        while (slot < end && slot->used)
            slot++;
        if (slot < end && !taken[cell] &&
            !(mask &&
              ps_mask_touches(mask, (ps_point){(at.x - half) / width, (at.y - half) / height},
                              (ps_point){(at.x + half) / width, (at.y + half) / height})))
            *slot = (node){at, true, false};
    }
    return PS_OK;
}

static int make_room(ps_stretch *s, ps_size size, ps_error *error)
{
    s->slots = SLOTS_A_CELL * (size.width / s->spacing) * (size.height / s->spacing);
    s->nodes.size = s->matches.size = 0;
    return ps_bytes_extend(&s->nodes, sizeof(node) * s->slots * s->frames.most) &&
                   ps_bytes_extend(&s->matches, sizeof(ps_dense_match) * s->slots)
               ? PS_OK
               : PS_NO_MEMORY(error);
}

int ps_stretch_add(ps_stretch *s, const ps_image *picture, int channels, ps_size size,
                   const ps_mask *mask, ps_error *error)
{
    const int frame = s->frames.count;
    if (!frame)
        PS_TRY(make_room(s, size, error));
    PS_TRY(ps_reduced_frames_add(&s->frames, picture, channels, size, error));
    PS_TRY(ps_reduced_frames_build(&s->frames, frame, error));
    memset(nodes_of(s, frame), 0, sizeof(node) * s->slots);
    if (frame)
        extend(s, frame);
    return frame % SEED_INTERVAL ? PS_OK : seed(s, frame, mask, error);
}

int ps_stretch_close(ps_stretch *s, ps_error *error)
{
    PS_SCRATCH(way_back, ways, s->slots, error);
    for (int frame = s->frames.count - 1; frame > 0; frame--) {
        PS_TRY(ps_reduced_frames_build(&s->frames, frame - 1, error));
        node *now = nodes_of(s, frame), *earlier = nodes_of(s, frame - 1);
        for (int i = 0; i < s->slots; i++) {
            way_back *back = &ways[i];
            if (!earlier[i].goes_on)
                continue;
            if (!now[i].goes_on)
                *back = (way_back){now[i].place, {0, 0}};
            const ps_point from = back->place;
            earlier[i].goes_on = step(s, frame, frame - 1, &back->place, back->motion) &&
                                 ps_apart(back->place, earlier[i].place) < MAX_GAP;
            back->motion = ps_point_minus(back->place, from);
        }
    }
    return PS_OK;
}

static bool joins(const ps_stretch *s, int slot, int from, int to)
{
    for (int frame = PS_MIN(from, to); frame < PS_MAX(from, to); frame++)
        if (!nodes_of(s, frame)[slot].goes_on)
            return false;
    return from != to;
}

ps_frame_pair ps_stretch_pair(ps_stretch *s, int from, int to)
{
    ps_dense_match *matches = (void *)s->matches.data;
    ps_frame_pair pair = {{ps_reduced_frame(&s->frames, from), ps_reduced_frame(&s->frames, to)},
                          .matches = matches};
    for (int i = 0; i < s->slots; i++)
        if (joins(s, i, from, to))
            matches[pair.count++] =
                (ps_dense_match){.places = {nodes_of(s, from)[i].place, nodes_of(s, to)[i].place}};
    return pair;
}

int ps_stretch_span(ps_stretch *s, int least)
{
    int last = s->frames.count - 1;
    if (last > 0)
        least = PS_MAX((int)(FAIR_SHARE * (float)ps_stretch_pair(s, 0, 1).count), least);
    while (last > 1 && ps_stretch_pair(s, 0, last).count < least)
        last--;
    return last;
}
