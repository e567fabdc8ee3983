/* A stretch holds frames of one use, so no chain joins a held-out frame to one that trains. It
 * gives pairs at a long, a middling and a short gap, since the chains on moving things are short.
 * For the verdict it gives one, at the longest gap that a fair share of its chains span.
 *
 * A packed pair is a heading, four floats for each match, and the two pictures. */
#include "learners/adaptation/miner.h"

#include <string.h>

enum { LENGTH = 2 * PS_STRETCH_FRAMES, SPACING = 14, MIN_MATCHES = 16, MAX_MATCHES = 1 << 14 };

typedef struct {
    int64_t source;
    int32_t use, gap, width, height, count, unused;
} heading;

struct ps_frame_miner {
    ps_stretch *stretch;
    int64_t source, frame;
    bool for_training;
    ps_use use; /* of the stretch */
    ps_bytes packed;
};

int ps_frame_miner_create(ps_frame_miner **out, int64_t source, bool for_training, ps_isa isa,
                          ps_error *error)
{
    ps_frame_miner *m;
    PS_ALLOC(m, 1, error);
    *m = (ps_frame_miner){.source = source, .for_training = for_training};
    PS_RETURN_NEW(out, m, ps_frame_miner_destroy,
                  ps_stretch_create(&m->stretch, LENGTH, SPACING, isa, error));
}

void ps_frame_miner_destroy(ps_frame_miner *m)
{
    if (!m)
        return;
    ps_stretch_destroy(m->stretch);
    ps_bytes_free(&m->packed);
    free(m);
}

static void pack(ps_frame_miner *m, int from, int to)
{
    const ps_frame_pair pair = ps_stretch_pair(m->stretch, from, to);
    if (pair.count < MIN_MATCHES)
        return;
    const ps_image *view = pair.views;
    const heading head = {m->source, m->use, to - from, view->width, view->height, pair.count, 0};
    ps_bytes_append(&m->packed, &head, sizeof head);
    for (int i = 0; i < pair.count; i++)
        ps_bytes_append(&m->packed, pair.matches[i].places, sizeof pair.matches->places);
    for (; view < pair.views + 2; view++)
        ps_bytes_append(&m->packed, view->pixels, (size_t)view->stride * view->height);
}

static int end_stretch(ps_frame_miner *m, ps_error *error)
{
    const int last = ps_stretch_length(m->stretch) - 1;
    if (last > 0)
        PS_TRY(ps_stretch_close(m->stretch, error));
    if (last > 0 && m->use == PS_FOR_VERDICT) {
        pack(m, 0, ps_stretch_span(m->stretch, MIN_MATCHES));
    } else if (last > 0) {
        const int sixths[][2] = {{0, 6}, {0, 3}, {3, 6}, {1, 2}, {4, 5}};
        for (int i = 0; i < PS_COUNT(sixths); i++)
            pack(m, last * sixths[i][0] / 6, last * sixths[i][1] / 6);
    }
    ps_stretch_clear(m->stretch);
    return ps_bytes_status(&m->packed, error);
}

int ps_frame_miner_push(ps_frame_miner *m, const ps_image *grey, const ps_image *colour,
                        const ps_mask *mask, ps_span *packed, ps_error *error)
{
    m->packed.size = 0;
    if (grey) {
        const ps_size size = ps_dense_size(grey->width, grey->height);
        if (!ps_stretch_takes(m->stretch, size))
            PS_TRY(end_stretch(m, error));
        m->use = ps_use_of_frame(m->source, m->frame++);
        if (m->for_training || m->use == PS_FOR_VERDICT)
            PS_TRY(ps_stretch_add(m->stretch, colour->pixels ? colour : grey,
                                  colour->pixels ? 3 : 1, size, mask, error));
    }
    if (!grey || ps_use_of_frame(m->source, m->frame) != m->use)
        PS_TRY(end_stretch(m, error));
    *packed = (ps_span){m->packed.data, m->packed.size};
    return PS_OK;
}

static bool is_side(int side)
{
    return side > 0 && side <= PS_DENSE_AREA && side % PS_DENSE_MULTIPLE == 0;
}

int ps_mined_frames_next(ps_span *packed, ps_mined_frames *mined, ps_bytes *storage,
                         ps_error *error)
{
    const uint8_t *at = packed->data;
    heading head = {0};
    if (packed->size >= sizeof head)
        memcpy(&head, at, sizeof head);
    const size_t area = (size_t)head.width * (size_t)head.height,
                 size = sizeof head + sizeof(ps_point[2]) * (size_t)head.count + 6 * area;
    if (!is_side(head.width) || !is_side(head.height) || area > (size_t)4 * PS_DENSE_AREA ||
        head.count < 1 || head.count > MAX_MATCHES || head.use < 0 || head.use >= PS_USES ||
        head.gap < 1 || head.gap > LENGTH || size > packed->size)
        return PS_FAIL(error, "a mined pair of frames is out of range");
    storage->size = 0;
    ps_dense_match *matches = ps_bytes_extend(storage, sizeof *matches * head.count);
    if (!matches)
        return PS_NO_MEMORY(error);
    *mined = (ps_mined_frames){
        {.matches = matches, head.count}, head.source, (ps_use)head.use, head.gap, {at, size}};
    at += sizeof head;
    for (int i = 0; i < head.count; i++, at += sizeof matches->places) {
        matches[i] = (ps_dense_match){0};
        memcpy(matches[i].places, at, sizeof matches->places);
    }
    for (int v = 0; v < 2; v++)
        mined->frames.views[v] =
            (ps_image){at + 3 * area * v, head.width, head.height, 3 * (ptrdiff_t)head.width};
    *packed = (ps_span){at + 6 * area, packed->size - size};
    return ps_frame_pair_check(&mined->frames, error);
}
