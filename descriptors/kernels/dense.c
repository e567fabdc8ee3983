#include "descriptors/kernels/dense.h"

#include "core/basics.h"
#include "core/memory.h"

int ps_dense_pack(ps_dense *dense, const float *matrix, int outputs, int output_step, int inputs,
                  int input_step, ps_isa isa, ps_error *error)
{
    const size_t channels = (size_t)ps_round_up(outputs, PS_PANEL);
    *dense = (ps_dense){.inputs = inputs,
                        .outputs = outputs,
                        .weights = ps_alloc(channels * (inputs + 1), sizeof(float))};
    if (!dense->weights)
        return PS_NO_MEMORY(error);
    dense->biases = dense->weights + channels * inputs;
    ps_conv_kernels_init(&dense->kernels, isa);
    for (int c = 0; c < outputs; c++)
        for (int k = 0; k < inputs; k++)
            dense->weights[ps_packed_f32(c, k, inputs)] = matrix[c * output_step + k * input_step];
    return PS_OK;
}

void ps_dense_free(ps_dense *dense)
{
    free(dense->weights);
}

void ps_dense_apply(const ps_dense *dense, const float *in, int rows, float *out)
{
    int32_t starts[PS_DENSE_ROWS];
    for (int r = 0; r < PS_DENSE_ROWS; r++)
        starts[r] = PS_MIN(r, rows - 1) * dense->inputs;
    dense->kernels.conv_f32(&(ps_conv_job){.input = in,
                                           .starts = starts,
                                           .count = rows,
                                           .rows = 1,
                                           .run = dense->inputs,
                                           .weights = dense->weights,
                                           .biases = dense->biases,
                                           .channels = dense->outputs,
                                           .output = out});
}
