/* Trains a dense model from footage: first its net, and then its reader. */
#pragma once

#include "learners/dense/trainer.h"

/* The section [dense_training]. */
typedef struct {
    char layers[PS_TEXT_SIZE], reader[PS_TEXT_SIZE];
    int batch, videos;
    float rate, real;
} ps_dense_training;

typedef struct {
    ps_dense_training training;
    int steps;        /* of the net */
    const char *from; /* a model to start from, or NULL */
    uint64_t seed;
    ps_isa isa;
    int threads;
} ps_dense_run_config;

typedef struct {
    int step;    /* counts those of the net, and then the videos */
    double loss; /* of the last */
    bool done;
} ps_dense_progress;

typedef struct ps_dense_run ps_dense_run;

/* Refuses a wrong model or wrong layers, which should not wait for the footage to be read. */
int ps_dense_run_check(const ps_dense_run_config *config, ps_error *error);

/* The footage, which has a clip, and the texts are borrowed. If there is a file at `checkpoint`,
 * the same run resumes from it and any other is refused. */
int ps_dense_run_open(ps_dense_run **run, const ps_dense_run_config *config,
                      const ps_footage *footage, const char *checkpoint, ps_error *error);
void ps_dense_run_destroy(ps_dense_run *run);

ps_dense_progress ps_dense_run_tell(const ps_dense_run *run);
int ps_dense_run_advance(ps_dense_run *run, ps_error *error);

/* Keeps the net's progress. The reader's short training starts again after a resumption. */
int ps_dense_run_checkpoint(ps_dense_run *run, ps_error *error);

/* Writes the model, and removes the checkpoint. */
int ps_dense_run_finish(const ps_dense_run *run, const char *path, ps_error *error);
