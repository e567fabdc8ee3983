/* For one query q, |g - q|^2 ranks the gallery's rows g as |g|^2 - 2 q'g does, so Euclidean
 * neighbours take one product of matrices for each tile of the table of distances. */
#include "evaluation/transfer/neighbours.h"

#include <math.h>

#include "core/basics.h"
#include "learners/matrix.h"

enum { TILE = 512 };

static ps_descriptor_table tile_of(const ps_descriptor_table *table, int first)
{
    return (ps_descriptor_table){.type = table->type,
                                 .rows = PS_MIN(TILE, table->rows - first),
                                 .data = table->data + first * ps_descriptor_size(table->type)};
}

static void measure(ps_descriptor_table gallery, ps_descriptor_table queries, float *distances)
{
    const size_t size = ps_descriptor_size(gallery.type), length = (size_t)gallery.type.length;
    if (gallery.type.metric != PS_METRIC_L2) {
        for (int q = 0; q < queries.rows; q++)
            for (int g = 0; g < gallery.rows; g++)
                *distances++ =
                    ps_distance(gallery.type, queries.data + q * size, gallery.data + g * size);
        return;
    }
    const float *rows = (const void *)gallery.data;
    for (int g = 0; g < gallery.rows; g++)
        distances[g] = ps_dot(rows + g * length, rows + g * length, length);
    ps_repeat_row(distances + gallery.rows, queries.rows - 1, distances, gallery.rows);
    ps_multiply(queries.rows, gallery.rows, (int)length, -2, (const void *)queries.data, false,
                rows, true, 1, distances);
}

static void keep_least(const float *distances, int count, int first, int k, float *least,
                       int *found)
{
    for (int g = 0; g < count; g++) {
        if (!(distances[g] < least[k - 1]))
            continue;
        int at = k - 1;
        for (; at && distances[g] < least[at - 1]; at--) {
            least[at] = least[at - 1];
            found[at] = found[at - 1];
        }
        least[at] = distances[g];
        found[at] = first + g;
    }
}

int ps_find_neighbours(const ps_descriptor_table *gallery, const ps_descriptor_table *queries,
                       int k, int *found, ps_error *error)
{
    const size_t most = (size_t)PS_MIN(TILE, queries->rows);
    PS_SCRATCH(float, least, most *k, error);
    PS_SCRATCH(float, distances, most *PS_MIN(TILE, gallery->rows), error);
    for (int start = 0; start < queries->rows; start += TILE) {
        int *rows = found + (size_t)start * k;
        const ps_descriptor_table some = tile_of(queries, start);
        for (int i = 0; i < some.rows * k; i++) {
            least[i] = INFINITY;
            rows[i] = 0;
        }
        for (int first = 0; first < gallery->rows; first += TILE) {
            const ps_descriptor_table others = tile_of(gallery, first);
            measure(others, some, distances);
            for (int q = 0; q < some.rows; q++)
                keep_least(distances + q * others.rows, others.rows, first, k, least + q * k,
                           rows + q * k);
        }
    }
    return PS_OK;
}
