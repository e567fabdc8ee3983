/* The routes that give frames, and that choose a target in one (docs/reference/formats.md). Records
 * are put into the replies as text, since parsing them would cost more than the pictures do. */
#include <inttypes.h>
#include <string.h>

#include "core/settings.h"
#include "media/still.h"
#include "stages/outputs/jsonl.h"
#include "stages/outputs/view/state.h"

/* What a record does not say. Call it under the lock. */
static void put_details(ps_bytes *out, const ps_history *history, const ps_kept_frame *kept)
{
    static const char *const ways[PS_WAYS_FOUND] = {
        "\"detected\"", "\"matched\"", "\"grown\"", "\"tracked\"", "\"found again\"", "\"moving\""};
    const ps_output_frame *frame = &kept->frame;
    const int count = kept->info.keypoints;
    ps_bytes_puts(out, count ? ",\"ages\":[" : ",\"ages\":[]");
    for (int j = 0; j < count; j++)
        ps_put_scaled(out, ps_history_age(history, frame->tracks[j], frame->number), 0,
                      j + 1 < count ? ',' : ']');
    ps_bytes_puts(out, ",\"how_found\":[");
    for (int j = 0; j < count; j++) {
        ps_bytes_puts(out, j ? "," : "");
        ps_bytes_puts(out, ways[frame->how_found[j]]);
    }
    ps_bytes_puts(out, "]");
    if (kept->chosen.started)
        ps_jsonl_followed(out, NULL, &kept->chosen);
}

/* Releases the frame. */
static void put_frame(ps_bytes *out, ps_kept_frame *kept, const ps_bytes *details)
{
    if (!kept) {
        ps_bytes_puts(out, "null");
        return;
    }
    ps_bytes_puts(out, "{\"record\":");
    ps_jsonl_frame(out, &kept->frame);
    ps_bytes_append(out, details->data, details->size);
    out->failed |= details->failed;
    ps_bytes_puts(out, ",\"picture\":\"");
    ps_put_jpeg_url(out, &kept->frame.colour);
    ps_bytes_puts(out, "\"}");
    ps_kept_frame_release(kept);
}

/* The rest of a path that starts so, or NULL. */
static const char *after(const char *path, const char *start)
{
    return strncmp(path, start, strlen(start)) ? NULL : path + strlen(start);
}

static bool get_frames(ps_view_state *state, const char *path, ps_bytes *out)
{
    const ps_history *history = &state->history;
    const char *frozen = after(path, "/frozen/");
    const bool loop = !strcmp(path, "/loop"), alone = !strcmp(path, "/frame");
    long long number = 0;
    if (frozen ? !ps_parse_integer(frozen, 0, INT64_MAX, &number)
               : !loop && !alone && strcmp(path, "/frames") != 0)
        return false;
    const ps_frame_span *span = frozen ? &history->frozen : &history->recent;
    ps_bytes details = {0};
    pthread_mutex_lock(&state->lock);
    ps_kept_frame *latest = ps_kept_frame_hold(
        loop ? history->loop[0] : ps_frame_span_find(span, frozen ? number : span->end - 1));
    ps_kept_frame *reference =
        ps_kept_frame_hold(!latest || alone ? NULL
                           : loop           ? history->loop[1]
                                            : ps_frame_span_find(span, latest->info.reference));
    if (latest)
        put_details(&details, history, latest);
    pthread_mutex_unlock(&state->lock);
    ps_bytes_puts(out, "{\"latest\":");
    put_frame(out, latest, &details);
    ps_bytes_puts(out, ",\"reference\":");
    put_frame(out, reference, &(ps_bytes){0});
    ps_bytes_puts(out, "}");
    ps_bytes_free(&details);
    return true;
}

static void freeze(ps_view_state *state, ps_bytes *out)
{
    ps_frame_span *frozen = &state->history.frozen;
    pthread_mutex_lock(&state->lock);
    ps_frame_span_copy(frozen, &state->history.recent);
    pthread_mutex_unlock(&state->lock);
    ps_bytes_printf(out, "{\"first\":%" PRId64 ",\"last\":%" PRId64 "}", frozen->first,
                    frozen->end - 1);
}

static bool is_inside(const ps_frame_span *span, const ps_query *target)
{
    const ps_kept_frame *kept =
        target->frame >= span->first ? ps_frame_span_find(span, target->frame) : NULL;
    return kept &&
           !ps_targets_check(NULL, target, kept->info.width, kept->info.height, &(ps_error){0});
}

/* With no text, nothing is followed any more. */
static bool choose(ps_view_state *state, const char *text, ps_bytes *out)
{
    const ps_history *history = &state->history;
    ps_target_list list = {0};
    ps_error error;
    pthread_mutex_lock(&state->lock);
    const bool sound =
        !text ||
        (!ps_targets_add_text(&list, text, history->recent.end - 1, &error) &&
         (is_inside(&history->recent, list.queries) || is_inside(&history->frozen, list.queries)));
    if (sound) {
        state->wanted = text ? *list.queries : (ps_query){.frame = -1};
        ps_bytes_printf(out, "{\"choice\":%" PRId64 "}", ++state->requests);
    }
    pthread_mutex_unlock(&state->lock);
    ps_targets_free(&list);
    return sound;
}

bool ps_view_answer_frames(ps_view_state *state, bool posted, const char *path, ps_bytes *out)
{
    if (!posted)
        return get_frames(state, path, out);
    if (!strcmp(path, "/freeze")) {
        freeze(state, out);
        return true;
    }
    const char *target = after(path, "/follow/");
    return (target || !strcmp(path, "/unfollow")) && choose(state, target, out);
}
