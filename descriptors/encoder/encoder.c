#include "descriptors/encoder/encoder.h"

#include <math.h>
#include <string.h>

#include "core/basics.h"
#include "descriptors/logistic.h"
#include "descriptors/normalise.h"

enum { MAX_FLOATS = 1 << 24, TIER_FIELDS = 3, BLOCK = PS_DENSE_ROWS };

static int check_plan(const ps_encoder_plan *plan, ps_error *error)
{
    const int pixels = plan->input * plan->input;
    PS_TRY(ps_check_patch_side(plan->input, "encoder.input", error));
    if (plan->components > pixels)
        return PS_REFUSE(error, "encoder.components must be at most %d for an input of %dx%d",
                         pixels, plan->input, plan->input);
    int width = plan->components ? plan->components : pixels;
    for (const ps_tier *tier = plan->tiers; tier < plan->tiers + plan->depth; tier++) {
        if (tier->units == PS_UNITS_GAIN ? tier->inputs || tier->outputs != width
                                         : tier->inputs != width)
            return PS_FAIL(error, "tier %d does not fit the one before it",
                           (int)(tier - plan->tiers));
        width = tier->outputs;
    }
    return PS_OK;
}

int ps_encoder_create(ps_encoder **out, const ps_encoder_plan *plan, ps_error *error)
{
    PS_TRY(check_plan(plan, error));
    const int pixels = plan->input * plan->input;
    ps_encoder made = {.plan = *plan};
    for (int i = 0; i < plan->tier_count; i++)
        made.starts[i + 1] = made.starts[i] + (plan->tiers[i].inputs + 1) * plan->tiers[i].outputs;
    const int count = ps_encoder_parameter_count(&made);
    made.floats = (size_t)count + ps_whitening_floats(pixels, plan->components);
    if (made.floats > MAX_FLOATS)
        return PS_REFUSE(error, "the encoder passes the limit of %d parameters", MAX_FLOATS);
    if (!(*out = ps_alloc_with_floats(sizeof made, made.floats, &made.parameters)))
        return PS_NO_MEMORY(error);
    made.whitening = ps_whitening_at(made.parameters + count, pixels, plan->components);
    **out = made;
    return PS_OK;
}

static ps_model_io io(const void *weights)
{
    const ps_encoder *encoder = weights;
    const ps_encoder_plan *plan = &encoder->plan;
    const int length =
        plan->depth ? plan->tiers[plan->depth - 1].outputs : encoder->whitening.visible;
    return (ps_model_io){plan->input, {plan->metric, length}};
}

bool ps_encoder_same_plan(const ps_encoder_plan *a, const ps_encoder_plan *b)
{
    return !strcmp(a->method, b->method) && a->input == b->input &&
           a->components == b->components && a->equalised == b->equalised &&
           a->tier_count == b->tier_count && a->depth == b->depth && a->metric == b->metric &&
           a->norm == b->norm && !memcmp(a->tiers, b->tiers, sizeof *a->tiers * a->tier_count);
}

static ps_tensor_spec shape_spec(int tier)
{
    return (ps_tensor_spec){"tier.%d.shape", tier, PS_I64, 1, {TIER_FIELDS}};
}

static ps_tensor_spec weights_spec(const ps_tier *tiers, int tier)
{
    return (ps_tensor_spec){
        "tier.%d.weights", tier, PS_F32, 2, {tiers[tier].outputs, tiers[tier].inputs}};
}

static ps_tensor_spec biases_spec(const ps_tier *tiers, int tier)
{
    return (ps_tensor_spec){"tier.%d.biases", tier, PS_F32, 1, {tiers[tier].outputs}};
}

static void store(const void *weights, ps_tensors *tensors)
{
    const ps_encoder *encoder = weights;
    const ps_encoder_plan *plan = &encoder->plan;
    ps_tensors_put_text(tensors, "method", plan->method);
    ps_tensors_put_integer(tensors, "input", plan->input);
    ps_tensors_put_integer(tensors, "components", plan->components);
    ps_tensors_put_integer(tensors, "equalised", plan->equalised);
    ps_tensors_put_integer(tensors, "tiers", plan->tier_count);
    ps_tensors_put_integer(tensors, "depth", plan->depth);
    ps_tensors_put_integer(tensors, "distance", plan->metric);
    ps_tensors_put_integer(tensors, "normalise", plan->norm);
    for (int i = 0; i < plan->tier_count; i++) {
        const ps_tier *tier = &plan->tiers[i];
        int64_t *shape = ps_tensors_put_new(tensors, shape_spec(i));
        if (shape)
            memcpy(shape, (int64_t[]){tier->inputs, tier->outputs, tier->units},
                   TIER_FIELDS * sizeof *shape);
    }
    for (int i = 0; i < plan->tier_count; i++) {
        if (plan->tiers[i].inputs)
            ps_tensors_put(tensors, weights_spec(plan->tiers, i), ps_tier_weights(encoder, i));
        ps_tensors_put(tensors, biases_spec(plan->tiers, i), ps_tier_biases(encoder, i));
    }
    ps_whitening_store(&encoder->whitening, tensors);
}

