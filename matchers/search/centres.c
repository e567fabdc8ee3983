/* Lloyd's iterations give each point x to its nearest centre c, and move each centre to the mean of
 * its points; one that gets none moves to a random point. Centres are ranked by |c|^2 - 2 c.x,
 * which the convolution kernel computes for a block of points at a time. VLFeat's k-means has no
 * SIMD in Debian, and would hold up a stream.
 *
 * k-means++ (Arthur and Vassilvitskii, 2007) draws each first centre from the points with a chance
 * in proportion to the squared distance from those drawn before. */
#include "matchers/search/centres.h"

#include <float.h>
#include <string.h>

#include "core/memory.h"
#include "descriptors/kernels/conv.h"
#include "matchers/search/kernels.h"

enum { BLOCK = PS_WINDOW_TILE };

#define FAR (FLT_MAX / 4) /* the centres that are not in use */

struct ps_centres {
    int count, width, length; /* the width is the room for centres, in whole panels */
    ps_conv_kernels conv;
    ps_search_kernels search;
    float *values, *packed, *norms;
    float *table;  /* [BLOCK][width] */
    float *minima; /* [2][width], which the search kernel keeps and nothing reads */
};

int ps_centres_create(ps_centres **out, int most, int length, ps_isa isa, ps_error *error)
{
    const size_t width = (size_t)ps_round_up(most, PS_PANEL);
    float *floats;
    ps_centres *c = *out =
        ps_alloc_with_floats(sizeof *c, width * (2 * length + BLOCK + 3), &floats);
    if (!c)
        return PS_NO_MEMORY(error);
    *c = (ps_centres){.width = (int)width, .length = length, .values = floats};
    c->packed = c->values + width * length;
    c->norms = c->packed + width * length;
    c->table = c->norms + width;
    c->minima = c->table + width * BLOCK;
    ps_conv_kernels_init(&c->conv, isa);
    ps_search_kernels_init(&c->search, isa);
    return PS_OK;
}

static const float *row_of(ps_rows rows, int index)
{
    return rows.values + index * rows.stride;
}

static void place(ps_centres *c, int index, const float *point)
{
    memcpy(c->values + (size_t)index * c->length, point, sizeof *point * c->length);
}

static void pack(ps_centres *c)
{
    const float *centre = c->values;
    for (int i = 0; i < c->width; i++, centre += c->length) {
        for (int k = 0; k < c->length; k++)
            c->packed[ps_packed_f32(i, k, c->length)] = i < c->count ? -2 * centre[k] : 0;
        c->norms[i] = i < c->count ? ps_dot(centre, centre, (size_t)c->length) : FAR;
    }
}

void ps_centres_set(ps_centres *c, ps_rows values)
{
    for (c->count = 0; c->count < values.count; c->count++)
        place(c, c->count, row_of(values, c->count));
    pack(c);
}

ps_rows ps_centres_get(const ps_centres *c)
{
    return (ps_rows){c->values, c->count, (size_t)c->length};
}

/* Fills the table for a block of points. */
static void measure(ps_centres *c, ps_rows points, int first)
{
    const int count = PS_MIN(BLOCK, points.count - first);
    int32_t starts[BLOCK];
    for (int r = 0; r < BLOCK; r++)
        starts[r] = PS_MIN(r, count - 1) * (int32_t)points.stride;
    c->conv.conv_f32(&(ps_conv_job){row_of(points, first), starts, count, .rows = 1,
                                    .run = c->length, .weights = c->packed, .biases = c->norms,
                                    .channels = c->width, .output = c->table});
}

void ps_centres_nearest(ps_centres *c, ps_rows points, int wanted, int *nearest, float *distances)
{
    for (int i = 0; i < points.count; i++) {
        if (i % BLOCK == 0)
            measure(c, points, i);
        float *row = c->table + i % BLOCK * c->width;
        for (int k = 0; k < wanted; k++) {
            const ps_two_nearest found =
                c->search.scan(row, 0, c->minima, c->minima + c->width, c->width);
            row[found.index] = FLT_MAX;
            *nearest++ = PS_MIN(found.index, c->count - 1);
            if (distances)
                *distances++ = found.best;
        }
    }
}

/* Lowers each point's squared distance to that from a new centre, and draws the next by them. */
static int draw_far_point(ps_rows points, const float *centre, size_t length, float *least,
                          ps_random *random)
{
    const float norm = ps_dot(centre, centre, length);
    double total = 0;
    for (int i = 0; i < points.count; i++) {
        const float *x = row_of(points, i);
        least[i] =
            ps_clampf(ps_dot(x, x, length) - 2 * ps_dot(x, centre, length) + norm, 0, least[i]);
        total += least[i];
    }
    int drawn = 0;
    for (total *= ps_random_unit(random); drawn < points.count - 1 && (total -= least[drawn]) >= 0;)
        drawn++;
    return drawn;
}

static void start(ps_centres *c, ps_rows points, bool spread, float *least, ps_random *random)
{
    for (int i = 0; i < points.count; i++)
        least[i] = FAR;
    for (int i = 0, drawn = 0; i < c->count; i++) {
        drawn = spread && i ? draw_far_point(points, row_of(points, drawn), (size_t)c->length,
                                             least, random)
                            : ps_random_below(random, points.count);
        place(c, i, row_of(points, drawn));
    }
    pack(c);
}

/* Returns whether any centre moved. */
static bool improve(ps_centres *c, ps_rows points, int *owners, float *sums, ps_random *random)
{
    const size_t length = (size_t)c->length, size = sizeof *sums * c->count * length;
    int *members = memset(owners + points.count, 0, sizeof *members * c->count);
    memset(sums, 0, size);
    ps_centres_nearest(c, points, 1, owners, NULL);
    for (int i = 0; i < points.count; i++) {
        members[owners[i]]++;
        for (size_t k = 0; k < length; k++)
            sums[owners[i] * length + k] += row_of(points, i)[k];
    }
    for (int i = 0; i < c->count; i++) {
        const float *other = row_of(points, ps_random_below(random, points.count));
        for (size_t k = 0; k < length; k++)
            sums[i * length + k] = members[i] ? sums[i * length + k] / (float)members[i] : other[k];
    }
    const bool moved = memcmp(sums, c->values, size) != 0;
    ps_centres_set(c, (ps_rows){sums, c->count, length});
    return moved;
}

int ps_centres_fit(ps_centres *c, ps_rows points, ps_kmeans_config config, ps_random *random,
                   ps_error *error)
{
    int *owners = ps_alloc((size_t)points.count + config.count, sizeof *owners);
    float *room =
        ps_alloc(PS_MAX((size_t)points.count, (size_t)config.count * c->length), sizeof *room);
    const int status = owners && room ? PS_OK : PS_NO_MEMORY(error);
    if (!status) {
        c->count = config.count;
        start(c, points, config.spread, room, random);
        for (int i = 0; i < config.iterations && improve(c, points, owners, room, random); i++)
            ;
    }
    free(owners);
    free(room);
    return status;
}

int ps_kmeans_find(ps_rows points, ps_kmeans_config config, uint64_t seed, float *centres,
                   ps_error *error)
{
    ps_centres *c;
    PS_TRY(ps_centres_create(&c, config.count, (int)points.stride, PS_ISA_AUTO, error));
    const int status = ps_centres_fit(c, points, config, &(ps_random){seed}, error);
    memcpy(centres, c->values, sizeof *centres * config.count * points.stride);
    free(c);
    return status;
}
