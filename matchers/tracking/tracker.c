/* One frame, from its pixels to its result. ps_tracker_push has the order of the steps:
 *
 *     begin_frame      builds the frame's pyramid, and sets up what the steps share (step.h)
 *     search_densely   moves the points of the dense search into it, those of the targets too
 *     find_keypoints   sees the tracks in it, and starts new ones (aligner.c, or redetector.c)
 *     list_keypoints   ages the tracks (store.c), and lists those in view
 *     choose_view      decides whether a reconstruction should have the frame
 *     describe         gives the keypoints descriptors, if anyone wants them
 *     list_matches     lists the keypoints that match the reference
 *     match_right      finds them in a second camera's picture, and measures the rig's motion
 *     follow_targets   finds the user's boxes and planes, and lists all the targets
 *     seek_loop        looks for an earlier frame of the same place
 *     end_frame        forgets old tracks, and keeps the frame as a reference */
#include "matchers/tracking/tracker.h"

#include "core/random.h"
#include "matchers/tracking/parts.h"

enum { LOST_FOR_EACH = 2 }; /* lost tracks that are kept, for each keypoint of the budget */

/* One regular keyframe in so many is described whole, which renews the tracks' descriptors. The
 * others only fill the gaps between tracks, at a third of the cost. */
enum { WHOLE_KEYFRAMES = 3 };

static bool is_at_interval(const ps_tracker_config *config, int64_t number)
{
    const int interval = config->keyframe_interval;
    return number % (config->seeks_loops ? PS_MIN(interval, PS_LOOP_INTERVAL) : interval) == 0;
}

bool ps_keyframe_is_due(const ps_tracker_config *config, int64_t number, bool still)
{
    const bool detects_all = ps_tracker_detects_all(config),
               is_whole = detects_all || number / config->keyframe_interval % WHOLE_KEYFRAMES == 0;
    return !config->targets_only && (!config->align || (still && detects_all) ||
                                     (is_at_interval(config, number) && is_whole));
}

static bool has_targets(const ps_tracker *t)
{
    return t->setup.targets && t->setup.targets->count;
}

/* When specks come or go, the frame before is seen anew, so that its tracks go on. */
static int filter_specks(ps_tracker *t, ps_image *picture, float pixel, ps_error *error)
{
    const ps_isa isa = t->setup.arithmetic.isa;
    /* A target may itself be a speck. */
    const bool filters = t->setup.config.despeckle && !t->step.frame->still && !has_targets(t);
    ps_image before = {0};
    if (!filters || !t->step.previous)
        ps_speck_filter_restart(&t->specks);
    if (filters)
        PS_TRY(ps_filter_specks(&t->specks, picture, pixel, isa, &before, error));
    if (!before.pixels)
        return PS_OK;
    ps_pyramid *pyramid = &t->pyramids[t->previous.pyramid - t->pyramids];
    PS_TRY(ps_pyramid_build(pyramid, &before, pixel, isa, error));
    for (int i = 0; i < t->previous.features.count; i++)
        ps_track_put(t->previous.tracks[i], pyramid, &t->previous.features.keypoints[i]);
    return PS_OK;
}

static int build_pyramid(ps_tracker *t, const ps_frame *frame, float pixel, ps_error *error)
{
    ps_pyramid *spare = t->pyramids;
    while (spare == t->previous.pyramid || (t->has_anchor && spare == t->anchor.pyramid))
        spare++;
    spare->keeps_finer_levels = has_targets(t);
    t->now.pyramid = spare;
    ps_image picture = frame->picture;
    PS_TRY(filter_specks(t, &picture, pixel, error));
    return ps_pyramid_build(spare, &picture, pixel, t->setup.arithmetic.isa, error);
}

