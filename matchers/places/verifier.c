/* Unrelated pictures have mutual nearest neighbours too, and a fundamental matrix fits some of any
 * matches. So a match counts only if
 *
 *  1. its neighbours have moved, turned and grown as its two keypoints say (alignment/field.c),
 *  2. it is not part of a caption or a logo (alignment/overlays.c), and
 *  3. it fits the geometry.
 *
 * The place is verified if enough matches count, and if they spread both ways over at least one of
 * the pictures. A line of text or a small sign that two scenes share does not. Views that have
 * under half in common, as when a camera has turned a corner, can match only in a strip. That is
 * enough if the matches show depth, which no text or sign has.
 *
 * A large caption passes step 2 if one picture has little else, or if it has been put elsewhere in
 * the other. So matches that have not moved, or all by one shift, must also spread over the
 * interior, or cover most of what the two pictures would then have in common. */
#include "matchers/places/verifier.h"

#include "matchers/alignment/overlays.h"

enum { SUPPORTERS = 3, NEIGHBOURS = 30, CELLS = 8, MIN_LINES = 3, STRIP_LINES = 2, MIN_CELLS = 8 };
enum { INTERIOR_LINES = 5, INTERIOR_CELLS = 12 };

#define SHARE_THAT_FITS 0.5f /* of the matches that pass the first two tests */
#define OVERLAY_SHARE 0.6f
#define FILLED_SHARE 0.7f
#define INTERIOR UINT64_C(0x007e7e7e7e7e7e00)

typedef struct {
    ps_held_features features; /* each point's `index` is its track */
    ps_place_extent extent;
} view;

struct ps_verifier {
    ps_matcher_setup setup;
    int min_matches;
    ps_search *search;
    view place, query;
    ps_match *matches;
    size_t capacity;
    int count;
    ps_field field;
};

int ps_verifier_create(ps_verifier **out, const ps_matcher_setup *setup, int min_matches,
                       ps_error *error)
{
    ps_verifier *v = ps_alloc(1, sizeof *v);
    if (!v)
        return PS_NO_MEMORY(error);
    v->setup = *setup;
    v->min_matches = min_matches;
    const ps_arithmetic arithmetic = setup->arithmetic;
    PS_RETURN_NEW(out, v, ps_verifier_destroy,
                  ps_search_create(&v->search, (ps_descriptor_type){PS_METRIC_L2, PS_PLACE_LENGTH},
                                   arithmetic.isa, arithmetic.precision == PS_PRECISION_INT8,
                                   error));
}

void ps_verifier_destroy(ps_verifier *v)
{
    if (!v)
        return;
    ps_search_destroy(v->search);
    ps_held_features_free(&v->place.features);
    ps_held_features_free(&v->query.features);
    ps_field_free(&v->field);
    free(v->matches);
    free(v);
}

static int unpack(view *to, const ps_place *place, ps_error *error)
{
    ps_held_features *f = &to->features;
    PS_TRY(ps_features_hold(f, &(ps_features){.count = place->count},
                            PS_PLACE_LENGTH * sizeof(float), 0, error));
    for (int k = 0; k < place->count; k++) {
        f->keypoints[k] = ps_place_keypoint(place, k);
        f->tracks[k] = place->points[k].index;
        ps_place_descriptor(place, k, (float *)f->descriptors + (size_t)k * PS_PLACE_LENGTH);
    }
    to->extent = place->extent;
    return PS_OK;
}

int ps_verifier_ask(ps_verifier *v, const ps_place *query, ps_error *error)
{
    if (!ps_grow(&v->matches, &v->capacity, (size_t)query->count + 1, sizeof *v->matches))
        return PS_NO_MEMORY(error);
    return unpack(&v->query, query, error);
}

static ps_point size_of(const view *picture)
{
    return (ps_point){(float)picture->extent.width, (float)picture->extent.height};
}

static bool stays(ps_point a, ps_point b, const view *of_a, const view *of_b, float tolerance)
{
    return ps_stays_like_overlay(a, b, size_of(of_a), size_of(of_b), tolerance);
}

