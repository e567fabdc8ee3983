#include "descriptors/describer.h"

#include "core/basics.h"

enum { BATCH = 96 };

struct ps_describer {
    const ps_model *model;
    void *state;    /* the kind's own */
    float *outputs; /* a batch, on its way to a code */
};

int ps_describer_create(ps_describer **out, const ps_model *model, ps_arithmetic arithmetic,
                        ps_error *error)
{
    ps_describer *describer = ps_alloc(1, sizeof *describer);
    if (!describer)
        return PS_NO_MEMORY(error);
    describer->model = model;
    const ps_model_kind *kind = model->kind;
    int status =
        kind->open ? kind->open(&describer->state, model->weights, arithmetic, error) : PS_OK;
    if (!status && model->code &&
        !(describer->outputs = ps_alloc((size_t)BATCH * model->code->dimension, sizeof(float))))
        status = PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, describer, ps_describer_destroy, status);
}

void ps_describer_destroy(ps_describer *describer)
{
    if (!describer)
        return;
    if (describer->state)
        describer->model->kind->close(describer->state);
    free(describer->outputs);
    free(describer);
}

void ps_describe(ps_describer *describer, const uint8_t *patches, int count, void *descriptors)
{
    const ps_model *model = describer->model;
    const ps_code *code = model->code;
    if (!code) {
        model->kind->describe(describer->state, patches, count, descriptors);
        return;
    }
    const size_t side = (size_t)ps_model_patch_side(model);
    uint32_t *words = descriptors;
    for (int i = 0; i < count; i++, words += code->bits / 32) {
        if (i % BATCH == 0)
            model->kind->describe(describer->state, patches + i * side * side,
                                  PS_MIN(BATCH, count - i), describer->outputs);
        ps_code_apply(code, describer->outputs + i % BATCH * code->dimension, words);
    }
}

int ps_describe_exactly(const ps_model *model, ps_isa isa, const uint8_t *patches, int count,
                        void *descriptors, ps_error *error)
{
    PS_SCOPED(ps_describer) *describer = NULL;
    if (ps_describer_create(&describer, model, (ps_arithmetic){isa, PS_PRECISION_FLOAT}, error))
        return PS_FAILED;
    ps_describe(describer, patches, count, descriptors);
    return PS_OK;
}