static int begin_frame(ps_tracker *t, const ps_frame *frame, ps_error *error)
{
    const ps_tracker_setup *setup = &t->setup;
    const int width = frame->picture.width, height = frame->picture.height;
    const float pixel = ps_detection_pixel(&setup->detector, width, height);
    const ps_reference spare = t->previous;
    t->previous = t->now;
    t->now = spare;
    t->now.pyramid = NULL;
    if ((t->now.has_rotation = frame->rotation))
        t->now.rotation = *frame->rotation;
    t->now.area = (int64_t)width * height;
    t->now.camera = ps_camera_for_picture(&setup->matcher.cameras[1], width, height, frame->turns);
    t->step = (ps_step){frame,
                        .pixel = pixel,
                        .is_regular = frame->still || is_at_interval(&setup->config, frame->number),
                        .is_due = ps_keyframe_is_due(&setup->config, frame->number, frame->still),
                        .config = setup->matcher,
                        .seed = ps_random_stream(setup->seed, (uint64_t)frame->number).state,
                        .previous = t->has_now ? &t->previous : NULL,
                        .anchor = t->has_anchor ? &t->anchor : NULL,
                        .store = &t->store,
                        .detections = &t->detections,
                        .matcher = t->matcher,
                        .motion = &t->motion};
    t->has_now = false;

    /* A given picture of another size than the frames is not of their camera. */
    const ps_reference *reference = t->has_anchor ? &t->anchor : &t->previous;
    const bool foreign = setup->mode == PS_REFERENCE_FIXED && reference->area != t->now.area;
    t->step.config.cameras[0] = foreign ? (ps_camera){0} : reference->camera;
    t->step.config.cameras[1] = t->now.camera;
    t->step.config.tolerance *= pixel;

    if (setup->config.align || has_targets(t))
        PS_TRY(build_pyramid(t, frame, pixel, error));
    t->step.pyramid = t->now.pyramid;
    ps_store_begin_frame(&t->store);
    ps_detections_begin(&t->detections, frame);
    t->motion.count = 0;
    return ps_field_index(&t->motion, error);
}

/* The pyramid of the frame before, unless this one does not follow on from that. */
static const ps_pyramid *last_pyramid(const ps_tracker *t)
{
    const ps_pyramid *now = t->now.pyramid, *last = t->step.previous ? t->previous.pyramid : NULL;
    return last && last->width == now->width && last->height == now->height ? last : NULL;
}

static int search_densely(ps_tracker *t, ps_error *error)
{
    const ps_tracker_setup *setup = &t->setup;
    const ps_frame *frame = t->step.frame;
    const bool for_tracks =
        setup->dense && setup->config.dense && setup->config.align && !frame->still;
    if (!t->search && (for_tracks || has_targets(t)))
        PS_TRY(ps_dense_search_create(&t->search, setup->dense, setup->arithmetic.isa, error));
    if (!t->search)
        return PS_OK;
    t->step.search = for_tracks ? t->search : NULL;
    const ps_dense_frame view = {frame->colour.pixels ? frame->colour : frame->picture,
                                 frame->colour.pixels ? 3 : 1, t->now.pyramid, last_pyramid(t)};
    return ps_dense_search_step(t->search, &view, error);
}

/* Returns how many. */
static int find_keypoints(ps_tracker *t, ps_error *error)
{
    if (t->setup.config.targets_only)
        return 0;
    return t->setup.config.align ? ps_align_tracks(&t->aligner, &t->step, error)
                                 : ps_redetect_tracks(&t->redetector, &t->step, error);
}

static int list_keypoints(ps_tracker *t, int count, ps_frame_result *result, ps_error *error)
{
    ps_reference *now = &t->now;
    ps_store_age(&t->store, t->step.frame->time, t->step.config.tolerance);
    PS_TRY(ps_features_hold(&now->features, &(ps_features){.count = count},
                            t->store.descriptor_size, t->store.patch_size, error));
    t->how_found.size = t->covariances.size = 0;
    ps_covariance *covariances = ps_bytes_extend(&t->covariances, count * sizeof *covariances);
    uint8_t *how_found = ps_bytes_extend(&t->how_found, (size_t)count);
    if (!how_found || !covariances ||
        !ps_grow(&now->tracks, &now->capacity, (size_t)count, sizeof(ps_track *)))
        return PS_NO_MEMORY(error);
    for (int i = 0; i < t->store.count; i++) {
        ps_track *track = t->store.tracks[i];
        if (!track->visible)
            continue;
        now->tracks[track->index] = track;
        now->features.keypoints[track->index] = track->key;
        now->features.tracks[track->index] = track->id;
        how_found[track->index] = track->how_found;
        covariances[track->index] = track->covariance;
    }
    now->features.frame = t->step.frame->number;
    t->has_now = true;
    *result = (ps_frame_result){{count, now->features.keypoints, NULL, NULL},
                                now->features.tracks,
                                how_found,
                                covariances,
                                t->store.next_id,
                                .reference = -1,
                                .loop.frame = -1};
    return PS_OK;
}

