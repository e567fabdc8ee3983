/* The match stage. */
#include <string.h>

#include "detectors/scale_space.h"
#include "stages/weights.h"

typedef struct {
    ps_stage *stage;
    ps_socket *next;
    ps_sequence *sequence;
    ps_weights weights;
    int64_t clip, version;
    size_t descriptor_size, patch_side;
    ps_bytes keypoints;
} matcher;

static int match_frame(matcher *m, ps_packet *packet, ps_frame_info *info, ps_error *error)
{
    ps_features features = {.count = info->keypoints};
    const uint8_t *descriptors;
    PS_TRY(ps_read_keypoints(packet, info, &m->keypoints, &features.keypoints, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_DESCRIPTORS, features.count * m->descriptor_size,
                          &descriptors, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_PATCHES,
                          features.count * m->patch_side * m->patch_side, &features.patches,
                          error));
    features.descriptors = descriptors;

    if (info->clip != m->clip)
        ps_sequence_restart(m->sequence);
    if (m->patch_side) {
        const int usable = ps_weights_use(&m->weights, m->stage, info->model, error);
        if (usable <= 0)
            return usable;
        if (info->model != m->version)
            ps_sequence_redescribe(m->sequence, m->weights.describer);
        ps_sequence_score_with(m->sequence, m->weights.scorer);
    }
    m->clip = info->clip;
    m->version = info->model;

    const float step =
        ps_scale_layout_for(&m->stage->run->config.detector, info->width, info->height).step;
    ps_frame_matches result;
    PS_TRY(ps_sequence_push(m->sequence, ps_packet_number(packet), &features, fmaxf(step, 1),
                            &result, error));
    info->reference = result.reference;
    info->matches = result.match_count;
    info->geometry = result.geometry.kind;
    memcpy(info->matrix, result.geometry.matrix, sizeof info->matrix);
    PS_TRY(ps_packet_put(packet, PS_SECTION_TRACKS, result.tracks,
                         features.count * sizeof *result.tracks, error));
    return ps_packet_put(packet, PS_SECTION_MATCHES, result.matches,
                         result.match_count * sizeof *result.matches, error);
}

static int on_descriptors(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    matcher *m = context;
    if (ps_packet_kind(*packet) == PS_FRAME)
        PS_TRY(match_frame(m, *packet, info, error));
    if (m->stage->quitting)
        return PS_OK;
    return ps_stage_forward(m->stage, m->next, *packet, info,
                            PS_SECTION_BIT(PS_SECTION_TRACKS) | PS_SECTION_BIT(PS_SECTION_MATCHES),
                            error);
}

int ps_match_main(ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    const ps_descriptor_type type = ps_model_descriptor_type(run->model);
    const int side = ps_run_keeps_patches(run) ? ps_model_patch_side(run->model) : 0;
    matcher m = {.stage = stage,
                 .version = run->model->version,
                 .descriptor_size = ps_descriptor_size(type),
                 .patch_side = (size_t)side};
    int status = ps_sequence_create(&m.sequence, &run->config, run->reference, type, side, error);
    if (!status && !(status = ps_stage_connect(stage, PS_STAGE_SINK, &m.next, error)))
        status = ps_stage_serve(stage, on_descriptors, &m, error);
    ps_sequence_destroy(m.sequence);
    ps_weights_free(&m.weights);
    ps_bytes_free(&m.keypoints);
    return status;
}
