/* The RBM as a kind of model: its file, and its mapping units as a descriptor. */
#include <string.h>

#include "descriptors/rbm/scorer.h"

enum { MAX_ARRAYS = 6, BATCH = 96 };

typedef struct {
    ps_tensor_spec spec;
    float *values;
} stored_array;

static int arrays_of(const ps_rbm *rbm, stored_array arrays[MAX_ARRAYS])
{
    const int factors = rbm->shape.factors, hidden = rbm->shape.hidden, visible = rbm->visible;
    int count = 0;
    arrays[count++] = (stored_array){{"V", 0, PS_F32, 2, {factors, visible}}, rbm->parts.v};
    arrays[count++] = (stored_array){{"U", 0, PS_F32, 2, {factors, hidden}}, rbm->parts.u};
    arrays[count++] = (stored_array){{"a", 0, PS_F32, 1, {visible}}, rbm->parts.a};
    arrays[count++] = (stored_array){{"c", 0, PS_F32, 1, {hidden}}, rbm->parts.c};
    if (!rbm->shape.tied) {
        arrays[count++] = (stored_array){{"W", 0, PS_F32, 2, {factors, visible}}, rbm->parts.w};
        arrays[count++] = (stored_array){{"b", 0, PS_F32, 1, {visible}}, rbm->parts.b};
    }
    return count;
}

static void store(const void *weights, ps_tensors *tensors)
{
    const ps_rbm *rbm = weights;
    ps_tensors_put_integer(tensors, "input", rbm->shape.input);
    ps_tensors_put_integer(tensors, "components", rbm->shape.components);
    ps_tensors_put_integer(tensors, "factors", rbm->shape.factors);
    ps_tensors_put_integer(tensors, "hidden", rbm->shape.hidden);
    ps_tensors_put_integer(tensors, "tied", rbm->shape.tied);
    if (rbm->shape.autoencoder)
        ps_tensors_put_integer(tensors, "autoencoder", 1);
    ps_tensors_put_real(tensors, "unrelated", rbm->unrelated);
    stored_array arrays[MAX_ARRAYS];
    for (int i = 0, count = arrays_of(rbm, arrays); i < count; i++)
        ps_tensors_put(tensors, arrays[i].spec, arrays[i].values);
    ps_whitening_store(&rbm->whitening, tensors);
}

static int restore(void **weights, const ps_tensors *tensors, ps_error *error)
{
    int input, components, factors, hidden, tied, autoencoder = 0;
    double unrelated;
    PS_TRY(ps_tensors_int(tensors, "input", 8, 64, &input, error));
    PS_TRY(ps_tensors_int(tensors, "components", 0, PS_MAX_UNITS, &components, error));
    PS_TRY(ps_tensors_int(tensors, "factors", 1, PS_MAX_UNITS, &factors, error));
    PS_TRY(ps_tensors_int(tensors, "hidden", 1, PS_MAX_UNITS, &hidden, error));
    PS_TRY(ps_tensors_int(tensors, "tied", 0, 1, &tied, error));
    if (ps_tensors_text(tensors, "autoencoder"))
        PS_TRY(ps_tensors_int(tensors, "autoencoder", 0, 1, &autoencoder, error));
    PS_TRY(ps_tensors_real(tensors, "unrelated", -1e30, 1e30, &unrelated, error));
    const ps_rbm_shape shape = {input, components, factors, hidden, tied, autoencoder};
    ps_rbm *rbm;
    if (ps_rbm_create(&rbm, &shape, 0, error))
        return PS_FAILED;
    *weights = rbm;
    rbm->unrelated = (float)unrelated;
    stored_array arrays[MAX_ARRAYS];
    for (int i = 0, count = arrays_of(rbm, arrays); i < count; i++)
        PS_TRY(ps_tensors_get(tensors, arrays[i].spec, arrays[i].values, error));
    return ps_whitening_restore(&rbm->whitening, tensors, error);
}

static bool same_shape(const void *weights, const void *other)
{
    const ps_rbm *a = weights, *b = other;
    return a->floats == b->floats && a->visible == b->visible &&
           a->shape.factors == b->shape.factors && a->shape.hidden == b->shape.hidden &&
           a->shape.autoencoder == b->shape.autoencoder;
}

static void assign(void *weights, const void *other)
{
    ps_rbm *to = weights;
    const ps_rbm *from = other;
    memcpy(to->parameters, from->parameters, sizeof(float) * from->floats);
    to->unrelated = from->unrelated;
}

static void summarise(const void *weights, ps_bytes *output)
{
    const ps_rbm *rbm = weights;
    if (rbm->shape.autoencoder)
        ps_bytes_puts(output, "method         gated autoencoder\n");
    ps_bytes_printf(output,
                    "parameters     %d\nvisible units  %d%s\nfactors        %d, %s\n"
                    "mapping units  %d\nunrelated      score %.4g on average\n",
                    rbm->parameter_count, rbm->visible, rbm->whitening.matrix ? ", whitened" : "",
                    rbm->shape.factors, rbm->shape.tied ? "tied" : "untied", rbm->shape.hidden,
                    rbm->unrelated);
}

static ps_model_io io(const void *weights)
{
    const ps_rbm *rbm = weights;
    return (ps_model_io){rbm->shape.input, {PS_METRIC_L2, rbm->shape.hidden}};
}

static int open_state(void **state, const void *weights, ps_arithmetic arithmetic, ps_error *error)
{
    const ps_rbm *rbm = weights;
    if (!rbm->shape.tied)
        return PS_REFUSE(
            error, "an RBM with untied filters only scores pairs, and describes no single patch");
    ps_scorer *scorer;
    PS_TRY(ps_scorer_create(&scorer, rbm, arithmetic.isa, error));
    *state = scorer;
    return PS_OK;
}

/* Shown a patch twice, the mapping units pool its squared filter responses. */
static void describe(void *state, const uint8_t *patches, int count, float *outputs)
{
    const ps_rbm *rbm = ps_scorer_rbm(state);
    for (int first = 0; first < count; first += BATCH, outputs += BATCH * rbm->shape.hidden) {
        const uint8_t *views[BATCH];
        const ps_patch_pairs pairs = {views, views, PS_MIN(BATCH, count - first), rbm->shape.input};
        for (int i = 0; i < pairs.count; i++)
            views[i] = patches + (size_t)(first + i) * rbm->pixels;
        ps_map_pairs(state, &pairs, outputs);
    }
}

static void close_state(void *state)
{
    ps_scorer_destroy(state);
}

const ps_model_kind ps_rbm_kind = {
    .name = "rbm",
    .io = io,
    .open = open_state,
    .describe = describe,
    .close = close_state,
    .restore = restore,
    .store = store,
    .same_shape = same_shape,
    .assign = assign,
    .summarise = summarise,
};
