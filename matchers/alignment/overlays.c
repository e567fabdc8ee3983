/* An overlay is fixed in the picture: a caption, a logo, a watermark, or a part of the vehicle that
 * carries the camera. The whole scene of a still camera is fixed too, and they differ in extent.
 *
 * The picture is divided into 8 x 8 cells. A link is *unmoved* if it is within the tolerance of its
 * first place, and *at rest* if it is within a fifth of that, which the scene's points leave at
 * once even in a slow pan. Links are *widespread* if they lie in a good share of the cells that
 * have points, or are spread both ways over the interior, as when only a few survive a change of
 * light.
 *
 * If links that are not at rest cover half of the picture, and neighbouring cells move alike, that
 * is the camera's motion; unless links at rest are widespread beside them, as around a passing
 * bus. If they lie among the moving ones instead, and are fewer, they are a watermark's, and all
 * links that it has slowed are dropped. With no such motion, the camera stands still if
 * unmoved links are widespread.
 *
 * Otherwise an unmoved link is kept only if the moving links around it have moved as little, as
 * distant things straight ahead do. */
#include "matchers/alignment/overlays.h"

enum { CELLS = 8, INTERIOR_LINES = 4, INTERIOR_CELLS = 9 };

#define WIDE_SHARE 0.4f    /* of the cells that have points */
#define REST_SHARE 0.2f    /* of the tolerance; several times the noise of alignment */
#define DRAGGED_SHARE 0.7f /* of the speed that the fastest eighth of the links have */
#define ALIKE_SHARE 0.7f   /* of the pairs of neighbouring cells; the others may differ in depth */
#define INTERIOR UINT64_C(0x007e7e7e7e7e7e00)

/* Sets of cells, a bit for each. */
typedef struct {
    uint64_t textured, unmoved, resting, moving;
    ps_point motions[CELLS * CELLS]; /* the sums of the moving links' motions */
    float fastest[CELLS * CELLS], slowest[CELLS * CELLS]; /* of those, and of the links at rest */
    int resting_links;
} coverage;

static int cell_of(const ps_pyramid *picture, ps_point point)
{
    return (int)ps_clampf(point.y * CELLS / (float)picture->height, 0, CELLS - 1) * CELLS +
           (int)ps_clampf(point.x * CELLS / (float)picture->width, 0, CELLS - 1);
}

static int size_of(uint64_t cells)
{
    return __builtin_popcountll(cells);
}

/* An overlay is scaled with the picture, or keeps its distance from one of the ends or from the
 * middle. */
static bool stays(float a, float b, float length_a, float length_b, float tolerance)
{
    const float longer = length_b - length_a, scale = length_a / length_b;
    return fabsf(a + 0.5f - scale * (b + 0.5f)) < tolerance || fabsf(b - a) < tolerance ||
           fabsf(b - a - longer / 2) < tolerance || fabsf(b - a - longer) < tolerance;
}

bool ps_stays_like_overlay(ps_point a, ps_point b, ps_point size_a, ps_point size_b,
                           float tolerance)
{
    return stays(a.x, b.x, size_a.x, size_b.x, tolerance) &&
           stays(a.y, b.y, size_a.y, size_b.y, tolerance);
}

/* A photograph's links may end on bare detections, which are not exact enough for the finer test.
 */
static bool is_at_rest(const ps_link *link, float tolerance)
{
    return link->travel < (link->tracked ? REST_SHARE : 1) * tolerance;
}

static float speed_of(const ps_link *link)
{
    return ps_apart(link->to.centre, link->from);
}

static void measure_coverage(coverage *c, const ps_field *field, const ps_view *view,
                             float tolerance)
{
    *c = (coverage){0};
    for (const ps_keypoint *key = view->keypoints; key < view->keypoints + view->count; key++)
        c->textured |= UINT64_C(1) << cell_of(view->pyramid, (ps_point){key->x, key->y});
    for (const ps_link *link = field->links; link < field->links + field->count; link++) {
        const int cell = cell_of(view->pyramid, link->from);
        c->unmoved |= (uint64_t)(link->travel < tolerance) << cell;
        if (is_at_rest(link, tolerance)) {
            if (!(c->resting >> cell & 1) || speed_of(link) < c->slowest[cell])
                c->slowest[cell] = speed_of(link);
            c->resting_links++;
            c->resting |= UINT64_C(1) << cell;
            continue;
        }
        c->moving |= UINT64_C(1) << cell;
        c->fastest[cell] = PS_MAX(c->fastest[cell], speed_of(link));
        c->motions[cell] =
            ps_point_plus(c->motions[cell], ps_point_minus(link->to.centre, link->from));
    }
}

