/* The frames go through a stretch, whose chains of flow close a cycle in time. Their small steps
 * add up to changes of view and light that one step could not bridge. Three frames of each stretch
 * are kept, as far apart as a fair share of its chains reach. */
#include "learners/dense/footage.h"

#include <string.h>

#include "learners/dense/stretch.h"

enum {
    LENGTH = 25,       /* of a stretch, in frames */
    SPACING = 14,      /* of its chains, in pixels */
    MAX_SEGMENTS = 16, /* of a clip */
    MAX_CLIPS = 256,
};

typedef struct {
    ps_segment segments[MAX_SEGMENTS];
    int count;
} clip;

struct ps_footage {
    clip clips[MAX_CLIPS];
    ps_footage_totals totals;
    /* Of the open clip: one stretch in `interval` is kept, and `skip` frames are to pass first. */
    int interval, skip;
    ps_stretch *stretch;
};

int ps_footage_create(ps_footage **out, ps_isa isa, ps_error *error)
{
    ps_footage *footage;
    PS_ALLOC(footage, 1, error);
    footage->interval = 1;
    PS_RETURN_NEW(out, footage, ps_footage_destroy,
                  ps_stretch_create(&footage->stretch, LENGTH, SPACING, isa, error));
}

static void free_segment(ps_segment *segment)
{
    free((void *)segment->views->pixels);
    for (int i = 0; i < PS_COUNT(segment->pairs); i++)
        free((void *)segment->pairs[i].matches);
}

void ps_footage_destroy(ps_footage *footage)
{
    if (!footage)
        return;
    for (clip *c = footage->clips; c < footage->clips + MAX_CLIPS; c++)
        for (int i = 0; i < c->count; i++)
            free_segment(&c->segments[i]);
    ps_stretch_destroy(footage->stretch);
    free(footage);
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

/* The segment is zeroed, and may be partly filled after a failure. */
static int fill_segment(ps_segment *segment, ps_stretch *stretch, ps_error *error)
{
    enum { LAST = PS_SEGMENT_VIEWS - 1 };
    const int span = ps_stretch_span(stretch, 1), kept[PS_SEGMENT_VIEWS] = {0, span / 3, span};
    const ps_image first = ps_stretch_pair(stretch, 0, 0).views[0];
    const size_t bytes = (size_t)first.stride * first.height;
    uint8_t *pixels;
    PS_ALLOC(pixels, PS_SEGMENT_VIEWS * bytes + 1, error);
    for (int v = 0; v < PS_SEGMENT_VIEWS; v++) {
        segment->views[v] = ps_stretch_pair(stretch, kept[v], kept[v]).views[0];
        segment->views[v].pixels = memcpy(pixels + v * bytes, segment->views[v].pixels, bytes);
    }
    for (int v = 0; v < LAST; v++) {
        const ps_frame_pair pair = ps_stretch_pair(stretch, kept[v], span);
        ps_dense_match *matches;
        PS_ALLOC(matches, (size_t)pair.count, error);
        memcpy(matches, pair.matches, sizeof *matches * pair.count);
        segment->pairs[v] =
            (ps_frame_pair){{segment->views[v], segment->views[LAST]}, matches, pair.count};
    }
    return PS_OK;
}

static int close_segment(ps_footage *footage, ps_error *error)
{
    clip *c = &footage->clips[footage->totals.clips];
    if (c->count == MAX_SEGMENTS)
        thin_out(footage, c);
    PS_TRY(ps_stretch_close(footage->stretch, error));
    ps_segment segment = {0};
    if (fill_segment(&segment, footage->stretch, error)) {
        free_segment(&segment);
        return PS_FAILED;
    }
    c->segments[c->count++] = segment;
    footage->skip = (footage->interval - 1) * ps_stretch_length(footage->stretch);
    ps_stretch_clear(footage->stretch);
    return PS_OK;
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
    if (!ps_stretch_takes(footage->stretch, size))
        PS_TRY(close_segment(footage, error));
    PS_TRY(ps_stretch_add(footage->stretch, rgb, 3, size, NULL, error));
    return ps_stretch_length(footage->stretch) == LENGTH ? close_segment(footage, error) : PS_OK;
}

int ps_footage_end_clip(ps_footage *footage, ps_error *error)
{
    if (ps_stretch_length(footage->stretch))
        PS_TRY(close_segment(footage, error));
    footage->interval = 1;
    footage->skip = 0;
    if (footage->totals.clips == MAX_CLIPS || !footage->clips[footage->totals.clips].count)
        return PS_OK;
    const clip *c = &footage->clips[footage->totals.clips++];
    footage->totals.segments += c->count;
    for (int i = 0; i < c->count; i++)
        footage->totals.chains += c->segments[i].pairs->count;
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
