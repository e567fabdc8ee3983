/* An earlier view's observations are grown into the new view (overlap.c), so a point need be
 * detected only once.
 *
 * Each earlier view that has a point thus gives an estimate of its place, by aligning a patch with
 * one sample for each pixel. With c the patch's correlation and g its weakest gradient, the
 * estimate's variance goes as (1 - c) / g^2. The observation is the mean of the estimates, weighted
 * by the inverse of that. It is more exact than any one of them, and drifts less than a chain of
 * alignments would. Estimates disagree where a patch is not of one surface, as at the edge of a
 * thing in front of another. Such a point has no true place, and is left out.
 *
 * A point that lands on another is the same one, reached by two ways, as when a loop closes. A
 * feature of the new view that no point lands on begins a point of its own. Features crowd where
 * the contrast is high, but a camera is fixed best by points all over its picture, and alignment
 * needs no descriptor. So each cell of a lattice that is still empty begins a point too, if it has
 * a patch that promises a fair weight. */
#include "matchers/multiview/linker.h"

#include <string.h>

#include "core/random.h"
#include "matchers/alignment/overlays.h"
#include "matchers/alignment/template.h"
#include "matchers/limits.h"
#include "matchers/multiview/overlap.h"

enum { POINTS_FOR_EACH_FEATURE = 3, STEPS = 6, FEW_ESTIMATES = 60 };
/* Growth is most of the cost. Once it has linked two views, it finds hardly a point more in a view
 * that shares an eighth of its own with those, so there the shared ones are only measured. */
enum { GROWN_VIEWS = 2, SHARED_ONE_IN = 8 };
enum { LEFT_OUT = -1, UNLISTED = -2 };

/* Lengths are in pixels of detection. */
#define AGREEMENT 0.25f /* between an estimate and the mean of those before it */
#define SAME_PLACE 0.5f
#define MARGIN 8.f /* samples from the border, so that a patch is whole */
#define FAIR_WEIGHT 3.f
#define USUAL_SCORE 0.995f /* of a patch without noise */
#define USUAL_NOISE 0.5f   /* in greys, after smoothing */
#define MIN_CELL 12.f
#define ALIGNED_TOLERANCE 0.4f /* of matcher.tolerance */
#define CALIBRATED_SHARE 0.9f  /* of the matches, that an essential matrix must keep */

/* A point of earlier views, as it is found in the new one. */
typedef struct {
    ps_observation observation; /* first, for the grid */
    float weight;
    int agreed, disagreed;
    int last_view; /* that gave an estimate */
    int index;     /* among the new view's observations */
} found_point;

typedef struct {
    ps_point from;
    int first, point; /* an observation of the earlier view; a found point, or else a feature */
    float score;
} estimate;

typedef struct {
    int id, first_estimate, count;
    ps_camera camera;
} earlier_view;

struct ps_linker {
    ps_matcher_setup setup;
    ps_overlap overlap;
    ps_linked_view *view;
    found_point *points;
    estimate *estimates;
    earlier_view *earlier;
    int point_count, estimate_count, earlier_count;
    int linked; /* of the earlier views */
    size_t point_capacity, estimate_capacity, earlier_capacity;
    ps_id_table ids; /* both of the points that were found before the view in hand was added */
    ps_point_grid grid;
    ps_bytes scratch;
};

int ps_linker_create(ps_linker **out, const ps_matcher_setup *setup, bool align, ps_scorer *scorer,
                     ps_error *error)
{
    ps_linker *l = ps_alloc(1, sizeof *l);
    if (!l)
        return PS_NO_MEMORY(error);
    l->setup = *setup;
    PS_RETURN_NEW(out, l, ps_linker_destroy,
                  ps_overlap_open(&l->overlap, setup, align, scorer, error));
}

void ps_linker_destroy(ps_linker *l)
{
    if (!l)
        return;
    ps_overlap_close(&l->overlap);
    free(l->points);
    free(l->estimates);
    free(l->earlier);
    ps_id_table_free(&l->ids);
    ps_point_grid_free(&l->grid);
    ps_bytes_free(&l->scratch);
    free(l);
}

void ps_linker_begin(ps_linker *l, ps_linked_view *view)
{
    l->view = view;
    l->point_count = l->estimate_count = l->earlier_count = l->linked = 0;
}

