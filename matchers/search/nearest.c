/* Exhaustive search. The table of distances is made a few rows at a time and never stored: each
 * row's two smallest, and each column's, are all that the tests need.
 *
 * Under L2 the table holds |b|^2 + (|a|^2 - 2 a.b). The bracket is a dense layer with weights
 * -2 a and biases |a|^2, so the convolution kernel computes it. That form cancels digits, and
 * the distance of an accepted match is computed again directly. Descriptors that bear
 * rounding take a faster way, in rounded.c.
 *
 * Large sets are first sorted into lists of like descriptors (lists.c), and each list is searched
 * in this way. That misses a few neighbours, and spares most of the table. */
#include "matchers/search/nearest.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/basics.h"
#include "core/memory.h"
#include "descriptors/kernels/conv.h"
#include "matchers/search/lists.h"

enum { BLOCK = PS_WINDOW_TILE, MANY_COLUMNS = 6000, MANY_ROWS = 1500 };

#define FAR (FLT_MAX / 4) /* the columns that only fill a panel */

struct ps_search {
    ps_descriptor_type type;
    ps_isa isa;
    bool bytes;
    ps_bytes rounded;
    ps_conv_kernels conv;
    ps_search_kernels kernels;
    int columns, column_capacity; /* whole panels */
    float *packed, *norms, *best, *second, *block;
    ps_two_nearest *rows;
    float *listed; /* the descriptors of one list */
    size_t row_capacity, listed_capacity;
};

int ps_search_create(ps_search **out, ps_descriptor_type type, ps_isa isa, bool bytes,
                     ps_error *error)
{
    ps_search *search = ps_alloc(1, sizeof *search);
    if (!search)
        return PS_NO_MEMORY(error);
    search->type = type;
    search->isa = isa;
    search->bytes = bytes && type.metric == PS_METRIC_L2;
    ps_conv_kernels_init(&search->conv, isa);
    ps_search_kernels_init(&search->kernels, isa);
    *out = search;
    return PS_OK;
}

void ps_search_destroy(ps_search *search)
{
    if (!search)
        return;
    free(search->packed);
    free(search->rows);
    free(search->listed);
    ps_bytes_free(&search->rounded);
    free(search);
}

static bool make_room(ps_search *search, int first_count, int second_count)
{
    search->columns = ps_round_up(first_count, PS_PANEL);
    if (search->columns > search->column_capacity) {
        const size_t columns = (size_t)search->columns;
        const size_t depth = search->type.metric == PS_METRIC_L2 ? (size_t)search->type.length : 0;
        float *memory = ps_alloc(columns * (depth + 3 + BLOCK), sizeof(float));
        if (!memory)
            return false;
        free(search->packed);
        search->packed = memory;
        search->norms = search->packed + columns * depth;
        search->best = search->norms + columns;
        search->second = search->best + columns;
        search->block = search->second + columns;
        search->column_capacity = search->columns;
    }
    return ps_grow(&search->rows, &search->row_capacity, (size_t)second_count,
                   sizeof *search->rows);
}

static void pack_columns(ps_search *search, const float *descriptors, int count)
{
    const int length = search->type.length;
    for (int i = 0; i < search->columns; i++) {
        const float *descriptor = descriptors + (size_t)PS_MIN(i, count - 1) * length;
        float *packed = search->packed + ps_packed_f32(i, 0, length);
        for (int k = 0; k < length; k++)
            packed[k * PS_PANEL] = -2 * descriptor[k];
        search->norms[i] = i < count ? ps_dot(descriptor, descriptor, (size_t)length) : FAR;
    }
}

static void fill_block_l2(ps_search *search, const void *queries, int count)
{
    int32_t starts[BLOCK];
    for (int r = 0; r < BLOCK; r++)
        starts[r] = PS_MIN(r, count - 1) * search->type.length;
    search->conv.conv_f32(&(ps_conv_job){.input = queries,
                                         .starts = starts,
                                         .count = count,
                                         .rows = 1,
                                         .run = search->type.length,
                                         .weights = search->packed,
                                         .biases = search->norms,
                                         .channels = search->columns,
                                         .output = search->block});
}

static void fill_row(const ps_search *search, float *row, const void *query, const void *all,
                     int count)
{
    const size_t size = ps_descriptor_size(search->type);
    if (search->type.metric == PS_METRIC_HAMMING)
        search->kernels.hamming(row, query, all, search->type.length / 32, count);
    else
        for (int i = 0; i < count; i++)
            row[i] = ps_distance(search->type, query, (const char *)all + i * size);
    for (int i = count; i < search->columns; i++)
        row[i] = FAR;
}

static void scan_table(ps_search *search, const void *first, int first_count, const void *second,
                       int second_count)
{
    const bool l2 = search->type.metric == PS_METRIC_L2;
    if (l2)
        pack_columns(search, first, first_count);
    for (int i = 0; i < search->columns; i++)
        search->best[i] = search->second[i] = INFINITY;
    for (int j = 0; j < second_count; j++) {
        const void *query = (const char *)second + j * ps_descriptor_size(search->type);
        float *row = search->block + (size_t)(j % BLOCK) * search->columns;
        if (!l2)
            fill_row(search, row, query, first, first_count);
        else if (j % BLOCK == 0)
            fill_block_l2(search, query, PS_MIN(BLOCK, second_count - j));
        const float offset = l2 ? ps_dot(query, query, (size_t)search->type.length) : 0;
        search->rows[j] =
            search->kernels.scan(row, offset, search->best, search->second, search->columns);
    }
}

