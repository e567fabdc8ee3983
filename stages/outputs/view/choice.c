#include "stages/outputs/view/choice.h"

#include "core/luma.h"
#include "stages/outputs/track/table.h"

enum { MAX_GAP = 8 }; /* frames that may be left out before the target has to be sought anew */
enum { MAX_PATH_BYTES = 32 << 20 };

void ps_choice_free(ps_choice *c)
{
    ps_tracker_destroy(c->tracker);
    ps_targets_free(&c->target);
    ps_bytes_free(&c->grey);
    *c = (ps_choice){.number = c->number};
}

/* A path that is full loses its older half. */
static void extend_path(ps_bytes *path, const ps_kept_frame *kept, const ps_target_list *target)
{
    if (!path->size)
        ps_bytes_puts(path, PS_TRACK_CSV_HEADER);
    if (path->size > MAX_PATH_BYTES) {
        const char *rest = strchr((char *)path->data + path->size / 2, '\n') + 1;
        const size_t header = strlen(PS_TRACK_CSV_HEADER), size = strlen(rest);
        memmove(path->data + header, rest, size + 1);
        path->size = header + size;
    }
    const ps_clip_frame_info about = ps_clip_frame_info_of(&kept->info);
    ps_put_track_rows(path, kept->frame.number, &about, target, &kept->chosen);
}

static int follow_into(ps_choice *c, ps_view_state *state, ps_kept_frame *kept, ps_error *error)
{
    const ps_output_frame *frame = &kept->frame;
    const ps_frame_info *info = frame->info;
    const size_t area = (size_t)info->width * info->height;
    c->grey.size = 0;
    uint8_t *grey = ps_bytes_extend(&c->grey, area);
    if (!grey)
        return PS_NO_MEMORY(error);
    ps_luma_row(grey, frame->colour.pixels, (ptrdiff_t)area, 3, 1);
    const ps_frame view = {c->steps, info->mark.at.time,
                           .picture = {grey, info->width, info->height, info->width},
                           .colour = frame->colour};
    if (c->steps++ && (info->mark.clip != c->clip || frame->number > c->last + MAX_GAP))
        ps_tracker_restart(c->tracker);
    ps_frame_result result;
    PS_TRY(ps_tracker_push(c->tracker, &view, &result, error));
    c->last = frame->number;
    c->clip = info->mark.clip;
    pthread_mutex_lock(&state->lock);
    kept->chosen = *result.targets;
    kept->choice = c->number;
    extend_path(&state->choice.path, kept, &c->target);
    pthread_mutex_unlock(&state->lock);
    return PS_OK;
}

static int catch_up(ps_choice *c, ps_view_state *state, ps_error *error)
{
    int status = PS_OK;
    while (!status && c->tracker) {
        pthread_mutex_lock(&state->lock);
        ps_kept_frame *next = ps_kept_frame_hold(ps_history_from(&state->history, c->last + 1));
        pthread_mutex_unlock(&state->lock);
        if (!next)
            break;
        status = follow_into(c, state, next, error);
        ps_kept_frame_release(next);
    }
    return status;
}

static int start(ps_choice *c, ps_view_state *state, ps_query query, ps_kept_frame *frame,
                 ps_error *error)
{
    ps_config config = state->run->config;
    ps_config_for_track(&config);
    ps_tracker_setup setup = ps_tracker_setup_for(&config, state->run->models.model, NULL);
    setup.dense = state->run->models.dense;
    setup.targets = &c->target;
    query.frame = 0;
    PS_TRY(ps_tracker_create(&c->tracker, &setup, error));
    PS_TRY(ps_targets_add(&c->target, NULL, query, error));
    return follow_into(c, state, frame, error);
}

static int take_request(ps_choice *c, ps_view_state *state, ps_error *error)
{
    pthread_mutex_lock(&state->lock);
    const bool is_new = c->number != state->choice.number;
    const ps_query query = state->choice.query;
    ps_kept_frame *frame = is_new ? ps_kept_frame_hold(state->choice.frame) : NULL;
    c->number = state->choice.number;
    if (is_new) {
        ps_bytes_free(&state->choice.path);
        state->choice.failure = (ps_error){0};
    }
    pthread_mutex_unlock(&state->lock);
    if (is_new)
        ps_choice_free(c);
    const int status = frame ? start(c, state, query, frame, error) : PS_OK;
    ps_kept_frame_release(frame);
    return status;
}

void ps_choice_advance(ps_choice *c, ps_view_state *state)
{
    ps_error error;
    const bool failed = take_request(c, state, &error) || catch_up(c, state, &error);
    if (failed)
        ps_choice_free(c);
    pthread_mutex_lock(&state->lock);
    state->choice.answered = c->number;
    state->choice.followed = c->tracker;
    if (failed)
        state->choice.failure = error;
    pthread_mutex_unlock(&state->lock);
}