static ps_matcher_config config_for(const ps_linker *l, const earlier_view *earlier)
{
    ps_matcher_config config = l->setup.config;
    /* A homography would leave out the points that have parallax, which are the ones that count. */
    config.geometry = PS_GEOMETRY_FUNDAMENTAL;
    config.tolerance *= l->view->pyramid.pixel;
    config.cameras[0] = earlier->camera;
    config.cameras[1] = l->view->camera;
    return config;
}

static uint64_t seed_for(const ps_linker *l, int earlier)
{
    return ps_random_stream(l->setup.seed, (uint64_t)earlier << 32 | (uint64_t)l->view->id).state;
}

static int list_known(ps_linker *l, const ps_linked_view *earlier, ps_error *error)
{
    ps_field *known = &l->overlap.known;
    PS_TRY(ps_id_table_build(&l->ids, &l->points->observation.point, sizeof *l->points,
                             l->point_count, error));
    PS_TRY(ps_field_reserve(known, earlier->count, error));
    known->count = 0;
    for (int i = 0; i < earlier->count; i++) {
        const int n = ps_id_table_find(&l->ids, earlier->observations[i].point);
        if (n < 0)
            continue;
        const ps_warp *then = &earlier->observations[i].shape,
                      *now = &l->points[n].observation.shape;
        known->links[known->count++] = ps_link_between(then, now, PS_UNCHANGED_SCORE, i);
    }
    return ps_point_grid_build(&l->grid, l->points, sizeof *l->points, l->point_count, error);
}

static float weight_of(float gradient, float score)
{
    return gradient * gradient / (PS_PERFECT_SCORE - score);
}

/* Aligns a link once more. Returns the weight of the estimate, which is 0 if that fails. */
static float measure(const ps_pyramid *then, const ps_pyramid *now, ps_link *link)
{
    const ps_warp there =
        ps_warp_upright(link->from, fmaxf(then->pixel, now->pixel / ps_warp_scale(&link->to)));
    ps_warp here = ps_warp_after(&link->to, &there);
    ps_template template;
    ps_template_cut(&template, then, &there, PS_AFFINE);
    link->score = ps_align(&template, now, &here, STEPS);
    if (link->score < PS_UNCHANGED_SCORE || !ps_template_pins(&template, link->score, 0) ||
        ps_apart(here.centre, link->to.centre) > PS_SAME_SPOT_PIXELS * now->pixel ||
        !ps_pyramid_holds(then, there.centre, MARGIN * ps_warp_scale(&there)) ||
        !ps_pyramid_holds(now, here.centre, MARGIN * ps_warp_scale(&here)))
        return 0;
    link->to = ps_warp_between(&there, &here);
    return weight_of(template.sharpness * now->pixel / ps_warp_scale(&here), link->score);
}

/* The found point that an observation is of, which may be a new one; or NULL, if there is no room.
 */
static found_point *point_for(ps_linker *l, const ps_observation *then, const ps_link *link)
{
    const int n = ps_id_table_find(&l->ids, then->point);
    if (n >= 0)
        return &l->points[n];
    if (ps_point_grid_within(&l->grid, link->to.centre, SAME_PLACE * l->view->pyramid.pixel))
        return &l->points[l->grid.found[0]];
    if (l->point_count >= POINTS_FOR_EACH_FEATURE * l->view->features.count)
        return NULL;
    l->points[l->point_count] =
        (found_point){.observation = {ps_warp_after(&link->to, &then->shape), then->point}};
    return &l->points[l->point_count++];
}

static void add_estimate(ps_linker *l, const ps_linked_view *earlier, const ps_link *link,
                         float weight)
{
    found_point *point = point_for(l, &earlier->observations[link->index], link);
    if (!point || point->last_view == earlier->id)
        return;
    point->last_view = earlier->id;
    ps_point *mean = &point->observation.shape.centre;
    if (ps_apart(*mean, link->to.centre) > AGREEMENT * l->view->pyramid.pixel) {
        point->disagreed++;
        return;
    }
    point->agreed++;
    point->weight += weight;
    mean->x += (link->to.centre.x - mean->x) * weight / point->weight;
    mean->y += (link->to.centre.y - mean->y) * weight / point->weight;
    l->estimates[l->estimate_count++] =
        (estimate){link->from, link->index, (int)(point - l->points), link->score};
}

