/* The tracker taken through the caller's clip and back, as `patchstream track` takes it. */
#include "api/call.h"
#include "matchers/targets/passes.h"

struct ps_clip_tracker {
    ps_config config;
    ps_models models;
    ps_target_list targets;
    ps_adapter *adapter; /* while it reads or learns */
    ps_tracker *tracker; /* from the first frame that is tracked */
    int64_t frames, steps;
    float side; /* the root of the first frame's area */
    bool started, broken;
    float *rows; /* NULL until the first frame */
    ps_call_pictures pictures;
    ps_clip_paths paths;
    ps_bytes points, confidences, corners;
};

static int open_tracker(ps_clip_tracker *t, const char *model, const char *settings,
                        ps_error *error)
{
    PS_TRY(ps_call_configure(&t->config, model, settings, error));
    ps_config_for_track(&t->config);
    return ps_models_open(&t->models, &t->config, (ps_model_use){.dense = true}, error);
}

static int start_tracker(ps_clip_tracker *t, ps_error *error)
{
    ps_tracker_setup setup = ps_tracker_setup_for(&t->config, t->models.model, NULL);
    setup.dense = t->models.dense;
    setup.targets = &t->targets;
    return ps_tracker_create(&t->tracker, &setup, error);
}

static int create(ps_clip_tracker **tracker, const char *model, const char *settings,
                  int64_t frames, ps_error *error)
{
    PS_NEED_PLACE(tracker, error);
    if (frames < 1 || frames > INT32_MAX)
        return PS_FAIL(error, "a clip cannot have %lld frames", (long long)frames);
    ps_clip_tracker *made = ps_alloc(1, sizeof *made);
    if (!made)
        return PS_NO_MEMORY(error);
    made->frames = frames;
    PS_RETURN_NEW(tracker, made, ps_clip_tracker_close, open_tracker(made, model, settings, error));
}

int ps_clip_tracker_open(ps_clip_tracker **tracker, const char *model, const char *settings,
                         int64_t frames, ps_message *why)
{
    PS_RETURN_CALL(why, create(tracker, model, settings, frames, &call.error));
}

void ps_clip_tracker_close(ps_clip_tracker *t)
{
    if (!t)
        return;
    ps_adapter_destroy(t->adapter);
    ps_tracker_destroy(t->tracker);
    ps_targets_free(&t->targets);
    ps_models_close(&t->models);
    free(t->rows);
    ps_call_pictures_free(&t->pictures);
    ps_bytes_free(&t->points);
    ps_bytes_free(&t->confidences);
    ps_bytes_free(&t->corners);
    free(t);
}

static int follow(ps_clip_tracker *t, const char *name, int64_t frame, const double *numbers,
                  int count, ps_error *error)
{
    PS_NEED(t, error);
    PS_NEED(numbers, error);
    if (t->started)
        return PS_FAIL(error, "targets must be given before the first frame");
    if (frame >= t->frames)
        return PS_FAIL(error, "frame %lld is after the last frame, %lld", (long long)frame,
                       (long long)t->frames - 1);
    ps_query query;
    PS_TRY(ps_query_make(&query, numbers, count, frame, error));
    return ps_targets_add(&t->targets, name, query, error);
}

int ps_clip_tracker_follow(ps_clip_tracker *tracker, const char *name, int64_t frame,
                           const double *numbers, int count, ps_message *why)
{
    PS_RETURN_CALL(why, follow(tracker, name, frame, numbers, count, &call.error));
}

int64_t ps_clip_tracker_next(const ps_clip_tracker *t)
{
    return !t || t->broken ? -1
           : t->adapter    ? ps_adapter_next(t->adapter)
                           : ps_frame_of_step(t->steps, t->frames);
}

