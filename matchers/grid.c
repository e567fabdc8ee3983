#include "matchers/grid.h"

#include <string.h>

enum { MAX_NEAREST = 16, USUAL_NEAREST = 5, MAX_WIDENINGS = 48 };

static ps_point point_of(const void *items, size_t stride, int index)
{
    ps_point point;
    memcpy(&point, (const char *)items + index * stride, sizeof point);
    return point;
}

static int cell_along(const ps_point_grid *grid, float offset)
{
    return (int)ps_clampf(offset * grid->density, 0, (float)(grid->side - 1));
}

static int cell_of(const ps_point_grid *grid, ps_point point)
{
    return cell_along(grid, point.y - grid->corner.y) * grid->side +
           cell_along(grid, point.x - grid->corner.x);
}

int ps_point_grid_build(ps_point_grid *grid, const void *items, size_t stride, int count,
                        ps_error *error)
{
    grid->count = 0;
    grid->side = 1 + (int)sqrtf((float)count / 2);
    const size_t cells = (size_t)grid->side * grid->side;
    PS_GROW(grid->entries, grid->entry_capacity, count, error);
    PS_GROW(grid->found, grid->found_capacity, count, error);
    PS_GROW(grid->starts, grid->start_capacity, cells + 2, error);
    ps_point low = count ? point_of(items, stride, 0) : (ps_point){0}, high = low;
    for (int i = 1; i < count; i++) {
        const ps_point point = point_of(items, stride, i);
        low = (ps_point){PS_MIN(low.x, point.x), PS_MIN(low.y, point.y)};
        high = (ps_point){PS_MAX(high.x, point.x), PS_MAX(high.y, point.y)};
    }
    grid->corner = low;
    grid->cell = (1 + fmaxf(high.x - low.x, high.y - low.y)) / (float)grid->side;
    grid->density = 1 / grid->cell;
    grid->count = count;

    /* A counting sort, whose filling moves each start down into its own place. */
    memset(grid->starts, 0, (cells + 2) * sizeof *grid->starts);
    for (int i = 0; i < count; i++)
        grid->starts[cell_of(grid, point_of(items, stride, i)) + 2]++;
    for (size_t c = 2; c < cells + 2; c++)
        grid->starts[c] += grid->starts[c - 1];
    for (int i = 0; i < count; i++) {
        const ps_point point = point_of(items, stride, i);
        grid->entries[grid->starts[cell_of(grid, point) + 1]++] = (struct ps_grid_entry){point, i};
    }
    return PS_OK;
}

void ps_point_grid_free(ps_point_grid *grid)
{
    free(grid->entries);
    free(grid->starts);
    free(grid->found);
}

static float squared_distance(ps_point a, ps_point b)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

/* Lists places in `entries`. */
static int entries_within(ps_point_grid *grid, ps_point centre, float radius)
{
    if (!grid->count)
        return 0;
    const float x = centre.x - grid->corner.x, y = centre.y - grid->corner.y;
    const int left = cell_along(grid, x - radius), right = cell_along(grid, x + radius);
    const int bottom = cell_along(grid, y + radius);
    const struct ps_grid_entry *entries = grid->entries;
    int count = 0, *restrict found = grid->found;
    for (int row = cell_along(grid, y - radius); row <= bottom; row++) {
        const int end = grid->starts[row * grid->side + right + 1];
        for (int k = grid->starts[row * grid->side + left]; k < end; k++) {
            found[count] = k;
            count += squared_distance(entries[k].at, centre) <= radius * radius;
        }
    }
    return count;
}

int ps_point_grid_within(ps_point_grid *grid, ps_point centre, float radius)
{
    const int count = entries_within(grid, centre, radius);
    for (int k = 0; k < count; k++)
        grid->found[k] = grid->entries[grid->found[k]].index;
    return count;
}

/* An insertion sort without branches, which keeps only the first few. A key is a distance, whose
 * bits are in the order of its values, and then a place. */
static inline void keep_nearest(ps_point_grid *grid, ps_point centre, int count, int wanted)
{
    uint64_t least[MAX_NEAREST];
    for (int place = 0; place < wanted; place++)
        least[place] = UINT64_MAX;
    for (int k = 0; k < count; k++) {
        const float distance = squared_distance(grid->entries[grid->found[k]].at, centre);
        uint32_t bits;
        memcpy(&bits, &distance, sizeof bits);
        uint64_t key = (uint64_t)bits << 32 | (uint32_t)grid->found[k];
        for (int place = 0; place < wanted; place++) {
            const uint64_t held = least[place];
            least[place] = PS_MIN(held, key);
            key = PS_MAX(held, key);
        }
    }
    for (int k = 0; k < wanted; k++)
        grid->found[k] = grid->entries[(uint32_t)least[k]].index;
}

int ps_point_grid_nearest(ps_point_grid *grid, ps_point centre, int wanted)
{
    wanted = PS_MIN(PS_MIN(wanted, MAX_NEAREST), grid->count);
    int count = 0;
    /* Most searches then end in their first round, from outside the grid too. */
    const float half = grid->cell * (float)grid->side / 2,
                away = PS_MAX(fabsf(centre.x - grid->corner.x - half),
                              fabsf(centre.y - grid->corner.y - half));
    float radius = 1.25f * grid->cell + ps_clampf(away - half, 0, INFINITY);
    for (int round = 0; count < wanted && round < MAX_WIDENINGS; round++) {
        count = entries_within(grid, centre, radius);
        radius *= 1.6f;
    }
    wanted = PS_MIN(wanted, count);
    /* With a constant, the keys stay in registers. */
    if (wanted == USUAL_NEAREST)
        keep_nearest(grid, centre, count, USUAL_NEAREST);
    else
        keep_nearest(grid, centre, count, wanted);
    return wanted;
}