static int add_estimates(ps_linker *l, const ps_linked_view *earlier, ps_field *field,
                         ps_error *error)
{
    l->scratch.size = 0;
    float *weights = ps_bytes_extend(&l->scratch, 2 * sizeof *weights * field->count);
    if (!weights)
        return PS_NO_MEMORY(error);
    float *sorted = weights + field->count;
    for (int k = 0; k < field->count; k++)
        sorted[k] = weights[k] = measure(&earlier->pyramid, &l->view->pyramid, &field->links[k]);
    /* Between photographs the less exact ones go, but not so many that a blurred or a distant view
     * is cut off. A video has many small steps, and a loss at each would leave only the boldest
     * texture, which is often one poster or one wall. A plane cannot fix a pair's pose. */
    qsort(sorted, (size_t)field->count, sizeof *sorted, ps_ascending_floats);
    const float least =
        !l->view->still
            ? 0
            : fminf(FAIR_WEIGHT,
                    sorted[ps_clamp(field->count - FEW_ESTIMATES, 0, field->count / 2)]);
    for (int k = 0; k < field->count; k++)
        if (weights[k] > 0 && weights[k] >= least)
            add_estimate(l, earlier, &field->links[k], weights[k]);
    return PS_OK;
}

/* Far apart in a video, few patches still align exactly, though the views between have linked
 * many. A mapper joins those anyway, but it starts only from a pair's own matches. */
static void add_implied(ps_linker *l, const ps_linked_view *earlier)
{
    for (int i = 0; i < earlier->count; i++) {
        const ps_observation *then = &earlier->observations[i];
        const int n = ps_id_table_find(&l->ids, then->point);
        if (n >= 0 && l->points[n].last_view != earlier->id) {
            l->points[n].last_view = earlier->id;
            l->estimates[l->estimate_count++] =
                (estimate){then->shape.centre, i, n, PS_GUESS_SCORE};
        }
    }
}

int ps_linker_add(ps_linker *l, const ps_linked_view *earlier, ps_error *error)
{
    ps_overlap *overlap = &l->overlap;
    const size_t room = (size_t)earlier->count + 1;
    if (!ps_grow(&l->points, &l->point_capacity, l->point_count + room, sizeof *l->points) ||
        !ps_grow(&l->estimates, &l->estimate_capacity, l->estimate_count + room,
                 sizeof *l->estimates) ||
        !ps_grow(&l->earlier, &l->earlier_capacity, (size_t)l->earlier_count + 1,
                 sizeof *l->earlier))
        return PS_NO_MEMORY(error);
    earlier_view *added = &l->earlier[l->earlier_count++];
    *added = (earlier_view){earlier->id, l->estimate_count, .camera = earlier->camera};
    const ps_matcher_config config = config_for(l, added);
    PS_TRY(list_known(l, earlier, error));
    const bool well_known =
        l->linked >= GROWN_VIEWS &&
        overlap->known.count >= PS_MAX(FEW_ESTIMATES, earlier->count / SHARED_ONE_IN);
    ps_field *field = well_known ? &overlap->known : &overlap->field;
    if (!well_known)
        PS_TRY(ps_overlap_find(overlap, earlier, l->view, &config, seed_for(l, added->id), error));
    if (overlap->align && field->count)
        PS_TRY(add_estimates(l, earlier, field, error));
    for (int k = 0; !overlap->align && k < field->count; k++) {
        const ps_link *link = &field->links[k];
        l->estimates[l->estimate_count++] =
            (estimate){link->from, link->index, overlap->candidates[k].j, link->score};
    }
    const int measured = l->estimate_count - added->first_estimate;
    if (overlap->align && !l->view->still)
        add_implied(l, earlier);
    added->count = l->estimate_count - added->first_estimate;
    l->linked += measured >= config.min_inliers;
    return measured;
}

static found_point *nearest_unlisted(ps_linker *l, ps_point at)
{
    found_point *nearest = NULL;
    float least = INFINITY;
    for (int k = ps_point_grid_within(&l->grid, at, PS_SAME_SPOT_PIXELS * l->view->pyramid.pixel);
         k--;) {
        found_point *point = &l->points[l->grid.found[k]];
        const float distance = ps_apart(point->observation.shape.centre, at);
        if (point->index == UNLISTED && distance < least) {
            nearest = point;
            least = distance;
        }
    }
    return nearest;
}

