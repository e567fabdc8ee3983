#include "descriptors/encoder/encoder.h"

#include <string.h>

#include "core/basics.h"
#include "descriptors/normalise.h"

enum { MAX_FLOATS = 1 << 24, TIER_FIELDS = 3 };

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
    ps_encoder *encoder = ps_alloc(1, sizeof *encoder);
    if (!encoder || !(made.parameters = ps_alloc(made.floats, sizeof(float)))) {
        free(encoder);
        return PS_NO_MEMORY(error);
    }
    made.whitening = ps_whitening_at(made.parameters + count, pixels, plan->components);
    *encoder = made;
    *out = encoder;
    return PS_OK;
}

void ps_encoder_destroy(ps_encoder *encoder)
{
    if (encoder)
        free(encoder->parameters);
    free(encoder);
}

ps_descriptor_type ps_encoder_output_type(const ps_encoder *encoder)
{
    const ps_encoder_plan *plan = &encoder->plan;
    return (ps_descriptor_type){plan->metric, plan->depth ? plan->tiers[plan->depth - 1].outputs
                                                          : encoder->whitening.visible};
}

bool ps_encoder_same_plan(const ps_encoder_plan *a, const ps_encoder_plan *b)
{
    return !strcmp(a->method, b->method) && a->input == b->input &&
           a->components == b->components && a->equalised == b->equalised &&
           a->tier_count == b->tier_count && a->depth == b->depth && a->metric == b->metric &&
           a->norm == b->norm && !memcmp(a->tiers, b->tiers, sizeof *a->tiers * a->tier_count);
}

const char *ps_units_name(ps_units units)
{
    static const char *const names[] = {"linear", "logistic", "rectified", "squared", "gain"};
    return names[units];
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

void ps_encoder_store(const ps_encoder *encoder, ps_tensors *tensors)
{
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
    int64_t input, components, equalised, tiers, depth, metric, norm;
    PS_TRY(ps_tensors_integer(tensors, "input", 8, 64, &input, error));
    PS_TRY(ps_tensors_integer(tensors, "components", 0, PS_MAX_UNITS, &components, error));
    PS_TRY(ps_tensors_integer(tensors, "equalised", 0, 1, &equalised, error));
    PS_TRY(ps_tensors_integer(tensors, "tiers", 0, PS_MAX_TIERS, &tiers, error));
    PS_TRY(ps_tensors_integer(tensors, "depth", 0, tiers, &depth, error));
    PS_TRY(ps_tensors_integer(tensors, "distance", PS_METRIC_L2, PS_METRIC_L1, &metric, error));
    PS_TRY(ps_tensors_integer(tensors, "normalise", 0, PS_NORMALISE_L2, &norm, error));
    *plan = (ps_encoder_plan){.input = (int)input,
                              .components = (int)components,
                              .equalised = equalised,
                              .tier_count = (int)tiers,
                              .depth = (int)depth,
                              .metric = (ps_metric)metric,
                              .norm = (int)norm};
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

int ps_encoder_restore(ps_encoder **encoder, const ps_tensors *tensors, ps_error *error)
{
    ps_encoder_plan plan;
    if (restore_plan(&plan, tensors, error) || ps_encoder_create(encoder, &plan, error))
        return PS_FAILED;
    for (int i = 0; i < plan.tier_count; i++) {
        if (plan.tiers[i].inputs)
            PS_TRY(ps_tensors_get(tensors, weights_spec(plan.tiers, i),
                                  ps_tier_weights(*encoder, i), error));
        PS_TRY(ps_tensors_get(tensors, biases_spec(plan.tiers, i), ps_tier_biases(*encoder, i),
                              error));
    }
    return ps_whitening_restore(&(*encoder)->whitening, tensors, error);
}
