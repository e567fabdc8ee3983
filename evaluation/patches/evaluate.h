/* Scores one model, or one file of descriptors, on one scene. */
#pragma once

#include "evaluation/patches/metrics.h"

typedef struct {
    int distance, normalise;
    ps_arithmetic arithmetic;
    uint64_t seed; /* of the confidence interval */
} ps_eval_config;

typedef struct {
    /* Set by the caller, and borrowed. With no model, `name` is the path of a .npy file. */
    const ps_scene *scene;
    const char *name;
    const ps_model *model;

    ps_pair_metrics metrics;
    double rank1;              /* NaN if it was not measured */
    double patches_per_second; /* of one core, or 0 */
    size_t descriptor_bytes;
    const char *distance;
    ps_scored_pair *scored; /* nearest first; the caller frees it */
} ps_evaluation;

/* The scene's pairs have been read. */
int ps_evaluate(ps_evaluation *evaluation, ps_eval_config config, bool with_rank1,
                ps_thread_pool *pool, ps_error *error);

/* Descriptors for the HPatches benchmark (Balntas, Lenc, Vedaldi and Mikolajczyk, 2017). `folder`
 * is a sequence, or holds sequences. Each strip of 65x65 patches, such as e1.png, becomes
 * `out`/<sequence>/e1.csv, with a row for each patch. Returns the number of strips. */
int ps_hpatches_describe(const char *folder, const ps_model *model, ps_arithmetic arithmetic,
                         const char *out, ps_error *error);
