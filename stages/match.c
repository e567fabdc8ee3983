/* The match stage: gives the frames to the tracker, and its results to the sink. */
#include "stages/runtime/query_frames.h"
#include "stages/runtime/stereo_messages.h"
#include "stages/runtime/weights.h"

typedef struct {
    ps_stage *stage;
    ps_tracker *tracker; /* of this round */
    ps_weights weights;  /* that it has */
    int64_t round, clip;
    ps_bytes keypoints, reported, followed;
} matcher;

static int start_round(matcher *m, int64_t round, ps_error *error)
{
    const ps_run *run = m->stage->run;
    ps_tracker_destroy(m->tracker);
    ps_weights_free(&m->weights);
    m->tracker = NULL;
    m->round = round;
    const ps_tracker_setup setup = ps_run_tracker_setup(run);
    return ps_tracker_create(&m->tracker, &setup, error);
}

static int resume_targets(matcher *m, const ps_packet *packet, bool exactly, ps_error *error)
{
    const ps_followed *states;
    PS_TRY(ps_read_followed(packet, &m->stage->run->targets, &m->followed, &states, error));
    return ps_tracker_resume_targets(m->tracker, states, exactly, error);
}

/* The first frame of a round brings the frames in which targets were given before it. */
static int recall_targets(matcher *m, const ps_packet *packet, ps_error *error)
{
    ps_span rest = ps_packet_section(packet, PS_SECTION_QUERY_FRAMES);
    ps_frame frame;
    if (!rest.size)
        return PS_OK;
    while (rest.size) {
        PS_TRY(ps_query_frames_next(&rest, &frame, error));
        PS_TRY(ps_tracker_recall(m->tracker, &frame, error));
    }
    return resume_targets(m, packet, false, error);
}

/* Most versions leave the dense net as it was, and targets then keep their views. */
static int use_dense(matcher *m, ps_weights *next, ps_error *error)
{
    const ps_dense_model *first = m->stage->run->models.dense,
                         *old = m->weights.dense ? m->weights.dense : first,
                         *wanted = next->dense ? next->dense : first;
    if (old != wanted && !ps_dense_model_equals(old, wanted))
        return ps_tracker_adopt_dense(m->tracker, wanted, error);
    ps_dense_model_destroy(next->dense);
    next->dense = m->weights.dense;
    m->weights.dense = NULL;
    return PS_OK;
}

/* Returns as ps_weights_use does. The old weights are freed only when the tracker has let go. */
static int use_weights(matcher *m, int64_t version, ps_error *error)
{
    if (m->weights.model && m->weights.version == version)
        return 1;
    ps_weights next = {0};
    int status = ps_weights_use(&next, m->stage, version, error);
    if (status > 0 && (next.fetched || m->weights.fetched) &&
        (ps_tracker_adopt(m->tracker, next.model, next.rbm, error) || use_dense(m, &next, error)))
        status = PS_FAILED;
    ps_weights_free(status > 0 ? &m->weights : &next);
    if (status > 0)
        m->weights = next;
    return status;
}

static size_t descriptor_size(const ps_run *run)
{
    return ps_descriptor_size(ps_model_descriptor_type(run->models.model));
}

static size_t patch_size(const ps_run *run)
{
    const size_t side = (size_t)ps_model_patch_side(run->models.model);
    return ps_run_keeps_patches(run) ? side * side : 0;
}

/* `features` is room for those that the workers have made. */
static int read_frame(matcher *m, const ps_packet *packet, const ps_frame_info *info,
                      ps_frame *frame, ps_features *features, ps_error *error)
{
    const ps_run *run = m->stage->run;
    *frame = (ps_frame){ps_footage_frame(packet, info), info->mark.at.time,
                        info->still && !ps_run_goes_both_ways(run), .turns = info->provenance.turns,
                        .mask = ps_run_mask(run, &info->mark)};
    PS_TRY(ps_read_pictures(run, packet, info, frame, error));
    if (run->stereo)
        PS_TRY(ps_read_right_picture(packet, &frame->right, error));
    if (!info->keyframe_due)
        return run->config.tracker.align
                   ? PS_OK
                   : PS_FAIL(error, "a frame came without keypoints" PS_SAME_OPTIONS);
    const uint8_t *descriptors;
    PS_TRY(ps_read_keypoints(packet, info, &m->keypoints, &features->keypoints, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_DESCRIPTORS, info->keypoints * descriptor_size(run),
                          &descriptors, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_PATCHES, info->keypoints * patch_size(run),
                          &features->patches, error));
    features->descriptors = descriptors;
    features->count = info->keypoints;
    frame->features = features;
    return PS_OK;
}

