/* A frame's keypoints are the tracks that could be aligned into it, filled up with new detections.
 *
 *  1. In video, tracks are followed from the previous frame (motion.c). If most are lost, and for a
 *     photograph, the descriptor supplies the guesses (alignment/growth.c).
 *  2. Lost tracks are carried along, and looked for (recovery.c).
 *  3. At fixed intervals, and when too few tracks are left, the frame is a keyframe: detections
 * that no track lies on find lost tracks again, or start new ones (keyframe.c).
 *
 * With a lasting reference, its tracks are never forgotten, each keyframe is matched with it too,
 * and geometry applies between it and the frame. Between neighbouring frames only the neighbours
 * then judge, since the reference may be a thing that moves. */
#include <string.h>

#include "core/random.h"
#include "matchers/tracking/state.h"

#define JUMP_SHARE 0.5f  /* with fewer of the tracks followed, the descriptor is asked */
#define BIRTH_SCORE 0.9f /* after that, a track keeps its template if it still aligns this well */
#define TWIN_PIXELS 1.5f

int ps_tracker_create(ps_tracker **out, const ps_tracker_setup *setup, ps_error *error)
{
    ps_tracker *t = ps_alloc(1, sizeof *t);
    if (!t)
        return PS_NO_MEMORY(error);
    ps_matcher_setup matcher = setup->matcher;
    matcher.patch_side *= setup->keeps_patches;
    t->setup = *setup;
    t->descriptor_size = ps_descriptor_size(matcher.type);
    t->patch_size = (size_t)matcher.patch_side * matcher.patch_side;
    int status;
    if (!setup->config.align) {
        status = ps_sequence_create(&t->sequence, &matcher, setup->mode, error);
    } else {
        /* Geometry is fitted after alignment. */
        matcher.config = ps_without_geometry(matcher.config);
        if (!(status = ps_matcher_create(&t->matcher, &matcher, error)))
            status =
                ps_extractor_open(&t->extractor, &setup->detector, matcher.arithmetic.isa, error);
    }
    if (status)
        ps_tracker_destroy(t);
    else
        *out = t;
    return status;
}

