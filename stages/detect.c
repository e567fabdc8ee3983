/* The detect and extract stages, which by default are one process. */
#include "detectors/extractor.h"
#include "stages/runtime/weights.h"

typedef struct {
    ps_stage *stage;
    ps_extractor extractor;
    ps_weights weights;
    ps_bytes keypoints;
} worker;

static int extract(worker *w, ps_packet *packet, ps_frame_info *info, const ps_keypoint *keypoints,
                   ps_error *error)
{
    const int side = ps_model_patch_side(w->stage->run->models.model);
    void *patches;
    PS_TRY(ps_stage_reserve(w->stage, packet, info, PS_SECTION_PATCHES,
                            (size_t)info->keypoints * side * side, &patches, error));
    ps_cut_patches(w->extractor.space, keypoints, info->keypoints, side, patches);
    ps_stage_account(w->stage, PS_STAGE_EXTRACT, info->seconds);
    return ps_stage_forward(w->stage, PS_STAGE_DESCRIBE, packet, info, 0, error);
}

/* A frame that has been written may be sent again after the weights have changed, and must get the
 * keypoints that it had. The last one comes with them. A lasting reference does not, so it is
 * always ranked by the run's first weights. Returns as ps_weights_use does. */
static int detect(worker *w, const ps_packet *packet, ps_frame_info *info,
                  const ps_keypoint **keypoints, ps_error *error)
{
    const ps_run *run = w->stage->run;
    ps_image picture;
    PS_TRY(ps_read_pixels(packet, info, 1, &picture, error));
    if (info->restores == PS_RESTORES_PREVIOUS) {
        const int64_t *tracks;
        PS_TRY(info->keypoints =
                   ps_read_reported(packet, info, &w->keypoints, &tracks, keypoints, error));
        PS_TRY(ps_scale_space_build(w->extractor.space, &picture, error));
        return 1;
    }
    const ps_model *model = run->models.model;
    if (ps_graph_has(run->graph, PS_STAGE_MATCH) && !info->anchors) {
        const int usable = ps_weights_use(&w->weights, w->stage, info->model, error);
        if (usable <= 0)
            return usable;
        model = w->weights.model;
    }
    PS_TRY(info->keypoints =
               ps_extractor_detect(&w->extractor, &picture, ps_run_mask(run, &info->mark),
                                   &model->ranking, keypoints, error));
    return 1;
}

static int on_picture(void *context, ps_packet **held, ps_frame_info *info, ps_error *error)
{
    worker *w = context;
    ps_packet *packet = *held;
    const ps_keypoint *keypoints = NULL;
    if (!info)
        return PS_OK;
    info->keypoints = 0;
    if (ps_packet_kind(packet) == PS_FRAME && info->keyframe_due) {
        const int needed = detect(w, packet, info, &keypoints, error);
        if (needed <= 0)
            return needed;
        PS_TRY(ps_packet_put(packet, PS_SECTION_KEYPOINTS, keypoints,
                             info->keypoints * sizeof *keypoints, error));
    }
    ps_stage_account(w->stage, PS_STAGE_DETECT, info->seconds);
    /* Training is paced by all frames, mined or not. */
    const bool mined = ps_run_mines(w->stage->run, ps_packet_number(packet), info->still);
    if (info->to_learn.round)
        PS_TRY(ps_stage_forward(
            w->stage, PS_STAGE_PAIR, packet, info,
            mined ? PS_SECTION_BIT(PS_SECTION_PIXELS) | PS_SECTION_BIT(PS_SECTION_REDUCED) : 0,
            error));
    if (!ps_graph_has(w->stage->run->graph, PS_STAGE_DESCRIBE))
        return PS_OK;
    if (!info->keyframe_due)
        return ps_stage_forward(w->stage, PS_STAGE_MATCH, packet, info, 0, error);
    if (!ps_graph_has(w->stage->run->graph, PS_STAGE_EXTRACT))
        return extract(w, packet, info, keypoints, error);
    size_t size;
    const void *levels = ps_scale_space_export(w->extractor.space, &size);
    if (info->keypoints)
        PS_TRY(ps_packet_put(packet, PS_SECTION_SCALE_SPACE, levels, size, error));
    return ps_stage_forward(w->stage, PS_STAGE_EXTRACT, packet, info, 0, error);
}

static int on_scale_space(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    worker *w = context;
    const ps_keypoint *keypoints;
    if (!info)
        return PS_OK;
    PS_TRY(ps_read_keypoints(*packet, info, &w->keypoints, &keypoints, error));
    const ps_span levels = ps_packet_section(*packet, PS_SECTION_SCALE_SPACE);
    if (info->keypoints)
        PS_TRY(ps_scale_space_import(w->extractor.space, info->width, info->height, levels.data,
                                     levels.size, error));
    return extract(w, *packet, info, keypoints, error);
}

int ps_detect_main(ps_stage *stage, ps_error *error)
{
    const ps_config *config = &stage->run->config;
    worker w = {.stage = stage};
    int status = ps_extractor_open(&w.extractor, &config->detector, (ps_isa)config->cpu.isa, error);
    if (!status)
        status = ps_stage_serve(stage, stage->kind == PS_STAGE_DETECT ? on_picture : on_scale_space,
                                NULL, &w, error);
    ps_extractor_close(&w.extractor);
    ps_weights_free(&w.weights);
    ps_bytes_free(&w.keypoints);
    return status;
}
