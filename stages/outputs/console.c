#include "stages/outputs/console.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "descriptors/rbm/rbm.h"
#include "evaluation/report/learning.h"
#include "stages/runtime/terminal.h"

static double per_frame(const ps_totals *totals, double amount)
{
    return totals->frames ? amount / (double)totals->frames : 0;
}

static double frame_rate(const ps_totals *totals)
{
    return (double)totals->frames / fmax(totals->wall_seconds, 1e-3);
}

void ps_console_progress(const ps_run *run, const ps_totals *totals)
{
    const ps_learner_report *learner = &totals->learner;
    if (run->quiet || (run->jsonl && !strcmp(run->jsonl, "-") && isatty(STDOUT_FILENO)))
        return;
    ps_bytes line = {0};
    if (totals->returned) {
        ps_bytes_printf(&line, "back: frame %" PRId64 "/%" PRId64 "  %.1f fps",
                        totals->returned + 1, totals->frames - totals->returned,
                        frame_rate(totals));
    } else if (ps_graph_has(run->graph, PS_STAGE_MATCH)) {
        ps_bytes_puts(&line, ps_run_goes_both_ways(run) ? "forward: " : "");
        ps_bytes_printf(&line, "frame %" PRId64, totals->frames);
        if (totals->expected >= totals->frames)
            ps_bytes_printf(&line, "/%" PRId64, totals->expected);
        ps_bytes_printf(&line, "  %.1f fps", frame_rate(totals));
        if (!ps_run_goes_both_ways(run))
            ps_bytes_printf(&line, "  %.0f matches", per_frame(totals, (double)totals->matches));
    } else {
        ps_bytes_printf(&line, "%.0f%%  %" PRId64 " frames", 100 * learner->progress,
                        totals->frames);
    }
    if (totals->dropped)
        ps_bytes_printf(&line, "  %" PRId64 " dropped", totals->dropped);
    if (run->learn_folder)
        ps_bytes_printf(&line, "  %" PRId64 " pairs  %" PRId64 " updates  loss %.3f",
                        learner->pairs, learner->learned.updates, learner->learned.loss);
    if (!line.failed)
        ps_show_progress("%s", (const char *)line.data);
    ps_bytes_free(&line);
}

static void warn_of_unused_queries(const ps_target_list *list, int64_t frames)
{
    enum { NAMED = 5 };
    int unused = 0;
    for (const ps_query *q = list->queries; q < list->queries + list->query_count; q++) {
        char room[16];
        if (q->frame >= frames && unused++ < NAMED)
            ps_say("patchstream: warning: target %s was never %s at frame %" PRId64
                   ", and the run had only %" PRId64 " frames\n",
                   ps_target_label(list, q->target, room),
                   q->frame == list->targets[q->target].first.frame ? "followed: it starts"
                                                                    : "corrected: that is",
                   q->frame, frames);
    }
    if (unused > NAMED)
        ps_say("patchstream: warning: %d more positions are past the last frame\n", unused - NAMED);
}

void ps_console_summary(const ps_run *run, const ps_totals *totals)
{
    const ps_learner_report *learner = &totals->learner;
    const char *rbm = run->models.rbm ? ps_rbm_name(ps_model_rbm(run->models.rbm)) : "RBM";
    if (totals->damaged)
        ps_tell(ps_warn, "%" PRId64 " damaged packets or frames in the input", totals->damaged);
    if (totals->dropped && !totals->live_frames)
        ps_tell(ps_warn, "%" PRId64 " frames of the input were lost", totals->dropped);
    if (learner->learned.rollbacks)
        ps_say("patchstream: warning: %" PRId64
               " updates of the %s left a NaN or a runaway weight, and were rolled back\n",
               learner->learned.rollbacks, rbm);
    warn_of_unused_queries(&run->targets, totals->frames - totals->returned);
    if (run->quiet || ps_run_goes_both_ways(run))
        return;
    ps_say("frames       %" PRId64 " in %.1f s, %.1f fps\n", totals->frames, totals->wall_seconds,
           frame_rate(totals));
    ps_say("keypoints    %" PRId64 ", %.0f a frame\n", totals->keypoints,
           per_frame(totals, (double)totals->keypoints));
    if (ps_graph_has(run->graph, PS_STAGE_MATCH))
        ps_say("matches      %" PRId64 ", %.0f a frame\n", totals->matches,
               per_frame(totals, (double)totals->matches));
    if (run->config.tracker.seeks_loops)
        ps_say("loops        %" PRId64 "\n", totals->loops);
    if (totals->live_frames) {
        ps_say("dropped      %" PRId64 ", %.1f%%\n", totals->dropped,
               100.0 * (double)totals->dropped / (double)(totals->dropped + totals->frames));
        ps_say("latency      half within %d ms, 99%% within %d\n", ps_latency_within(totals, 0.5),
               ps_latency_within(totals, 0.99));
    }
    if (ps_run_learns(run))
        ps_say("pairs mined  %" PRId64 "\n", learner->pairs);
    if (run->learn_folder) {
        ps_say("updates      %" PRId64 ", recent loss %.3f; version %" PRId64 " is saved in %s\n",
               learner->learned.updates, learner->learned.loss, learner->version,
               run->learn_folder);
        ps_say("versions     %" PRId64 " published, %" PRId64 " refused and rolled back\n",
               learner->learned.published, learner->learned.refused);
        if (ps_run_learns_dense(run))
            ps_say("dense net    %" PRId64 " updates; versions: %" PRId64 " published, %" PRId64
                   " refused\n",
                   learner->learned.dense_updates, learner->learned.dense_published,
                   learner->learned.dense_refused);
        ps_say("rankings     %" PRId64 " published\n", learner->learned.rankings);
        ps_say("%s updates  %" PRId64 ", in %.1f s of the learner's time; versions: %" PRId64
               " published, %" PRId64 " refused\n",
               rbm, learner->learned.rbm_updates, learner->learned.rbm_seconds,
               learner->learned.rbm_published, learner->learned.rbm_refused);
    }
    ps_say("stage           CPU s  ms a frame\n");
    for (int kind = 0; kind < PS_STAGE_COUNT; kind++)
        if (totals->seconds[kind] > 0)
            ps_say("  %-10s %8.2f %11.2f\n", ps_stages[kind].name, totals->seconds[kind],
                   per_frame(totals, 1000 * totals->seconds[kind]));
    ps_bytes verdict = {0};
    ps_put_learning_verdict(&verdict, &learner->learned);
    if (run->learn_folder && !verdict.failed)
        ps_say("%s\n", (const char *)verdict.data);
    ps_bytes_free(&verdict);
}