static int restore_plan(ps_encoder_plan *plan, const ps_tensors *tensors, ps_error *error)
{
    const char *method = ps_tensors_text(tensors, "method");
    const size_t length = method ? strspn(method, "abcdefghijklmnopqrstuvwxyz0123456789-") : 0;
    if (!length || length >= PS_METHOD_NAME_SIZE || method[length])
        return PS_FAIL(error, "the name of its method is missing or malformed");
    int equalised, metric;
    PS_TRY(ps_tensors_int(tensors, "input", 8, 64, &plan->input, error));
    PS_TRY(ps_tensors_int(tensors, "components", 0, PS_MAX_UNITS, &plan->components, error));
    PS_TRY(ps_tensors_int(tensors, "equalised", 0, 1, &equalised, error));
    PS_TRY(ps_tensors_int(tensors, "tiers", 0, PS_MAX_TIERS, &plan->tier_count, error));
    PS_TRY(ps_tensors_int(tensors, "depth", 0, plan->tier_count, &plan->depth, error));
    PS_TRY(ps_tensors_int(tensors, "distance", PS_METRIC_L2, PS_METRIC_L1, &metric, error));
    PS_TRY(ps_tensors_int(tensors, "normalise", 0, PS_NORMALISE_L2, &plan->norm, error));
    plan->equalised = equalised;
    plan->metric = (ps_metric)metric;
    memcpy(plan->method, method, length);
    for (int i = 0; i < plan->tier_count; i++) {
        int64_t shape[TIER_FIELDS];
        PS_TRY(ps_tensors_get(tensors, shape_spec(i), shape, error));
        if (shape[0] < 0 || shape[0] > PS_MAX_UNITS || shape[1] < 1 || shape[1] > PS_MAX_UNITS ||
            shape[2] < 0 || shape[2] >= PS_UNITS_COUNT)
            return PS_FAIL(error, "tier %d is of an unknown kind or size", i);
        plan->tiers[i] = (ps_tier){(int)shape[0], (int)shape[1], (ps_units)shape[2]};
    }
    return PS_OK;
}

static int restore(void **weights, const ps_tensors *tensors, ps_error *error)
{
    ps_encoder *encoder;
    ps_encoder_plan plan = {0};
    if (restore_plan(&plan, tensors, error) || ps_encoder_create(&encoder, &plan, error))
        return PS_FAILED;
    *weights = encoder;
    for (int i = 0; i < plan.tier_count; i++) {
        if (plan.tiers[i].inputs)
            PS_TRY(ps_tensors_get(tensors, weights_spec(plan.tiers, i), ps_tier_weights(encoder, i),
                                  error));
        PS_TRY(
            ps_tensors_get(tensors, biases_spec(plan.tiers, i), ps_tier_biases(encoder, i), error));
    }
    return ps_whitening_restore(&encoder->whitening, tensors, error);
}

static bool same_shape(const void *weights, const void *other)
{
    const ps_encoder *a = weights, *b = other;
    return ps_encoder_same_plan(&a->plan, &b->plan);
}

static void assign(void *weights, const void *other)
{
    const ps_encoder *to = weights, *from = other;
    memcpy(to->parameters, from->parameters, sizeof(float) * from->floats);
}

static void summarise(const void *weights, ps_bytes *output)
{
    static const char *const units[] = {"linear", "logistic", "rectified", "squared", "gain"};
    const ps_encoder *encoder = weights;
    const ps_encoder_plan *plan = &encoder->plan;
    ps_bytes_printf(output, "method         %s\nparameters     %zu\nvisible units  %d%s\n",
                    plan->method, encoder->floats, encoder->whitening.visible,
                    plan->components ? ", whitened" : "");
    for (int i = 0; i < plan->tier_count; i++)
        ps_bytes_printf(output, "tier %-9d %d %s%s\n", i, plan->tiers[i].outputs,
                        units[plan->tiers[i].units], i < plan->depth ? "" : ", for training only");
}

