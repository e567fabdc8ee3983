/* Each target has a place in each frame from the way forward, once it has started, and one from the
 * way back. Both go through its queries, and the way back begins where the way forward ended.
 *
 * Where the two agree they are averaged; between two queries, by their nearness to the query that
 * each has left, which takes out drift. In a stretch where they disagree, one has lost the target.
 * If the stretch ends at a query, that is the one which arrived wrong. If it has a query at each
 * end, the path changes over once, where that gives the most confidence. If it has none, each frame
 * takes the more confident.
 *
 * Last, a hidden stretch between two sightings is bent so that it meets both. */
#include "matchers/targets/passes.h"

#include <string.h>

#include "core/memory.h"
#include "matchers/alignment/warp.h"

#define AGREEMENT (4.f / 256) /* of the picture's side: the tolerance of a confidence */
#define NOT_STARTED (-1.f)    /* in place of a confidence */

/* In a row, a target has its confidence, and then its point or its corners. */
static int corners_of(ps_target_kind kind)
{
    return kind == PS_POINT ? 1 : 4;
}

static float *write_place(const ps_followed *place, float *at)
{
    *at++ = place->started ? place->confidence : NOT_STARTED;
    return mempcpy(at, place->corners, corners_of(place->kind) * sizeof(ps_point));
}

static const float *read_place(const float *at, ps_target_kind kind, ps_followed *place)
{
    *place = (ps_followed){.confidence = fmaxf(*at, 0), (int32_t)kind, *at != NOT_STARTED};
    for (int k = 0; k < 4; k++)
        memcpy(&place->corners[k], at + 1 + 2 * (k % corners_of(kind)), sizeof(ps_point));
    ps_followed_set_centre(place);
    return at + 1 + 2 * corners_of(kind);
}

size_t ps_target_row_size(const ps_target_list *list)
{
    size_t size = 0;
    for (int id = 0; id < list->count; id++)
        size += 1 + 2 * corners_of(list->targets[id].first.kind);
    return size;
}

void ps_target_row_write(const ps_target_list *list, const ps_followed *followed, float *row)
{
    for (int id = 0; id < list->count; id++)
        row = write_place(&followed[id], row);
}

void ps_target_row_read(const ps_target_list *list, const float *row, ps_followed *followed)
{
    for (int id = 0; id < list->count; id++)
        row = read_place(row, list->targets[id].first.kind, &followed[id]);
}

/* One target in one frame. The result replaces `forward`. */
typedef struct {
    ps_followed forward, back;
} passes;

/* The tracker itself never gives that much. */
static bool is_query(const passes *p)
{
    return p->forward.confidence == 1;
}

static bool agree(const passes *p, float tolerance)
{
    float apart = 0;
    for (int k = 0; k < 4; k++)
        apart = fmaxf(apart, ps_apart(p->forward.corners[k], p->back.corners[k]));
    return apart < tolerance + ps_apart(p->forward.corners[0], p->forward.corners[2]) / 8;
}

static void shift(ps_followed *place, const ps_followed *from, const ps_followed *to, float share)
{
    for (int k = 0; k < 4; k++) {
        const ps_point by = ps_point_minus(to->corners[k], from->corners[k]);
        place->corners[k] =
            ps_point_plus(place->corners[k], (ps_point){share * by.x, share * by.y});
    }
}

/* `trust` is the share that the way back would get if both were as confident. */
static void average(passes *p, float trust)
{
    const float back = trust * (p->back.confidence + 1e-3f),
                forward = (1 - trust) * (p->forward.confidence + 1e-3f);
    shift(&p->forward, &p->forward, &p->back, back / (back + forward));
    p->forward.confidence = fmaxf(p->forward.confidence, p->back.confidence);
}

/* The first of these frames that takes the way back. */
static int64_t best_change(const passes *p, int64_t count)
{
    int64_t best = 0;
    float gain = 0, most = 0;
    for (int64_t f = 0; f < count; f++)
        if ((gain += p[f].forward.confidence - p[f].back.confidence) > most) {
            most = gain;
            best = f + 1;
        }
    return best;
}

static void settle(passes *p, int64_t count, bool after_query, bool before_query)
{
    const int64_t change = after_query && before_query ? best_change(p, count)
                           : after_query               ? count
                                                       : 0;
    for (int64_t f = 0; f < count; f++)
        if (after_query || before_query ? f >= change
                                        : p[f].back.confidence > p[f].forward.confidence)
            p[f].forward = p[f].back;
}

/* The frames after a query, up to the next, or else to the end. */
static void join_after_query(passes *p, int64_t count, bool to_query, float tolerance)
{
    for (int64_t f = 0, end; f < count; f = end) {
        end = f + 1;
        if (!p[f].back.started)
            continue;
        if (agree(&p[f], tolerance)) {
            average(&p[f], to_query ? (float)(f + 1) / (float)(count + 1) : 0.5f);
            continue;
        }
        while (end < count && !agree(&p[end], tolerance))
            end++;
        settle(p + f, end - f, !f, to_query && end == count);
    }
}

static void bend_hidden(passes *p, int64_t frames)
{
    for (int64_t seen = -1, f = 0; f < frames; f++) {
        if (!ps_is_visible(&p[f].forward))
            continue;
        if (seen >= 0 && f > seen + 1) {
            const ps_followed first = p[seen + 1].forward, last = p[f - 1].forward;
            for (int64_t h = seen + 1; h < f; h++) {
                const float share = (float)(h - seen) / (float)(f - seen);
                shift(&p[h].forward, &first, &p[seen].forward, 1 - share);
                shift(&p[h].forward, &last, &p[f].forward, share);
            }
        }
        seen = f;
    }
}

static void join(passes *p, int64_t frames, float tolerance)
{
    int64_t f = 0;
    for (; f < frames && !p[f].forward.started; f++)
        if (p[f].back.started)
            p[f].forward = p[f].back;
    for (int64_t next; f < frames; f = next) {
        for (next = f + 1; next < frames && !is_query(&p[next]);)
            next++;
        join_after_query(p + f + 1, next - f - 1, next < frames, tolerance);
    }
    bend_hidden(p, frames);
}

int ps_join_passes(const ps_target_list *list, float *rows, int64_t steps, int64_t frames,
                   float side, ps_error *error)
{
    passes *p = ps_alloc((size_t)frames, sizeof *p);
    if (!p)
        return PS_NO_MEMORY(error);
    const size_t size = ps_target_row_size(list);
    for (int id = 0; frames && id < list->count; id++) {
        const ps_target_kind kind = list->targets[id].first.kind;
        for (int64_t f = 0; f < frames; f++) {
            const int64_t step_back = 2 * frames - 2 - f;
            read_place(rows + f * size, kind, &p[f].forward);
            p[f].back.started = false;
            if (step_back < steps)
                read_place(rows + step_back * size, kind, &p[f].back);
        }
        join(p, frames, AGREEMENT * side);
        for (int64_t f = 0; f < frames; f++)
            write_place(&p[f].forward, rows + f * size);
        rows += 1 + 2 * corners_of(kind);
    }
    free(p);
    return PS_OK;
}
