/* The learn stage. It acknowledges a frame once it has made that frame's share of updates. Under
 * `learn` it goes on after the last frame, until its budget is used. */
#include <string.h>
#include <sys/resource.h>

#include "core/clock.h"
#include "learners/pairs/export.h"
#include "learners/report/learning.h"
#include "stages/stage.h"

enum { NICENESS = 10, MIN_PAIRS = 16 };

#define REPORT_SECONDS 0.2
#define MAX_EARNED 50.0 /* updates that go on after the pairs have stopped */

typedef struct {
    ps_stage *stage;
    ps_socket *sink;
    ps_learner *learner;
    ps_learner_report report;
    double owed, earned; /* updates: by the frames, and by the pairs */
    double started, reported, saved;
    bool unsaved;
} trainee;

static double progress(const trainee *t)
{
    const ps_run *run = t->stage->run;
    const int64_t steps = run->steps         ? run->steps
                          : run->minutes > 0 ? INT64_MAX
                                             : run->config.learn.steps;
    const double of_time =
        run->minutes > 0 ? (ps_wall_seconds() - t->started) / (60 * run->minutes) : 0;
    return fmax((double)ps_learner_tell(t->learner).updates / (double)steps, of_time);
}

static int pairs_held(const trainee *t)
{
    return ps_replay_count(ps_learner_replay(t->learner));
}

static bool may_train(trainee *t)
{
    ps_stage_check_signals(t->stage);
    return !t->stage->draining && (t->stage->run->matching || progress(t) < 1);
}

typedef struct {
    int section;
    ps_span bytes;
} part;

static int send_parts(ps_socket *socket, int kind, int64_t number, const part *parts, int count,
                      ps_error *error)
{
    ps_packet *packet;
    PS_TRY(ps_packet_create(&packet, kind, number, error));
    int status = PS_OK;
    for (int i = 0; i < count && !status; i++)
        status = ps_packet_put(packet, parts[i].section, parts[i].bytes.data, parts[i].bytes.size,
                               error);
    if (!status)
        status = ps_socket_send(socket, 0, packet, PS_ALL_SECTIONS, error);
    ps_packet_destroy(packet);
    return status;
}

static int report(trainee *t, ps_error *error)
{
    if (!t->report.final && ps_wall_seconds() - t->reported < REPORT_SECONDS)
        return PS_OK;
    t->reported = ps_wall_seconds();
    t->report.version = t->stage->run->model->version;
    t->report.learned = ps_learner_tell(t->learner);
    t->report.progress = fmin(progress(t), 1);
    ps_stage_account(t->stage, PS_STAGE_LEARN, t->report.seconds);
    return send_parts(t->sink, PS_REPORT, t->report.frames,
                      &(part){PS_SECTION_INFO, {&t->report, sizeof t->report}}, 1, error);
}

static int send_weights(trainee *t, ps_error *error)
{
    const ps_run *run = t->stage->run;

    if (!run->matching)
        return PS_OK;
    ps_bytes file = {0}, rbm = {0};
    int status = ps_model_encode(run->model, &file, error);
    if (!status && ps_run_scores(run))
        status = ps_model_encode(run->rbm, &rbm, error);
    const part parts[] = {{PS_SECTION_MODEL, {file.data, file.size}},
                          {PS_SECTION_RBM, {rbm.data, rbm.size}}};
    if (!status)
        status = send_parts(t->stage->control, PS_WEIGHTS, run->model->version, parts, 2, error);
    ps_bytes_free(&rbm);
    ps_bytes_free(&file);
    return status;
}

static int publish(trainee *t, ps_error *error)
{
    const int changed = ps_learner_publish(t->learner, error);
    return changed > 0 ? send_weights(t, error) : changed;
}

static int save(trainee *t, ps_error *error)
{
    PS_TRY(publish(t, error));
    t->unsaved = false;
    PS_TRY(ps_learner_save(t->learner, error));
    t->saved = ps_wall_seconds();
    return PS_OK;
}

static int update(trainee *t, ps_error *error)
{
    const ps_run *run = t->stage->run;
    /* Weights on their way to diverging must not replace the last checkpoint. */
    t->unsaved = false;
    PS_TRY(ps_learner_update(
        t->learner, (ps_pace){progress(t), run->matching, !run->matching && run->minutes == 0},
        error));
    t->unsaved = true;
    if (ps_learner_tell(t->learner).updates % run->config.learn.publish_every == 0)
        PS_TRY(publish(t, error));
    if (ps_wall_seconds() - t->saved >= run->config.learn.checkpoint_seconds)
        PS_TRY(save(t, error));
    return report(t, error);
}