void ps_tracker_destroy(ps_tracker *t)
{
    if (!t)
        return;
    ps_reference *references[] = {&t->now, &t->previous, &t->anchor};
    for (int i = 0; i < 3; i++) {
        ps_pyramid_free(&references[i]->pyramid);
        ps_held_features_free(&references[i]->features);
        free(references[i]->tracks);
    }
    for (ps_track_block *block = t->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(t->tracks);
    ps_sequence_destroy(t->sequence);
    ps_extractor_close(&t->extractor);
    ps_matcher_destroy(t->matcher);
    ps_held_features_free(&t->keyframe.features);
    free(t->keyframe.described);
    ps_field_free(&t->field);
    ps_field_free(&t->other);
    ps_field_free(&t->returned);
    ps_point_grid_free(&t->grid);
    ps_bytes_free(&t->scratch);
    ps_bytes_free(&t->matches);
    ps_bytes_free(&t->how_found);
    free(t);
}

void ps_tracker_use(ps_tracker *t, ps_describer *describer, ps_scorer *scorer, bool changed)
{
    t->describer = describer;
    t->scores = scorer;
    if (t->sequence) {
        ps_sequence_score_with(t->sequence, scorer);
        if (changed)
            ps_sequence_redescribe(t->sequence, describer);
        return;
    }
    ps_matcher_score_with(t->matcher, scorer);
    for (int i = 0; changed && i < t->count; i++)
        ps_describe(describer, t->tracks[i]->look->appearance + t->descriptor_size, 1,
                    t->tracks[i]->look->appearance);
    if (changed && t->anchor.valid)
        ps_describe(describer, t->anchor.features.patches, t->anchor.features.count,
                    t->anchor.features.descriptors);
}

void ps_tracker_restart(ps_tracker *t)
{
    if (t->sequence)
        ps_sequence_restart(t->sequence);
    t->now.valid = false;
    t->anchor.valid &= t->setup.mode == PS_REFERENCE_FIXED;
    /* Its tracks have the lowest ids. */
    t->count = t->anchor.valid ? t->anchor.features.count : 0;
}

void ps_tracker_skip_to(ps_tracker *t, int64_t next_track)
{
    if (t->sequence)
        ps_sequence_resume(t->sequence, next_track, NULL);
    t->next_track = PS_MAX(t->next_track, next_track);
}

static int compare_id(const void *id, const void *track)
{
    const int64_t a = *(const int64_t *)id, b = (*(ps_track *const *)track)->id;
    return (a > b) - (a < b);
}

bool ps_tracker_remembers(const ps_tracker *t, int64_t track)
{
    return t->count && bsearch(&track, t->tracks, (size_t)t->count, sizeof(ps_track *), compare_id);
}

static float pixel_of(const ps_tracker *t, const ps_frame *frame)
{
    return ps_detection_pixel(&t->setup.detector, frame->picture.width, frame->picture.height);
}

/* Sets the cameras of the reference and of the frame. */
static void choose_cameras(const ps_tracker *t, const ps_frame *frame, ps_camera cameras[2])
{
    const int width = frame->picture.width, height = frame->picture.height;
    const bool foreign =
        t->setup.mode == PS_REFERENCE_FIXED && t->last_reference.area != (int64_t)width * height;
    cameras[0] = foreign ? (ps_camera){0} : t->last_reference.camera;
    cameras[1] =
        ps_camera_for_picture(&t->setup.matcher.config.cameras[1], width, height, frame->turns);
}

static void note_reference(ps_tracker *t, const ps_frame *frame, bool is_first)
{
    if (is_first || t->setup.mode == PS_REFERENCE_PREVIOUS) {
        t->last_reference.camera = t->config.cameras[1];
        t->last_reference.area = (int64_t)frame->picture.width * frame->picture.height;
    }
}

/* Without alignment, a keypoint that is neither new nor matched was joined to an earlier track. */
static int list_how_found(ps_tracker *t, int64_t first_new, ps_frame_matches *result,
                          ps_error *error)
{
    t->how_found.size = 0;
    uint8_t *how = ps_bytes_extend(&t->how_found, (size_t)result->features.count);
    if (!how)
        return PS_NO_MEMORY(error);
    for (int j = 0; j < result->features.count; j++)
        how[j] = result->tracks[j] >= first_new ? PS_DETECTED
                 : t->sequence                  ? PS_FOUND_AGAIN
                                                : t->now.tracks[j]->how_found;
    for (int k = 0; t->sequence && k < result->match_count; k++)
        how[result->matches[k].j] = PS_MATCHED;
    result->how_found = how;
    return PS_OK;
}

static int push_unaligned(ps_tracker *t, const ps_frame *frame, ps_frame_matches *result,
                          ps_error *error)
{
    choose_cameras(t, frame, t->config.cameras);
    ps_sequence_use_cameras(t->sequence, t->config.cameras);
    PS_TRY(ps_sequence_push(t->sequence, frame->number, frame->features, pixel_of(t, frame), result,
                            error));
    note_reference(t, frame, result->reference < 0);
    PS_TRY(list_how_found(t, t->next_track, result, error));
    t->next_track = result->next_track;
    return PS_OK;
}

static int begin_frame(ps_tracker *t, const ps_frame *frame, ps_error *error)
{
    const ps_reference spare = t->previous;
    t->previous = t->now;
    t->now = spare;
    t->now.valid = t->keyframe.detected = t->keyframe.has_space = false;
    t->frame = frame;
    t->config = t->setup.matcher.config;
    t->config.tolerance *= pixel_of(t, frame);
    choose_cameras(t, frame, t->config.cameras);
    note_reference(t, frame, !t->anchor.valid);
    t->seed = ps_random_stream(t->setup.matcher.seed, (uint64_t)frame->number).state;
    t->geometry = (ps_geometry){0};
    t->field.count = 0;
    for (int i = 0; i < t->count; i++) {
        t->tracks[i]->visible = false;
        t->tracks[i]->how_found = PS_FOUND_AGAIN; /* unless a link brings it */
    }
    PS_TRY(ps_field_index(&t->field, error));
    return ps_pyramid_build(&t->now.pyramid, &frame->picture, pixel_of(t, frame),
                            t->setup.matcher.arithmetic.isa, error);
}

/* Moves the tracks of a reference to where a field has them. */
static void apply_links(ps_tracker *t, const ps_reference *reference, const ps_field *field)
{
    const ps_pyramid *now = &t->now.pyramid;
    for (const ps_link *link = field->links; link < field->links + field->count; link++) {
        ps_track *track = reference->tracks[link->index];
        if (link->tracked && reference == &t->anchor)
            continue;
        track->velocity =
            reference == &t->anchor ? (ps_point){0} : ps_point_minus(link->to.centre, link->from);
        track->fresh = reference == &t->anchor;
        track->how_found = link->tracked ? PS_TRACKED : link->grown ? PS_GROWN : PS_MATCHED;
        if (link->tracked) {
            const ps_warp warp = ps_warp_after(&link->to, &track->warp);
            ps_track_see(track, now, &warp, link->score);
            continue;
        }
        const ps_warp then = ps_warp_of(&reference->features.keypoints[link->index]),
                      shape = ps_warp_after(&link->to, &then);
        ps_warp warp = ps_track_warp_on(track, &shape);
        const ps_keypoint key = ps_track_keypoint(track, &warp);
        if (!t->frame->still && ps_track_align(track, now, &warp, 1, BIRTH_SCORE) >= BIRTH_SCORE)
            ps_track_see(track, now, &warp, link->score);
        else
            ps_track_start(track, now, &key);
        track->score = link->score;
    }
}

static int match_previous(ps_tracker *t, ps_error *error)
{
    const ps_pyramid *then = &t->previous.pyramid, *now = &t->now.pyramid;
    const ps_matcher_config config = t->anchor.valid ? ps_without_geometry(t->config) : t->config;
    const int count = t->previous.valid ? t->previous.features.count : 0;
    if (count && !t->frame->still && then->width == now->width && then->height == now->height)
        PS_TRY(ps_follow_tracks(t, &config, error));
    if ((float)t->field.count < JUMP_SHARE * (float)count)
        PS_TRY(ps_keyframe_match(t, &t->previous, &config, &t->field, &t->geometry, error));
    PS_TRY(ps_carry_tracks(t, error));
    apply_links(t, &t->previous, &t->field);
    return PS_OK;
}

/* Fills t->other with the links from the lasting reference to those of its tracks that are seen. */
static int link_anchor(ps_tracker *t, ps_error *error)
{
    const ps_held_features *anchor = &t->anchor.features;
    PS_TRY(ps_field_reserve(&t->other, anchor->count, error));
    t->other.count = 0;
    for (int i = 0; i < anchor->count; i++) {
        const ps_track *track = t->anchor.tracks[i];
        const ps_warp then = ps_warp_of(&anchor->keypoints[i]), now = ps_warp_of(&track->key);
        if (track->visible)
            t->other.links[t->other.count++] =
                (ps_link){then.centre,
                          ps_warp_between(&then, &now),
                          track->score,
                          i,
                          ps_apart(then.centre, now.centre) < t->config.tolerance,
                          .tracked = true};
    }
    return ps_field_index(&t->other, error);
}

static int match_anchor(ps_tracker *t, ps_error *error)
{
    ps_geometry geometry;
    PS_TRY(link_anchor(t, error));
    /* A photograph is aligned with the reference itself, and not by way of the last one. */
    if (t->frame->still)
        t->other.count = 0;
    PS_TRY(ps_keyframe_match(t, &t->anchor, &t->config, &t->other, &geometry, error));
    apply_links(t, &t->anchor, &t->other);
    return PS_OK;
}

static void end_track(ps_track *track)
{
    track->visible = false;
    track->sightings = 0;
}

/* A track that has come back ends any younger one that was started on its spot meanwhile. */
static int end_twins(ps_tracker *t, ps_error *error)
{
    t->scratch.size = 0;
    ps_point *places = ps_bytes_extend(&t->scratch, t->count * (sizeof *places + sizeof(int)));
    if (!places)
        return PS_NO_MEMORY(error);
    int *which = (int *)(places + t->count), count = 0;
    for (int i = 0; i < t->count; i++)
        if (t->tracks[i]->visible) {
            places[count] = t->tracks[i]->warp.centre;
            which[count++] = i;
        }
    PS_TRY(ps_point_grid_build(&t->grid, places, sizeof *places, count, error));
    for (int k = 0; k < count; k++) {
        const ps_track *back = t->tracks[which[k]];
        const int near =
            back->missed && back->visible
                ? ps_point_grid_within(&t->grid, places[k], TWIN_PIXELS * t->now.pyramid.pixel)
                : 0;
        for (int n = 0; n < near; n++) {
            ps_track *other = t->tracks[which[t->grid.found[n]]];
            if (!other->missed && other->anchor < 0)
                end_track(other->id > back->id ? other : t->tracks[which[k]]);
        }
    }
    return PS_OK;
}

/* Returns how many tracks are in view. Older ones come first in the budget. */
static int settle_tracks(ps_tracker *t, ps_error *error)
{
    PS_TRY(end_twins(t, error));
    int visible = 0;
    for (int i = 0; i < t->count; i++) {
        ps_track *track = t->tracks[i];
        track->visible = track->visible && visible < t->setup.detector.keypoints &&
                         !ps_is_masked(t->frame->mask, t->setup.detector.mask_margin,
                                       &t->now.pyramid, &track->key);
        visible += track->visible;
    }
    return visible;
}

static bool needs_keyframe(const ps_tracker *t, int visible)
{
    int anchored = 0;
    for (int i = 0; t->anchor.valid && i < t->anchor.features.count; i++)
        anchored += t->anchor.tracks[i]->visible;
    return ps_keyframe_is_due(&t->setup.config, t->frame->number, t->frame->still) ||
           t->keyframe.detected || !t->field.count ||
           (float)visible < t->setup.config.refill * (float)t->refilled ||
           (t->anchor.valid && anchored < t->config.min_inliers);
}

static int use_keyframe(ps_tracker *t, ps_error *error)
{
    PS_TRY(ps_keyframe_detect(t, error));
    if (t->anchor.valid)
        PS_TRY(match_anchor(t, error));
    PS_TRY(ps_keyframe_find_gaps(t, error));
    PS_TRY(ps_recover_by_descriptor(t, error));
    PS_TRY(ps_keyframe_find_gaps(t, error));
    const int visible = settle_tracks(t, error);
    PS_TRY(visible);
    return ps_keyframe_fill_gaps(t, visible, error);
}

/* Lists the visible tracks as this frame's keypoints. */
static int list_tracks(ps_tracker *t, ps_error *error)
{
    ps_reference *now = &t->now;
    const int most = PS_MIN(t->count, t->setup.detector.keypoints);
    if (!ps_grow(&now->tracks, &now->capacity, (size_t)most, sizeof(ps_track *)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_features_hold(&now->features, &(ps_features){.count = most}, t->descriptor_size,
                            t->patch_size, error));
    int count = 0;
    for (int i = 0; i < t->count; i++) {
        ps_track *track = t->tracks[i];
        track->visible &= count < most;
        if (!track->visible) {
            track->missed += track->missed < INT32_MAX;
            track->index = -1;
            continue;
        }
        track->fresh |= track->missed > 0;
        track->moved |= ps_apart(track->warp.centre, track->birthplace) >= t->config.tolerance;
        track->sightings += track->sightings < INT32_MAX / 2;
        track->seen_at = t->frame->time;
        track->missed = 0;
        track->carried = 0;
        track->unplaced = false;
        now->tracks[track->index = count] = track;
        now->features.keypoints[count] = track->key;
        now->features.tracks[count++] = track->id;
    }
    now->features.count = count;
    now->features.frame = t->frame->number;
    now->valid = true;
    return PS_OK;
}

/* Gives each keypoint the descriptor and the patch that it has in this very frame. */
static int describe_tracks(ps_tracker *t, int64_t first_new, ps_error *error)
{
    ps_held_features *f = &t->now.features;
    for (int i = 0; i < f->count; i++)
        if ((f->continued[i] = f->tracks[i] >= first_new)) {
            const uint8_t *appearance = t->now.tracks[i]->look->appearance;
            memcpy(f->descriptors + i * t->descriptor_size, appearance, t->descriptor_size);
            memcpy(f->patches + i * t->patch_size, appearance + t->descriptor_size, t->patch_size);
        }
    return ps_describe_missing(t, f, f->continued, error);
}

static int set_anchor(ps_tracker *t, ps_error *error)
{
    ps_reference *anchor = &t->anchor;
    const ps_features features = ps_features_lend(&t->now.features);
    if (!ps_grow(&anchor->tracks, &anchor->capacity, (size_t)features.count, sizeof(ps_track *)))
        return PS_NO_MEMORY(error);
    PS_TRY(
        ps_features_hold(&anchor->features, &features, t->descriptor_size, t->patch_size, error));
    for (int i = 0; i < features.count; i++)
        (anchor->tracks[i] = t->now.tracks[i])->anchor = i;
    anchor->features.frame = t->frame->number;
    anchor->valid = true;
    return ps_pyramid_build(&anchor->pyramid, &t->frame->picture, t->now.pyramid.pixel,
                            t->setup.matcher.arithmetic.isa, error);
}

/* Keeps in t->other the links from the lasting reference that fit the geometry. */
static int verify_anchor(ps_tracker *t, ps_error *error)
{
    const ps_view anchor = ps_reference_view(&t->anchor);
    PS_TRY(link_anchor(t, error));
    PS_TRY(ps_drop_overlays(&t->other, &anchor, t->config.tolerance, error));
    PS_TRY(ps_field_fit(&t->other, &t->config, t->seed, &t->geometry, error));
    return ps_field_thin(&t->other, error);
}

static int list_matches(ps_tracker *t, ps_frame_matches *result, ps_error *error)
{
    const ps_reference *reference = t->anchor.valid ? &t->anchor : &t->previous;
    if (t->anchor.valid)
        PS_TRY(verify_anchor(t, error));
    const ps_field *field = t->anchor.valid ? &t->other : &t->field;
    t->matches.size = 0;
    const int keypoints = t->now.features.count;
    ps_match *matches = ps_bytes_extend(&t->matches, keypoints * sizeof *matches);
    if (!matches)
        return PS_NO_MEMORY(error);
    /* In the order of this frame's keypoints, each of which has at most one link. */
    for (int j = 0; j < keypoints; j++)
        matches[j].i = -1;
    for (const ps_link *link = field->links; link < field->links + field->count; link++) {
        const ps_track *track = reference->tracks[link->index];
        if (track->visible)
            matches[track->index] =
                (ps_match){link->index, track->index, ps_patch_distance(link->score), 0};
    }
    int count = 0;
    for (int j = 0; j < keypoints; j++)
        if (matches[j].i >= 0)
            matches[count++] = matches[j];
    const ps_features first = ps_features_lend(&reference->features),
                      second = ps_features_lend(&t->now.features);
    if (t->scores)
        count = ps_matcher_score(t->matcher, &first, &second, matches, count);
    if (t->geometry.kind && count < t->config.min_inliers)
        t->geometry = (ps_geometry){.kind = count = 0};
    *result = (ps_frame_matches){reference->valid ? reference->features.frame : -1,
                                 second,
                                 t->now.features.tracks,
                                 matches,
                                 count,
                                 t->geometry,
                                 .next_track = t->next_track};
    return PS_OK;
}

int ps_tracker_push(ps_tracker *t, const ps_frame *frame, ps_frame_matches *result, ps_error *error)
{
    if (t->sequence)
        return push_unaligned(t, frame, result, error);
    const int64_t first_new = t->next_track;
    const bool anchors = t->setup.mode != PS_REFERENCE_PREVIOUS && !t->anchor.valid;
    PS_TRY(begin_frame(t, frame, error));
    PS_TRY(match_previous(t, error));
    ps_recover_by_prediction(t);
    const int visible = settle_tracks(t, error);
    PS_TRY(visible);
    if (needs_keyframe(t, visible))
        PS_TRY(use_keyframe(t, error));
    PS_TRY(list_tracks(t, error));
    if (t->setup.describes || t->scores || anchors)
        PS_TRY(describe_tracks(t, first_new, error));
    PS_TRY(list_matches(t, result, error));
    PS_TRY(list_how_found(t, first_new, result, error));
    ps_forget_tracks(t);
    return anchors ? set_anchor(t, error) : PS_OK;
}

int ps_tracker_restore(ps_tracker *t, const ps_frame *frame, const ps_keypoint *keypoints,
                       const int64_t *tracks, int count, ps_error *error)
{
    if (t->sequence) {
        ps_frame_matches result;
        PS_TRY(ps_tracker_push(t, frame, &result, error));
        if (result.features.count != count)
            return PS_FAIL(error, "a frame has other keypoints than it had before");
        ps_sequence_resume(t->sequence, 0, tracks);
        return PS_OK;
    }
    PS_TRY(begin_frame(t, frame, error));
    ps_held_features *f = &t->keyframe.features;
    PS_TRY(ps_features_hold(f, &(ps_features){count, keypoints, NULL, NULL}, t->descriptor_size,
                            t->patch_size, error));
    PS_TRY(ps_describe_missing(t, f, f->continued, error));
    const int anchored = t->count;
    for (int i = 0; i < anchored; i++)
        t->tracks[i]->unplaced = true;
    for (int j = 0; j < count; j++) {
        const int64_t i = anchored ? tracks[j] - t->tracks[0]->id : -1;
        if (i >= 0 && i < anchored)
            ps_track_start(t->tracks[i], &t->now.pyramid, &keypoints[j]);
        else if (!ps_add_track(t, tracks[j], f, j))
            return PS_NO_MEMORY(error);
    }
    t->refilled = count;
    PS_TRY(list_tracks(t, error));
    return t->scores ? describe_tracks(t, INT64_MAX, error) : PS_OK;
}
