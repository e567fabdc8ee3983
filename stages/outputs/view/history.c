#include "stages/outputs/view/history.h"

#include <string.h>

enum { RECENT_BYTES = 32 << 20, PLACE_SIDE = 256, OLDER_STEP = 4 };

ps_kept_frame *ps_kept_frame_hold(ps_kept_frame *kept)
{
    if (kept)
        kept->holders++;
    return kept;
}

void ps_kept_frame_release(ps_kept_frame *kept)
{
    if (!kept || --kept->holders)
        return;
    ps_bytes_free(&kept->source);
    ps_bytes_free(&kept->keypoints);
    ps_bytes_free(&kept->tracks);
    ps_bytes_free(&kept->how_found);
    ps_bytes_free(&kept->matches);
    ps_bytes_free(&kept->colour);
    ps_bytes_free(&kept->followed);
    ps_bytes_free(&kept->loop_matches);
    free(kept);
}

/* Takes the frame. */
static void put(ps_kept_frame **place, ps_kept_frame *kept)
{
    ps_kept_frame_release(*place);
    *place = kept;
}

static const void *copy(ps_bytes *to, const void *data, size_t size, bool *failed)
{
    ps_bytes_append(to, data, size);
    *failed |= to->failed;
    return to->data;
}

/* Averages blocks of `step` pixels a side. */
static void reduce(uint8_t *out, const ps_image *size, const ps_image *from, int step)
{
    for (ptrdiff_t y = 0; y < size->height; y++)
        for (ptrdiff_t x = 0; x < size->stride; x++) {
            const uint8_t *block =
                from->pixels + y * step * from->stride + x / 3 * step * 3 + x % 3;
            int sum = 0;
            for (int v = 0; v < step; v++)
                for (int u = 0; u < step; u++)
                    sum += block[v * from->stride + 3 * u];
            *out++ = (uint8_t)(sum / (step * step));
        }
}

static ps_kept_frame *keep(const ps_output_frame *from, int step)
{
    ps_kept_frame *k = ps_alloc(1, sizeof *k);
    if (!k)
        return NULL;
    k->holders = 1;
    k->info = *from->info;
    const size_t count = (size_t)k->info.keypoints;
    const int width = k->info.width / step, height = k->info.height / step;
    uint8_t *pixels = ps_bytes_extend(&k->colour, (size_t)3 * width * height);
    bool failed = false;
    ps_output_frame *to = &k->frame;
    *to = (ps_output_frame){from->number,
                            &k->info,
                            .scored = from->scored,
                            .lists_moving = from->lists_moving,
                            .colour = {pixels, width, height, 3 * (ptrdiff_t)width},
                            .targets = from->targets};
    to->source = (ps_span){copy(&k->source, from->source.data, from->source.size, &failed),
                           from->source.size};
    to->keypoints = copy(&k->keypoints, from->keypoints, count * sizeof *to->keypoints, &failed);
    to->tracks = copy(&k->tracks, from->tracks, count * sizeof *to->tracks, &failed);
    to->how_found = copy(&k->how_found, from->how_found, count, &failed);
    to->matches = copy(&k->matches, from->matches, k->info.matches * sizeof *to->matches, &failed);
    to->followed =
        copy(&k->followed, from->followed, from->targets->count * sizeof *to->followed, &failed);
    if (from->loop) {
        k->loop = *from->loop;
        k->loop.matches = copy(&k->loop_matches, k->loop.matches,
                               k->loop.count * sizeof *k->loop.matches, &failed);
        to->loop = &k->loop;
    }
    if (failed || !pixels) {
        ps_kept_frame_release(k);
        return NULL;
    }
    if (step > 1)
        reduce(pixels, &to->colour, &from->colour, step);
    else
        memcpy(pixels, from->colour.pixels, k->colour.size);
    return k;
}

static bool is_frame(const ps_kept_frame *kept, int64_t number)
{
    return kept && kept->frame.number == number;
}

ps_kept_frame *ps_frame_span_find(const ps_frame_span *span, int64_t number)
{
    if (number >= span->first && number < span->end)
        return span->frames[number % PS_RECENT_FRAMES];
    return is_frame(span->before, number)   ? span->before
           : is_frame(span->anchor, number) ? span->anchor
                                            : NULL;
}