/* What the sink has written for its last frame comes with each frame that restores. */
static int restore(matcher *m, const ps_packet *packet, const ps_frame_info *info, ps_frame frame,
                   ps_error *error)
{
    const int64_t *tracks = NULL;
    ps_features reported = {0};
    if (info->restores == PS_RESTORES_PREVIOUS) {
        PS_TRY(reported.count = ps_read_reported(packet, info, &m->reported, &tracks,
                                                 &reported.keypoints, error));
        /* If it is a keyframe, the workers have described those very points. */
        if (!frame.features)
            frame.features = &reported;
        if (frame.features->count != reported.count)
            return PS_FAIL(error, "a frame has other keypoints than it had before");
    }
    PS_TRY(ps_tracker_restore(m->tracker, &frame, tracks, error));
    return info->restores_last ? resume_targets(m, packet, true, error) : PS_OK;
}

static int send_result(matcher *m, ps_packet *packet, ps_frame_info *info,
                       const ps_frame_result *result, ps_error *error)
{
    const ps_run *run = m->stage->run;
    const ps_features *f = &result->features;
    const size_t count = (size_t)f->count;
    info->next_track = result->next_track;
    info->reference = result->reference;
    info->keypoints = f->count;
    info->matches = result->match_count;
    info->is_view = result->is_view;
    info->geometry = result->geometry.kind;
    PS_COPY_MATRICES(info, &result->geometry);
    const bool described = run->needs & PS_NEEDS_DESCRIPTORS || result->is_view,
               patched = described && run->needs & PS_NEEDS_PATCHES;
    const ps_query *queries;
    const bool had_queries =
        !info->repeats && ps_targets_queries(&run->targets, ps_packet_number(packet), &queries);
    const unsigned pictures =
        PS_SECTION_BIT(PS_SECTION_PIXELS) | PS_SECTION_BIT(PS_SECTION_REDUCED);
    const ps_span sections[PS_SECTIONS] = {
        [PS_SECTION_KEYPOINTS] = {f->keypoints, count * sizeof *f->keypoints},
        [PS_SECTION_TRACKS] = {result->tracks, count * sizeof *result->tracks},
        [PS_SECTION_HOW_FOUND] = {result->how_found, count},
        [PS_SECTION_COVARIANCES] = {result->covariances,
                                    described ? count * sizeof *result->covariances : 0},
        [PS_SECTION_MATCHES] = {result->matches, result->match_count * sizeof *result->matches},
        [PS_SECTION_DESCRIPTORS] = {f->descriptors, described ? count * descriptor_size(run) : 0},
        [PS_SECTION_PATCHES] = {f->patches, patched ? count * patch_size(run) : 0},
        [PS_SECTION_FOLLOWED] = {result->targets, result->target_count * sizeof *result->targets}};
    for (int section = PS_SECTION_KEYPOINTS; section < PS_SECTIONS; section++)
        if (section != PS_SECTION_REDUCED)
            ps_packet_refer(packet, section, sections[section]);
    if (run->config.tracker.seeks_loops)
        PS_TRY(ps_put_loop(packet, &result->loop, error));
    if (run->stereo)
        PS_TRY(ps_put_stereo(packet, &result->stereo, error));
    return ps_stage_forward(m->stage, PS_STAGE_SINK, packet, info,
                            PS_SECTION_BIT(PS_SECTION_DESCRIPTORS) |
                                PS_SECTION_BIT(PS_SECTION_PATCHES) | (had_queries ? pictures : 0),
                            error);
}

static int on_frame(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    matcher *m = context;
    if (!info)
        return PS_OK;
    if (ps_packet_kind(*packet) != PS_FRAME)
        return ps_stage_forward(m->stage, PS_STAGE_SINK, *packet, info, 0, error);
    if (!m->tracker || info->to_match.round != m->round) {
        PS_TRY(start_round(m, info->to_match.round, error));
        PS_TRY(recall_targets(m, *packet, error));
    }
    ps_frame frame;
    ps_features features;
    PS_TRY(read_frame(m, *packet, info, &frame, &features, error));
    if (info->mark.clip != m->clip)
        ps_tracker_restart(m->tracker);
    m->clip = info->mark.clip;
    /* A frame whose weights are not to be had is of an old round. */
    const int usable = use_weights(m, info->model, error);
    if (usable <= 0)
        return usable;
    ps_tracker_skip_to(m->tracker, info->next_track);
    if (info->restores)
        return restore(m, *packet, info, frame, error);
    ps_frame_result result;
    PS_TRY(ps_tracker_push(m->tracker, &frame, &result, error));
    return send_result(m, *packet, info, &result, error);
}

int ps_match_main(ps_stage *stage, ps_error *error)
{
    matcher m = {.stage = stage};
    const int status = ps_stage_serve(stage, on_frame, NULL, &m, error);
    ps_tracker_destroy(m.tracker);
    ps_weights_free(&m.weights);
    ps_bytes_free(&m.keypoints);
    ps_bytes_free(&m.reported);
    ps_bytes_free(&m.followed);
    return status;
}
