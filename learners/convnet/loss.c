/* Losses. Pair i has a positive distance p, and a negative distance n between one of its patches
 * and the opposite patch of a pair of another point: the nearest such in the batch (Mishchuk et
 * al., 2017), or one at random. With [x] = max(0, x), the mean is taken of
 *
 *     triplet       [margin + p - n]
 *     drlim         p^2 + [push - n]^2                  (Hadsell, Chopra and LeCun, 2006)
 *     drlim+        [p - pull]^2 + [push - n]^2
 *     drlim++       [p - pull] + [push - n]^2
 *     drlim+++      [p - pull] + [push - n]
 *     exponential   exp(p) + exp(-n)
 *     log           log(1 + exp(p)) + log(1 + exp(-n))
 *     rank          [margin + p - n'], averaged over every negative n' of the batch
 *     rank+         rank + (p - pull)^2
 *
 * A distance is Euclidean, or the symmetric KL divergence of distance.c. */
#include "learners/convnet/loss.h"

#include <string.h>

#include "core/blas.h"

#define MAX_EXPONENT 30.f /* beyond it exp continues as a straight line, and stays finite */

typedef struct {
    int a, b; /* descriptors; b is -1 if the batch has no other point */
    float distance, slope;
} link;

struct ps_loss {
    ps_loss_config config;
    ps_descriptor_type type;
    link *negatives; /* follow the positives */
    float *table, *norms;
    const bool *alike; /* of the batch at work */
    link positives[];
};

int ps_loss_create(ps_loss **out, const ps_loss_config *config, ps_descriptor_type type,
                   int max_pairs, ps_error *error)
{
    PS_TRY(ps_blas_load(error));
    const size_t pairs = (size_t)max_pairs;
    float *table;
    ps_loss *loss =
        ps_alloc_with_floats(sizeof *loss + 2 * pairs * sizeof(link), pairs * (pairs + 2), &table);
    if (!loss)
        return PS_NO_MEMORY(error);
    *loss =
        (ps_loss){*config, type, loss->positives + pairs, table, .norms = table + pairs * pairs};
    *out = loss;
    return PS_OK;
}

static link link_between(const ps_loss *loss, const float *descriptors, int a, int b)
{
    const size_t length = (size_t)loss->type.length;
    return (link){a, b,
                  b < 0
                      ? INFINITY
                      : ps_distance(loss->type, descriptors + a * length, descriptors + b * length),
                  0};
}

/* Entry (i, j) rises with the distance from pair i's first patch to pair j's second. */
static void fill_table(ps_loss *loss, const float *descriptors, int count)
{
    const int length = loss->type.length;
    if (loss->type.metric != PS_METRIC_L2) {
        for (int i = 0; i < count; i++)
            for (int j = 0; j < count; j++)
                loss->table[i * count + j] =
                    link_between(loss, descriptors, 2 * i, 2 * j + 1).distance;
        return;
    }
    for (int k = 0; k < 2 * count; k++)
        loss->norms[k] = ps_dot(descriptors + k * length, descriptors + k * length, (size_t)length);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            loss->table[i * count + j] = loss->norms[2 * i] + loss->norms[2 * j + 1];
    ps_product(count, count, length, -2, (ps_factor){descriptors, 2 * length, false},
               (ps_factor){descriptors + length, 2 * length, true}, 1, loss->table);
}

static bool are_strangers(const ps_loss *loss, const ps_batch *batch, int i, int j)
{
    return batch->pairs[i].point != batch->pairs[j].point &&
           !(loss->alike && loss->alike[i * batch->count + j]);
}

static link hardest_negative(const ps_loss *loss, const ps_batch *batch, const float *descriptors,
                             int i)
{
    float least = INFINITY;
    int a = 2 * i, b = -1;
    for (int j = 0; j < batch->count; j++) {
        const float across = loss->table[i * batch->count + j],
                    down = loss->table[j * batch->count + i];
        if (PS_MIN(across, down) < least && are_strangers(loss, batch, i, j)) {
            least = PS_MIN(across, down);
            a = across <= down ? 2 * i : 2 * i + 1;
            b = across <= down ? 2 * j + 1 : 2 * j;
        }
    }
    return link_between(loss, descriptors, a, b);
}

static link random_negative(const ps_loss *loss, const ps_batch *batch, const float *descriptors,
                            int i, ps_random *random)
{
    const int start = ps_random_below(random, batch->count);
    for (int k = 0; k < batch->count; k++) {
        const int j = (start + k) % batch->count;
        if (are_strangers(loss, batch, i, j))
            return link_between(loss, descriptors, 2 * i, 2 * j + 1);
    }
    return link_between(loss, descriptors, 2 * i, -1);
}

