/* A faint mark over the whole picture links any two pictures that bear it: without motion, or at
 * the shift of one repeat. A real scene's strong edges keep their directions even from day to
 * night, and a faint mark is not among the strong edges.
 *
 * Each gradient gives z = exp(2 i angle), which is the same for an edge and its negative. The
 * *agreement* of two pictures at a shift is the covariance of their z, over the pixels at which the
 * first one's squared gradient is above its mean.
 *
 * Links of one shift are a watermark's if the pictures do not agree at that shift, and the links'
 * patches also show through at their own places in the second picture. Those of a thing that has
 * been moved before another background do not. */
#include "matchers/alignment/watermark.h"

#include "matchers/alignment/template.h"

enum {
    EDGE_AREA = 200 * 150, /* the most pixels of the level in which edges are compared */
    TRIED_SHIFTS = 16,
};

/* Unrelated pictures stay under 0.1, and a day and its night reach 0.16. */
#define AGREEMENT 0.13f
#define SHOWS_THROUGH 0.15f /* the mean correlation of such patches */

typedef struct {
    const ps_paired_plane *plane;
    int left, top, width, height;
} window;

/* Returns the squared gradient, and sets z. */
static inline float edge_at(const window *w, int x, int y, ps_point *z)
{
    const uint16_t *at = w->plane->pairs + (w->top + y) * w->plane->stride + w->left + x;
    const float across = (float)((at[1] & 255) - (at[-1] & 255)),
                down = (float)((at[0] >> 8) - (at[-w->plane->stride] & 255)),
                square = across * across + down * down, scale = 1 / fmaxf(square, 1);
    *z = (ps_point){(across * across - down * down) * scale, 2 * across * down * scale};
    return square;
}

static float agreement(const window *first, const window *second)
{
    ps_point a, b, sum_a = {0}, sum_b = {0};
    float energy = 0, products = 0, count = 0;
    for (int y = 0; y < first->height; y++)
        for (int x = 0; x < first->width; x++)
            energy += edge_at(first, x, y, &a);
    energy /= (float)(first->width * first->height);
    for (int y = 0; y < first->height; y++)
        for (int x = 0; x < first->width; x++)
            if (edge_at(first, x, y, &a) >= energy) {
                edge_at(second, x, y, &b);
                sum_a = ps_point_plus(sum_a, a);
                sum_b = ps_point_plus(sum_b, b);
                products += a.x * b.x + a.y * b.y;
                count++;
            }
    return (products - (sum_a.x * sum_b.x + sum_a.y * sum_b.y) / count) / count;
}

static bool edges_agree(const ps_pyramid *first, const ps_pyramid *second, ps_point shift)
{
    int level = PS_MAX(first->first, second->first);
    while (((int64_t)first->width * first->height) >> 2 * level > EDGE_AREA)
        level++;
    if (level > PS_MIN(first->last, second->last))
        return true;
    const int across = (int)lrintf(ldexpf(shift.x, -level)),
              down = (int)lrintf(ldexpf(shift.y, -level));
    window a = {&first->levels[level], 1 + PS_MAX(-across, 0), .top = 1 + PS_MAX(-down, 0)},
           b = {&second->levels[level], a.left + across, .top = a.top + down};
    a.width = b.width = PS_MIN(a.plane->width, b.plane->width - across) - 1 - a.left;
    a.height = b.height = PS_MIN(a.plane->height, b.plane->height - down) - 1 - a.top;
    return a.width < 1 || a.height < 1 ||
           !(agreement(&a, &b) < AGREEMENT && agreement(&b, &a) < AGREEMENT);
}

/* Of the links that are not `kept`. */
static bool shows_through(const ps_field *field, const ps_pyramid *first, const ps_pyramid *second)
{
    float sum = 0;
    int count = 0;
    for (const ps_link *link = field->links; link < field->links + field->count; link++) {
        ps_warp warp = ps_warp_upright(link->from, first->pixel);
        ps_template template;
        if (link->kept || !ps_pyramid_holds(second, link->from, 0) ||
            !ps_template_cut(&template, first, &warp, PS_SHIFT))
            continue;
        const float score = ps_align(&template, second, &warp, 0);
        sum += score > -1 ? score : 0;
        count++;
    }
    return sum > SHOWS_THROUGH * (float)count;
}

static ps_point shift_of(const ps_link *link)
{
    return ps_point_minus(link->to.centre, link->from);
}

/* Marks as not `kept` the links that have this shift, and returns how many. */
static int mark_shifted(ps_field *field, ps_point shift, float tolerance)
{
    int count = 0;
    for (ps_link *link = field->links; link < field->links + field->count; link++)
        count += !(link->kept = ps_apart(shift_of(link), shift) >= tolerance);
    return count;
}

int ps_drop_watermark(ps_field *field, const ps_pyramid *first, const ps_pyramid *second,
                      float tolerance, ps_error *error)
{
    while (field->count) {
        ps_point best = {0};
        int most = 0;
        for (int k = 0; k < field->count; k += 1 + field->count / TRIED_SHIFTS) {
            const int count = mark_shifted(field, shift_of(&field->links[k]), tolerance);
            best = count > most ? shift_of(&field->links[k]) : best;
            most = PS_MAX(most, count);
        }
        mark_shifted(field, best, tolerance);
        if (5 * most < field->count || edges_agree(first, second, best) ||
            !shows_through(field, first, second))
            break;
        PS_TRY(ps_field_thin(field, error));
    }
    return PS_OK;
}
