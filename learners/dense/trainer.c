#include "learners/dense/trainer.h"

#include <string.h>

#include "core/blas.h"
#include "descriptors/convnet/packing.h"
#include "learners/convnet/backprop.h"
#include "learners/dense/loss.h"
#include "learners/dense/orthogonal.h"

/* Of the rate: about the size of one of Adam's updates. */
#define UPDATE_SIZE 0.3f

struct ps_dense_trainer {
    ps_dense_model *model;
    ps_thread_pool *pool;
    ps_backprop *backprop;
    ps_optimizer *optimizer;
    int batch;
    float rate, *before, *scratch; /* the parameters before an update, and room to even that out */
    float *units[PS_DENSE_LEVELS];
    ps_dense_maps *const *teacher;
    float teacher_weight;
    ps_rivals *rivals;   /* by pair; NULL unless they are sought */
    ps_dense_map *views; /* by level, and then by view */
    /* The batch at work. */
    const ps_dense_pair *pairs;
    uint64_t seed;
    double losses[PS_DENSE_LEVELS];
};

static int cells_of(int level)
{
    const int side = PS_DENSE_CROP / ps_dense_stride(level);
    return side * side;
}

static int prepare(ps_dense_trainer *t, const ps_optimizer_config *optimizer, ps_error *error)
{
    const ps_convnet *net = &t->model->net;
    PS_TRY(ps_blas_prepare(ps_thread_pool_size(t->pool), error));
    PS_TRY(ps_backprop_create(&t->backprop, net, 2 * t->batch, t->pool, error));
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        if (!(t->units[level] = ps_alloc(2 * (size_t)t->batch * cells_of(level),
                                         sizeof(float) * ps_dense_channels(t->model, level))))
            return PS_NO_MEMORY(error);
    t->rate = optimizer->rate;
    t->before = ps_alloc((size_t)net->architecture.parameter_count, sizeof(float));
    t->scratch = ps_alloc(ps_orthogonal_scratch(&net->architecture), sizeof(float));
    t->views = ps_alloc(2 * (size_t)t->batch * PS_DENSE_LEVELS, sizeof *t->views);
    if (!t->before || !t->scratch || !t->views)
        return PS_NO_MEMORY(error);
    return ps_optimizer_create(&t->optimizer, optimizer, net->architecture.parameter_count, error);
}

int ps_dense_trainer_create(ps_dense_trainer **out, ps_dense_model *model, int batch,
                            const ps_optimizer_config *optimizer, ps_thread_pool *pool,
                            ps_error *error)
{
    ps_dense_trainer *t = ps_alloc(1, sizeof *t);
    if (!t)
        return PS_NO_MEMORY(error);
    *t = (ps_dense_trainer){.model = model, .pool = pool, .batch = batch};
    PS_RETURN_NEW(out, t, ps_dense_trainer_destroy, prepare(t, optimizer, error));
}

void ps_dense_trainer_destroy(ps_dense_trainer *t)
{
    if (!t)
        return;
    ps_backprop_destroy(t->backprop);
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        free(t->units[level]);
    free(t->before);
    free(t->scratch);
    free(t->rivals);
    free(t->views);
    free(t->optimizer);
    free(t);
}

void ps_dense_trainer_freeze(ps_dense_trainer *t)
{
    ps_backprop_freeze(t->backprop);
}

int ps_dense_trainer_seek_rivals(ps_dense_trainer *t, ps_error *error)
{
    PS_ALLOC(t->rivals, t->batch, error);
    return PS_OK;
}

ps_optimizer *ps_dense_trainer_optimizer(ps_dense_trainer *t)
{
    return t->optimizer;
}

void ps_dense_trainer_distil(ps_dense_trainer *t, ps_dense_maps *const teacher[2], float weight)
{
    t->teacher = teacher;
    t->teacher_weight = weight;
    for (int i = 0; teacher && i < 2 * PS_DENSE_LEVELS; i++)
        ps_dense_maps_need(teacher[i % 2], i / 2, (ps_cells){0, 0, PS_DENSE_CROP, PS_DENSE_CROP});
}

/* Returns that loss, and adds its gradient in the unit features. */
static double distil(const ps_dense_trainer *t, int level, size_t size, float *gradient)
{
    const float scale = t->teacher_weight / (2.f * PS_DENSE_UNIT * (float)cells_of(level));
    double loss = t->teacher_weight;
    for (int v = 0; v < 2; v++) {
        const int16_t *taught = ps_dense_maps_level(t->teacher[v], level)->features;
        for (size_t k = 0; k < size; k++) {
            gradient[v * size + k] -= scale * (float)taught[k];
            loss -= (double)(scale * (float)taught[k] * t->units[level][v * size + k]);
        }
    }
    return loss;
}

