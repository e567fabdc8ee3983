/* The tracker (matchers/tracking/tracker.h), fed with the caller's frames. */
#include <string.h>

#include "api/sets.h"

enum {
    REFERENCES = PS_TRACK_FROM_FIRST | PS_TRACK_FROM_IMAGE,
    ALL_OPTIONS = REFERENCES | PS_TRACK_STILLS | PS_TRACK_DESCRIPTORS | PS_TRACK_LOOPS
};

#define MAX_SKEW 1e-3 /* of a rotation that has been integrated in floats */

_Static_assert(sizeof(ps_stereo_match) == sizeof(ps_stereo_point), "one is lent as the other");

struct ps_point_tracker {
    ps_config config;
    int options;
    ps_models models;
    ps_model *adopted; /* or NULL */
    uint64_t weights;  /* the fingerprint of the model in use */
    ps_mask *mask;
    ps_tracker *tracker;
    int64_t frames;

    ps_target_list targets;
    int followed_count; /* the other targets wait for the next frame */
    ps_call_pictures pictures;

    /* For the next frame. */
    ps_image right;
    ps_bytes right_pixels;
    bool has_rotation;
    ps_matrix3 rotation;

    ps_tracked_frame result;
    ps_feature_set features; /* whose arrays are the tracker's */
    ps_match_set *matches, *loop;
    ps_bytes moving, followed, confidences;
};

static int open_tracker(ps_point_tracker *t, const char *model, const char *settings,
                        ps_error *error)
{
    ps_config *config = &t->config;
    const int options = t->options;
    PS_TRY(ps_call_configure(config, model, settings, error));
    config->tracker.seeks_loops = options & PS_TRACK_LOOPS;
    const ps_model_use use = {.scoring = config->matcher.rbm_veto || config->matcher.rbm_score,
                              .dense = true};
    PS_TRY(ps_models_open(&t->models, config, use, error));
    PS_TRY(ps_model_fingerprint(t->models.model, &t->weights, error));
    ps_tracker_setup setup = ps_tracker_setup_for(config, t->models.model, t->models.rbm);
    setup.mode = options & PS_TRACK_FROM_IMAGE   ? PS_REFERENCE_FIXED
                 : options & PS_TRACK_FROM_FIRST ? PS_REFERENCE_FIRST
                                                 : PS_REFERENCE_PREVIOUS;
    setup.dense = t->models.dense;
    setup.targets = &t->targets;
    setup.keeps_patches = true; /* it may be given new weights */
    setup.gives_covariances = true;
    setup.describes = options & PS_TRACK_DESCRIPTORS;
    return ps_tracker_create(&t->tracker, &setup, error);
}

static int create(ps_point_tracker **tracker, const char *model, const char *settings, int options,
                  ps_error *error)
{
    PS_NEED_PLACE(tracker, error);
    if (options & ~ALL_OPTIONS || (options & REFERENCES) == REFERENCES)
        return PS_FAIL(error, "the options %d are unknown, or name two references", options);
    ps_point_tracker *made = ps_alloc(1, sizeof *made);
    if (!made)
        return PS_NO_MEMORY(error);
    made->options = options;
    PS_RETURN_NEW(tracker, made, ps_point_tracker_close,
                  open_tracker(made, model, settings, error));
}

int ps_point_tracker_open(ps_point_tracker **tracker, const char *model, const char *settings,
                          int options, ps_message *why)
{
    PS_RETURN_CALL(why, create(tracker, model, settings, options, &call.error));
}

void ps_point_tracker_close(ps_point_tracker *tracker)
{
    if (!tracker)
        return;
    ps_tracker_destroy(tracker->tracker);
    ps_model_destroy(tracker->adopted);
    ps_models_close(&tracker->models);
    ps_mask_destroy(tracker->mask);
    ps_match_set_free(tracker->matches);
    ps_match_set_free(tracker->loop);
    ps_bytes_free(&tracker->right_pixels);
    ps_bytes_free(&tracker->moving);
    ps_bytes_free(&tracker->followed);
    ps_bytes_free(&tracker->confidences);
    ps_targets_free(&tracker->targets);
    ps_call_pictures_free(&tracker->pictures);
    free(tracker);
}

