#include "stages/outputs/view/choice.h"

#include "core/luma.h"

void ps_choice_free(ps_choice *c)
{
    ps_tracker_destroy(c->tracker);
    ps_targets_free(&c->target);
    ps_bytes_free(&c->grey);
    *c = (ps_choice){0};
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
    const ps_frame view = {frame->number, info->mark.at.time,
                           .picture = {grey, info->width, info->height, info->width},
                           .colour = frame->colour};
    if (info->mark.clip != c->clip || frame->number != c->last + 1)
        ps_tracker_restart(c->tracker);
    ps_frame_result result;
    PS_TRY(ps_tracker_push(c->tracker, &view, &result, error));
    c->last = frame->number;
    c->clip = info->mark.clip;
    pthread_mutex_lock(&state->lock);
    kept->chosen = *result.targets;
    pthread_mutex_unlock(&state->lock);
    return PS_OK;
}

static int catch_up(ps_choice *c, ps_view_state *state, const ps_frame_span *span, ps_error *error)
{
    for (int64_t n = PS_MAX(c->last + 1, span->first); c->tracker && n < span->end; n++) {
        ps_kept_frame *kept = ps_frame_span_find(span, n);
        if (kept)
            PS_TRY(follow_into(c, state, kept, error));
    }
    return PS_OK;
}

static void forget_in(const ps_frame_span *span)
{
    for (int i = 0; i < PS_RECENT_FRAMES; i++)
        if (span->frames[i])
            span->frames[i]->chosen = (ps_followed){0};
}

/* A choice in a frozen frame is followed through the frozen ones, and then sought in the recent. */
static int take_request(ps_choice *c, ps_view_state *state, ps_error *error)
{
    ps_history *history = &state->history;
    ps_frame_span frozen = {0};
    pthread_mutex_lock(&state->lock);
    const ps_query target = state->wanted;
    const int64_t request = state->requests;
    const bool is_new = request != state->answered;
    if (is_new) {
        ps_frame_span_copy(&frozen, &history->frozen);
        forget_in(&history->frozen);
        forget_in(&history->recent);
    }
    pthread_mutex_unlock(&state->lock);
    if (!is_new)
        return PS_OK;
    ps_choice_free(c);
    *c = (ps_choice){.last = target.frame - 1};
    ps_config config = state->run->config;
    ps_config_for_track(&config);
    ps_tracker_setup setup = ps_tracker_setup_for(&config, state->run->models.model, NULL);
    setup.dense = state->run->models.dense;
    setup.targets = &c->target;
    int status = PS_OK;
    if (target.frame >= 0 && !(status = ps_tracker_create(&c->tracker, &setup, error)) &&
        !(status = ps_targets_add(&c->target, NULL, target, error)) &&
        !(status = catch_up(c, state, &frozen, error)))
        status = catch_up(c, state, &history->recent, error);
    ps_frame_span_copy(&frozen, &(ps_frame_span){0});
    state->answered = request;
    return status;
}

void ps_choice_advance(ps_choice *c, ps_view_state *state)
{
    ps_error error;
    /* Only this thread changes the recent frames, so it reads them without the lock. */
    if (take_request(c, state, &error) || catch_up(c, state, &state->history.recent, &error))
        ps_choice_free(c);
}
