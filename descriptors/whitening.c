#include "descriptors/whitening.h"

#include "core/basics.h"

ps_whitening ps_whitening_at(float *memory, int pixels, int components)
{
    return components ? (ps_whitening){pixels, components, memory, memory + pixels}
                      : (ps_whitening){pixels, pixels, NULL, NULL};
}

int ps_whitening_pack(const ps_whitening *w, ps_dense *dense, ps_isa isa, ps_error *error)
{
    if (!w->matrix)
        return PS_OK;
    PS_TRY(ps_dense_pack(dense, w->matrix, w->visible, w->pixels, w->pixels, 1, isa, error));
    for (int k = 0; k < w->visible; k++)
        dense->biases[k] = -ps_dot(w->matrix + k * w->pixels, w->mean, (size_t)w->pixels);
    return PS_OK;
}

static ps_tensor_spec mean_spec(const ps_whitening *w)
{
    return (ps_tensor_spec){"whitening.mean", 0, PS_F32, 1, {w->pixels}};
}

static ps_tensor_spec matrix_spec(const ps_whitening *w)
{
    return (ps_tensor_spec){"whitening.matrix", 0, PS_F32, 2, {w->visible, w->pixels}};
}

void ps_whitening_store(const ps_whitening *w, ps_tensors *tensors)
{
    if (!w->matrix)
        return;
    ps_tensors_put(tensors, mean_spec(w), w->mean);
    ps_tensors_put(tensors, matrix_spec(w), w->matrix);
}

int ps_whitening_restore(const ps_whitening *w, const ps_tensors *tensors, ps_error *error)
{
    if (!w->matrix)
        return PS_OK;
    PS_TRY(ps_tensors_get(tensors, mean_spec(w), w->mean, error));
    return ps_tensors_get(tensors, matrix_spec(w), w->matrix, error);
}