static bool is_widespread(uint64_t cells, const coverage *c)
{
    int rows = 0;
    unsigned columns = 0;
    for (int row = 0; row < CELLS; row++) {
        const unsigned in_row = (cells & INTERIOR) >> row * CELLS & 255;
        rows += in_row != 0;
        columns |= in_row;
    }
    return (float)size_of(cells) >= WIDE_SHARE * (float)size_of(c->textured) ||
           (rows >= INTERIOR_LINES && size_of(columns) >= INTERIOR_LINES &&
            size_of(cells & INTERIOR) >= INTERIOR_CELLS);
}

/* Whether half of the picture moves, and most cells within 45 degrees of their neighbours' way. A
 * crowd, water and leaves do not. */
static bool moves_as_one(const coverage *c)
{
    int pairs = 0, alike = 0;
    for (int cell = 0; cell < CELLS * CELLS; cell++)
        for (int step = 1; step <= CELLS; step += CELLS - 1) {
            const int next = cell + step;
            if (next >= CELLS * CELLS || (step == 1 && next % CELLS == 0) ||
                !(c->moving >> cell & c->moving >> next & 1))
                continue;
            const ps_point a = c->motions[cell], b = c->motions[next];
            pairs++;
            alike += a.x * b.x + a.y * b.y > fabsf(a.x * b.y - a.y * b.x);
        }
    return 2 * size_of(c->moving) >= size_of(c->textured) && pairs &&
           (float)alike >= ALIKE_SHARE * (float)pairs;
}

static int drop_left_behind(ps_field *field, ps_field *moving, float tolerance, ps_error *error)
{
    PS_TRY(ps_field_reserve(moving, field->count, error));
    for (const ps_link *link = field->links; link < field->links + field->count; link++)
        if (!is_at_rest(link, tolerance))
            moving->links[moving->count++] = *link;
    PS_TRY(ps_field_index(moving, error));
    for (ps_link *link = field->links; link < field->links + field->count; link++) {
        ps_warp map;
        const float margin =
            link->tracked && is_at_rest(link, tolerance) ? REST_SHARE * tolerance : tolerance;
        link->kept =
            link->travel >= tolerance || (isfinite(ps_field_predict(moving, link->from, &map)) &&
                                          ps_apart(map.centre, link->to.centre) < margin);
    }
    return ps_field_thin(field, error);
}

/* Whether many cells have a link at rest beside one that is much faster, and most links move. */
static bool has_watermark(const coverage *c, int links, float tolerance)
{
    int cells = 0;
    for (int cell = 0; cell < CELLS * CELLS; cell++)
        cells += c->resting >> cell & 1 && c->fastest[cell] > REST_SHARE * tolerance &&
                 c->fastest[cell] > 4 * c->slowest[cell];
    return (float)cells >= WIDE_SHARE * (float)size_of(c->textured) && 2 * c->resting_links < links;
}

/* A patch that shows both the scene and a watermark moves at some speed between theirs. */
static int drop_dragged(ps_field *field, ps_error *error)
{
    float *speeds = ps_alloc((size_t)field->count, sizeof *speeds);
    if (!speeds)
        return PS_NO_MEMORY(error);
    for (int k = 0; k < field->count; k++)
        speeds[k] = speed_of(&field->links[k]);
    qsort(speeds, (size_t)field->count, sizeof *speeds, ps_ascending_floats);
    const float least = DRAGGED_SHARE * speeds[field->count * 7 / 8];
    free(speeds);
    for (int k = 0; k < field->count; k++)
        field->links[k].kept = speed_of(&field->links[k]) >= least;
    return ps_field_thin(field, error);
}

int ps_drop_overlays(ps_field *field, const ps_view *reference, float tolerance, ps_error *error)
{
    coverage c;
    measure_coverage(&c, field, reference, tolerance);
    const bool moves = moves_as_one(&c);
    if (moves && has_watermark(&c, field->count, tolerance))
        return drop_dragged(field, error);
    if (!c.unmoved || is_widespread(moves ? c.resting : c.unmoved, &c))
        return PS_OK;
    int elsewhere = 0;
    for (ps_link *link = field->links; link < field->links + field->count; link++)
        elsewhere += link->kept = !(c.unmoved >> cell_of(reference->pyramid, link->from) & 1);
    /* With no scene in view, the links beside an overlay are its parts that slide along its edges,
     * or that what lies behind it has dragged. */
    if (!moves && 4 * elsewhere <= field->count)
        return ps_field_thin(field, error);
    ps_field moving = {0};
    const int status = drop_left_behind(field, &moving, tolerance, error);
    ps_field_free(&moving);
    return status;
}

bool ps_is_masked(const ps_mask *mask, float margin, const ps_pyramid *picture,
                  const ps_keypoint *key)
{
    const float width = (float)picture->width, height = (float)picture->height, x = key->x + 0.5f,
                y = key->y + 0.5f, reach = margin * key->sigma;
    return mask && ps_mask_touches(mask, (ps_point){(x - reach) / width, (y - reach) / height},
                                   (ps_point){(x + reach) / width, (y + reach) / height});
}