/* Each of these returns f(x), and adds `sign` f'(x) to the slope. */
static float hinge(float x, bool squared, float sign, float *slope)
{
    if (x <= 0)
        return 0;
    *slope += sign * (squared ? 2 * x : 1);
    return squared ? x * x : x;
}

static float exponential(float x, float sign, float *slope)
{
    const float value = expf(fminf(x, MAX_EXPONENT));
    *slope += sign * value;
    return value * (1 + fmaxf(x - MAX_EXPONENT, 0));
}

static float softplus(float x, float sign, float *slope)
{
    *slope += sign / (1 + expf(-x));
    return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
}

static double ranking(const ps_loss_config *config, link *p, link *negatives, int count)
{
    double sum = 0;
    for (link *n = negatives; n < negatives + count; n++) {
        float slope = 0;
        sum += hinge(config->margin + p->distance - n->distance, false, 1 / (float)count, &slope);
        p->slope += slope;
        n->slope -= slope;
    }
    return sum / count;
}

static double pair_loss(ps_loss *loss, int i, int count)
{
    const ps_loss_config *config = &loss->config;
    link *p = &loss->positives[i], *n = &loss->negatives[i];
    switch (config->kind) {
    case PS_LOSS_TRIPLET:
        return ranking(config, p, n, 1);
    case PS_LOSS_RANK:
        return ranking(config, p, loss->negatives, count);
    case PS_LOSS_RANK_PULL:
        p->slope += 2 * (p->distance - config->pull);
        return ranking(config, p, loss->negatives, count) +
               (p->distance - config->pull) * (p->distance - config->pull);
    case PS_LOSS_EXPONENTIAL:
        return exponential(p->distance, 1, &p->slope) + exponential(-n->distance, -1, &n->slope);
    case PS_LOSS_LOG:
        return softplus(p->distance, 1, &p->slope) + softplus(-n->distance, -1, &n->slope);
    default: {
        const float pull = config->kind == PS_LOSS_DRLIM ? 0 : config->pull;
        return hinge(p->distance - pull, config->kind <= PS_LOSS_DRLIM_1, 1, &p->slope) +
               hinge(config->push - n->distance, config->kind <= PS_LOSS_DRLIM_2, -1, &n->slope);
    }
    }
}

/* Adds `gain` times the gradient of the distance with respect to its first descriptor. */
static void add_gradient(ps_descriptor_type type, const float *own, const float *other,
                         float distance, float gain, float *gradient)
{
    if (type.metric == PS_METRIC_L2) {
        for (int k = 0; k < type.length; k++)
            gradient[k] += gain / (distance + 1e-8f) * (own[k] - other[k]);
        return;
    }
    for (int k = 0, half = type.length / 2; k < half; k++) {
        const float mine = expf(-own[half + k]), theirs = expf(-other[half + k]); /* precisions */
        const float apart = own[k] - other[k];
        gradient[k] += gain * apart * (mine + theirs) / 2;
        gradient[half + k] += gain * (theirs / mine - mine / theirs - apart * apart * mine) / 4;
    }
}

static void spread(const ps_loss *loss, const link *l, const float *descriptors, int count,
                   float *gradient)
{
    if (l->b < 0 || l->slope == 0)
        return;
    const size_t a = (size_t)l->a * loss->type.length, b = (size_t)l->b * loss->type.length;
    const float gain = l->slope / (float)count;
    add_gradient(loss->type, descriptors + a, descriptors + b, l->distance, gain, gradient + a);
    add_gradient(loss->type, descriptors + b, descriptors + a, l->distance, gain, gradient + b);
}

double ps_loss_evaluate(ps_loss *loss, const ps_batch *batch, const bool *alike,
                        const float *descriptors, ps_random *random, float *gradient)
{
    const int count = batch->count;
    loss->alike = alike;
    const bool hardest = loss->config.negatives == PS_NEGATIVES_HARDEST;
    if (hardest)
        fill_table(loss, descriptors, count);
    for (int i = 0; i < count; i++) {
        loss->positives[i] = link_between(loss, descriptors, 2 * i, 2 * i + 1);
        loss->negatives[i] = hardest ? hardest_negative(loss, batch, descriptors, i)
                                     : random_negative(loss, batch, descriptors, i, random);
    }
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += pair_loss(loss, i, count);
    memset(gradient, 0, sizeof(float) * 2 * count * loss->type.length);
    for (int i = 0; i < count; i++) {
        spread(loss, &loss->positives[i], descriptors, count, gradient);
        spread(loss, &loss->negatives[i], descriptors, count, gradient);
    }
    return sum / count;
}
