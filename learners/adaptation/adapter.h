/* Adapts a dense model to one clip and its targets, before they are tracked:
 *
 *     while ps_adapter_next gives a frame's number, push that frame;
 *     update until that returns 0.
 *
 * The result depends on nothing but the clip, the targets and the setup. */
#pragma once

#include "descriptors/dense/model.h"
#include "matchers/targets/list.h"

/* The section [adapt]. */
typedef struct {
    bool enabled;
    int updates;
    float rate;
} ps_adapt_config;

typedef struct {
    ps_adapt_config config;
    ps_dense_model *model;         /* borrowed, and changed */
    const ps_target_list *targets; /* borrowed, and sorted */
    uint64_t seed;
    ps_isa isa;
    int threads;
} ps_adapter_setup;

typedef struct ps_adapter ps_adapter;

int ps_adapter_create(ps_adapter **adapter, const ps_adapter_setup *setup, ps_error *error);
void ps_adapter_destroy(ps_adapter *adapter);
PS_SCOPE_POINTER(ps_adapter, ps_adapter_destroy)

/* The frame that it wants, which is later than any before; or -1. */
int64_t ps_adapter_next(const ps_adapter *adapter);

/* Takes that frame, of 1 or 3 channels, or NULL if the clip has ended before it. */
int ps_adapter_push(ps_adapter *adapter, const ps_image *picture, int channels, ps_error *error);

/* Returns 1 if it has made an update. It makes none if the clip gave no pair. */
int ps_adapter_update(ps_adapter *adapter, ps_error *error);
