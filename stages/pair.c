/* The pair stage: one miner for each clip that is playing. Beside matching, the miner does its own
 * detecting, so that matching does not wait for work that only the learner needs. */
#include <sys/resource.h>

#include "learners/pairs/miner.h"
#include "stages/runtime/stage.h"

enum { NICENESS = 10 };

typedef struct {
    ps_stage *stage;
    ps_miner *miners[PS_MAX_LANES];
    int64_t clips[PS_MAX_LANES];
    ps_bytes keypoints, origins, patches, outcomes, frames;
} pairer;

static void collect(pairer *p, const ps_mined_pairs *pairs)
{
    const size_t side = (size_t)ps_mined_side(ps_model_patch_side(p->stage->run->models.model));
    ps_bytes_append(&p->origins, pairs->origins, pairs->count * sizeof *pairs->origins);
    ps_bytes_append(&p->patches, pairs->patches, 2 * side * side * pairs->count);
    ps_bytes_append(&p->outcomes, pairs->outcomes, pairs->outcome_count * sizeof(ps_outcome));
    ps_bytes_append(&p->frames, pairs->frames.data, pairs->frames.size);
}

static int end_clip(pairer *p, int lane, ps_error *error)
{
    if (!p->miners[lane])
        return PS_OK;
    ps_mined_pairs pairs;
    PS_TRY(ps_miner_flush(p->miners[lane], &pairs, error));
    collect(p, &pairs);
    ps_miner_destroy(p->miners[lane]);
    p->miners[lane] = NULL;
    return PS_OK;
}

static int mine(pairer *p, const ps_packet *packet, const ps_frame_info *info, ps_error *error)
{
    const ps_run *run = p->stage->run;
    ps_frame frame = {.turns = info->provenance.turns, .mask = ps_run_mask(run, &info->mark)};
    ps_features detected = {.count = info->keypoints};
    PS_TRY(ps_read_pixels(packet, info, 1, &frame.picture, error));
    if (ps_run_learns_dense(run)) {
        const ps_size size = ps_dense_size(info->width, info->height);
        frame.colour = (ps_image){NULL, size.width, size.height, 3 * (ptrdiff_t)size.width};
        PS_TRY(ps_packet_view(packet, PS_SECTION_REDUCED, (size_t)3 * size.width * size.height,
                              &frame.colour.pixels, error));
    }
    /* Those that were detected for matching are ranked by the weights that are in training. */
    if (!ps_graph_has(run->graph, PS_STAGE_MATCH)) {
        PS_TRY(ps_read_keypoints(packet, info, &p->keypoints, &detected.keypoints, error));
        frame.features = &detected;
    }
    if (p->clips[info->lane] != info->mark.clip)
        PS_TRY(end_clip(p, info->lane, error));
    p->clips[info->lane] = info->mark.clip;
    ps_miner **miner = &p->miners[info->lane];
    ps_tracker_setup user = ps_run_tracker_setup(run);
    user.dense = ps_run_learns_dense(run) ? user.dense : NULL;
    if (!*miner)
        PS_TRY(ps_miner_create(miner, &run->config.mining, &user, info->mark.clip, error));
    ps_mined_pairs pairs;
    PS_TRY(ps_miner_push(*miner, &frame, &pairs, error));
    collect(p, &pairs);
    return PS_OK;
}

static int on_keypoints(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    pairer *p = context;
    if (!info)
        return PS_OK;
    p->origins.size = p->patches.size = p->outcomes.size = p->frames.size = 0;
    if (ps_packet_kind(*packet) != PS_FRAME)
        for (int lane = 0; lane < PS_MAX_LANES; lane++)
            PS_TRY(end_clip(p, lane, error));
    else if (ps_run_mines(p->stage->run, ps_packet_number(*packet), info->still))
        PS_TRY(mine(p, *packet, info, error));
    if (p->origins.failed || p->patches.failed || p->outcomes.failed || p->frames.failed)
        return PS_NO_MEMORY(error);
    info->pairs = (int32_t)(p->origins.size / sizeof(ps_pair_origin));
    PS_TRY(ps_packet_put(*packet, PS_SECTION_ORIGINS, p->origins.data, p->origins.size, error));
    PS_TRY(ps_packet_put(*packet, PS_SECTION_PATCHES, p->patches.data, p->patches.size, error));
    PS_TRY(ps_packet_put(*packet, PS_SECTION_OUTCOMES, p->outcomes.data, p->outcomes.size, error));
    PS_TRY(ps_packet_put(*packet, PS_SECTION_FRAME_PAIRS, p->frames.data, p->frames.size, error));
    return ps_stage_forward(p->stage, PS_STAGE_LEARN, *packet, info, 0, error);
}

int ps_pair_main(ps_stage *stage, ps_error *error)
{
    pairer p = {.stage = stage};
    /* Only a courtesy, and refused if the priority is lower already. */
    if (ps_graph_has(stage->run->graph, PS_STAGE_MATCH) && stage->run->live)
        (void)setpriority(PRIO_PROCESS, 0, NICENESS);
    const int status = ps_stage_serve(stage, on_keypoints, NULL, &p, error);
    for (int lane = 0; lane < PS_MAX_LANES; lane++)
        ps_miner_destroy(p.miners[lane]);
    ps_bytes_free(&p.keypoints);
    ps_bytes_free(&p.origins);
    ps_bytes_free(&p.patches);
    ps_bytes_free(&p.outcomes);
    ps_bytes_free(&p.frames);
    return status;
}