/* Marks the found points that will be observations. Of two in one place, the first is. */
static int choose_points(ps_linker *l, const ps_mask *mask, float margin, ps_error *error)
{
    const ps_pyramid *picture = &l->view->pyramid;
    PS_TRY(ps_point_grid_build(&l->grid, l->points, sizeof *l->points, l->point_count, error));
    for (int n = 0; n < l->point_count; n++) {
        found_point *point = &l->points[n];
        const ps_keypoint key = ps_observed_keypoint(&point->observation);
        bool kept =
            point->agreed > 2 * point->disagreed && !ps_is_masked(mask, margin, picture, &key);
        for (int k = ps_point_grid_within(&l->grid, point->observation.shape.centre,
                                          SAME_PLACE * picture->pixel);
             k--;)
            kept &= l->grid.found[k] >= n || l->points[l->grid.found[k]].index == LEFT_OUT;
        point->index = kept ? UNLISTED : LEFT_OUT;
    }
    return PS_OK;
}

/* Drops each feature that lies on an earlier one, which would begin the same point again. */
static int drop_twins(ps_linker *l, ps_error *error)
{
    ps_held_features *f = &l->view->features;
    PS_TRY(ps_point_grid_build(&l->grid, f->keypoints, sizeof *f->keypoints, f->count, error));
    int kept = 0;
    for (int j = 0; j < f->count; j++) {
        bool first = true;
        for (int k = ps_point_grid_within(&l->grid, ps_warp_of(&f->keypoints[j]).centre,
                                          SAME_PLACE * l->view->pyramid.pixel);
             k--;)
            first &= l->grid.found[k] >= j;
        if (first)
            ps_features_copy_point(f, kept++, f, j);
    }
    f->count = kept;
    return PS_OK;
}

/* The next observation of the view, as the first of its point. */
static ps_observation new_point(const ps_linked_view *view, const ps_keypoint *key)
{
    return (ps_observation){ps_warp_of(key), (int64_t)view->id << 32 | view->count};
}

/* The weight that an estimate from this place may be expected to get. */
static float promise(const ps_pyramid *picture, const ps_keypoint *key)
{
    const ps_warp there = ps_warp_upright((ps_point){key->x, key->y}, picture->pixel);
    ps_template t;
    if (!ps_template_cut(&t, picture, &there, PS_SHIFT))
        return 0;
    const float noise = USUAL_NOISE / t.contrast;
    return weight_of(t.sharpness, USUAL_SCORE - noise * noise);
}

/* The lattice has at most a cell for each feature. Four places are tried in each. */
static int fill_gaps(ps_linker *l, const ps_mask *mask, float margin, ps_error *error)
{
    ps_linked_view *view = l->view;
    const ps_pyramid *picture = &view->pyramid;
    const float border = 2 * MARGIN * picture->pixel, width = (float)picture->width - 2 * border,
                height = (float)picture->height - 2 * border;
    if (width <= 0 || height <= 0 || !view->features.count)
        return PS_OK;
    const float cell =
        fmaxf(sqrtf(width * height / (float)view->features.count), MIN_CELL * picture->pixel);
    const int columns = (int)(width / cell), rows = (int)(height / cell);
    if (!ps_grow(&view->observations, &view->capacity, (size_t)view->count + (size_t)columns * rows,
                 sizeof *view->observations))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_point_grid_build(&l->grid, view->observations, sizeof *view->observations,
                               view->count, error));
    for (int k = 0; k < columns * rows; k++) {
        const int row = k / columns, column = k % columns;
        const ps_point middle = {border + ((float)column + 0.5f) * width / (float)columns,
                                 border + ((float)row + 0.5f) * height / (float)rows};
        if (ps_point_grid_within(&l->grid, middle, 0.6f * cell))
            continue;
        ps_keypoint best = {0};
        float most = FAIR_WEIGHT;
        for (int corner = 0; corner < 4; corner++) {
            const ps_keypoint key = {.x = roundf(middle.x + (corner & 1 ? cell : -cell) / 5),
                                     .y = roundf(middle.y + (corner & 2 ? cell : -cell) / 5),
                                     .sigma = 2 * picture->pixel};
            const float weight =
                ps_is_masked(mask, margin, picture, &key) ? 0 : promise(picture, &key);
            if (weight > most) {
                most = weight;
                best = key;
            }
        }
        if (most > FAIR_WEIGHT) {
            view->observations[view->count] = new_point(view, &best);
            view->count++;
        }
    }
    return PS_OK;
}