void ps_frame_span_copy(ps_frame_span *to, const ps_frame_span *from)
{
    for (int i = 0; i < PS_RECENT_FRAMES; i++)
        put(&to->frames[i], ps_kept_frame_hold(from->frames[i]));
    put(&to->before, ps_kept_frame_hold(from->before));
    put(&to->anchor, ps_kept_frame_hold(from->anchor));
    to->first = from->first;
    to->end = from->end;
}

static void note_loop(ps_history *h, ps_kept_frame *kept)
{
    const ps_frame_info *info = &kept->info;
    if (kept->loop.count) {
        put(&h->loop[0], ps_kept_frame_hold(kept));
        put(&h->loop[1], NULL);
        for (int i = 0; i < PS_KEPT_PLACES; i++)
            if (is_frame(h->places[i], kept->loop.frame))
                put(&h->loop[1], ps_kept_frame_hold(h->places[i]));
    }
    const int step = PS_MIN((PS_MAX(info->width, info->height) - 1) / PLACE_SIDE + 1,
                            PS_MIN(info->width, info->height));
    if (info->keyframe_due)
        put(&h->places[h->place_count++ % PS_KEPT_PLACES], keep(&kept->frame, step));
}

void ps_history_add(ps_history *h, const ps_output_frame *frame)
{
    ps_frame_span *span = &h->recent;
    const ps_frame_info *info = frame->info;
    const int64_t room = ps_clamp((int)(RECENT_BYTES / (3 * (int64_t)info->width * info->height)),
                                  1, PS_RECENT_FRAMES);
    if (!h->seen++)
        span->first = span->end = frame->number;
    for (; span->end - span->first >= room; span->first++) {
        put(&span->before, span->frames[span->first % PS_RECENT_FRAMES]);
        span->frames[span->first % PS_RECENT_FRAMES] = NULL;
        if (span->first % OLDER_STEP == 0)
            put(&h->older[span->first / OLDER_STEP % room], ps_kept_frame_hold(span->before));
    }
    ps_kept_frame *kept = span->frames[span->end++ % PS_RECENT_FRAMES] = keep(frame, 1);
    h->next_tracks[frame->number % PS_AGE_FRAMES] = info->next_track;
    if (info->anchors && info->reference < 0)
        put(&span->anchor, ps_kept_frame_hold(kept));
    if (kept && frame->loop)
        note_loop(h, kept);
}

void ps_history_free(ps_history *h)
{
    ps_frame_span_copy(&h->recent, &(ps_frame_span){0});
    ps_frame_span_copy(&h->frozen, &(ps_frame_span){0});
    for (int i = 0; i < PS_KEPT_PLACES; i++)
        put(&h->places[i], NULL);
    for (int i = 0; i < PS_RECENT_FRAMES; i++)
        put(&h->older[i], NULL);
    for (int i = 0; i < PS_SENT_FRAMES; i++)
        put(&h->sent[i], NULL);
    for (int i = 0; i < 2; i++)
        put(&h->loop[i], NULL);
}

void ps_history_note_sent(ps_history *h, ps_kept_frame *kept)
{
    if (kept)
        put(&h->sent[h->sent_count++ % PS_SENT_FRAMES], ps_kept_frame_hold(kept));
}

static ps_kept_frame *earliest(ps_kept_frame *best, ps_kept_frame *const *frames, int count,
                               int64_t number)
{
    for (int i = 0; i < count; i++)
        if (frames[i] && frames[i]->frame.number >= number &&
            (!best || frames[i]->frame.number < best->frame.number))
            best = frames[i];
    return best;
}

ps_kept_frame *ps_history_from(const ps_history *h, int64_t number)
{
    ps_kept_frame *best = earliest(NULL, h->recent.frames, PS_RECENT_FRAMES, number);
    best = earliest(best, h->frozen.frames, PS_RECENT_FRAMES, number);
    best = earliest(best, h->older, PS_RECENT_FRAMES, number);
    return earliest(best, h->sent, PS_SENT_FRAMES, number);
}

/* Ids only rise, so a track began in the first frame after which the next id was above its own. */
int64_t ps_history_age(const ps_history *h, int64_t track, int64_t number)
{
    const int64_t oldest = h->recent.end - PS_MIN(h->seen, PS_AGE_FRAMES);
    int64_t low = oldest;
    for (int64_t high = number; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (h->next_tracks[middle % PS_AGE_FRAMES] > track)
            high = middle;
        else
            low = middle + 1;
    }
    return low > oldest || !oldest ? number - low : -1;
}
