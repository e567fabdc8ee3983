/* The describe stage. */
#include "descriptors/describer.h"
#include "stages/runtime/weights.h"

typedef struct {
    ps_stage *stage;
    ps_weights weights;
    ps_describer *describer; /* of those */
} worker;

/* Returns as ps_weights_use does. */
static int use_weights(worker *w, int64_t version, ps_error *error)
{
    if (w->describer && w->weights.version == version)
        return 1;
    ps_describer_destroy(w->describer);
    w->describer = NULL;
    const int usable = ps_weights_use(&w->weights, w->stage, version, error);
    if (usable > 0)
        PS_TRY(ps_describer_create(&w->describer, w->weights.model,
                                   ps_config_arithmetic(&w->stage->run->config), error));
    return usable;
}

static int on_patches(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    worker *w = context;
    const ps_run *run = w->stage->run;
    if (!info)
        return PS_OK;
    if (info->keypoints) {
        const int usable = use_weights(w, info->model, error);
        if (usable <= 0)
            return usable;
        const size_t side = (size_t)ps_model_patch_side(run->models.model);
        const size_t size =
            info->keypoints * ps_descriptor_size(ps_model_descriptor_type(run->models.model));
        const uint8_t *patches;
        PS_TRY(ps_packet_view(*packet, PS_SECTION_PATCHES, info->keypoints * side * side, &patches,
                              error));
        void *descriptors;
        PS_TRY(ps_stage_reserve(w->stage, *packet, info, PS_SECTION_DESCRIPTORS, size, &descriptors,
                                error));
        ps_describe(w->describer, patches, info->keypoints, descriptors);
    }
    const unsigned patches = ps_run_keeps_patches(run) ? PS_SECTION_BIT(PS_SECTION_PATCHES) : 0;
    return ps_stage_forward(w->stage, PS_STAGE_MATCH, *packet, info, patches, error);
}

int ps_describe_main(ps_stage *stage, ps_error *error)
{
    worker w = {.stage = stage};
    const int status = ps_stage_serve(stage, on_patches, NULL, &w, error);
    ps_describer_destroy(w.describer);
    ps_weights_free(&w.weights);
    return status;
}