static int choose_view(ps_tracker *t, ps_frame_result *result, ps_error *error)
{
    const ps_frame *frame = t->step.frame;
    const float diagonal = hypotf((float)frame->picture.width, (float)frame->picture.height);
    const ps_view_rule rule = {t->setup.view_motion * diagonal, t->setup.matcher.min_inliers,
                               t->setup.view_gap};
    const ps_view_candidate candidate = {frame->number, frame->still, &t->now.features,
                                         &frame->picture};
    const int chosen = ps_select_view(&t->selector, &candidate, rule, error);
    result->is_view = chosen > 0;
    return PS_MIN(chosen, PS_OK);
}

/* Gives each keypoint the descriptor and the patch that it has in this very frame. A track has
 * those already if it lies on a detection. */
static int describe(ps_tracker *t, ps_frame_result *result, ps_error *error)
{
    ps_held_features *features = &t->now.features;
    t->done.size = 0;
    bool *done = ps_bytes_extend(&t->done, features->count * sizeof *done);
    if (!done)
        return PS_NO_MEMORY(error);
    for (int j = 0; j < features->count; j++)
        if ((done[j] = !t->setup.config.align || result->how_found[j] == PS_DETECTED))
            ps_track_give_appearance(t->now.tracks[j], features, j);
    result->features = ps_features_lend(features);
    result->features.patches = features->patch_size ? features->patches : NULL;
    return ps_describe_points(&t->detections, features, done, error);
}

static int list_matches(ps_tracker *t, ps_frame_result *result, ps_error *error)
{
    const ps_reference *reference = t->step.anchor ? t->step.anchor : t->step.previous;
    if (!reference)
        return PS_OK;
    t->matches.size = 0;
    ps_match *matches = ps_bytes_extend(&t->matches, result->features.count * sizeof *matches);
    if (!matches)
        return PS_NO_MEMORY(error);
    int count = 0;
    for (int j = 0; j < result->features.count; j++) {
        matches[count] = t->now.tracks[j]->match;
        matches[count].j = j;
        count += matches[count].i >= 0;
    }
    /* The matcher has scored those that it made itself. */
    const ps_features first = ps_features_lend(&reference->features);
    if (t->scorer && t->setup.config.align)
        count = ps_matcher_score(t->matcher, &first, &result->features, matches, count);
    const bool too_few = t->step.geometry.kind && count < t->step.config.min_inliers;
    result->reference = reference->features.frame;
    result->reference_keypoints = first.keypoints;
    result->matches = matches;
    result->match_count = too_few ? 0 : count;
    const ps_matched_frame matched = {first.keypoints, result->features.keypoints, matches,
                                      count,           result->features.count,     t->step.config,
                                      t->step.seed};
    if (t->setup.gives_covariances)
        PS_TRY(ps_scale_covariances(&t->uncertainty, &matched, (void *)t->covariances.data, error));
    ps_plane_history_apply(&t->plane, &t->step.geometry, !t->step.anchor);
    result->geometry = too_few ? (ps_geometry){0} : ps_geometry_without_doubt(&t->step.geometry);
    return PS_OK;
}

/* A projector's dots are in both pictures, and help to match them, so here they are not removed. */
static int match_right(ps_tracker *t, ps_frame_result *result, ps_error *error)
{
    const ps_step *s = &t->step;
    const ps_rig *rig = &t->setup.config.rig;
    if (!s->frame->right.pixels && !ps_rig_is_known(rig))
        return PS_OK;
    ps_stereo_frame frame = {{ps_reference_view(&t->now), NULL, rig, s->config, s->seed},
                             s->frame->picture,
                             s->frame->right,
                             s->pixel,
                             t->setup.arithmetic.isa,
                             t->now.features.tracks,
                             s->anchor || s->previous,
                             !s->anchor};
    frame.pair.left.pyramid = t->specks.removes ? NULL : s->pyramid;
    frame.pair.config.cameras[0] = t->now.camera;
    return ps_stereo_push(&t->stereo, &frame, &result->stereo, error);
}

