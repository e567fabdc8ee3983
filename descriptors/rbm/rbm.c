#include "descriptors/rbm/rbm.h"

#include "core/random.h"
#include "descriptors/normalise.h"

#define FIRST_FILTER_LENGTH 0.3f
#define FIRST_POOLING 0.3f /* if much smaller, the mapping units all learn the same thing */

ps_rbm_parts ps_rbm_parts_of(const ps_rbm *rbm, float *array)
{
    const int untied = !rbm->shape.tied, filters = rbm->shape.factors * rbm->visible;
    ps_rbm_parts parts = {.v = array, .w = array + untied * filters};
    parts.u = parts.w + filters;
    parts.a = parts.u + rbm->shape.factors * rbm->shape.hidden;
    parts.b = parts.a + untied * rbm->visible;
    parts.c = parts.b + rbm->visible;
    return parts;
}

int ps_rbm_create(ps_rbm **out, const ps_rbm_shape *shape, uint64_t seed, ps_error *error)
{
    const int pixels = shape->input * shape->input,
              visible = shape->components ? shape->components : pixels;
    PS_TRY(ps_check_patch_side(shape->input, "rbm.input", error));
    if (shape->components >= pixels) /* normalising a patch takes one dimension away */
        return PS_REFUSE(error, "rbm.components must be under %d for an input of %dx%d", pixels,
                         shape->input, shape->input);
    const int count = (shape->factors + 1) * (visible * (shape->tied ? 1 : 2) + shape->hidden);
    const size_t floats = (size_t)count + ps_whitening_floats(pixels, shape->components);
    if (floats > 1 << 24)
        return PS_REFUSE(error, "the RBM passes the limit of %d parameters", 1 << 24);
    float *parameters;
    ps_rbm *rbm = ps_alloc_with_floats(sizeof *rbm, floats, &parameters);
    if (!rbm)
        return PS_NO_MEMORY(error);
    *rbm = (ps_rbm){*shape, pixels, visible, count, floats, .parameters = parameters};
    rbm->parts = ps_rbm_parts_of(rbm, rbm->parameters);
    rbm->whitening = ps_whitening_at(rbm->parameters + count, pixels, shape->components);
    ps_random random = {seed};
    for (float *weight = rbm->parts.v; weight < rbm->parts.a; weight++)
        *weight =
            ps_random_normal(&random) *
            (weight < rbm->parts.u ? FIRST_FILTER_LENGTH / sqrtf((float)visible) : FIRST_POOLING);
    *out = rbm;
    return PS_OK;
}
