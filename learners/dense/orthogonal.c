/* A few directions dominate a layer's gradient, and the rest learn slowly. So an update U S V' is
 * replaced by about U V', as in Muon (Jordan et al., 2024). Scaled so that no singular value passes
 * 1, the update X goes through the Newton-Schulz iteration
 *
 *     A = X X',   X = a X + (b A + c A A) X,
 *
 * whose coefficients, from that work, bring every singular value near 1 in a few steps. */
#include "learners/dense/orthogonal.h"

#include "descriptors/normalise.h"
#include "learners/matrix.h"

enum { ITERATIONS = 5 };

static const float a = 3.4445f, b = -4.775f, c = 2.0315f;

size_t ps_orthogonal_scratch(const ps_architecture *architecture)
{
    size_t most = 0;
    for (int i = 0; i < architecture->layer_count; i++) {
        const ps_layer *layer = &architecture->layers[i];
        most = PS_MAX(most, (size_t)layer->weight_count +
                                (size_t)layer->out.channels * layer->out.channels);
    }
    return 2 * most;
}

/* Returns the result, of unit length. It is in `x`, or in as many floats after it. */
static const float *orthogonalise(float *x, int rows, int columns)
{
    const int count = rows * columns;
    float *next = x + count, *square = next + count, *factor = square + rows * rows;
    ps_scale_to_unit(x, count, PS_NORMALISE_L2);
    for (int i = 0; i < ITERATIONS; i++) {
        ps_multiply(rows, rows, columns, 1, x, false, x, true, 0, square);
        memcpy(factor, square, sizeof(float) * rows * rows);
        ps_multiply(rows, rows, rows, c, square, false, square, false, b, factor);
        for (int r = 0; r < rows; r++)
            factor[r * rows + r] += a;
        ps_multiply(rows, columns, rows, 1, factor, false, x, false, 0, next);
        float *old = x;
        x = next;
        next = old;
    }
    ps_scale_to_unit(x, count, PS_NORMALISE_L2);
    return x;
}

void ps_orthogonalise_update(ps_convnet *net, const float *before, float size, float *scratch)
{
    for (int i = 0; i < net->architecture.layer_count; i++) {
        const ps_layer *layer = &net->architecture.layers[i];
        if (layer->kind != PS_LAYER_CONV || layer->owner != i)
            continue;
        float *weights = net->parameters + layer->weights;
        const float *old = before + layer->weights,
                    length = size * sqrtf((float)layer->weight_count);
        for (int k = 0; k < layer->weight_count; k++)
            scratch[k] = weights[k] - old[k];
        const float *update = orthogonalise(scratch, layer->out.channels, ps_layer_fan_in(layer));
        for (int k = 0; k < layer->weight_count; k++)
            weights[k] = old[k] + length * update[k];
    }
}
