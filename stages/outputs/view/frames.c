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

static void get_frames(ps_view_state *state, const char *path, ps_bytes *out)
{
    const ps_history *history = &state->history;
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

/* Call it under the lock. */
static int check_choice(const ps_history *history, const ps_query *target, ps_error *error)
{
    const ps_frame_span *span =
        target->frame >= history->recent.first ? &history->recent : &history->frozen;
    const ps_kept_frame *kept =
        target->frame >= span->first ? ps_frame_span_find(span, target->frame) : NULL;
    return kept ? ps_targets_check(NULL, target, kept->info.width, kept->info.height, error)
                : PS_REFUSE(error,
                            "frame %" PRId64 " is not kept; freeze the picture, and choose again",
                            target->frame);
}

/* With no text, nothing is followed any more. */
static int choose(ps_view_state *state, const char *text, ps_bytes *out, ps_error *error)
{
    ps_target_list list = {0};
    pthread_mutex_lock(&state->lock);
    int status =
        text ? ps_targets_add_text(&list, text, state->history.recent.end - 1, error) : PS_OK;
    if (text && !status)
        status = check_choice(&state->history, list.queries, error);
    if (!status) {
        state->wanted = text ? *list.queries : (ps_query){.frame = -1};
        ps_bytes_printf(out, "{\"choice\":%" PRId64 "}", ++state->requests);
    }
    pthread_mutex_unlock(&state->lock);
    ps_targets_free(&list);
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