static int set_mask(ps_point_tracker *tracker, const ps_grey_image *mask, ps_error *error)
{
    PS_NEED(tracker, error);
    return ps_call_mask(&tracker->mask, mask, error);
}

int ps_point_tracker_mask(ps_point_tracker *tracker, const ps_grey_image *mask, ps_message *why)
{
    PS_RETURN_CALL(why, set_mask(tracker, mask, &call.error));
}

static int adopt_dense(ps_point_tracker *tracker, const ps_dense_model *dense, ps_error *error)
{
    if (!dense || ps_dense_model_equals(dense, tracker->models.dense))
        return PS_OK;
    if (!ps_dense_model_same_shape(dense, tracker->models.dense))
        return PS_FAIL(error, "the learner's dense model has another shape than the tracker's");
    PS_SCOPED(ps_dense_model) *spare = NULL;
    PS_TRY(ps_dense_model_clone(&spare, dense, error));
    ps_dense_model *old = tracker->models.dense;
    const int status = ps_tracker_adopt_dense(tracker->tracker, spare, error);
    if (status) { /* a part of the tracker may have taken it */
        (void)ps_tracker_adopt_dense(tracker->tracker, old, &(ps_error){0});
        return status;
    }
    tracker->models.dense = spare;
    spare = old;
    return PS_OK;
}

static int adopt(ps_point_tracker *tracker, const ps_learner *learner, ps_error *error)
{
    PS_NEED(tracker, error);
    PS_NEED(learner, error);
    if (!ps_model_is_learned(tracker->models.model) ||
        !ps_model_same_shape(tracker->models.model, ps_learner_model(learner)))
        return PS_FAIL(error, "the learner's model has another shape than the tracker's");
    PS_TRY(adopt_dense(tracker, ps_learner_dense(learner), error));
    ps_model *model;
    uint64_t weights;
    PS_TRY(ps_model_clone(&model, ps_learner_model(learner), error));
    if (ps_model_fingerprint(model, &weights, error) ||
        ps_tracker_adopt(tracker->tracker, model, tracker->models.rbm, error)) {
        ps_model_destroy(model);
        return PS_FAILED;
    }
    ps_model_destroy(tracker->adopted);
    tracker->adopted = model;
    tracker->weights = weights;
    return PS_OK;
}

int ps_point_tracker_adopt(ps_point_tracker *tracker, const ps_learner *learner, ps_message *why)
{
    PS_RETURN_CALL(why, adopt(tracker, learner, &call.error));
}

static int follow(ps_point_tracker *tracker, const float *given, int count, ps_error *error)
{
    PS_NEED(tracker, error);
    PS_NEED(given, error);
    double numbers[8];
    for (int i = 0; i < count; i++)
        numbers[i] = given[i];
    ps_query query;
    PS_TRY(ps_query_make(&query, numbers, count, tracker->frames, error));
    return ps_targets_add(&tracker->targets, NULL, query, error);
}

int ps_point_tracker_follow(ps_point_tracker *tracker, float x, float y, float width, float height,
                            ps_message *why)
{
    const float numbers[] = {x, y, width, height};
    PS_RETURN_CALL(why, follow(tracker, numbers, width == 0 && height == 0 ? 2 : 4, &call.error));
}

int ps_point_tracker_follow_plane(ps_point_tracker *tracker, const float corners[8],
                                  ps_message *why)
{
    PS_RETURN_CALL(why, follow(tracker, corners, 8, &call.error));
}

static int restart(ps_point_tracker *tracker, ps_error *error)
{
    PS_NEED(tracker, error);
    ps_tracker_restart(tracker->tracker);
    return PS_OK;
}

