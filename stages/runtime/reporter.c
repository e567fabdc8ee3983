#include "stages/runtime/reporter.h"

#include <string.h>

#include "core/clock.h"
#include "evaluation/patches/export.h"
#include "evaluation/report/learning.h"

enum { SHOWN_PAIRS = 16 };

void ps_reporter_free(ps_reporter *r)
{
    ps_bytes_free(&r->origins);
    ps_bytes_free(&r->outcomes);
    ps_bytes_free(&r->latest_pairs);
}

int ps_reporter_read(ps_reporter *r, const ps_packet *packet, const ps_frame_info *info,
                     ps_mined_pairs *pairs, ps_error *error)
{
    const ps_run *run = r->stage->run;
    const size_t side = (size_t)ps_mined_side(ps_model_patch_side(run->models.model)),
                 size = 2 * side * side * info->pairs, most = 2 * side * side * SHOWN_PAIRS;
    PS_TRY(ps_packet_copy(packet, PS_SECTION_ORIGINS, info->pairs * sizeof(ps_pair_origin),
                          &r->origins, error));
    *pairs = (ps_mined_pairs){info->pairs, (const void *)r->origins.data, .patches = NULL};
    PS_TRY(ps_read_outcomes(packet, &r->outcomes, pairs, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_PATCHES, size, &pairs->patches, error));
    pairs->frames = ps_packet_section(packet, PS_SECTION_FRAME_PAIRS);

    ps_learner_report *report = &r->report;
    report->frames += ps_packet_kind(packet) == PS_FRAME;
    memcpy(report->left, info->left, sizeof report->left);
    report->left[PS_STAGE_LEARN] = ps_unix_seconds();
    report->pairs += info->pairs;
    report->keypoints += info->keypoints;
    report->damaged = info->mark.damaged;
    for (int kind = 0; kind < PS_STAGE_COUNT; kind++)
        report->seconds[kind] += info->seconds[kind];

    ps_bytes *latest = &r->latest_pairs;
    if (run->needs & PS_NEEDS_LEARNER)
        ps_bytes_append(latest, pairs->patches, PS_MIN(size, most));
    if (latest->size > most) {
        memmove(latest->data, latest->data + latest->size - most, most);
        latest->size = most;
    }
    return PS_OK;
}

int ps_reporter_acknowledge(const ps_reporter *r, const ps_frame_info *info, ps_error *error)
{
    return ps_stage_tell(r->stage, PS_ACK, info->to_learn.turn + 1, PS_INFO_SECTION(info->to_learn),
                         error);
}

void ps_reporter_update(ps_reporter *r, const ps_learning *loop)
{
    r->report.version = ps_online_published(loop->learner)->version;
    r->report.learned = ps_learning_totals(loop);
    r->report.learned.paused = r->report.paused;
    r->report.progress = fmin(ps_learning_progress(loop), 1);
}

int ps_reporter_send(ps_reporter *r, const ps_packet *weights, ps_error *error)
{
    ps_stage_account(r->stage, PS_STAGE_LEARN, r->report.seconds);
    PS_SCOPED(ps_packet) *packet = NULL;
    PS_TRY(ps_packet_create(&packet, PS_REPORT, 0, error));
    ps_packet_refer(packet, PS_SECTION_INFO, (ps_span){&r->report, sizeof r->report});
    ps_packet_refer(packet, PS_SECTION_PATCHES,
                    (ps_span){r->latest_pairs.data, r->latest_pairs.size});
    for (int section = PS_SECTION_MODEL;
         weights && r->stage->run->needs & PS_NEEDS_LEARNER && section <= PS_SECTION_RBM; section++)
        ps_packet_refer(packet, section, ps_packet_section(weights, section));
    return ps_stage_send(r->stage, PS_STAGE_SINK, packet, PS_ALL_SECTIONS, error);
}

int ps_reporter_finish(ps_reporter *r, ps_learning *loop, ps_error *error)
{
    const ps_run *run = r->stage->run;
    PS_TRY(ps_learning_save(loop, error));
    PS_TRY(ps_learning_assess(loop, error));
    ps_reporter_update(r, loop);
    const bool rbm_alone =
        ps_online_subject(loop->learner) == ps_online_published_rbm(loop->learner);
    const char *rbm = strcmp(run->config.describer.rbm, "auto") ? run->config.describer.rbm : "rbm";
    ps_learning_verdict against_default = {0};
    /* Otherwise the verdict is that comparison, or it would not be of what has learned. */
    const bool compares =
        run->report && !rbm_alone && strcmp(run->config.describer.model, "default") != 0;
    if (compares)
        PS_TRY(ps_learning_compare_with_default(loop, &against_default, error));
    const ps_learning_about about = {
        run->learn_folder,  rbm_alone ? rbm : run->config.describer.model,
        &run->inputs,       run->config.learn.gate ? run->config.learn.max_drift : NAN,
        &r->report.learned, compares ? &against_default : NULL};
    if (run->report)
        PS_TRY(ps_report_learning(loop->learner, &about, run->report, error));
    if (run->save_pairs)
        PS_TRY(ps_export_pairs(ps_online_replay(loop->learner), run->save_pairs, error));
    r->report.final = true;
    return PS_OK;
}