/* An encoder packed for describing. */
typedef struct {
    const ps_encoder *encoder;
    ps_dense whiten, tiers[PS_MAX_TIERS];
    float *rows[2]; /* a block as it goes into a tier, and as it comes out */
} encoding;

static int open_state(void **state, const void *weights, ps_arithmetic arithmetic, ps_error *error)
{
    encoding *e = *state = ps_alloc(1, sizeof *e);
    if (!e)
        return PS_NO_MEMORY(error);
    const ps_encoder *encoder = e->encoder = weights;
    int widest = encoder->whitening.pixels;
    PS_TRY(ps_whitening_pack(&encoder->whitening, &e->whiten, arithmetic.isa, error));
    for (int i = 0; i < encoder->plan.depth; i++) {
        const ps_tier *tier = &encoder->plan.tiers[i];
        widest = PS_MAX(widest, tier->outputs);
        if (!tier->inputs)
            continue;
        PS_TRY(ps_dense_pack(&e->tiers[i], ps_tier_weights(encoder, i), tier->outputs, tier->inputs,
                             tier->inputs, 1, arithmetic.isa, error));
        memcpy(e->tiers[i].biases, ps_tier_biases(encoder, i), sizeof(float) * tier->outputs);
    }
    for (int k = 0; k < 2; k++)
        if (!(e->rows[k] = ps_alloc((size_t)BLOCK * widest, sizeof(float))))
            return PS_NO_MEMORY(error);
    return PS_OK;
}

static void close_state(void *state)
{
    encoding *e = state;
    ps_dense_free(&e->whiten);
    for (int i = 0; i < PS_MAX_TIERS; i++)
        ps_dense_free(&e->tiers[i]);
    free(e->rows[0]);
    free(e->rows[1]);
    free(e);
}

void ps_tier_activate(const ps_encoder *encoder, int tier, float *rows, int count)
{
    const int width = encoder->plan.tiers[tier].outputs, total = count * width;
    switch (encoder->plan.tiers[tier].units) {
    case PS_UNITS_LOGISTIC:
        ps_logistic(rows, total);
        break;
    case PS_UNITS_RECTIFIED:
        for (int i = 0; i < total; i++)
            rows[i] = PS_MAX(rows[i], 0);
        break;
    case PS_UNITS_SQUARED:
        for (int i = 0; i < total; i++)
            rows[i] *= rows[i];
        break;
    case PS_UNITS_GAIN:
        for (int k = 0; k < width; k++) {
            const float gain = expf(ps_tier_biases(encoder, tier)[k] / 2);
            for (int i = k; i < total; i += width)
                rows[i] *= gain;
        }
        break;
    default:
        break;
    }
}

static void pass_through(encoding *e, const ps_dense *dense, int count)
{
    if (!dense->weights)
        return;
    float *in = e->rows[0];
    ps_dense_apply(dense, in, count, e->rows[1]);
    e->rows[0] = e->rows[1];
    e->rows[1] = in;
}

static void describe(void *state, const uint8_t *patches, int count, float *outputs)
{
    encoding *e = state;
    const ps_encoder *encoder = e->encoder;
    const int pixels = encoder->whitening.pixels, length = io(encoder).output.length;
    for (int first = 0; first < count; first += BLOCK) {
        const int rows = PS_MIN(BLOCK, count - first);
        for (int i = 0; i < rows; i++, patches += pixels)
            ps_patch_normalise(patches, pixels, e->rows[0] + i * pixels);
        pass_through(e, &e->whiten, rows);
        if (encoder->plan.equalised)
            ps_rows_equalise(e->rows[0], rows, encoder->whitening.visible);
        for (int tier = 0; tier < encoder->plan.depth; tier++) {
            pass_through(e, &e->tiers[tier], rows);
            ps_tier_activate(encoder, tier, e->rows[0], rows);
        }
        for (int i = 0; i < rows; i++, outputs += length) {
            memcpy(outputs, e->rows[0] + i * length, sizeof(float) * length);
            ps_scale_to_unit(outputs, length, encoder->plan.norm);
        }
    }
}

const ps_model_kind ps_encoder_kind = {
    .name = "encoder",
    .takes_code = true,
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
