/* Pairs of different tracks can look the same: a track that broke and began again has two ids, and
 * every corner of a chessboard has its own. As the hardest negatives they would be picked every
 * time, and the model would learn to tell them apart by their noise. They are found from the
 * pixels, not by the model: the first patches are reduced to 16 x 16 and their gradients
 * correlated. Gradients, because any two patches with an edge through the middle correlate as they
 * are. */
#include "learners/pairs/lookalikes.h"

#include "core/blas.h"
#include "core/memory.h"

enum { CELLS = 16, LENGTH = 2 * CELLS * (CELLS - 1) };

static void sign_patch(const uint8_t *patch, int side, int width, float *signature)
{
    const int margin = (side - width) / 2, size = PS_MAX(width / CELLS, 1);
    float cells[CELLS][CELLS] = {0}, *next = signature;
    for (int v = 0; v < CELLS; v++)
        for (int u = 0; u < CELLS; u++) {
            const uint8_t *corner =
                patch + (margin + v * width / CELLS) * side + margin + u * width / CELLS;
            int sum = 0;
            for (int y = 0; y < size; y++)
                for (int x = 0; x < size; x++)
                    sum += corner[y * side + x];
            cells[v][u] = (float)sum;
        }
    for (int along = 0; along < CELLS; along++)
        for (int k = 1; k < CELLS; k++) {
            *next++ = cells[along][k] - cells[along][k - 1];
            *next++ = cells[k][along] - cells[k - 1][along];
        }
    const float gain = 1 / sqrtf(ps_dot(signature, signature, LENGTH) + 1);
    for (int i = 0; i < LENGTH; i++)
        signature[i] *= gain;
}

int ps_find_lookalikes(const ps_batch *batch, float limit, bool *alike, ps_error *error)
{
    const int count = batch->count;
    PS_SCRATCH(float, signatures, count *LENGTH, error);
    PS_SCRATCH(float, correlations, count *count, error);
    for (int i = 0; i < count; i++)
        sign_patch(batch->pairs[i].patches[0], batch->side, ps_batch_width(batch),
                   signatures + i * LENGTH);
    ps_gram(count, LENGTH, 1, (ps_factor){signatures, LENGTH, false}, correlations);
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            alike[i * count + j] = alike[j * count + i] = correlations[i * count + j] > limit;
    return PS_OK;
}