/* It takes up the queries of the frame with this number. */
static int follow_targets(ps_tracker *t, int64_t number, ps_frame_result *result, ps_error *error)
{
    const ps_tracker_setup *setup = &t->setup;
    const ps_step *s = &t->step;
    if (!has_targets(t))
        return PS_OK;
    if (!t->follower)
        PS_TRY(ps_follower_create(&t->follower, setup->targets, setup->dense, setup->arithmetic.isa,
                                  error));
    const ps_region_frame frame = {t->now.pyramid, last_pyramid(t), t->search};
    PS_TRY(ps_follower_step(t->follower, number, &frame, error));
    if (s->frame->still && s->previous && s->previous->pyramid)
        PS_TRY(ps_follower_use_last(t->follower, s->previous->pyramid, &t->motion, error));
    if (s->anchor && s->anchor->pyramid)
        PS_TRY(ps_follower_use_first(t->follower, s->anchor->features.frame, s->anchor->pyramid,
                                     &t->aligner.from_anchor, error));
    result->targets = ps_follower_states(t->follower);
    result->target_count = setup->targets->count;
    return PS_OK;
}

/* Places outlast many versions of the weights, so all are described by the first. */
static int describe_place(ps_tracker *t, ps_features *place, ps_error *error)
{
    PS_TRY(ps_detections_describe(&t->detections, error));
    *place = ps_features_lend(&t->detections.features);
    if (!t->adopted_describer)
        return PS_OK;
    t->place_descriptors.size = 0;
    void *descriptors =
        ps_bytes_extend(&t->place_descriptors, place->count * t->store.descriptor_size);
    if (!descriptors)
        return PS_NO_MEMORY(error);
    ps_describe(t->first_describer, place->patches, place->count, descriptors);
    place->descriptors = descriptors;
    return PS_OK;
}

static int seek_loop(ps_tracker *t, ps_frame_result *result, ps_error *error)
{
    const ps_frame *frame = t->step.frame;
    const ps_loops_setup setup = ps_tracker_loops_setup(&t->setup);
    if (!t->loop_finder)
        PS_TRY(
            ps_loop_finder_create(&t->loop_finder, &setup, t->setup.places, frame->number, error));
    ps_loop_frame view = {frame->number,
                          frame->still,
                          {frame->picture.width, frame->picture.height, t->step.pixel},
                          .keypoints = result->features.keypoints,
                          .tracks = result->tracks,
                          .count = result->features.count,
                          .camera = t->now.camera};
    const bool is_footage = t->setup.mode != PS_REFERENCE_FIXED || t->has_anchor;
    if (!is_footage || !(frame->still || is_at_interval(&t->setup.config, frame->number) ||
                         ps_loop_view_has_changed(t->loop_finder, &view)))
        return PS_OK;
    PS_TRY(describe_place(t, &view.detections, error));
    PS_TRY(ps_loop_finder_push(t->loop_finder, &view, &result->loop, error));
    result->loop.geometry = ps_geometry_without_doubt(&result->loop.geometry);
    return PS_OK;
}

static bool becomes_anchor(const ps_tracker *t)
{
    return t->setup.mode != PS_REFERENCE_PREVIOUS && !t->has_anchor;
}