int ps_linker_finish(ps_linker *l, const ps_mask *mask, float margin, ps_error *error)
{
    ps_linked_view *view = l->view;
    const ps_held_features *features = &view->features;
    if (!ps_grow(&view->observations, &view->capacity, (size_t)features->count + l->point_count,
                 sizeof *view->observations))
        return PS_NO_MEMORY(error);
    if (l->overlap.align)
        PS_TRY(drop_twins(l, error));
    PS_TRY(choose_points(l, mask, margin, error));
    for (view->count = 0; view->count < features->count; view->count++) {
        const ps_observation own = new_point(view, &features->keypoints[view->count]);
        found_point *point = nearest_unlisted(l, own.shape.centre);
        if (point)
            point->index = view->count;
        view->observations[view->count] = point ? point->observation : own;
    }
    for (int n = 0; n < l->point_count; n++)
        if (l->points[n].index == UNLISTED)
            view->observations[l->points[n].index = view->count++] = l->points[n].observation;
    return l->overlap.align ? fill_gaps(l, mask, margin, error) : PS_OK;
}

/* Returns how many. Match k has its ends at 2 k and 2 k + 1. */
static int list_matches(const ps_linker *l, const earlier_view *earlier, ps_match *matches,
                        ps_keypoint *ends)
{
    int count = 0;
    for (int k = 0; k < earlier->count; k++) {
        const estimate *e = &l->estimates[earlier->first_estimate + k];
        const int j = l->overlap.align ? l->points[e->point].index : e->point;
        if (j == LEFT_OUT)
            continue;
        const ps_point to = l->view->observations[j].shape.centre;
        ends[2 * count] = (ps_keypoint){.x = e->from.x, e->from.y};
        ends[2 * count + 1] = (ps_keypoint){.x = to.x, to.y};
        matches[count++] = (ps_match){e->first, j, 1 - e->score, 0};
    }
    return count;
}

int ps_linker_pair(ps_linker *l, int k, ps_linked_pair *pair, ps_error *error)
{
    const earlier_view *earlier = &l->earlier[k];
    const size_t room = (size_t)earlier->count;
    l->scratch.size = 0;
    ps_match *all =
        ps_bytes_extend(&l->scratch, room * (3 * sizeof *all + 2 * sizeof(ps_keypoint)));
    if (!all)
        return PS_NO_MEMORY(error);
    ps_match *verified = all + room, *spare = verified + room;
    ps_keypoint *ends = (ps_keypoint *)(spare + room);
    const int count = list_matches(l, earlier, all, ends);
    for (int n = 0; n < count; n++)
        verified[n] = (ps_match){2 * n, 2 * n + 1, all[n].distance, 0};
    ps_matcher_config config = config_for(l, earlier);
    config.tolerance *= l->overlap.align ? ALIGNED_TOLERANCE : 1;
    const uint64_t seed = seed_for(l, earlier->id);
    *pair = (ps_linked_pair){earlier->id, .views = {all, verified, .candidate_count = count}};
    const int kept = pair->views.count =
        ps_verify(&config, ends, ends, verified, count, seed, &pair->views.geometry, error);
    PS_TRY(kept);
    if (kept && earlier->camera.count && l->view->camera.count) {
        ps_geometry geometry;
        config.geometry = PS_GEOMETRY_ESSENTIAL;
        memcpy(spare, verified, kept * sizeof *spare);
        const int fitting = ps_verify(&config, ends, ends, spare, kept, seed, &geometry, error);
        PS_TRY(fitting);
        pair->calibrated = (float)fitting >= CALIBRATED_SHARE * (float)kept;
        memcpy(pair->essential, geometry.matrix, sizeof geometry.matrix);
    }
    for (int n = 0; n < kept; n++)
        verified[n] = all[verified[n].i / 2];
    return PS_OK;
}
