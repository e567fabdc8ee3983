#include "descriptors/encoder/encoding.h"

#include <math.h>
#include <string.h>

#include "core/basics.h"
#include "descriptors/logistic.h"
#include "descriptors/normalise.h"

enum { BLOCK = PS_DENSE_ROWS };

struct ps_encoding {
    const ps_encoder *encoder;
    ps_dense whiten, tiers[PS_MAX_TIERS];
    float *rows[2]; /* a block as it goes into a tier, and as it comes out */
};

static int pack(ps_encoding *e, ps_isa isa, ps_error *error)
{
    const ps_encoder *encoder = e->encoder;
    int widest = encoder->whitening.pixels;
    PS_TRY(ps_whitening_pack(&encoder->whitening, &e->whiten, isa, error));
    for (int i = 0; i < encoder->plan.depth; i++) {
        const ps_tier *tier = &encoder->plan.tiers[i];
        widest = PS_MAX(widest, tier->outputs);
        if (!tier->inputs)
            continue;
        PS_TRY(ps_dense_pack(&e->tiers[i], ps_tier_weights(encoder, i), tier->outputs, tier->inputs,
                             tier->inputs, 1, isa, error));
        memcpy(e->tiers[i].biases, ps_tier_biases(encoder, i), sizeof(float) * tier->outputs);
    }
    for (int k = 0; k < 2; k++)
        if (!(e->rows[k] = ps_alloc((size_t)BLOCK * widest, sizeof(float))))
            return PS_NO_MEMORY(error);
    return PS_OK;
}

int ps_encoding_create(ps_encoding **out, const ps_encoder *encoder, ps_isa isa, ps_error *error)
{
    ps_encoding *encoding = ps_alloc(1, sizeof *encoding);
    if (!encoding)
        return PS_NO_MEMORY(error);
    encoding->encoder = encoder;
    const int status = pack(encoding, isa, error);
    if (status)
        ps_encoding_destroy(encoding);
    else
        *out = encoding;
    return status;
}

void ps_encoding_destroy(ps_encoding *e)
{
    if (!e)
        return;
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

static void pass_through(ps_encoding *e, const ps_dense *dense, int count)
{
    if (!dense->weights)
        return;
    float *in = e->rows[0];
    ps_dense_apply(dense, in, count, e->rows[1]);
    e->rows[0] = e->rows[1];
    e->rows[1] = in;
}

void ps_encode(ps_encoding *e, const uint8_t *patches, int count, float *descriptors)
{
    const ps_encoder *encoder = e->encoder;
    const int pixels = encoder->whitening.pixels, length = ps_encoder_output_type(encoder).length;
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
        for (int i = 0; i < rows; i++, descriptors += length) {
            memcpy(descriptors, e->rows[0] + i * length, sizeof(float) * length);
            ps_scale_to_unit(descriptors, length, encoder->plan.norm);
        }
    }
}
