/* A change of view or of tone that the descriptor cannot bear is undone by simulation, in rounds of
 * rising cost, until one succeeds (after Mishkin, Matas and Perdoch, 2015). A round has three
 * steps.
 *
 *  1. Propose. Each picture is drawn in a family of views. Each view of the one is matched with
 * each of the other, and the affine maps that most matches agree on are the proposals.
 *  2. Confirm. Both pictures are drawn again, so that they would look alike if a proposal were
 *     right, and are matched with upright patches. A few matches agree by chance in one of several
 *     hundred pairs of views, but only a true map brings more.
 *  3. Grow. The first picture's own keypoints are aligned between those two drawings, where tones
 *     and blur are alike. The links then grow on in the original pictures, which decide the
 * geometry. */
#include "matchers/simulation/hard_pairs.h"

#include <string.h>

#include "matchers/simulation/simulator.h"

enum {
    MAX_KEYPOINTS = 1000, /* of a view, since the views' matches cost the square of that */
    PROPOSALS = 2,        /* that a round tries */
    PROPOSING_SPOTS = 3,  /* which any affine map fits, but not their turns and zooms */
    CONFIRMING_SPOTS = 12,
    LEAST_FOUND = 8 /* of the confirming matches, that growth must keep */
};

#define EDGE_PIXELS 200000.f /* in a picture of edges; finer ones differ between sensors */
#define BORNE_TILT 1.5f      /* which costs the descriptor little, and so needs no simulation */

enum { PLAIN, NEGATIVE, UPRIGHT_EDGES, EDGES, TILTED, STEEP, FAMILIES, MAX_DIRECTIONS = 14 };

/* The steeper a tilt, the more a turn of its direction changes the view. */
static const struct {
    ps_tone tone;
    bool upright;
    float tilt;
    int directions;
} families[FAMILIES] = {[PLAIN] = {PS_TONE_PLAIN, false, 1, 1},
                        [NEGATIVE] = {PS_TONE_NEGATIVE, false, 1, 1},
                        [UPRIGHT_EDGES] = {PS_TONE_EDGES, true, 1, 1},
                        [EDGES] = {PS_TONE_EDGES, false, 1, 1},
                        [TILTED] = {PS_TONE_PLAIN, false, 2.5f, 6},
                        [STEEP] = {PS_TONE_PLAIN, false, 6, MAX_DIRECTIONS}};

/* Each pair has a family of the first picture and one of the second. */
static const struct {
    int count, pairs[5][2];
} rounds[] = {
    {2, {{PLAIN, PLAIN}, {PLAIN, NEGATIVE}}},
    {2, {{UPRIGHT_EDGES, UPRIGHT_EDGES}, {EDGES, EDGES}}},
    {3, {{PLAIN, TILTED}, {TILTED, PLAIN}, {TILTED, TILTED}}},
    {5, {{PLAIN, STEEP}, {STEEP, PLAIN}, {TILTED, STEEP}, {STEEP, TILTED}, {STEEP, STEEP}}}};

/* The views of one picture, which are made when a round first needs them. */
typedef struct {
    int64_t number;
    bool made[FAMILIES];
    ps_simulated_view views[FAMILIES][MAX_DIRECTIONS];
} picture_views;

typedef struct {
    ps_consensus consensus;
    ps_tone tone; /* of the second picture */
} proposal;

struct ps_hard_matcher {
    ps_simulator simulator;
    picture_views pictures[2];
    ps_simulated_view rectified[2];
    ps_pyramid pyramids[2]; /* of those */
    ps_bytes keypoints;
    ps_field grown;
};

int ps_hard_matcher_create(ps_hard_matcher **out, const ps_matcher_setup *matcher,
                           const ps_detector_config *detector, int patch_side, ps_error *error)
{
    ps_hard_matcher *m = ps_alloc(1, sizeof *m);
    if (!m)
        return PS_NO_MEMORY(error);
    m->simulator = (ps_simulator){*matcher, *detector, .patch_side = patch_side};
    m->simulator.detector.keypoints = PS_MIN(detector->keypoints, MAX_KEYPOINTS);
    m->simulator.detector.orientations = 1;
    *out = m;
    return PS_OK;
}

