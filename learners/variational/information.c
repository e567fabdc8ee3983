/* Regularised information maximisation, or RIM (Gomes, Krause and Perona, 2010; the thesis's
 * equations 2.406 to 2.409).
 *
 * Patch i of N is in cluster k with probability p_ik, the softmax of its logits z_ik, and P_k is
 * the mean of those over the batch. The information is high if each patch is sure of its cluster
 * and the clusters are of one size:
 *
 *     I = H(P) - mean of H(p_i) = mean of I_i,    I_i = sum over k of p_ik log(p_ik / P_k),
 *     dI / dz_ik = p_ik (log(p_ik / P_k) - I_i) / N.
 *
 * Any division of the data can be made sure by large weights, so those are penalised: all of them,
 * or if the encoder also serves a decoder, only those that give the logits. Biases are free. */
#include "learners/variational/objectives.h"

#include <float.h>
#include <math.h>

#include "core/basics.h"

double ps_information_cost(const ps_variational_shape *shape, float weight, const float *outputs,
                           int count, float *d_outputs)
{
    const int clusters = shape->clusters, stride = ps_variational_outputs(shape),
              first = 2 * shape->latents;
    float log_shares[PS_MAX_UNITS] = {0};
    for (int i = 0; i < count; i++) {
        float *p = d_outputs + i * stride + first;
        ps_softmax(outputs + i * stride + first, clusters, p);
        for (int k = 0; k < clusters; k++)
            log_shares[k] += p[k];
    }
    for (int k = 0; k < clusters; k++)
        log_shares[k] = logf(log_shares[k] / (float)count + FLT_MIN);
    double total = 0;
    for (int i = 0; i < count; i++) {
        float *p = d_outputs + i * stride + first, log_ratios[PS_MAX_UNITS], own = 0;
        for (int k = 0; k < clusters; k++) {
            log_ratios[k] = logf(p[k] + FLT_MIN) - log_shares[k];
            own += p[k] * log_ratios[k];
        }
        for (int k = 0; k < clusters; k++)
            p[k] *= weight / (float)count * (own - log_ratios[k]);
        total += own;
    }
    return -weight * total / count;
}

static double penalise(const float *weights, int count, float weight, float *gradient)
{
    for (int i = 0; i < count; i++)
        gradient[i] += weight * weights[i];
    return weight * ps_dot(weights, weights, (size_t)count) / 2;
}

double ps_clustering_penalty(const ps_variational *model, float weight, float *d_encoder)
{
    const ps_architecture *net = &model->encoder.architecture;
    const int latents = model->shape.latents;
    double cost = 0;
    for (int i = latents ? net->layer_count - 1 : 0; i < net->layer_count; i++) {
        const ps_layer *layer = &net->layers[i];
        if (layer->owner != i)
            continue;
        const int spared = 2 * latents * ps_layer_fan_in(layer), first = layer->weights + spared;
        cost += penalise(model->encoder.parameters + first, layer->weight_count - spared, weight,
                         d_encoder + first);
    }
    return cost;
}
