/* Runs a tracker of its own, and links each track to the detection that agrees with it in place,
 * scale and angle, if there is one. chains.c makes pairs of those links, and outcomes.c notes which
 * keypoints get them.
 *
 * The tracker asks the shipped `fast` model for guesses, after a jump and for lost points. That is
 * never the model in training, and a guess is no label: each step of a track must align, and must
 * fit the frame's geometry. So tracks also hold the grown matches that any descriptor would miss.
 */
#include "learners/pairs/miner.h"

#include "learners/adaptation/miner.h"
#include "learners/pairs/chains.h"
#include "learners/pairs/outcomes.h"
#include "matchers/grid.h"

enum { KEYFRAME_INTERVAL = 4 };

#define REFILL 0.85f
#define MAX_SCALE_CHANGE 1.5f
#define MAX_TURN 0.8f

struct ps_miner {
    ps_model *model;
    ps_tracker *tracker;
    ps_chains *chains;
    ps_outcomes *outcomes;
    ps_frame_miner *frames;
    int64_t source, frame, next_track;
    ps_point_grid detections, tracks;
    ps_sighting *sightings;
    size_t capacity;
};

static int assemble(ps_miner *miner, const ps_mining_config *config, const ps_tracker_setup *user,
                    int64_t source, ps_error *error)
{
    PS_TRY(ps_model_open(&miner->model, "fast", error));
    ps_tracker_setup own = {/* Its clock counts frames. */
                            {.align = true,
                             KEYFRAME_INTERVAL,
                             REFILL,
                             .memory = (float)config->coast,
                             .lends_detections = true},
                            user->matcher,
                            user->detector,
                            .arithmetic = user->arithmetic,
                            .seed = user->seed,
                            .model = miner->model,
                            .ranking = &user->model->ranking};
    own.matcher.geometry = PS_GEOMETRY_AUTO;
    own.matcher.track_gap = 0;
    PS_TRY(ps_tracker_create(&miner->tracker, &own, error));
    PS_TRY(
        ps_chains_create(&miner->chains, config, ps_model_patch_side(user->model), source, error));
    miner->source = source;
    PS_TRY(ps_frame_miner_create(&miner->frames, source, user->dense, user->arithmetic.isa, error));
    return ps_outcomes_create(&miner->outcomes, source, error);
}

int ps_miner_create(ps_miner **out, const ps_mining_config *config, const ps_tracker_setup *user,
                    int64_t source, ps_error *error)
{
    ps_miner *miner = ps_alloc(1, sizeof *miner);
    if (!miner)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, miner, ps_miner_destroy, assemble(miner, config, user, source, error));
}

void ps_miner_destroy(ps_miner *miner)
{
    if (!miner)
        return;
    free(miner->outcomes);
    ps_frame_miner_destroy(miner->frames);
    ps_chains_destroy(miner->chains);
    ps_tracker_destroy(miner->tracker);
    ps_model_destroy(miner->model);
    ps_point_grid_free(&miner->detections);
    ps_point_grid_free(&miner->tracks);
    free(miner->sightings);
    free(miner);
}

/* The detection that best agrees with a track, or NULL. */
static const ps_keypoint *find_link(ps_miner *miner, const ps_keypoint *track,
                                    const ps_keypoint *detections, float pixel)
{
    const float radius = pixel + 0.4f * track->sigma;
    const int count =
        ps_point_grid_within(&miner->detections, (ps_point){track->x, track->y}, radius);
    const ps_keypoint *best = NULL;
    float least = INFINITY;
    for (int k = 0; k < count; k++) {
        const ps_keypoint *key = &detections[miner->detections.found[k]];
        const float growth = fabsf(logf(key->sigma / track->sigma)) / logf(MAX_SCALE_CHANGE);
        const float turn = fabsf(ps_angle_difference(key->angle, track->angle)) / MAX_TURN;
        const float cost = growth + turn + hypotf(key->x - track->x, key->y - track->y) / radius;
        if (growth < 1 && turn < 1 && cost < least) {
            least = cost;
            best = key;
        }
    }
    return best;
}

/* An id stands for a point, so that no two views of it are taken for a negative. */
static int64_t point_of(ps_miner *miner, const ps_frame_result *seen, int index)
{
    const ps_keypoint *keys = seen->features.keypoints, *key = &keys[index];
    const int near =
        ps_point_grid_within(&miner->tracks, (ps_point){key->x, key->y}, 1 + key->sigma);
    for (int k = 0; k < near; k++) {
        const int other = miner->tracks.found[k];
        if (other < index && keys[other].sigma < 2 * key->sigma &&
            key->sigma < 2 * keys[other].sigma)
            index = other;
    }
    return seen->tracks[index];
}

int ps_miner_flush(ps_miner *miner, ps_mined_pairs *pairs, ps_error *error)
{
    *pairs = (ps_mined_pairs){0};
    PS_TRY(ps_chains_push(miner->chains, NULL, pairs, error));
    return ps_frame_miner_push(miner->frames, NULL, NULL, NULL, &pairs->frames, error);
}

int ps_miner_push(ps_miner *miner, const ps_frame *given, ps_mined_pairs *pairs, ps_error *error)
{
    ps_frame frame = *given;
    frame.number = miner->frame;
    frame.time = (double)miner->frame;
    frame.still = false; /* a folder of photographs may be a video's frames */
    ps_frame_result seen;
    PS_TRY(ps_tracker_push(miner->tracker, &frame, &seen, error));
    const ps_keypoint *keypoints;
    const ps_scale_space *space;
    const int count = ps_tracker_detections(miner->tracker, &keypoints, &space, error);
    PS_TRY(count);
    const ps_features *tracked = &seen.features;
    PS_TRY(ps_point_grid_build(&miner->detections, keypoints, sizeof *keypoints, count, error));
    PS_TRY(ps_point_grid_build(&miner->tracks, tracked->keypoints, sizeof *keypoints,
                               tracked->count, error));
    PS_GROW(miner->sightings, miner->capacity, tracked->count + 1, error);
    const float pixel = fmaxf(1, ps_scale_space_layout(space).step);
    for (int i = 0; i < tracked->count; i++) {
        const ps_keypoint *link = find_link(miner, &tracked->keypoints[i], keypoints, pixel);
        miner->sightings[i] = (ps_sighting){seen.tracks[i], link ? point_of(miner, &seen, i) : -1,
                                            tracked->keypoints[i], link};
    }
    const bool held_out = ps_use_of_frame(miner->source, miner->frame) == PS_FOR_VERDICT;
    const ps_sighted_frame sighted = {
        miner->frame++,       frame.picture.width,
        frame.picture.height, space,
        miner->tracker,       miner->sightings,
        tracked->count,       seen.next_track > miner->next_track && !held_out};
    miner->next_track = seen.next_track;
    ps_outcomes_push(miner->outcomes, &sighted, pairs);
    PS_TRY(ps_chains_push(miner->chains, &sighted, pairs, error));
    return ps_frame_miner_push(miner->frames, &frame.picture, &frame.colour, frame.mask,
                               &pairs->frames, error);
}