int ps_point_tracker_restart(ps_point_tracker *tracker, ps_message *why)
{
    PS_RETURN_CALL(why, restart(tracker, &call.error));
}

/* Each target has one query and no name, so the list can be cut short. */
static int take_up_targets(ps_point_tracker *t, const ps_image *picture, ps_error *error)
{
    ps_target_list *list = &t->targets;
    for (int i = t->followed_count; i < list->count; i++)
        if (ps_targets_check(list, &list->queries[i], picture->width, picture->height, error)) {
            list->count = list->query_count = t->followed_count;
            return PS_FAILED;
        }
    t->followed_count = list->count;
    return PS_OK;
}

static int report_targets(ps_point_tracker *t, const ps_frame_result *found, ps_error *error)
{
    t->followed.size = t->confidences.size = 0;
    for (int i = 0; i < found->target_count; i++) {
        const ps_followed *f = &found->targets[i];
        ps_followed_target out = {ps_is_visible(f), f->kind != PS_POINT, .x = f->centre.x,
                                  .y = f->centre.y};
        memcpy(out.corners, f->corners, sizeof out.corners);
        ps_bytes_append(&t->followed, &out, sizeof out);
        ps_bytes_append(&t->confidences, &f->confidence, sizeof f->confidence);
    }
    return t->followed.failed || t->confidences.failed ? PS_NO_MEMORY(error) : PS_OK;
}

static void report_features(ps_point_tracker *t, const ps_image *picture, const ps_features *f)
{
    const ps_descriptor_type type = ps_model_descriptor_type(t->models.model);
    t->features = (ps_feature_set){f->count,
                                   (const void *)f->keypoints,
                                   type.length,
                                   type.metric == PS_METRIC_HAMMING,
                                   .width = picture->width,
                                   .height = picture->height,
                                   .weights = t->weights};
    if (!(t->options & PS_TRACK_DESCRIPTORS))
        return;
    t->features.descriptors = f->descriptors;
    if (t->models.rbm) {
        t->features.patch_side = ps_model_patch_side(t->models.model);
        t->features.patches = f->patches;
    }
}

static int report(ps_point_tracker *t, const ps_frame *frame, const ps_frame_result *found,
                  ps_error *error)
{
    const ps_keypoint *keypoints = found->features.keypoints;
    const ps_loop *loop = &found->loop;
    report_features(t, &frame->picture, &found->features);
    PS_TRY(report_targets(t, found, error));
    ps_match_set_free(t->matches);
    ps_match_set_free(t->loop);
    t->loop = NULL;
    PS_TRY(ps_match_set_create(&t->matches, found->reference_keypoints, keypoints, found->matches,
                               found->match_count, &found->geometry, t->config.matcher.rbm_score,
                               error));
    if (loop->count)
        PS_TRY(ps_match_set_create(&t->loop, NULL, keypoints, loop->matches, loop->count,
                                   &loop->geometry, false, error));
    t->moving.size = 0;
    for (int j = 0; j < found->features.count; j++)
        if (found->how_found[j] == PS_MOVING)
            ps_bytes_append(&t->moving, &j, sizeof j);
    t->result = (ps_tracked_frame){frame->number,
                                   found->reference,
                                   &t->features,
                                   found->tracks,
                                   t->matches,
                                   found->target_count,
                                   (const ps_followed_target *)t->followed.data,
                                   loop->frame,
                                   t->loop,
                                   (int)(t->moving.size / sizeof(int)),
                                   (const int *)t->moving.data,
                                   (const float *)t->confidences.data,
                                   (const float *)found->covariances,
                                   found->stereo.count,
                                   (const void *)found->stereo.points,
                                   .has_motion = found->stereo.has_motion};
    memcpy(t->result.rotation, found->stereo.motion.rotation.m, sizeof t->result.rotation);
    memcpy(t->result.translation, found->stereo.motion.translation, sizeof t->result.translation);
    return ps_bytes_status(&t->moving, error);
}

