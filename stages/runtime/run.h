/* What every stage of one run is told. A stage's own loop reads this, and gives each object that it
 * makes only the parts that the object needs. */
#pragma once

#include "api/learning.h"
#include "core/memory_file.h"
#include "detectors/mask.h"
#include "media/playlist.h"
#include "media/spool.h"
#include "stages/runtime/frame_pool.h"
#include "stages/runtime/graph.h"
#include "transport/address.h"

enum { PS_MAX_OUTPUTS = 16 };

/* What an output may need beside keypoints, tracks and matches. */
enum {
    PS_NEEDS_COLOUR = 1,
    PS_NEEDS_DESCRIPTORS = 2,
    PS_NEEDS_PATCHES = 4,
    PS_NEEDS_LEARNER = 8,
    PS_NEEDS_MASK = 16,
    PS_NEEDS_DENSE = 64, /* the model, to follow targets of its own */
    PS_NEEDS_VIEWS = 32  /* the frames that suit a reconstruction, with their descriptors */
};

typedef struct ps_shared ps_shared;

typedef struct {
    ps_config config; /* with pipeline.workers and pipeline.window settled */
    ps_graph graph;
    unsigned remote;     /* the stages that pipeline.remote names */
    bool live;           /* some input is, by its name */
    ps_path_list inputs; /* a fixed reference image is the first */
    bool stereo;
    ps_path_list right_inputs; /* with `stereo`, none means the right half of each picture */
    ps_reference_mode reference;
    int64_t frames;           /* a limit, or 0 */
    const ps_bookmark *first; /* the frame at which `track` starts, if not the clip's first */
    ps_budget budget;
    ps_target_list targets;
    /* Each may be NULL. */
    const char *jsonl, *outputs[PS_MAX_OUTPUTS]; /* in the order of ps_outputs */
    const char *report, *save_pairs;
    const char *learn_folder, *learn_server; /* a learner of its own, or a shared one's address */
    unsigned needs;                          /* of all the outputs */
    bool exhaustive, quiet;
    bool reconstructs;    /* the command will run the mapper itself */
    ps_models models;     /* as the run starts */
    uint64_t fingerprint; /* of that model, where stages may have been started apart */
    ps_mask *mask;

    ps_shared *shared;
    ps_span places; /* with --loops, memory that outlives the match stage as `shared` does */
    /* Memory files that the sink writes, or 0: with targets, those of query_frames.h; and for
     * `track`, a ps_clip_frame_info for each frame, and a row of passes.h for each step. */
    int query_frames, clip_frames, target_rows;
    /* What only a supervisor provides. */
    ps_frame_pool frame_pool;
    ps_spool *spool;
    int *pipes;  /* for each input, as in ps_reading */
    int records; /* a pipe to write the records to in place of `jsonl`, or 0 */
    bool supervised, restarted;
} ps_run;

static inline bool ps_run_learns(const ps_run *run)
{
    return run->graph.purpose & PS_LEARNING;
}

static inline bool ps_run_learns_dense(const ps_run *run)
{
    return ps_run_learns(run) && ps_learns_dense(&run->config, run->models.model);
}

/* Whether it is `track`, which goes through its frames and back. */
static inline bool ps_run_goes_both_ways(const ps_run *run)
{
    return run->config.tracker.targets_only;
}

static inline bool ps_run_searches_densely(const ps_run *run)
{
    return run->targets.count || (run->config.tracker.dense && run->config.tracker.align &&
                                  ps_graph_has(run->graph, PS_STAGE_MATCH));
}

static inline bool ps_run_scores(const ps_run *run)
{
    return ps_graph_has(run->graph, PS_STAGE_MATCH) &&
           (run->config.matcher.rbm_score || run->config.matcher.rbm_veto);
}

/* Whether the match stage needs the patches: to describe them with new weights, or to score them.
 */
static inline bool ps_run_keeps_patches(const ps_run *run)
{
    return ps_run_learns(run) || ps_run_scores(run);
}

static inline ps_tracker_setup ps_run_tracker_setup(const ps_run *run)
{
    ps_tracker_setup setup = ps_tracker_setup_for(&run->config, run->models.model,
                                                  ps_run_scores(run) ? run->models.rbm : NULL);
    setup.places = (void *)run->places.data;
    setup.dense = run->models.dense;
    setup.targets = &run->targets;
    setup.mode = run->reference;
    setup.keeps_patches = ps_run_keeps_patches(run);
    setup.describes = setup.gives_covariances = run->needs & PS_NEEDS_DESCRIPTORS;
    setup.chooses_views = run->needs & PS_NEEDS_VIEWS;
    return setup;
}

/* Whether the match stage needs each frame's pixels. */
static inline bool ps_run_tracks_pixels(const ps_run *run)
{
    return run->config.tracker.align || run->targets.count || run->stereo;
}

static inline bool ps_run_mines(const ps_run *run, int64_t frame, bool still)
{
    return still || !ps_graph_has(run->graph, PS_STAGE_MATCH) ||
           ps_mining_is_due(&run->config.mining, frame);
}

/* The mask is of the footage, and not of a reference image. */
static inline const ps_mask *ps_run_mask(const ps_run *run, const ps_bookmark *mark)
{
    return run->reference == PS_REFERENCE_FIXED && !mark->input ? NULL : run->mask;
}

static inline ps_endpoint ps_endpoint_at(const ps_pipeline_config *config, const char *address,
                                         bool serving)
{
    return (ps_endpoint){address, config->key, config->server_key, config->clients, serving, false};
}

/* Runs one stage until the run is over. SIGINT and SIGTERM make decode and learn finish their work,
 * and other stages quit. A supervised stage heeds them only once the supervisor has had one, and
 * never quits for them. SIGUSR1 makes any stage quit. */
int ps_stage_run(ps_run *run, ps_stage_kind kind, int worker, ps_error *error);

/* Runs a learner for the cameras that connect to an address, until its budget is used or a signal
 * comes. */
int ps_learn_server_run(ps_run *run, const char *address, ps_error *error);