/* Fills search->rows and search->second. */
static int scan(ps_search *search, ps_descriptor_set first, ps_descriptor_set second,
                ps_error *error)
{
    if (!make_room(search, first.count, second.count))
        return PS_NO_MEMORY(error);
    const int rounded = search->bytes
                            ? ps_scan_rounded(first, second, search->type.length, search->isa,
                                              &search->rounded, search->rows, search->second, error)
                            : 0;
    if (!rounded)
        scan_table(search, first.descriptors, first.count, second.descriptors, second.count);
    return PS_MIN(rounded, PS_OK);
}

static ps_descriptor_set gather(float *to, ps_descriptor_set set, size_t length,
                                const ps_listing *listing, int list)
{
    const int *members = listing->members + listing->starts[list],
              count = listing->starts[list + 1] - listing->starts[list];
    for (int k = 0; k < count; k++)
        memcpy(to + k * length, set.descriptors + members[k] * length, length * sizeof *to);
    return (ps_descriptor_set){to, count};
}

static int scan_lists(ps_search *search, const ps_lists *lists, ps_descriptor_set first,
                      ps_descriptor_set second, ps_two_nearest *rows, float *seconds,
                      ps_error *error)
{
    const size_t length = (size_t)search->type.length;
    for (int j = 0; j < second.count; j++)
        rows[j] = (ps_two_nearest){INFINITY, INFINITY, first.count};
    for (int l = 0; l < lists->count; l++) {
        const int *is = lists->columns.starts + l, *js = lists->rows.starts + l;
        if (is[0] == is[1] || js[0] == js[1])
            continue;
        PS_GROW(search->listed, search->listed_capacity, length * (is[1] - is[0] + js[1] - js[0]),
                error);
        const ps_descriptor_set a = gather(search->listed, first, length, &lists->columns, l),
                                b = gather(search->listed + length * a.count, second, length,
                                           &lists->rows, l);
        PS_TRY(scan(search, a, b, error));
        const int *columns = lists->columns.members + *is;
        for (int k = 0; k < a.count; k++)
            seconds[columns[k]] = search->second[k];
        for (int k = 0; k < b.count; k++) {
            const ps_two_nearest here = search->rows[k];
            ps_two_nearest *row = &rows[lists->rows.members[*js + k]];
            if (here.best < row->best && here.index < a.count)
                *row = (ps_two_nearest){here.best, PS_MIN(row->best, here.second),
                                        columns[here.index]};
            else
                row->second = PS_MIN(row->second, here.best);
        }
    }
    return PS_OK;
}

/* `seconds` holds the second least distance in each column. */
static int list_matches(ps_descriptor_type type, ps_descriptor_set first, ps_descriptor_set second,
                        const ps_two_nearest *rows, const float *seconds, float ratio,
                        ps_match *matches)
{
    /* These tables hold squares, or a divergence that grows like one. */
    const float limit =
        type.metric == PS_METRIC_L1 || type.metric == PS_METRIC_HAMMING ? ratio : ratio * ratio;
    const size_t size = ps_descriptor_size(type);
    int count = 0;
    for (int j = 0; j < second.count && count < first.count; j++) {
        const int i = rows[j].index;
        /* A row that is not its column's nearest is at least its second, and fails here too. */
        if (i < first.count && fmaxf(rows[j].best, 0) < limit * fminf(rows[j].second, seconds[i]))
            matches[count++] =
                (ps_match){i, j,
                           ps_distance(type, (const char *)first.descriptors + i * size,
                                       (const char *)second.descriptors + j * size),
                           0};
    }
    return count;
}

static int search_lists(ps_search *search, ps_descriptor_set first, ps_descriptor_set second,
                        float ratio, ps_match *matches, ps_error *error)
{
    PS_SCOPED(ps_lists) lists = {0};
    PS_SCRATCH(ps_two_nearest, rows, second.count, error);
    PS_SCRATCH(float, seconds, first.count, error);
    PS_TRY(ps_lists_build(&lists, first, second, search->type.length, search->isa, error));
    PS_TRY(scan_lists(search, &lists, first, second, rows, seconds, error));
    return list_matches(search->type, first, second, rows, seconds, ratio, matches);
}

int ps_search_mutual(ps_search *search, const void *first, int first_count, const void *second,
                     int second_count, float ratio, ps_match *matches, ps_error *error)
{
    const ps_descriptor_set a = {first, first_count}, b = {second, second_count};
    if (!first_count || !second_count)
        return 0;
    if (search->bytes && first_count > MANY_COLUMNS && second_count > MANY_ROWS)
        return search_lists(search, a, b, ratio, matches, error);
    PS_TRY(scan(search, a, b, error));
    return list_matches(search->type, a, b, search->rows, search->second, ratio, matches);
}
