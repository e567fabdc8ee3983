/* Binary codes of an output f.
 *
 *     median   bit k is f_k > c_k, c being the median, so that each bit is set half of the time
 *     frame    the signs of F (f - c), c being the mean
 *
 * F is a random Parseval tight frame, F' F = I, which keeps distances as they are; the share of
 * bits that differ then estimates the angle between two outputs.
 * With fewer bits than outputs there is no such frame, and F has orthonormal rows instead. */
#include "descriptors/code.h"

#include <string.h>

#include "core/random.h"

/* Gram-Schmidt on random vectors: the columns, or the rows if there are fewer of those. */
static void draw_frame(ps_code *code, uint64_t seed)
{
    const bool columns = code->bits >= code->dimension;
    const int count = PS_MIN(code->bits, code->dimension),
              length = PS_MAX(code->bits, code->dimension);
    const int apart = columns ? 1 : code->dimension, step = columns ? code->dimension : 1;
    ps_random random = {seed};
    for (int i = 0; i < count; i++) {
        float *vector = code->frame + i * apart;
        for (int k = 0; k < length; k++)
            vector[k * step] = ps_random_normal(&random);
        for (int j = 0; j <= i; j++) {
            const float *other = code->frame + j * apart;
            double along = 0;
            for (int k = 0; k < length; k++)
                along += (double)vector[k * step] * other[k * step];
            for (int k = 0; k < length; k++)
                vector[k * step] = (float)(j < i ? vector[k * step] - along * other[k * step]
                                                 : vector[k * step] / sqrt(along));
        }
    }
}

int ps_code_create(ps_code **out, int kind, int dimension, int bits, uint64_t seed, ps_error *error)
{
    const bool framed = kind == PS_CODE_FRAME;
    bits = framed ? bits : dimension;
    if (bits % 32)
        return PS_REFUSE(error, "a code needs a multiple of 32 bits, and this has %d", bits);
    float *floats;
    ps_code *code =
        ps_alloc_with_floats(sizeof *code, (size_t)dimension * (framed ? bits + 1 : 1), &floats);
    if (!code)
        return PS_NO_MEMORY(error);
    *code = (ps_code){dimension, bits, floats, framed ? floats + dimension : NULL};
    if (framed)
        draw_frame(code, seed);
    *out = code;
    return PS_OK;
}

int ps_code_centre(ps_code *code, const float *outputs, int count, ps_error *error)
{
    PS_SCRATCH(float, column, count, error);
    for (int k = 0; k < code->dimension; k++) {
        double sum = 0;
        for (int i = 0; i < count; i++)
            sum += column[i] = outputs[(size_t)i * code->dimension + k];
        qsort(column, (size_t)count, sizeof *column, ps_ascending_floats);
        code->centre[k] =
            code->frame ? (float)(sum / count) : (column[(count - 1) / 2] + column[count / 2]) / 2;
    }
    return PS_OK;
}

bool ps_code_is_centred(const ps_code *code)
{
    for (int k = 0; k < code->dimension; k++)
        if (code->centre[k] != 0)
            return true;
    return false;
}

void ps_code_apply(const ps_code *code, const float *output, uint32_t *words)
{
    memset(words, 0, (size_t)code->bits / 8);
    float centred[PS_MAX_UNITS] = {0};
    for (int k = 0; k < code->dimension; k++)
        centred[k] = output[k] - code->centre[k];
    for (int k = 0; k < code->bits; k++) {
        const float value = code->frame ? ps_dot(code->frame + k * code->dimension, centred,
                                                 (size_t)code->dimension)
                                        : centred[k];
        words[k / 32] |= (uint32_t)(value > 0) << k % 32;
    }
}

static ps_tensor_spec centre_spec(const ps_code *code)
{
    return (ps_tensor_spec){"code.centre", 0, PS_F32, 1, {code->dimension}};
}

static ps_tensor_spec frame_spec(const ps_code *code)
{
    return (ps_tensor_spec){"code.frame", 0, PS_F32, 2, {code->bits, code->dimension}};
}

void ps_code_store(const ps_code *code, ps_tensors *tensors)
{
    ps_tensors_put_text(tensors, "code", code->frame ? "frame" : "median");
    ps_tensors_put_integer(tensors, "bits", code->bits);
    ps_tensors_put(tensors, centre_spec(code), code->centre);
    if (code->frame)
        ps_tensors_put(tensors, frame_spec(code), code->frame);
}

int ps_code_restore(ps_code **code, int dimension, const ps_tensors *tensors, ps_error *error)
{
    const char *kind = ps_tensors_text(tensors, "code");
    if (!kind)
        return PS_OK;
    const bool framed = !strcmp(kind, "frame");
    if (!framed && strcmp(kind, "median") != 0)
        return PS_FAIL(error, "a code of kind '%s' needs a newer patchstream", kind);
    int bits;
    PS_TRY(ps_tensors_int(tensors, "bits", 32, framed ? 256 : PS_MAX_UNITS, &bits, error));
    if (ps_code_create(code, framed ? PS_CODE_FRAME : PS_CODE_MEDIAN, dimension, bits, 0, error))
        return PS_FAILED;
    PS_TRY(ps_tensors_get(tensors, centre_spec(*code), (*code)->centre, error));
    return framed ? ps_tensors_get(tensors, frame_spec(*code), (*code)->frame, error) : PS_OK;
}
