/* What the tests of all kinds of learned model have in common. */
#ifndef PS_TESTS_SUPPORT_MODELS_H
#define PS_TESTS_SUPPORT_MODELS_H

#include "learners/start.h"
#include "tests/support/program.h"

/* A preset, changed by lines of settings. */
ps_config *preset_with(const char *preset, const char *settings);

typedef struct {
    ps_model *model;
    ps_thread_pool *pool;
    ps_trainer *trainer;
} training;

/* Of a new model, which `name` names as --from would. */
training begin_training(const char *name, const ps_config *config, ps_pair_source source,
                        int threads);
void end_training(training *t);

/* Makes one update, and returns its loss. */
double train_once(const training *t, float rate_share, int seed);

/* In scratch memory. */
float *descriptors_of(const ps_model *model, const uint8_t *patches, int count);

/* Checks the first three values that a model in tests/data gives for a fixed patch of 8x8. */
void expect_stored_descriptor(const char *file, const float wanted[3], double tolerance);

int64_t updates_of(const char *path, const ps_model_kind *kind);

/* Options of `learn` under which a generated clip of five frames gives enough pairs. */
#define FEW_PAIRS                                                                                  \
    " --keypoints 40 --set learn.replay=64 --set learn.held_out=32 --set mining.min_motion=0 "     \
    "--set mining.max_gap=2" EVERY_PAIR UNDOUBLED

/* Makes one update by `learn` on clip.y4m, and one more by `train` on the scene `small`, from the
 * file `learned` in the learner's folder. The result is the model `m`, which must be of that kind,
 * be scored and find matches. The reports are left in learned.html and page.html. */
void expect_preset_works(const char *options, const char *learned, const ps_model_kind *kind);

#endif