void ps_hard_matcher_destroy(ps_hard_matcher *m)
{
    if (!m)
        return;
    for (int side = 0; side < 2; side++) {
        for (int f = 0; f < FAMILIES; f++)
            for (int k = 0; k < families[f].directions; k++)
                ps_held_features_free(&m->pictures[side].views[f][k].features);
        ps_held_features_free(&m->rectified[side].features);
        ps_pyramid_free(&m->pyramids[side]);
    }
    ps_simulator_free(&m->simulator);
    ps_bytes_free(&m->keypoints);
    ps_field_free(&m->grown);
    free(m);
}

void ps_hard_matcher_forget(ps_hard_matcher *m)
{
    for (int side = 0; m && side < 2; side++)
        memset(m->pictures[side].made, 0, sizeof m->pictures[side].made);
}

static const ps_pyramid *picture_of(const ps_hard_pair *pair, int side)
{
    return side ? pair->growth.second.pyramid : pair->growth.first.pyramid;
}

/* The least size of a view's pixel, in those of the picture. */
static float step_for(const ps_pyramid *picture, ps_tone tone)
{
    const float area = (float)picture->width * (float)picture->height;
    return fmaxf(picture->pixel, tone == PS_TONE_EDGES ? sqrtf(area / EDGE_PIXELS) : 1);
}

static int make_family(ps_hard_matcher *m, const ps_hard_pair *pair, int side, int family,
                       ps_error *error)
{
    picture_views *own = &m->pictures[side];
    if (own->made[family])
        return PS_OK;
    const ps_pyramid *picture = picture_of(pair, side);
    const float tilt = families[family].tilt, step = step_for(picture, families[family].tone);
    PS_TRY(ps_simulator_prepare(&m->simulator, fminf(1, BORNE_TILT / tilt), tilt, error));
    for (int k = 0; k < families[family].directions; k++) {
        const float angle = PS_PI * (float)k / (float)families[family].directions,
                    c = step * cosf(angle), s = step * sinf(angle);
        ps_simulated_view *view = &own->views[family][k];
        view->window = ps_window_around(picture, &(ps_warp){{0, 0}, {c, s}, {-s * tilt, c * tilt}});
        view->tone = families[family].tone;
        view->upright = families[family].upright;
        PS_TRY(ps_simulate(&m->simulator, picture, view, error));
    }
    own->made[family] = true;
    return PS_OK;
}

static void rank(proposal best[PROPOSALS], proposal next)
{
    for (int k = 0; k < PROPOSALS; k++)
        if (next.consensus.spots > best[k].consensus.spots) {
            const proposal displaced = best[k];
            best[k] = next;
            next = displaced;
        }
}

static int propose(ps_hard_matcher *m, const ps_hard_pair *pair, const int family[2],
                   proposal best[PROPOSALS], ps_error *error)
{
    for (int side = 0; side < 2; side++)
        PS_TRY(make_family(m, pair, side, family[side], error));
    const bool tilted = families[family[0]].tilt * families[family[1]].tilt > 1;
    for (int a = 0; a < families[family[0]].directions; a++)
        for (int b = 0; b < families[family[1]].directions; b++) {
            proposal next = {.tone = families[family[1]].tone};
            PS_TRY(ps_find_consensus(&m->simulator, &m->pictures[0].views[family[0]][a],
                                     &m->pictures[1].views[family[1]][b], &next.consensus, error));
            /* Or else a caption would be proposed by every two views that are tilted alike. */
            if (!tilted || ps_warp_tilt(&next.consensus.map) > BORNE_TILT)
                rank(best, next);
        }
    return PS_OK;
}

