/* The match stage: runs the tracker. */
#include <string.h>

#include "matchers/following/follower.h"
#include "stages/runtime/weights.h"

typedef struct {
    ps_stage *stage;
    ps_tracker_setup setup;
    ps_tracker *tracker;   /* of this round */
    ps_follower *follower; /* likewise, if there are targets */
    ps_weights weights;
    int64_t round, clip, version;
    ps_loop_finder *loop_finder; /* of this round, with --loops */
    ps_describer *first_weights; /* for that, once the weights have changed */
    ps_bytes keypoints, reported, followed, descriptors;
} matcher;

static int read_features(matcher *m, const ps_packet *packet, const ps_frame_info *info,
                         ps_features *features, ps_error *error)
{
    const size_t count = (size_t)info->keypoints,
                 side = m->setup.keeps_patches ? (size_t)m->setup.matcher.patch_side : 0;
    const uint8_t *descriptors;
    PS_TRY(ps_read_keypoints(packet, info, &m->keypoints, &features->keypoints, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_DESCRIPTORS,
                          count * ps_descriptor_size(m->setup.matcher.type), &descriptors, error));
    PS_TRY(
        ps_packet_view(packet, PS_SECTION_PATCHES, count * side * side, &features->patches, error));
    features->descriptors = descriptors;
    features->count = info->keypoints;
    return PS_OK;
}

/* What the sink has written for its last frame comes with each frame that restores. That frame is
 * the last of them, so it has the last word. */
static int restore_targets(matcher *m, const ps_packet *packet, const ps_follower_frame *frame,
                           ps_error *error)
{
    const ps_target_state *states;
    PS_TRY(ps_read_followed(packet, m->stage->run->follow_count, &m->followed, &states, error));
    return ps_follower_restore(m->follower, frame, states, error);
}

static int follow_targets(matcher *m, ps_packet *packet, const ps_frame_info *info,
                          const ps_follower_frame *frame, ps_error *error)
{
    if (!m->follower)
        return PS_OK;
    if (info->restores)
        return restore_targets(m, packet, frame, error);
    PS_TRY(ps_follower_push(m->follower, frame, error));
    const size_t size = m->stage->run->follow_count * sizeof(ps_target_state);
    ps_packet_refer(packet, PS_SECTION_FOLLOWED, (ps_span){ps_follower_states(m->follower), size});
    return PS_OK;
}

static int restore(matcher *m, const ps_packet *packet, const ps_frame_info *info,
                   const ps_frame *frame, ps_tracked_points *points, ps_error *error)
{
    const int64_t *tracks;
    const ps_keypoint *keypoints;
    const int count = ps_read_reported(packet, info, &m->reported, &tracks, &keypoints, error);
    PS_TRY(count);
    *points = (ps_tracked_points){keypoints, tracks, count};
    return ps_tracker_restore(m->tracker, frame, keypoints, tracks, count, error);
}

static void put_result(const matcher *m, ps_packet *packet, ps_frame_info *info,
                       const ps_frame_matches *result)
{
    const ps_features *f = &result->features;
    const size_t side = m->setup.keeps_patches ? (size_t)m->setup.matcher.patch_side : 0;
    info->next_track = result->next_track;
    info->reference = result->reference;
    info->keypoints = f->count;
    info->matches = result->match_count;
    info->geometry = result->geometry.kind;
    PS_COPY_MATRICES(info, &result->geometry);
    ps_packet_refer(packet, PS_SECTION_KEYPOINTS,
                    (ps_span){f->keypoints, f->count * sizeof *f->keypoints});
    ps_packet_refer(packet, PS_SECTION_TRACKS,
                    (ps_span){result->tracks, f->count * sizeof *result->tracks});
    ps_packet_refer(packet, PS_SECTION_HOW_FOUND, (ps_span){result->how_found, (size_t)f->count});
    ps_packet_refer(packet, PS_SECTION_MATCHES,
                    (ps_span){result->matches, result->match_count * sizeof *result->matches});
    /* Without alignment they are those that came, and may stay in the frame pool. */
    if (m->setup.config.align) {
        ps_packet_refer(
            packet, PS_SECTION_DESCRIPTORS,
            (ps_span){f->descriptors, f->count * ps_descriptor_size(m->setup.matcher.type)});
        ps_packet_refer(packet, PS_SECTION_PATCHES, (ps_span){f->patches, f->count * side * side});
    }
}

/* Places outlast many versions of the weights, so all are described by the run's first. */
static int describe_as_at_first(matcher *m, ps_features *features, ps_error *error)
{
    if (!m->first_weights)
        PS_TRY(ps_describer_create(&m->first_weights, m->stage->run->models.model,
                                   m->setup.matcher.arithmetic, error));
    m->descriptors.size = 0;
    void *descriptors = ps_bytes_extend(
        &m->descriptors, features->count * ps_descriptor_size(m->setup.matcher.type));
    if (!descriptors)
        return PS_NO_MEMORY(error);
    ps_describe(m->first_weights, features->patches, features->count, descriptors);
    features->descriptors = descriptors;
    return PS_OK;
}

