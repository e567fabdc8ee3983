/* Pictures of what a model has learned. Each learned kind has a file in this folder. */
#pragma once

#include "descriptors/model.h"

typedef struct {
    int (*filters)(ps_bytes *page, const void *weights, ps_error *error);
    /* The filters, and the model at work on `count` matching pairs of 64x64 patches. May be NULL.
     */
    int (*examples)(ps_bytes *page, const void *weights, const uint8_t *pairs, int count,
                    ps_error *error);
} ps_figures;

#define PS_DECLARE_FIGURES(name) extern const ps_figures ps_##name##_figures;
PS_LEARNED_KINDS(PS_DECLARE_FIGURES)

/* NULL for a fixed model. */
static inline const ps_figures *ps_figures_of(const ps_model *model)
{
#define PS_FIGURES_IF(name)                                                                        \
    if (model->kind == &ps_##name##_kind)                                                          \
        return &ps_##name##_figures;
    PS_LEARNED_KINDS(PS_FIGURES_IF)
    return NULL;
}
