/* The dense model: a fully convolutional net, which gives each place of a picture a unit feature at
 * three strides, and a small reader, which weighs what a search with those features has found. */
#pragma once

#include "descriptors/convnet/convnet.h"

/* Cell (x, y) of a level lies at pixel (x, y) times its stride. */
enum { PS_DENSE_FINE, PS_DENSE_MIDDLE, PS_DENSE_COARSE, PS_DENSE_LEVELS };

static inline int ps_dense_stride(int level)
{
    return 2 << level;
}

enum {
    PS_DENSE_CROP = 128,        /* the side of the pictures that the architecture is laid out for */
    PS_DENSE_MAX_CHANNELS = 64, /* of a feature */
    PS_DENSE_MAX_MAP_CHANNELS = 256,
    PS_DENSE_MAX_WINDOW = 5,
};

/* The chance that a feature's place is at a cell goes as exp(PS_DENSE_SHARPNESS correlation). */
#define PS_DENSE_SHARPNESS 20.f

typedef struct {
    ps_convnet net;
    int heads[PS_DENSE_LEVELS]; /* the net's map for each level, before it is made of unit length */
    ps_convnet reader;          /* its `parameters` are NULL until it has been given one */
    int64_t version;            /* rises each time that a learner publishes */
    int64_t updates;            /* of the net, in all */
} ps_dense_model;

/* A net with random weights. Its layers are those of docs/thesis/networks.md, as far as they run in
 * bytes: convolutions that keep or halve the size, each with batch norm and ReLU; `upsample 2
 * bilinear`; `concat`; and three plain convolutions named `fine`, `middle` and `coarse`. */
int ps_dense_model_create(ps_dense_model **model, const char *layers, uint64_t seed,
                          ps_error *error);
void ps_dense_model_destroy(ps_dense_model *model);
PS_SCOPE_POINTER(ps_dense_model, ps_dense_model_destroy)

int ps_dense_model_clone(ps_dense_model **copy, const ps_dense_model *model, ps_error *error);

/* Whether the nets have the same layers; and whether they and the readers have the same weights. */
bool ps_dense_model_same_shape(const ps_dense_model *a, const ps_dense_model *b);
bool ps_dense_model_equals(const ps_dense_model *a, const ps_dense_model *b);

/* Copies the net's weights and the counters, between models of the same shape. */
void ps_dense_model_assign(ps_dense_model *to, const ps_dense_model *from);

/* Replaces its reader by one of random weights. */
int ps_dense_model_start_reader(ps_dense_model *model, const char *layers, int inputs,
                                uint64_t seed, ps_error *error);

/* By a built-in name, which is "dense" for the shipped one, or failing that a path. */
int ps_dense_model_open(ps_dense_model **model, const char *name, ps_error *error);

/* Whether a name is that of a dense model, of whatever version, rather than of a ps_model. */
bool ps_names_dense_model(const char *name);

int ps_dense_model_decode(ps_dense_model **model, const void *data, size_t size, ps_error *error);
int ps_dense_model_encode(const ps_dense_model *model, ps_bytes *bytes, ps_error *error);

/* Appends its net, without the reader. */
int ps_dense_model_to_onnx(const ps_dense_model *model, ps_bytes *file, ps_error *error);

/* Lines for `model info`. */
void ps_dense_model_summarise(const ps_dense_model *model, ps_bytes *text);

static inline int ps_dense_channels(const ps_dense_model *model, int level)
{
    return ps_map_shape(&model->net.architecture, model->heads[level]).channels;
}