/* Draws both pictures as the proposal says, and replaces it by what their matches agree on. */
static int rectify(ps_hard_matcher *m, const ps_hard_pair *pair, proposal *p, ps_error *error)
{
    const ps_pyramid *pictures[2] = {picture_of(pair, 0), picture_of(pair, 1)};
    const float steps[2] = {step_for(pictures[0], p->tone), step_for(pictures[1], p->tone)};
    ps_window windows[2];
    p->consensus.spots = 0;
    if (!ps_windows_in_common(pictures, &p->consensus.map, steps, windows))
        return PS_OK;
    PS_TRY(ps_simulator_prepare(&m->simulator, 1, 1, error));
    for (int side = 0; side < 2; side++) {
        ps_simulated_view *view = &m->rectified[side];
        view->window = windows[side];
        view->tone = !side && p->tone == PS_TONE_NEGATIVE ? PS_TONE_PLAIN : p->tone;
        view->upright = true;
        PS_TRY(ps_simulate(&m->simulator, pictures[side], view, error));
        PS_TRY(ps_pyramid_build(&m->pyramids[side], &m->simulator.rendering.picture, 1,
                                m->simulator.matcher.arithmetic.isa, error));
    }
    return ps_find_consensus(&m->simulator, &m->rectified[0], &m->rectified[1], &p->consensus,
                             error);
}

/* Overlays are told before growth, whose few chance links would seem to spread one over the scene.
 * The map says whether a spot has moved more exactly than its keypoints do. */
static int spots_of_scene(ps_hard_matcher *m, const ps_growth *original, const ps_warp *map,
                          ps_error *error)
{
    const ps_field *spots = &m->simulator.field;
    PS_TRY(ps_field_reserve(&m->grown, spots->count, error));
    for (m->grown.count = 0; m->grown.count < spots->count; m->grown.count++) {
        const ps_link *spot = &spots->links[m->grown.count];
        const ps_warp then = ps_warp_upright(ps_warp_point(&m->rectified[0].window.map, spot->from),
                                             1),
                      now = ps_map_after(map, &then);
        m->grown.links[m->grown.count] = ps_link_between(&then, &now, 1, 0);
    }
    PS_TRY(ps_field_index(&m->grown, error));
    PS_TRY(ps_drop_overlays(&m->grown, &original->first, original->config.tolerance, error));
    return m->grown.count;
}

/* Grows the matches of the rectified views. The points of the first are its own keypoints, and
 * after them those of the original picture. */
static int grow_rectified(ps_hard_matcher *m, const ps_growth *original, ps_error *error)
{
    const ps_held_features *first = &m->rectified[0].features, *second = &m->rectified[1].features;
    const ps_warp into_view = ps_map_inverse(&m->rectified[0].window.map);
    const int count = first->count + original->first.count;
    m->keypoints.size = 0;
    ps_keypoint *keypoints = ps_bytes_extend(&m->keypoints, count * sizeof *keypoints);
    if (!keypoints)
        return PS_NO_MEMORY(error);
    memcpy(keypoints, first->keypoints, first->count * sizeof *keypoints);
    for (int i = 0; i < original->first.count; i++) {
        const ps_keypoint *key = &original->first.keypoints[i];
        const ps_point at = ps_warp_point(&into_view, (ps_point){key->x, key->y});
        keypoints[first->count + i] =
            (ps_keypoint){at.x, at.y, .sigma = key->sigma * ps_warp_scale(&into_view)};
    }
    const ps_matcher_config *user = &m->simulator.matcher.config;
    const ps_growth job = {
        {&m->pyramids[0], keypoints, count},
        {&m->pyramids[1], second->keypoints, second->count},
        (const ps_match *)m->simulator.candidates.data,
        m->simulator.candidate_count,
        {ps_geometry_is_planar(user->geometry) ? PS_GEOMETRY_HOMOGRAPHY : PS_GEOMETRY_AUTO,
         user->min_inliers, .tolerance = user->tolerance},
        original->seed,
        .least_found = LEAST_FOUND};
    ps_geometry geometry;
    m->grown.count = 0;
    return ps_grow_matches(&job, &m->grown, &geometry, error);
}