/* Loops are sought in the keyframes that are due when tracking; without it, in as many. */
static int seek_loop(matcher *m, ps_packet *packet, const ps_frame *frame,
                     const ps_features *reported, ps_error *error)
{
    const ps_run *run = m->stage->run;
    if (!m->loop_finder) {
        const ps_loops_setup setup = ps_loops_setup_for(&run->config, run->models.model);
        PS_TRY(ps_loop_finder_create(&m->loop_finder, &setup, (void *)run->places.data,
                                     frame->number, error));
    }
    const bool is_footage = run->reference != PS_REFERENCE_FIXED || frame->number;
    if (!is_footage || !frame->features ||
        (!frame->still && frame->number % m->setup.config.keyframe_interval))
        return ps_put_loop(packet, &(ps_loop){.frame = -1}, error);
    const int width = frame->picture.width, height = frame->picture.height;
    ps_loop_frame view = {
        frame->number,
        frame->still,
        {width, height, ps_detection_pixel(&m->setup.detector, width, height)},
        *frame->features,
        reported->keypoints,
        reported->count,
        ps_camera_for_picture(&run->config.matcher.cameras[1], width, height, frame->turns)};
    if (m->weights.fetched)
        PS_TRY(describe_as_at_first(m, &view.detections, error));
    ps_loop loop;
    PS_TRY(ps_loop_finder_push(m->loop_finder, &view, &loop, error));
    return ps_put_loop(packet, &loop, error);
}

/* Returns 1; or 0 if the frame's weights are not to be had, because it is of an old round. */
static int match_frame(matcher *m, ps_packet *packet, ps_frame_info *info, ps_error *error)
{
    const ps_run *run = m->stage->run;
    ps_features features;
    ps_frame frame = {ps_packet_number(packet),
                      info->mark.at.time,
                      info->still,
                      {NULL, info->width, info->height, 0},
                      ps_run_mask(run, &info->mark),
                      info->keyframe ? &features : NULL,
                      .turns = info->provenance.turns};
    if (info->keyframe)
        PS_TRY(read_features(m, packet, info, &features, error));
    else if (!m->setup.config.align)
        return PS_FAIL(error,
                       "a frame came without keypoints; do all stages have the same options?");
    if (ps_run_tracks_pixels(run))
        PS_TRY(ps_read_pixels(packet, info, 1, &frame.picture, error));

    ps_follower_frame view = {frame.number, frame.picture,
                              .apart = info->still || info->mark.clip != m->clip};
    if (info->mark.clip != m->clip)
        ps_tracker_restart(m->tracker);
    if (m->setup.keeps_patches || m->setup.config.align) {
        const int usable = ps_weights_use(&m->weights, m->stage, info->model, error);
        if (usable <= 0)
            return usable;
        ps_tracker_use(m->tracker, m->weights.describer, m->weights.scorer,
                       info->model != m->version);
    }
    m->clip = info->mark.clip;
    m->version = info->model;
    ps_tracker_skip_to(m->tracker, info->next_track);
    if (info->restores == PS_RESTORES_PREVIOUS) {
        PS_TRY(restore(m, packet, info, &frame, &view.points, error));
        PS_TRY(follow_targets(m, packet, info, &view, error));
        return 1;
    }
    ps_frame_matches result;
    PS_TRY(ps_tracker_push(m->tracker, &frame, &result, error));
    put_result(m, packet, info, &result);
    if (run->loops)
        PS_TRY(seek_loop(m, packet, &frame, &result.features, error));
    view.points =
        (ps_tracked_points){result.features.keypoints, result.tracks, result.features.count};
    PS_TRY(follow_targets(m, packet, info, &view, error));
    return 1;
}

static int on_frame(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    matcher *m = context;
    const ps_run *run = m->stage->run;
    const unsigned needs = run->needs;
    if (!info)
        return PS_OK;
    if (info->to_match.round != m->round) {
        ps_tracker_destroy(m->tracker);
        ps_follower_destroy(m->follower);
        ps_loop_finder_destroy(m->loop_finder);
        m->loop_finder = NULL;
        m->tracker = NULL;
        m->follower = NULL;
        m->round = info->to_match.round;
    }
    if (!m->tracker)
        PS_TRY(ps_tracker_create(&m->tracker, &m->setup, error));
    if (!m->follower && run->follow_count)
        PS_TRY(ps_follower_create(&m->follower, run->follow, run->follow_count,
                                  m->setup.matcher.arithmetic.isa, error));
    const int matched =
        ps_packet_kind(*packet) == PS_FRAME ? match_frame(m, *packet, info, error) : 1;
    if (matched <= 0 || info->restores)
        return PS_MIN(matched, 0);
    const unsigned descriptors =
                       needs & PS_NEEDS_DESCRIPTORS ? PS_SECTION_BIT(PS_SECTION_DESCRIPTORS) : 0,
                   patches = needs & PS_NEEDS_PATCHES ? PS_SECTION_BIT(PS_SECTION_PATCHES) : 0;
    return ps_stage_forward(m->stage, PS_STAGE_SINK, *packet, info, descriptors | patches, error);
}

int ps_match_main(ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    matcher m = {stage, .setup = ps_tracker_setup_for(&run->config, run->models.model)};
    m.setup.mode = run->reference;
    m.setup.keeps_patches = ps_run_keeps_patches(run);
    m.setup.describes = run->needs & PS_NEEDS_DESCRIPTORS;
    const int status = ps_stage_serve(stage, on_frame, NULL, &m, error);
    ps_tracker_destroy(m.tracker);
    ps_follower_destroy(m.follower);
    ps_loop_finder_destroy(m.loop_finder);
    ps_describer_destroy(m.first_weights);
    ps_bytes_free(&m.descriptors);
    ps_weights_free(&m.weights);
    ps_bytes_free(&m.keypoints);
    ps_bytes_free(&m.reported);
    ps_bytes_free(&m.followed);
    return status;
}