/* The first frame that comes is frame 0, which the adapter may not want. */
static int adapt(ps_clip_tracker *t, const ps_frame *frame, ps_error *error)
{
    const ps_adapter_setup setup = ps_adapter_setup_for(&t->config, t->models.dense, &t->targets);
    if (!t->adapter)
        PS_TRY(ps_adapter_create(&t->adapter, &setup, error));
    if (ps_adapter_next(t->adapter) == frame->number)
        PS_TRY(ps_adapter_push(t->adapter, frame->colour.pixels ? &frame->colour : &frame->picture,
                               frame->colour.pixels ? 3 : 1, error));
    if (ps_adapter_next(t->adapter) >= t->frames)
        PS_TRY(ps_adapter_push(t->adapter, NULL, 0, error));
    if (ps_adapter_next(t->adapter) >= 0)
        return PS_OK;
    for (int more = 1; more;)
        PS_TRY(more = ps_adapter_update(t->adapter, error));
    ps_adapter_destroy(t->adapter);
    t->adapter = NULL;
    return PS_OK;
}

static int push(ps_clip_tracker *t, const ps_colour_image *image, ps_error *error)
{
    PS_NEED(t, error);
    ps_frame frame = {.number = ps_clip_tracker_next(t)};
    const size_t size = ps_target_row_size(&t->targets);
    if (frame.number < 0)
        return PS_FAIL(error, "the tracker wants no more frames");
    PS_TRY(ps_call_colour(&t->pictures, image, true, &frame, error));
    const bool adapts = t->adapter || (!t->started && t->config.adapt.enabled);
    if (!t->started)
        ps_targets_sort(&t->targets);
    t->started = true;
    if (adapts)
        return (t->broken = adapt(t, &frame, error)) ? PS_FAILED : PS_OK;
    if (!t->tracker)
        PS_TRY(start_tracker(t, error));
    if (!t->rows) {
        t->side = sqrtf((float)image->width * (float)image->height);
        if (!(t->rows = ps_alloc((size_t)(2 * t->frames - 1), size * sizeof *t->rows)))
            return PS_NO_MEMORY(error);
    }
    ps_frame_result result;
    if ((t->broken = ps_tracker_push(t->tracker, &frame, &result, error)))
        return PS_FAILED;
    ps_target_row_write(&t->targets, result.targets, t->rows + t->steps++ * size);
    return PS_OK;
}

int ps_clip_tracker_push(ps_clip_tracker *tracker, const ps_colour_image *frame, ps_message *why)
{
    PS_RETURN_CALL(why, push(tracker, frame, &call.error));
}

static int gather(ps_clip_tracker *t, ps_followed *followed, ps_error *error)
{
    const ps_target_list *list = &t->targets;
    t->broken = true; /* the rows can be joined only once */
    PS_TRY(ps_join_passes(list, t->rows, t->steps, t->frames, t->side, error));
    const size_t size = ps_target_row_size(list);
    const bool has_corners = size > (size_t)3 * list->count;
    for (int64_t frame = 0; frame < t->frames; frame++) {
        ps_target_row_read(list, t->rows + frame * size, followed);
        for (const ps_followed *f = followed; f < followed + list->count; f++) {
            ps_bytes_append(&t->points, &f->centre, sizeof f->centre);
            ps_bytes_append(&t->confidences, &f->confidence, sizeof f->confidence);
            if (has_corners)
                ps_bytes_append(&t->corners, f->corners, sizeof f->corners);
        }
    }
    if (t->points.failed || t->confidences.failed || t->corners.failed)
        return PS_NO_MEMORY(error);
    t->paths = (ps_clip_paths){t->frames, list->count, (const float *)t->points.data,
                               (const float *)t->confidences.data, (const float *)t->corners.data};
    return PS_OK;
}

static int get_paths(ps_clip_tracker *t, const ps_clip_paths **paths, ps_error *error)
{
    PS_NEED_PLACE(paths, error);
    PS_NEED(t, error);
    if (!t->paths.frames) {
        if (t->broken || ps_clip_tracker_next(t) >= 0)
            return PS_FAIL(error, "the tracker has not been through the clip and back");
        ps_followed *followed = ps_alloc((size_t)t->targets.count, sizeof *followed);
        const int status = followed ? gather(t, followed, error) : PS_NO_MEMORY(error);
        free(followed);
        PS_TRY(status);
    }
    *paths = &t->paths;
    return PS_OK;
}

int ps_clip_tracker_paths(ps_clip_tracker *tracker, const ps_clip_paths **paths, ps_message *why)
{
    PS_RETURN_CALL(why, get_paths(tracker, paths, &call.error));
}