/* Keeps the links of the original keypoints, and takes them back to the original pictures. */
static int undo_rectification(ps_hard_matcher *m, const ps_growth *original, ps_error *error)
{
    const ps_warp into_view = ps_map_inverse(&m->rectified[0].window.map);
    for (ps_link *link = m->grown.links; link < m->grown.links + m->grown.count; link++) {
        const int i = link->index - m->rectified[0].features.count;
        if (!(link->kept = i >= 0 && ps_pyramid_holds(&m->pyramids[0], link->from, 0)))
            continue;
        const ps_keypoint *key = &original->first.keypoints[i];
        const ps_warp then = ps_warp_upright((ps_point){key->x, key->y}, 1),
                      in_view = ps_warp_after(&link->to, &into_view),
                      now = ps_map_after(&m->rectified[1].window.map, &in_view);
        *link = ps_link_between(&then, &now, link->score, i);
        link->grown = true;
        link->kept = ps_pyramid_holds(original->second.pyramid, now.centre, 0);
    }
    return ps_field_thin(&m->grown, error);
}

/* Returns whether the proposal holds, and then leaves its links in `grown`. */
static int confirm(ps_hard_matcher *m, const ps_hard_pair *pair, proposal p, ps_geometry *geometry,
                   ps_error *error)
{
    /* A map from a few matches holds only near them, but each better one reaches further. */
    int before;
    do {
        before = p.consensus.spots;
        PS_TRY(rectify(m, pair, &p, error));
    } while (p.consensus.spots > before && p.consensus.spots < 2 * CONFIRMING_SPOTS);
    if (p.consensus.spots < CONFIRMING_SPOTS)
        return false;
    const int spots = spots_of_scene(m, &pair->growth, &p.consensus.map, error);
    if (spots < CONFIRMING_SPOTS)
        return PS_MIN(spots, PS_OK);
    PS_TRY(grow_rectified(m, &pair->growth, error));
    PS_TRY(undo_rectification(m, &pair->growth, error));
    ps_growth job = pair->growth;
    job.candidate_count = 0;
    PS_TRY(ps_grow_matches(&job, &m->grown, geometry, error));
    return m->grown.count >= job.config.min_inliers;
}

/* In a series of photographs, the second of one pair is the first of the next. */
static void keep_known_views(ps_hard_matcher *m, const int64_t numbers[2])
{
    if (m->pictures[1].number == numbers[0]) {
        const picture_views last = m->pictures[1];
        m->pictures[1] = m->pictures[0];
        m->pictures[0] = last;
    }
    for (int side = 0; side < 2; side++) {
        if (m->pictures[side].number != numbers[side])
            memset(m->pictures[side].made, 0, sizeof m->pictures[side].made);
        m->pictures[side].number = numbers[side];
    }
}

static int hand_over(const ps_field *grown, ps_field *field, ps_error *error)
{
    PS_TRY(ps_field_reserve(field, grown->count, error));
    for (field->count = 0; field->count < grown->count; field->count++) {
        field->links[field->count] = grown->links[field->count];
        field->links[field->count].tracked = false; /* it only stood for being known */
    }
    return ps_field_index(field, error);
}

int ps_match_hard_pair(ps_hard_matcher *m, const ps_hard_pair *pair, ps_field *field,
                       ps_geometry *geometry, ps_error *error)
{
    const int needed = pair->growth.config.min_inliers;
    if (field->count >= needed ||
        PS_MIN(pair->growth.first.count, pair->growth.second.count) < needed)
        return PS_OK;
    keep_known_views(m, pair->numbers);
    m->simulator.describer = pair->describer;
    m->simulator.ranking = pair->ranking;
    m->simulator.mask = pair->mask;
    for (int r = 0; r < PS_COUNT(rounds); r++) {
        proposal best[PROPOSALS] = {0};
        for (int k = 0; k < rounds[r].count; k++)
            PS_TRY(propose(m, pair, rounds[r].pairs[k], best, error));
        for (int k = 0; k < PROPOSALS && best[k].consensus.spots >= PROPOSING_SPOTS; k++) {
            ps_geometry found;
            const int holds = confirm(m, pair, best[k], &found, error);
            PS_TRY(holds);
            if (holds) {
                *geometry = found;
                return hand_over(&m->grown, field, error);
            }
        }
    }
    return PS_OK;
}