static void normalise_level(void *context, int level)
{
    ps_dense_trainer *t = context;
    ps_dense_normalise(ps_backprop_head(t->backprop, t->model->heads[level]),
                       2 * t->batch * cells_of(level), ps_dense_channels(t->model, level),
                       t->units[level]);
}

/* The coarse level is searched over whole pictures, so it must also tell a point from all of the
 * next pair's, or from its rival. The fine level only places what the others have found. */
static void measure_level(void *context, int level)
{
    ps_dense_trainer *t = context;
    const int channels = ps_dense_channels(t->model, level), views = 2 * t->batch;
    const size_t size = (size_t)cells_of(level) * channels;
    const float *features = ps_backprop_head(t->backprop, t->model->heads[level]);
    float *gradient = ps_backprop_head_gradient(t->backprop, t->model->heads[level]);
    memset(gradient, 0, sizeof *gradient * size * views);
    int matches = 0;
    for (int i = 0; i < t->batch; i++)
        matches += t->pairs[i].count;
    ps_random random = ps_random_stream(t->seed, (uint64_t)level);
    t->losses[level] = t->teacher ? distil(t, level, size, gradient) : 0;
    ps_dense_map *maps = t->views + level * views;
    for (int v = 0; v < views; v++)
        maps[v] = (ps_dense_map){t->units[level] + size * v, gradient + size * v};
    for (int i = 0; i < t->batch; i++) {
        ps_dense_negatives negatives = {.views = maps};
        if (t->rivals && level != PS_DENSE_FINE)
            negatives.rivals = (const ps_rival(*)[2])t->rivals[i];
        else if (level == PS_DENSE_COARSE && t->batch > 1)
            negatives.stranger = maps + (2 * i + 2) % views;
        t->losses[level] += ps_dense_loss(&t->pairs[i], level, channels, maps + 2 * i, &negatives,
                                          0.5f / (float)PS_MAX(matches, 1), &random);
    }
    ps_dense_normalise_backward(features, views * cells_of(level), channels, gradient);
}

float *ps_dense_trainer_measure(ps_dense_trainer *t, const ps_dense_pair *pairs, uint64_t seed,
                                double losses[PS_DENSE_LEVELS])
{
    float *input = ps_backprop_input(t->backprop);
    for (int i = 0; i < 2 * t->batch; i++, input += sizeof *pairs->views) {
        const uint8_t *view = pairs[i / 2].views[i % 2];
        for (size_t k = 0; k < sizeof *pairs->views; k++)
            input[k] = (float)(view[k] - PS_INPUT_ZERO) * (1 / PS_INPUT_GAIN);
    }
    ps_backprop_forward(t->backprop, seed);
    t->pairs = pairs;
    t->seed = seed;
    ps_thread_pool_run(t->pool, normalise_level, t, PS_DENSE_LEVELS);
    if (t->rivals)
        ps_dense_find_rivals(pairs, t->batch, t->units[PS_DENSE_COARSE],
                             ps_dense_channels(t->model, PS_DENSE_COARSE), t->rivals);
    ps_thread_pool_run(t->pool, measure_level, t, PS_DENSE_LEVELS);
    memcpy(losses, t->losses, sizeof t->losses);
    return ps_backprop_backward(
        t->backprop,
        ps_backprop_head_gradient(t->backprop, t->model->net.architecture.layer_count));
}

int ps_dense_trainer_step(ps_dense_trainer *t, const ps_dense_pair *pairs, float rate_share,
                          uint64_t seed, double losses[PS_DENSE_LEVELS], ps_error *error)
{
    ps_dense_trainer_measure(t, pairs, seed, losses);
    if (!ps_backprop_is_finite(t->backprop))
        return ps_diverged(error);
    ps_convnet *net = &t->model->net;
    memcpy(t->before, net->parameters, sizeof(float) * net->architecture.parameter_count);
    ps_backprop_descend(t->backprop, net, t->optimizer, rate_share, ++t->model->updates);
    ps_orthogonalise_update(net, t->before, UPDATE_SIZE * t->rate * rate_share, t->scratch);
    return PS_OK;
}
