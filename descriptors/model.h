/* A model: a fixed descriptor, or learned weights with the file that holds them. */
#pragma once

#include "core/cpu.h"
#include "descriptors/code.h"
#include "detectors/ranking.h"

/* The one list of the kinds of model. Each NAME has a ps_NAME_kind in this folder. A learned one
 * also has a ps_NAME_trainer (learners/trainer.h) and ps_NAME_figures
 * (evaluation/report/figures.h).
 */
#define PS_FIXED_KINDS(X) X(sift) X(rootsift) X(raw)
#define PS_LEARNED_KINDS(X) X(convnet) X(rbm) X(encoder) X(hobbesian) X(variational)

enum { PS_MODEL_FORMAT_VERSION = 3, PS_MAX_MODEL_BYTES = 128 << 20 };
enum { PS_PRECISION_INT8, PS_PRECISION_FLOAT };

/* How descriptors are computed and compared: cpu.isa and describer.precision. */
typedef struct {
    ps_isa isa;
    int precision;
} ps_arithmetic;

typedef struct {
    int patch_side;
    ps_descriptor_type output; /* before any binary code */
} ps_model_io;

/* The operations of one kind of model. `weights` is the kind's own struct. */
typedef struct {
    const char *name; /* in model files; a fixed kind is opened by it */
    bool takes_code;  /* its outputs may be turned into a binary code */
    ps_model_io (*io)(const void *weights);

    /* `open` makes what one thread needs to describe patches, and `close` follows it if it has set
     * `*state`, even after a failure. A kind that needs no state has neither. */
    int (*open)(void **state, const void *weights, ps_arithmetic arithmetic, ps_error *error);
    void (*describe)(void *state, const uint8_t *patches, int count, float *outputs);
    void (*close)(void *state);

    /* Of learned kinds only. The caller frees what `restore` sets, even after a failure. */
    int (*restore)(void **weights, const ps_tensors *tensors, ps_error *error);
    void (*store)(const void *weights, ps_tensors *tensors);
    bool (*same_shape)(const void *weights, const void *other);
    void (*assign)(void *weights, const void *other);
    void (*summarise)(const void *weights, ps_bytes *text); /* lines for `model info` */
} ps_model_kind;

#define PS_DECLARE_KIND(name) extern const ps_model_kind ps_##name##_kind;
PS_FIXED_KINDS(PS_DECLARE_KIND)
PS_LEARNED_KINDS(PS_DECLARE_KIND)

typedef struct {
    const ps_model_kind *kind;
    int64_t version;        /* rises each time that a learner publishes */
    int64_t updates;        /* of training, in all */
    void *weights;          /* one allocation; NULL if the kind is fixed */
    ps_code *code;          /* or NULL */
    ps_ranking_net ranking; /* of keypoints */
} ps_model;

static inline bool ps_model_is_learned(const ps_model *model)
{
    return model->weights;
}

/* By a built-in name or, failing that, a path. */
int ps_model_open(ps_model **model, const char *name, ps_error *error);

/* Appends the file of a shipped model of that name or, failing that, the one at that path. */
int ps_model_read(const char *name, ps_bytes *bytes, ps_error *error);

/* Takes over the weights, even if it fails. */
int ps_model_create(ps_model **model, const ps_model_kind *kind, void *weights, ps_error *error);
void ps_model_destroy(ps_model *model);
PS_SCOPE_POINTER(ps_model, ps_model_destroy)

/* Only learned models are stored. */
int ps_model_decode(ps_model **model, const void *data, size_t size, ps_error *error);
int ps_model_encode(const ps_model *model, ps_bytes *bytes, ps_error *error);
int ps_model_save(const ps_model *model, const char *path, ps_error *error);

/* A model inside another file. Writing copies it. */
int ps_tensors_put_model(ps_tensors *tensors, const char *name, const ps_model *model,
                         ps_error *error);
int ps_tensors_model(const ps_tensors *tensors, const char *name, ps_model **model,
                     ps_error *error);

/* A checksum that differs between two models if their descriptors must not be compared. */
int ps_model_fingerprint(const ps_model *model, uint64_t *fingerprint, ps_error *error);

/* Copies of learned models. Assigning keeps the memory of `to`, and needs the same shape. */
int ps_model_clone(ps_model **copy, const ps_model *model, ps_error *error);
bool ps_model_same_shape(const ps_model *a, const ps_model *b);
void ps_model_assign(ps_model *to, const ps_model *from);

/* The side of the patches that it takes, and what it makes of them. */
int ps_model_patch_side(const ps_model *model);
ps_descriptor_type ps_model_descriptor_type(const ps_model *model);