static int add_pairs(trainee *t, const ps_packet *packet, const ps_frame_info *info,
                     ps_error *error)
{
    const size_t side = (size_t)ps_mined_side(ps_model_patch_side(t->stage->run->model));
    const size_t count = (size_t)info->pairs, pair_size = 2 * side * side;
    const uint8_t *origins, *patches;
    PS_TRY(ps_packet_view(packet, PS_SECTION_ORIGINS, count * sizeof(ps_pair_origin), &origins,
                          error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_PATCHES, count * pair_size, &patches, error));
    for (size_t i = 0; i < count; i++) {
        ps_pair_origin origin;
        memcpy(&origin, origins + i * sizeof origin, sizeof origin);
        ps_learner_add(t->learner, &origin, patches + i * pair_size);
    }
    const ps_config *config = &t->stage->run->config;
    t->earned =
        fmin(t->earned + (double)info->pairs * config->learn.max_reuse / config->train.batch,
             fmax(MAX_EARNED, config->learn.updates_per_frame));
    t->report.pairs += info->pairs;
    t->report.keypoints += info->keypoints;
    t->report.damaged = info->damaged;
    for (int kind = 0; kind < PS_STAGE_COUNT; kind++)
        t->report.seconds[kind] += info->seconds[kind];
    return PS_OK;
}

static int finish(trainee *t, ps_error *error)
{
    const ps_run *run = t->stage->run;
    const bool has_pairs = pairs_held(t) >= MIN_PAIRS;
    /* A trained model is still good with nothing learned, and a new one is not. */
    if (!run->matching && !has_pairs && !run->model->updates && !t->stage->draining)
        return PS_FAIL(
            error, "only %d pairs could be mined; learning needs footage with texture and motion",
            pairs_held(t));
    while (!run->matching && has_pairs && may_train(t))
        PS_TRY(update(t, error));
    PS_TRY(save(t, error));
    if (run->report)
        PS_TRY(ps_report_learning(t->learner, run->learn_folder, run->report, error));
    if (run->save_pairs)
        PS_TRY(ps_export_pairs(ps_learner_replay(t->learner), run->save_pairs, error));
    t->report.final = true;
    return PS_OK;
}

static int on_pairs(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    trainee *t = context;
    const ps_config *config = &t->stage->run->config;
    PS_TRY(add_pairs(t, *packet, info, error));
    if (ps_packet_kind(*packet) == PS_END) {
        PS_TRY(finish(t, error));
    } else {
        t->report.frames++;
        if (t->earned >= 1 && pairs_held(t) >= PS_MIN(config->train.batch, config->learn.replay))
            t->owed += config->learn.updates_per_frame;
        while (t->owed >= 1 && may_train(t)) {
            PS_TRY(update(t, error));
            t->owed--;
            t->earned--;
        }
        if (!may_train(t))
            PS_TRY(ps_socket_signal(t->stage->control, 0, PS_ENOUGH, 0, error));
    }
    PS_TRY(report(t, error));
    return ps_socket_signal(t->stage->control, 0, PS_ACK, ps_packet_number(*packet) + 1, error);
}

int ps_learn_main(ps_stage *stage, ps_error *error)
{
    ps_run *run = stage->run;
    trainee t = {.stage = stage, .started = ps_wall_seconds(), .saved = ps_wall_seconds()};
    /* Only a courtesy to the other stages, and refused if the priority is lower already. */
    if (run->matching)
        (void)setpriority(PRIO_PROCESS, 0, NICENESS);
    const int64_t version = run->model->version;
    int status =
        ps_learner_open(&t.learner, run->model, run->rbm, &run->config, run->learn_folder, error);
    /* After a crash the state may be ahead of the model file that the other stages have read. */
    if (!status && run->model->version != version)
        status = send_weights(&t, error);
    if (!status && !(status = ps_stage_connect(stage, PS_STAGE_SINK, &t.sink, error)))
        status = ps_stage_serve(stage, on_pairs, &t, error);
    /* Another stage's failure is no reason to lose what was learned. */
    if (!status && t.unsaved)
        status = save(&t, error);
    ps_learner_destroy(t.learner);
    return status;
}
