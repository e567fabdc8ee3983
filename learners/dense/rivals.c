#include "learners/dense/rivals.h"

#include <limits.h>
#include <string.h>

#include "learners/matrix.h"

enum { STRIDE = 2 << PS_DENSE_COARSE, SIDE = PS_DENSE_CROP / STRIDE, CELLS = SIDE * SIDE };

static int cell_of(ps_point place)
{
    return PS_MIN((int)(place.y / STRIDE + 0.5f), SIDE - 1) * SIDE +
           PS_MIN((int)(place.x / STRIDE + 0.5f), SIDE - 1);
}

/* For a pair's matches as they look in one of its views, whose features are `own`. */
static void find(const ps_dense_pair *pair, int from, const float *own, const float *units,
                 int views, int channels, ps_rivals rivals)
{
    float queries[PS_DENSE_MATCHES * PS_DENSE_MAX_CHANNELS], scores[PS_DENSE_MATCHES][CELLS],
        best[PS_DENSE_MATCHES];
    unsigned wanted = 0;
    for (int i = 0; i < pair->count; i++) {
        memcpy(queries + i * channels, own + cell_of(pair->matches[i].places[from]) * channels,
               sizeof(float) * channels);
        wanted |= pair->matches[i].absent_from;
        rivals[i][from].view = -1;
        best[i] = -INFINITY;
    }
    for (int view = 0; view < views; view++) {
        if (!(wanted >> view & 1))
            continue;
        ps_multiply(pair->count, CELLS, channels, 1, queries, false,
                    units + view * CELLS * channels, true, 0, *scores);
        for (int i = 0; i < pair->count; i++)
            for (int cell = 0; pair->matches[i].absent_from >> view & 1 && cell < CELLS; cell++)
                if (scores[i][cell] > best[i]) {
                    const int x = cell % SIDE * STRIDE, y = cell / SIDE * STRIDE;
                    best[i] = scores[i][cell];
                    rivals[i][from] = (ps_rival){view, {(float)x, (float)y}};
                }
    }
}

void ps_dense_find_rivals(const ps_dense_pair *pairs, int batch, const float *units, int channels,
                          ps_rivals *rivals)
{
    for (int view = 0; view < 2 * batch; view++)
        find(&pairs[view / 2], view % 2, units + view * CELLS * channels, units,
             PS_MIN(2 * batch, CHAR_BIT), channels, rivals[view / 2]);
}