static int add_sensors(ps_point_tracker *t, const ps_grey_image *right, const double *rotation,
                       ps_error *error)
{
    PS_NEED(t, error);
    t->right = (ps_image){0};
    t->has_rotation = false;
    if (rotation) {
        memcpy(t->rotation.m, rotation, sizeof t->rotation.m);
        if (!t->config.matcher.cameras[0].count)
            return PS_FAIL(error, "a rotation needs the camera's calibration");
        if (!ps_matrix3_is_rotation(&t->rotation, MAX_SKEW))
            return PS_FAIL(error, "the gyroscope's matrix is not a rotation");
    }
    if (right) {
        ps_image given;
        PS_TRY(ps_call_picture(right, &given, error));
        t->right_pixels.size = 0;
        for (int y = 0; y < given.height; y++)
            ps_bytes_append(&t->right_pixels, given.pixels + y * given.stride, (size_t)given.width);
        PS_TRY(ps_bytes_status(&t->right_pixels, error));
        t->right = (ps_image){t->right_pixels.data, given.width, given.height, given.width};
    }
    t->has_rotation = rotation;
    return PS_OK;
}

int ps_point_tracker_add_sensors(ps_point_tracker *tracker, const ps_grey_image *right,
                                 const double rotation[9], ps_message *why)
{
    PS_RETURN_CALL(why, add_sensors(tracker, right, rotation, &call.error));
}

/* The frame is the one of the two that is not NULL. */
static int track(ps_point_tracker *tracker, const ps_grey_image *image,
                 const ps_colour_image *colour, double time, const ps_tracked_frame **result,
                 ps_error *error)
{
    PS_NEED_PLACE(result, error);
    PS_NEED(tracker, error);
    const ps_image right = tracker->right;
    const ps_matrix3 *rotation = tracker->has_rotation ? &tracker->rotation : NULL;
    tracker->right = (ps_image){0};
    tracker->has_rotation = false;
    if (!isfinite(time))
        return PS_FAIL(error, "a frame's time cannot be %g", time);
    const bool from_image = tracker->options & PS_TRACK_FROM_IMAGE,
               is_image = from_image && !tracker->frames;
    ps_frame frame = {tracker->frames,
                      time,
                      is_image || tracker->options & PS_TRACK_STILLS,
                      .mask = is_image ? NULL : tracker->mask,
                      .right = right,
                      .rotation = rotation};
    const bool is_dense = tracker->targets.count || tracker->config.tracker.dense;
    PS_TRY(colour ? ps_call_colour(&tracker->pictures, colour, is_dense, &frame, error)
                  : ps_call_picture(image, &frame.picture, error));
    PS_TRY(ps_stereo_check(&tracker->config.tracker.rig, &frame.picture, &right, error));
    PS_TRY(take_up_targets(tracker, &frame.picture, error));
    if (from_image && tracker->frames == 1)
        ps_tracker_restart(tracker->tracker);
    ps_frame_result found;
    PS_TRY(ps_tracker_push(tracker->tracker, &frame, &found, error));
    tracker->frames++;
    PS_TRY(report(tracker, &frame, &found, error));
    *result = &tracker->result;
    return PS_OK;
}

int ps_point_tracker_track(ps_point_tracker *tracker, const ps_grey_image *frame, double time,
                           const ps_tracked_frame **result, ps_message *why)
{
    PS_RETURN_CALL(why, track(tracker, frame, NULL, time, result, &call.error));
}

int ps_point_tracker_track_colour(ps_point_tracker *tracker, const ps_colour_image *frame,
                                  double time, const ps_tracked_frame **result, ps_message *why)
{
    PS_RETURN_CALL(why, track(tracker, NULL, frame, time, result, &call.error));
}
