/* Updates a model of any kind from batches of pairs, wherever those come from. */
#pragma once

#include "learners/convnet/loss.h"
#include "learners/encoder/pass.h"
#include "learners/optimizer.h"
#include "learners/pairs/augment.h"
#include "learners/rbm/gibbs.h"
#include "learners/variational/objectives.h"

typedef struct {
    ps_isa isa;
    int batch; /* train.batch */
    ps_loss_config loss;
    ps_optimizer_config optimizer;
    bool default_optimizer; /* its kind and rate are the defaults, which suit only a convnet */
    ps_augment_config augment;
    ps_rbm_training rbm;
    ps_encoder_training encoder;
    ps_variational_training variational;
    float adapt_lighting, rehearsal; /* of [learn], for ps_trainer_adapt */
    const char *teacher;             /* borrowed; empty for none */
    float distillation;
} ps_trainer_config;

/* A replay buffer, or labelled scenes. */
typedef struct {
    void (*draw)(const void *context, int count, ps_random *random, ps_batch *batch);
    const void *context;
} ps_pair_source;

enum { PS_MAX_OPTIMIZERS = 2 * PS_MAX_TIERS };

/* What the trainers of all kinds have, at the start of their own structs. Callers only read it. */
typedef struct {
    const struct ps_trainer_kind *kind;
    ps_model *model;
    ps_pair_source source;
    ps_trainer_config config;
    ps_thread_pool *pool;
    ps_batch batch; /* the pairs last drawn */
    size_t capacity;

    /* The kind's `init` sets these. */
    int batch_size; /* the pairs in an update */
    double work;    /* roughly, its multiply-adds */
    bool refits;    /* each update fits the model afresh, and owes nothing to the one before */
    /* Any that it makes, from the first on, are stored, restored, reset and freed for it. */
    ps_optimizer *optimizers[PS_MAX_OPTIMIZERS];
} ps_trainer;

/* The model, the source and the pool are borrowed. Holds OpenBLAS to one thread for each caller. */
int ps_trainer_create(ps_trainer **trainer, ps_model *model, ps_pair_source source,
                      ps_trainer_config config, ps_thread_pool *pool, ps_error *error);
void ps_trainer_destroy(ps_trainer *trainer);

/* The result depends only on the weights, the trainer's stored state, the source and the arguments.
 * If training diverges, an RBM returns PS_ROLLED_BACK, and the others PS_DIVERGED, with the weights
 * as they were. */
enum { PS_ROLLED_BACK = 1 };
int ps_trainer_step(ps_trainer *trainer, float rate_share, uint64_t seed, double *loss,
                    ps_error *error);

/* Measures what the model needs before it is used, on `count` patches from the source: the centre
 * of its binary code, or the scale of an RBM's scores. */
int ps_trainer_calibrate(ps_trainer *trainer, int count, ps_error *error);

/* Switches to fine-tuning. A convnet's batch norm keeps its stored statistics, which narrow footage
 * would soon carry far from those of other scenes, and its outputs on generated patches are held
 * near those of the borrowed `origin`. */
int ps_trainer_adapt(ps_trainer *trainer, const ps_model *origin, ps_error *error);

/* Drops the momentum, after the weights have been rolled back. */
void ps_trainer_forget(ps_trainer *trainer);

/* The trainer's own state; the model is stored apart. */
void ps_trainer_store(const ps_trainer *trainer, ps_tensors *tensors);
int ps_trainer_restore(ps_trainer *trainer, const ps_tensors *tensors, ps_error *error);

struct ps_start_config;

/* How one kind of model is created and trained; each has this table in its folder's trainer.c.
 * `self` is the kind's own struct of `size` bytes, which begins with a ps_trainer. Operations that
 * have no comment do what the function of that name above says. */
typedef struct ps_trainer_kind {
    const ps_model_kind *model_kind;
    const char *new_name; /* what --from calls an untrained model of this kind */
    bool unpaired;        /* it learns from single patches, and needs no labels */
    int first_slot;       /* of its optimisers in a file, which may hold those of other kinds */
    size_t size;

    /* Makes an untrained model. */
    int (*create)(ps_model **model, const struct ps_start_config *config, ps_error *error);
    /* `init` finds all but the ps_trainer zeroed. `release` follows it, even after a failure. */
    int (*init)(void *self, ps_error *error);
    void (*release)(void *self);
    /* One update from the trainer's batch, which has just been drawn. */
    int (*step)(void *self, float rate_share, uint64_t seed, double *loss, ps_error *error);

    /* The rest may be NULL. `check` refuses settings that the model cannot be trained with. */
    int (*check)(const ps_model *model, const ps_trainer_config *config, ps_error *error);
    /* Before each step: fits what has a closed form, such as a whitening, if that is due. */
    int (*fit)(void *self, ps_random *random, ps_error *error);
    /* For a model with no binary code; it is given unaugmented patches of the model's side. */
    int (*calibrate)(void *self, const uint8_t *patches, int count, ps_error *error);
    int (*adapt)(void *self, const ps_model *origin, ps_error *error);
    void (*store)(const void *self, ps_tensors *tensors);
    int (*restore)(void *self, const ps_tensors *tensors, ps_error *error);
} ps_trainer_kind;

#define PS_DECLARE_TRAINER(name) extern const ps_trainer_kind ps_##name##_trainer;
PS_LEARNED_KINDS(PS_DECLARE_TRAINER)

/* They end with NULL. */
extern const ps_trainer_kind *const ps_trainer_kinds[];

/* NULL for a fixed model. */
const ps_trainer_kind *ps_trainer_kind_of(const ps_model *model);

/* Fills the trainer's batch from its source. */
int ps_trainer_draw(ps_trainer *trainer, int count, ps_random *random, ps_error *error);