/* The links start in the smaller picture, since a part that is cut from the larger has not moved
 * either, and is known by filling its picture. */
static int keep_coherent(ps_verifier *v, ps_error *error)
{
    const bool reversed = v->query.extent.width * v->query.extent.height <
                          v->place.extent.width * v->place.extent.height;
    const view *from = reversed ? &v->query : &v->place, *to = reversed ? &v->place : &v->query;
    const float tolerance = v->setup.config.tolerance * fmaxf(from->extent.pixel, to->extent.pixel);
    ps_field *field = &v->field;
    PS_TRY(ps_field_reserve(field, v->count, error));
    for (int k = 0; k < v->count; k++) {
        const ps_match *m = &v->matches[k];
        const ps_warp a = ps_warp_of(&from->features.keypoints[reversed ? m->j : m->i]),
                      b = ps_warp_of(&to->features.keypoints[reversed ? m->i : m->j]);
        field->links[k] =
            (ps_link){a.centre, ps_warp_between(&a, &b), .index = k,
                      .travel = stays(a.centre, b.centre, from, to, tolerance) ? 0 : INFINITY};
    }
    field->count = v->count;
    PS_TRY(ps_field_index(field, error));
    for (ps_link *link = field->links; link < field->links + field->count; link++)
        link->kept = ps_field_supports(field, link, SUPPORTERS, NEIGHBOURS, tolerance);
    PS_TRY(ps_field_thin(field, error));
    const ps_pyramid size = {.width = from->extent.width, .height = from->extent.height};
    PS_TRY(ps_drop_overlays(field,
                            &(ps_view){&size, from->features.keypoints, from->features.count},
                            tolerance, error));
    for (v->count = 0; v->count < field->count; v->count++)
        v->matches[v->count] = v->matches[field->links[v->count].index];
    return v->count;
}

int ps_verifier_match(ps_verifier *v, const ps_place *place, ps_error *error)
{
    const ps_held_features *first = &v->place.features, *second = &v->query.features;
    v->count = 0;
    PS_TRY(unpack(&v->place, place, error));
    const int count =
        ps_search_mutual(v->search, first->descriptors, first->count, second->descriptors,
                         second->count, v->setup.config.ratio, v->matches, error);
    PS_TRY(count);
    v->count = count;
    return keep_coherent(v, error);
}

/* A set of cells has a bit for each, row by row. */
static uint64_t cell_of(const view *in, const ps_keypoint *key)
{
    const int column = (int)ps_clampf(key->x * CELLS / (float)in->extent.width, 0, CELLS - 1),
              row = (int)ps_clampf(key->y * CELLS / (float)in->extent.height, 0, CELLS - 1);
    return UINT64_C(1) << (row * CELLS + column);
}

/* Whether there are `least` cells, in at least `lines` rows and as many columns. */
static bool spreads(uint64_t cells, int lines, int least)
{
    int rows = 0;
    unsigned columns = 0;
    for (int row = 0; row < CELLS; row++) {
        rows += (cells >> row * CELLS & 255) != 0;
        columns |= cells >> row * CELLS & 255;
    }
    return rows >= lines && __builtin_popcount(columns) >= lines &&
           __builtin_popcountll(cells) >= least;
}

/* Whether the cells are most of those whose points a shift would keep in the other picture. */
static bool fills(uint64_t cells, const view *in, const view *other, ps_point shift)
{
    uint64_t textured = 0;
    for (const ps_keypoint *key = in->features.keypoints;
         key < in->features.keypoints + in->features.count; key++)
        if (key->x + shift.x >= 0 && key->x + shift.x < (float)other->extent.width &&
            key->y + shift.y >= 0 && key->y + shift.y < (float)other->extent.height)
            textured |= cell_of(in, key);
    return (float)__builtin_popcountll(cells) >=
           FILLED_SHARE * (float)__builtin_popcountll(textured);
}