static int set_anchor(ps_tracker *t, ps_error *error)
{
    ps_reference *anchor = &t->anchor;
    const ps_features features = ps_features_lend(&t->now.features);
    if (!ps_grow(&anchor->tracks, &anchor->capacity, (size_t)features.count, sizeof(ps_track *)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_features_hold(&anchor->features, &features, t->store.descriptor_size,
                            t->store.patch_size, error));
    for (int i = 0; i < features.count; i++)
        (anchor->tracks[i] = t->now.tracks[i])->anchored = true;
    anchor->features.frame = t->now.features.frame;
    anchor->pyramid = t->now.pyramid;
    anchor->camera = t->now.camera;
    anchor->area = t->now.area;
    t->has_anchor = true;
    return PS_OK;
}

static int end_frame(ps_tracker *t, ps_error *error)
{
    const ps_frame *frame = t->step.frame;
    /* Only in an aligned video can a track be carried for seconds. */
    const bool timed = t->setup.config.align && !frame->still;
    ps_store_forget(&t->store, frame->time,
                    (ps_track_memory){t->setup.matcher.track_gap,
                                      timed ? t->setup.config.memory : -INFINITY,
                                      LOST_FOR_EACH * t->setup.detector.keypoints});
    return becomes_anchor(t) ? set_anchor(t, error) : PS_OK;
}

int ps_tracker_push(ps_tracker *t, const ps_frame *frame, ps_frame_result *result, ps_error *error)
{
    PS_TRY(begin_frame(t, frame, error));
    PS_TRY(search_densely(t, error));
    const int count = find_keypoints(t, error);
    PS_TRY(count);
    PS_TRY(list_keypoints(t, count, result, error));
    if (t->setup.chooses_views)
        PS_TRY(choose_view(t, result, error));
    if (t->setup.describes || t->scorer || result->is_view || becomes_anchor(t))
        PS_TRY(describe(t, result, error));
    PS_TRY(list_matches(t, result, error));
    PS_TRY(match_right(t, result, error));
    PS_TRY(follow_targets(t, frame->number, result, error));
    if (t->setup.config.seeks_loops)
        PS_TRY(seek_loop(t, result, error));
    return end_frame(t, error);
}

/* Puts tracks on the keypoints that came with the frame, and returns how many. */
static int restore_keypoints(ps_tracker *t, const int64_t *tracks, ps_error *error)
{
    PS_TRY(ps_detections_describe(&t->detections, error));
    const ps_held_features *points = &t->detections.features;
    const ps_pyramid *pyramid = t->setup.config.align ? t->now.pyramid : NULL;
    /* The tracks so far are the anchor's, and where most of those have gone is no longer known. */
    for (int i = 0; i < t->store.count; i++)
        t->store.tracks[i]->unplaced = true;
    for (int j = 0; j < points->count; j++) {
        ps_track *track = ps_store_find(&t->store, tracks[j]);
        if (tracks[j] < 0 || (track && track->visible))
            return PS_FAIL(error, "the tracks of a frame are out of range");
        if (track) {
            ps_track_put(track, pyramid, &points->keypoints[j]);
            ps_track_take_appearance(track, points, j);
        } else if (!(track = ps_store_start(&t->store, tracks[j], pyramid, points, j))) {
            return PS_NO_MEMORY(error);
        }
        track->index = j;
    }
    return t->aligner.refilled = points->count;
}

int ps_tracker_recall(ps_tracker *t, const ps_frame *frame, ps_error *error)
{
    PS_TRY(begin_frame(t, frame, error));
    PS_TRY(search_densely(t, error));
    return follow_targets(t, frame->number, &(ps_frame_result){0}, error);
}

int ps_tracker_restore(ps_tracker *t, const ps_frame *frame, const int64_t *tracks, ps_error *error)
{
    ps_frame_result result;
    PS_TRY(begin_frame(t, frame, error));
    PS_TRY(search_densely(t, error));
    const int count = tracks ? restore_keypoints(t, tracks, error) : find_keypoints(t, error);
    PS_TRY(count);
    PS_TRY(list_keypoints(t, count, &result, error));
    PS_TRY(describe(t, &result, error));
    PS_TRY(match_right(t, &result, error));
    PS_TRY(
        follow_targets(t, -1, &result, error)); /* its queries have been recalled, in their order */
    return end_frame(t, error);
}

int ps_tracker_resume_targets(ps_tracker *t, const ps_followed *states, bool exactly,
                              ps_error *error)
{
    return t->follower ? ps_follower_resume(t->follower, states, exactly, error) : PS_OK;
}
