/* The routes that give frames, and that choose a target in one (docs/reference/formats.md). Records
 * are put into the replies as text, since parsing them would cost more than the pictures do. */
#include <inttypes.h>
#include <string.h>

#include "core/settings.h"
#include "media/still.h"
#include "stages/outputs/jsonl.h"
#include "stages/outputs/view/state.h"

/* What a record does not say. Call it under the lock. */
static void put_details(ps_bytes *out, const ps_view_state *state, const ps_kept_frame *kept)
{
    static const char *const ways[PS_WAYS_FOUND] = {
        "\"detected\"", "\"matched\"", "\"grown\"", "\"tracked\"", "\"found again\"", "\"moving\""};
    const ps_output_frame *frame = &kept->frame;
    const int count = kept->info.keypoints;
    ps_bytes_puts(out, count ? ",\"ages\":[" : ",\"ages\":[]");
    for (int j = 0; j < count; j++)
        ps_put_integer(out, ps_history_age(&state->history, frame->tracks[j], frame->number),
                       j + 1 < count ? ',' : ']');
    ps_bytes_puts(out, ",\"how_found\":[");
    for (int j = 0; j < count; j++) {
        ps_bytes_puts(out, j ? "," : "");
        ps_bytes_puts(out, ways[frame->how_found[j]]);
    }
    ps_bytes_puts(out, "]");
    if (kept->choice && kept->choice >= state->choice.answered)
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

/* Call it under the lock. The very newest frame may yet be without the page's target. */
static int64_t newest_to_show(const ps_view_state *state)
{
    const ps_frame_span *span = &state->history.recent;
    const ps_kept_frame *newest = ps_frame_span_find(span, span->end - 1);
    return span->end - 1 - (state->choice.followed && newest && !newest->choice);
}

static void get_frames(ps_view_state *state, const char *path, ps_bytes *out)
{
    ps_history *history = &state->history;
    const char *frozen = ps_http_after(path, "/frozen/");
    const bool loop = !strcmp(path, "/loop"), alone = !strcmp(path, "/frame");
    long long number = 0;
    if (frozen ? !ps_parse_integer(frozen, 0, INT64_MAX, &number)
               : !loop && !alone && strcmp(path, "/frames") != 0)
        return;
    const ps_frame_span *span = frozen ? &history->frozen : &history->recent;
    ps_bytes details = {0};
    pthread_mutex_lock(&state->lock);
    ps_kept_frame *latest = ps_kept_frame_hold(
        loop ? history->loop[0]
             : ps_frame_span_find(span, frozen ? number : newest_to_show(state)));
    ps_kept_frame *reference =
        ps_kept_frame_hold(!latest || alone ? NULL
                           : loop           ? history->loop[1]
                                            : ps_frame_span_find(span, latest->info.reference));
    ps_history_note_sent(history, loop ? NULL : reference); /* a loop's is reduced */
    ps_history_note_sent(history, latest);
    if (latest)
        put_details(&details, state, latest);
    pthread_mutex_unlock(&state->lock);
    ps_bytes_puts(out, "{\"latest\":");
    put_frame(out, latest, &details);
    ps_bytes_puts(out, ",\"reference\":");
    put_frame(out, reference, &(ps_bytes){0});
    ps_bytes_puts(out, "}");
    ps_bytes_free(&details);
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

/* Call it under the lock. With no text, nothing is followed any more. */
static int set_choice(ps_view_state *state, const char *text, ps_error *error)
{
    ps_kept_frame *kept = NULL;
    if (text) {
        PS_SCOPED(ps_target_list) list = {0};
        PS_TRY(ps_targets_add_text(&list, text, state->history.recent.end - 1, error));
        const ps_query *query = list.queries;
        if (!(kept = ps_history_from(&state->history, query->frame)) ||
            kept->frame.number != query->frame)
            return PS_REFUSE(error,
                             "frame %" PRId64 " is not kept; freeze the picture, and choose again",
                             query->frame);
        PS_TRY(ps_targets_check(NULL, query, kept->info.width, kept->info.height, error));
        state->choice.query = *query;
    }
    ps_kept_frame_hold(kept);
    ps_kept_frame_release(state->choice.frame);
    state->choice.frame = kept;
    state->choice.number++;
    return PS_OK;
}

static int choose(ps_view_state *state, const char *text, ps_bytes *out, ps_error *error)
{
    pthread_mutex_lock(&state->lock);
    const int status = set_choice(state, text, error);
    ps_bytes_printf(out, "{\"choice\":%" PRId64 "}", state->choice.number);
    pthread_mutex_unlock(&state->lock);
    return status;
}

int ps_view_answer_frames(void *context, const ps_http_request *request, ps_http_reply *reply,
                          ps_error *error)
{
    ps_view_state *state = context;
    const char *path = request->path, *target = ps_http_after(path, "/follow/");
    if (!request->posted)
        get_frames(state, path, &reply->body);
    else if (!strcmp(path, "/freeze"))
        freeze(state, &reply->body);
    else if (target || !strcmp(path, "/unfollow"))
        PS_TRY(choose(state, target, &reply->body, error));
    reply->type = reply->body.size ? PS_HTTP_JSON : NULL;
    return PS_OK;
}