/* The share of the smaller picture that a shift would keep in the other. */
static float common_share(const view *from, const view *to, ps_point shift)
{
    const ps_point a = size_of(from), b = size_of(to);
    const float width = fminf(a.x + shift.x, b.x) - fmaxf(shift.x, 0),
                height = fminf(a.y + shift.y, b.y) - fmaxf(shift.y, 0);
    return width * height / fminf(a.x * a.y, b.x * b.y);
}

/* `scratch` has two floats for each match. */
static bool shows_a_scene(const ps_verifier *v, bool flat, float tolerance, float *scratch)
{
    const ps_keypoint *first = v->place.features.keypoints, *second = v->query.features.keypoints;
    uint64_t then = 0, now = 0;
    for (int k = 0; k < v->count; k++) {
        const ps_keypoint *a = &first[v->matches[k].i], *b = &second[v->matches[k].j];
        then |= cell_of(&v->place, a);
        now |= cell_of(&v->query, b);
        scratch[k] = b->x - a->x;
        scratch[v->count + k] = b->y - a->y;
    }
    const ps_point shift = {ps_median(scratch, v->count), ps_median(scratch + v->count, v->count)};
    int rigid = 0;
    for (const ps_match *m = v->matches; m < v->matches + v->count; m++) {
        const ps_point a = {first[m->i].x, first[m->i].y}, b = {second[m->j].x, second[m->j].y};
        rigid += ps_apart(ps_point_plus(a, shift), b) < tolerance ||
                 stays(a, b, &v->place, &v->query, tolerance);
    }
    const bool moved = (float)rigid < OVERLAY_SHARE * (float)v->count,
               strip = moved && !flat && common_share(&v->place, &v->query, shift) < 0.5f;
    const int lines = strip ? STRIP_LINES : MIN_LINES;
    if (!spreads(then, lines, MIN_CELLS) && !spreads(now, lines, MIN_CELLS))
        return false;
    return moved || spreads(then & INTERIOR, INTERIOR_LINES, INTERIOR_CELLS) ||
           spreads(now & INTERIOR, INTERIOR_LINES, INTERIOR_CELLS) ||
           (fills(then, &v->place, &v->query, shift) &&
            fills(now, &v->query, &v->place, (ps_point){-shift.x, -shift.y}));
}

int ps_verifier_fit(ps_verifier *v, const ps_camera cameras[2], ps_verification *verdict,
                    ps_error *error)
{
    const ps_held_features *first = &v->place.features, *second = &v->query.features;
    ps_matcher_config config = v->setup.config;
    config.tolerance *= fmaxf(v->place.extent.pixel, v->query.extent.pixel);
    config.cameras[0] = cameras[0];
    config.cameras[1] = cameras[1];
    if (config.geometry == PS_GEOMETRY_NONE ||
        (config.geometry == PS_GEOMETRY_ESSENTIAL && !(cameras[0].count && cameras[1].count)))
        config.geometry = PS_GEOMETRY_AUTO;
    *verdict = (ps_verification){.matches = v->matches};
    const int coherent = v->count,
              count = ps_verify(&config, first->keypoints, second->keypoints, v->matches, coherent,
                                v->setup.seed, &verdict->geometry, error);
    if (count <= 0)
        return count;
    verdict->count = v->count = count;
    float *scratch = ps_alloc(2 * (size_t)count, sizeof *scratch);
    if (!scratch)
        return PS_NO_MEMORY(error);
    verdict->verified =
        count >= v->min_matches && (float)count >= SHARE_THAT_FITS * (float)coherent &&
        shows_a_scene(v, ps_geometry_is_planar(verdict->geometry.kind), config.tolerance, scratch);
    for (ps_match *m = v->matches; m < v->matches + count; m++) {
        scratch[m - v->matches] = second->keypoints[m->j].sigma / first->keypoints[m->i].sigma;
        m->i = (int)first->tracks[m->i];
        m->j = (int)second->tracks[m->j];
    }
    verdict->zoom = ps_median(scratch, count);
    free(scratch);
    v->count = 0;
    return PS_OK;
}
