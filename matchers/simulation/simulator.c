/* Two views that undo most of the change between two pictures differ by little more than a turn and
 * a zoom, which a match's two keypoints tell. So a match counts only if its neighbours have moved
 * as it says, if it fits the affine map that most of those do, and if it turns and zooms as that
 * map does. Such matches are counted by their spots, since one corner or letter has several. */
#include "matchers/simulation/simulator.h"

#include "matchers/alignment/overlays.h"
#include "matchers/limits.h"

enum { NEIGHBOURS = 40, LEAST_FITTING = 4 };

#define TOLERANCE 3.f   /* pixels of a view; wide, since an affine map leaves out perspective */
#define MAX_TILT 3.f    /* between two views, beyond which the descriptor finds nothing true */
#define MAX_CHANGE 0.6f /* between a match's turn and zoom and the map, relative to their size */
#define RIM 2.f         /* sigmas from a picture's border, within which a keypoint is of that */

void ps_simulator_free(ps_simulator *s)
{
    ps_extractor_close(&s->extractor);
    ps_rendering_free(&s->rendering);
    ps_search_destroy(s->search);
    ps_bytes_free(&s->patches);
    ps_bytes_free(&s->candidates);
    ps_field_free(&s->field);
}

int ps_simulator_prepare(ps_simulator *s, float share, float tilt, ps_error *error)
{
    ps_detector_config config = s->detector;
    config.keypoints = (int)ceilf(share * (float)config.keypoints);
    config.double_below = (int)((float)config.double_below / tilt); /* as the picture itself is */
    ps_extractor_close(&s->extractor);
    return ps_extractor_open(&s->extractor, &config, s->matcher.arithmetic.isa, error);
}

/* Whether a view's keypoint is of the picture, and not of its border or of what is masked. */
static bool is_of_picture(const ps_simulator *s, const ps_pyramid *picture, const ps_warp *map,
                          const ps_keypoint *key)
{
    const ps_point at = ps_warp_point(map, (ps_point){key->x, key->y}),
                   sigmas = {key->sigma * hypotf(map->across.x, map->down.x),
                             key->sigma * hypotf(map->across.y, map->down.y)},
                   reach = {RIM * sigmas.x, RIM * sigmas.y};
    return ps_pyramid_holds(picture, ps_point_minus(at, reach), 0) &&
           ps_pyramid_holds(picture, ps_point_plus(at, reach), 0) &&
           !ps_is_masked(s->mask, s->detector.mask_margin, picture,
                         &(ps_keypoint){at.x, at.y, .sigma = fminf(sigmas.x, sigmas.y)});
}

int ps_simulate(ps_simulator *s, const ps_pyramid *picture, ps_simulated_view *view,
                ps_error *error)
{
    ps_held_features *f = &view->features;
    ps_features found = {0};
    PS_TRY(ps_render(&s->rendering, picture, &view->window, view->tone, error));
    PS_TRY(found.count = ps_extractor_detect(&s->extractor, &s->rendering.picture, NULL, s->ranking,
                                             &found.keypoints, error));
    PS_TRY(ps_features_hold(f, &found, ps_descriptor_size(s->matcher.type), 0, error));
    f->count = 0;
    for (const ps_keypoint *key = found.keypoints; key < found.keypoints + found.count; key++)
        if (is_of_picture(s, picture, &view->window.map, key)) {
            f->keypoints[f->count] = *key;
            f->keypoints[f->count++].angle = view->upright ? 0 : key->angle;
        }
    s->patches.size = 0;
    uint8_t *patches =
        ps_bytes_extend(&s->patches, (size_t)f->count * s->patch_side * s->patch_side);
    if (!patches)
        return PS_NO_MEMORY(error);
    ps_cut_patches(s->extractor.space, f->keypoints, f->count, s->patch_side, patches);
    ps_describe(s->describer, patches, f->count, f->descriptors);
    return PS_OK;
}

static int link_candidates(ps_simulator *s, const ps_held_features *first,
                           const ps_held_features *second, ps_error *error)
{
    const ps_arithmetic arithmetic = s->matcher.arithmetic;
    if (!s->search)
        PS_TRY(ps_search_create(&s->search, s->matcher.type, arithmetic.isa,
                                arithmetic.precision == PS_PRECISION_INT8, error));
    s->candidates.size = 0;
    ps_match *matches = ps_bytes_extend(&s->candidates, (second->count + 1) * sizeof *matches);
    if (!matches)
        return PS_NO_MEMORY(error);
    const int count =
        ps_search_mutual(s->search, first->descriptors, first->count, second->descriptors,
                         second->count, s->matcher.config.ratio, matches, error);
    PS_TRY(count);
    PS_TRY(ps_field_reserve(&s->field, count, error));
    for (int k = 0; k < count; k++) {
        const ps_warp a = ps_warp_of(&first->keypoints[matches[k].i]),
                      b = ps_warp_of(&second->keypoints[matches[k].j]);
        s->field.links[k] = (ps_link){a.centre, ps_warp_between(&a, &b),
                                      .score = -matches[k].distance, .index = matches[k].i};
    }
    s->field.count = s->candidate_count = count;
    return PS_OK;
}

static bool turns_as(const ps_link *link, const ps_warp *map)
{
    return ps_apart(link->to.across, map->across) + ps_apart(link->to.down, map->down) <
           MAX_CHANGE * (ps_length(map->across) + ps_length(map->down));
}

static int keep_spots(ps_field *field, const ps_keypoint *keypoints, const ps_warp *map,
                      ps_error *error)
{
    for (ps_link *link = field->links; link < field->links + field->count; link++) {
        link->kept = link->kept && turns_as(link, map);
        for (const ps_link *other = field->links; link->kept && other < link; other++)
            link->kept =
                !other->kept || ps_apart(link->from, other->from) >
                                    keypoints[link->index].sigma + keypoints[other->index].sigma;
    }
    return ps_field_thin(field, error);
}

int ps_find_consensus(ps_simulator *s, const ps_simulated_view *first,
                      const ps_simulated_view *second, ps_consensus *consensus, ps_error *error)
{
    const ps_matcher_config config = {PS_GEOMETRY_AFFINE, LEAST_FITTING, .tolerance = TOLERANCE};
    ps_geometry fitted;
    *consensus = (ps_consensus){0};
    PS_TRY(link_candidates(s, &first->features, &second->features, error));
    PS_TRY(ps_field_keep_supported(&s->field, 0, PS_SUPPORTERS, NEIGHBOURS, TOLERANCE, error));
    PS_TRY(ps_field_fit(&s->field, &config, s->matcher.seed, &fitted, error));
    if (!fitted.kind)
        return PS_OK;
    const ps_warp between = ps_homography_near(&fitted, (ps_point){0, 0}),
                  into_first = ps_map_inverse(&first->window.map),
                  to_second = ps_map_after(&between, &into_first);
    if (!(ps_warp_tilt(&between) < MAX_TILT))
        return PS_OK;
    PS_TRY(keep_spots(&s->field, first->features.keypoints, &between, error));
    *consensus = (ps_consensus){s->field.count, ps_map_after(&second->window.map, &to_second)};
    return PS_OK;
}
