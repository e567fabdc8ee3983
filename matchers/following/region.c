/* A region is a grid of helper points. Each has fixed coordinates in the region, and templates that
 * are shifted into a picture with the shape that the pose gives them. The pose is the robust fit to
 * the places found (pose.c), in which the middle weighs most, since the rim of a box is often
 * background. A point's own template, the middle one, has the last word on its place.
 *
 * The coordinates never change, so a helper on the background, or on something that passes in
 * front, soon disagrees with the pose and loses its say. A helper has up to three templates:
 *
 *     first   cut when the region was chosen, and preferred, so that errors do not add up;
 *     recent  cut where the helper was found, once the view has worn its score down;
 *     trial   cut from the pose after the helper has failed. It may show an occluder, so it
 *             becomes the recent one only after it has moved with the region for a while. */
#include "matchers/following/region.h"

#include "matchers/alignment/flow.h"

enum { BOX_GRID = 7, POINT_GRID = 5, STEPS = 6, WIDENINGS = 4, TRIAL_FRAMES = 3 };

#define BOX_SAMPLES 56.f   /* along the side of a square box */
#define POINT_SAMPLES 32.f /* likewise, of a point's surroundings */
#define GRID_SHARE 0.8f    /* of the extent, that the helpers' centres cover */
#define MIN_SPACING 0.6f   /* in pixels */
#define FULL_SIZE 1000.f   /* in larger pictures a point's surroundings are larger too */
#define MIN_CONTRAST 1.5f  /* in greys; less may be noise */
#define MIN_SHARPNESS 0.06f
#define FIRM_SHARPNESS 0.12f /* with less, a template may slide along an edge */
#define FIRM_SLOPE                                                                                 \
    1.f /* greys a sample, in the weakest direction; with less, noise may move it                  \
         */
#define MIN_SCORE 0.7f
#define GOOD_SCORE 0.9f
#define FIRST_BONUS 0.04f /* a recent template must score this much more than the first */
#define SCORE_DROP 0.06f  /* from one frame to the next: something is coming in front */
#define TOLERANCE 1.2f    /* in samples, and in pixels at least */
#define FLOW_REACH 12.f   /* in samples */
#define MAX_CHANGE 0.25f
#define TRUST_RATE 0.06f
#define MIN_TRUST 0.15f
#define RENEWAL_SHARE 0.6f /* with less of the region seen, something may be coming in front */
#define SHARE_DROP 0.06f   /* likewise, with this much less than is usual */
#define SHARE_RATE 0.3f
#define TRIAL_SHARE                                                                                \
    0.35f                /* a box may change its form, so it starts trials even with this little   \
                          */
#define TRIAL_TRAVEL 3.f /* in tolerances */

typedef struct {
    ps_template template;
    float spacing; /* in the region's coordinates; 0 if there is no template */
} patch;

typedef struct {
    patch first, recent, trial;
    ps_point home;     /* in the region */
    ps_point place;    /* in the picture of the last update */
    ps_point trial_at; /* where the trial template was cut */
    float score;       /* at the last update, or -1 */
    float prior, trust;
    int trial_frames;
} helper;

struct ps_region {
    ps_extent extent;
    int count;
    int own;            /* the helper that lies on a point, or -1 for a box */
    float own_contrast; /* as it was first cut, however plain */
    float usual_share;
    helper helpers[];
};

int ps_region_create(ps_region **region, bool is_point, ps_error *error)
{
    const int count = is_point ? POINT_GRID * POINT_GRID : BOX_GRID * BOX_GRID;
    if (!(*region = ps_alloc(1, sizeof **region + count * sizeof(helper))))
        return PS_NO_MEMORY(error);
    (*region)->count = count;
    (*region)->own = is_point ? count / 2 : -1;
    return PS_OK;
}

void ps_region_destroy(ps_region *region)
{
    free(region);
}

static float spacing_at(const ps_region *r, const ps_warp *pose)
{
    return fmaxf(r->extent.spacing, MIN_SPACING / ps_warp_scale(pose));
}

static float tolerance_at(const ps_region *r, const ps_warp *pose)
{
    return TOLERANCE * fmaxf(1, r->extent.spacing * ps_warp_scale(pose));
}

static ps_warp warp_at(const ps_warp *pose, ps_point place, float spacing)
{
    return (ps_warp){place, ps_warp_vector(pose, (ps_point){spacing, 0}),
                     ps_warp_vector(pose, (ps_point){0, spacing})};
}

static bool is_inside(const ps_pyramid *pyramid, const ps_warp *warp)
{
    return ps_pyramid_holds(pyramid, warp->centre, 2 * ps_warp_scale(warp));
}

static bool cut_patch(const ps_region *r, int i, const ps_pyramid *pyramid, const ps_warp *pose,
                      ps_point place, patch *p)
{
    const float spacing = spacing_at(r, pose);
    const ps_warp warp = warp_at(pose, place, spacing);
    const bool usable = ps_template_cut(&p->template, pyramid, &warp, PS_SHIFT) &&
                        is_inside(pyramid, &warp) && p->template.contrast > MIN_CONTRAST &&
                        p->template.sharpness > (i == r->own ? FIRM_SHARPNESS : MIN_SHARPNESS);
    p->spacing = usable ? spacing : 0;
    return usable;
}

static bool is_firm(const patch *p)
{
    return p->spacing > 0 && p->template.sharpness > FIRM_SHARPNESS &&
           p->template.sharpness * p->template.contrast > FIRM_SLOPE;
}

void ps_region_cut(ps_region *r, const ps_pyramid *pyramid, const ps_warp *pose, ps_extent extent)
{
    const int side = r->own < 0 ? BOX_GRID : POINT_GRID;
    r->extent = extent;
    r->usual_share = 1;
    for (int i = 0; i < r->count; i++) {
        helper *h = &r->helpers[i];
        const int column = i % side, row = i / side;
        const float u = 2 * (float)column / (float)(side - 1) - 1,
                    v = 2 * (float)row / (float)(side - 1) - 1;
        h->home = (ps_point){GRID_SHARE * u * extent.half.x, GRID_SHARE * v * extent.half.y};
        h->place = ps_warp_point(pose, h->home);
        h->prior = i == r->own ? 2 : expf((r->own < 0 ? -1.5f : -0.7f) * (u * u + v * v));
        h->trust = 1;
        h->recent.spacing = h->trial.spacing = 0;
        h->score = cut_patch(r, i, pyramid, pose, h->place, &h->first) ? 1 : -1;
    }
    if (r->own >= 0)
        r->own_contrast = r->helpers[r->own].first.template.contrast;
}

ps_extent ps_region_choose(ps_region *r, const ps_pyramid *pyramid, ps_point centre, ps_point size)
{
    const ps_warp pose = ps_warp_upright(centre, 1);
    const float unit = fmaxf(1, (float)PS_MAX(pyramid->width, pyramid->height) / FULL_SIZE);
    ps_extent extent = {{POINT_SAMPLES / 2 * unit, POINT_SAMPLES / 2 * unit}, unit}, best = extent;
    if (r->own < 0)
        extent = (ps_extent){{size.x / 2, size.y / 2}, sqrtf(size.x * size.y) / BOX_SAMPLES};
    /* A wider box would take in what the user left out, so it must be nearly blank for that. */
    const float enough = r->own < 0 ? 0.2f : 0.45f;
    float most = -1;
    for (int k = 0; k <= WIDENINGS && most < enough * (float)r->count; k++) {
        ps_region_cut(r, pyramid, &pose, extent);
        float usable = 0;
        for (int i = 0; i < r->count; i++)
            usable += is_firm(&r->helpers[i].first) ? 1 : r->helpers[i].score > 0 ? 0.25f : 0;
        if (usable > most) {
            most = usable;
            best = extent;
        }
        extent = (ps_extent){{1.7f * extent.half.x, 1.7f * extent.half.y}, 1.7f * extent.spacing};
    }
    ps_region_cut(r, pyramid, &pose, best);
    return best;
}

static float align_patch(const patch *p, const ps_pyramid *pyramid, const ps_warp *pose,
                         ps_point *place)
{
    if (p->spacing == 0)
        return -1;
    ps_warp warp = warp_at(pose, *place, p->spacing);
    const float score = ps_align(&p->template, pyramid, &warp, STEPS);
    *place = warp.centre;
    return is_inside(pyramid, &warp) ? score : -1;
}

static float align_helper(const helper *h, const ps_pyramid *pyramid, const ps_warp *pose,
                          ps_point *place)
{
    ps_point other = *place;
    const float first = align_patch(&h->first, pyramid, pose, place);
    const float recent = first < GOOD_SCORE ? align_patch(&h->recent, pyramid, pose, &other) : -1;
    if (recent < first + FIRST_BONUS)
        return first;
    *place = other;
    return recent;
}

static float weight_of(const helper *h)
{
    const patch *p = h->recent.spacing > 0 ? &h->recent : &h->first;
    return h->prior * h->trust * (is_firm(p) ? 1 : p->spacing > 0 ? 0.3f : 0);
}

/* Fits the pose to the helpers that were aligned, and drops those that disagree. */
static void fit(const ps_region *r, ps_region_fit *s)
{
    ps_pose_pair pairs[PS_MAX_HELPERS];
    int count = 0;
    float total = 0, aligned = 0, agreeing = 0, sum = 0;
    for (int i = 0; i < r->count; i++) {
        const float weight = weight_of(&r->helpers[i]);
        total += weight;
        if (s->scores[i] > MIN_SCORE) {
            aligned += weight;
            pairs[count++] =
                (ps_pose_pair){r->helpers[i].home, s->places[i], weight * (s->scores[i] - 0.6f)};
        }
    }
    /* The less of the region there is to go by, the less its shape may change. */
    const float freedom = count ? fmaxf(aligned * aligned / (total * total), 0.05f) : 1;
    const float tolerance = tolerance_at(r, &s->pose),
                radius = sqrtf(r->extent.half.x * r->extent.half.y) * ps_warp_scale(&s->pose);
    ps_pose_fit(pairs, count,
                (ps_pose_limits){tolerance, radius / (2 * freedom), MAX_CHANGE * freedom},
                &s->pose);
    s->count = s->firm = 0;
    for (int i = 0; i < r->count; i++) {
        const helper *h = &r->helpers[i];
        if (s->scores[i] > MIN_SCORE &&
            ps_apart(s->places[i], ps_warp_point(&s->pose, h->home)) < tolerance) {
            s->count++;
            s->firm += is_firm(&h->first) || is_firm(&h->recent);
            agreeing += weight_of(h);
            sum += weight_of(h) * s->scores[i];
        } else {
            s->scores[i] = -1;
        }
    }
    s->share = s->count ? agreeing / total : 0;
    s->score = s->count ? sum / agreeing : 0;
}

/* For a point whose own template is missing or has failed. */
static bool is_uncovered(const ps_region *r, const ps_pyramid *pyramid, const ps_region_fit *s)
{
    const helper *own = &r->helpers[r->own];
    if (r->own_contrast < 2 * MIN_CONTRAST) {
        patch now;
        cut_patch(r, r->own, pyramid, &s->pose, s->pose.centre, &now);
        return now.template.contrast < 4 * MIN_CONTRAST;
    }
    /* An edge cannot be aligned, but it can be compared. */
    const patch *p = own->recent.spacing > 0 ? &own->recent : &own->first;
    ps_warp warp = warp_at(&s->pose, s->pose.centre, spacing_at(r, &s->pose));
    if (ps_align(&p->template, pyramid, &warp, 0) > MIN_SCORE)
        return true;
    const int around[] = {r->own - POINT_GRID, r->own - 1, r->own + 1, r->own + POINT_GRID};
    int seen = 0;
    for (int k = 0; k < PS_COUNT(around); k++)
        seen += s->scores[around[k]] > 0;
    return seen >= 3;
}

ps_region_fit ps_region_look(const ps_region *r, const ps_pyramid *previous,
                             const ps_pyramid *pyramid, const ps_warp *guess)
{
    ps_region_fit s = {.pose = *guess};
    const float spacing = spacing_at(r, guess) * ps_warp_scale(guess);
    for (int i = 0; i < r->count; i++) {
        const helper *h = &r->helpers[i];
        s.places[i] = ps_warp_point(guess, h->home);
        ps_point motion = ps_point_minus(s.places[i], h->place);
        /* One that failed in the last frame must not lead in this one. */
        const bool leads = !previous || h->score > 0;
        s.scores[i] = leads ? align_helper(h, pyramid, guess, &s.places[i]) : -1;
        if (!previous || !leads || s.scores[i] > GOOD_SCORE)
            continue;
        ps_flow(previous, pyramid, h->place, spacing, FLOW_REACH * spacing, &motion);
        ps_point place = ps_point_plus(h->place, motion);
        const float score = align_helper(h, pyramid, guess, &place);
        if (score > s.scores[i]) {
            s.scores[i] = score;
            s.places[i] = place;
        }
    }
    fit(r, &s);
    if (!s.count)
        return s;
    for (int i = 0; i < r->count; i++) {
        s.places[i] = ps_warp_point(&s.pose, r->helpers[i].home);
        s.scores[i] = align_helper(&r->helpers[i], pyramid, &s.pose, &s.places[i]);
    }
    fit(r, &s);
    if (r->own >= 0 && s.scores[r->own] > GOOD_SCORE && is_firm(&r->helpers[r->own].first))
        s.pose.centre = s.places[r->own];
    s.centre_seen = r->own >= 0 && (s.scores[r->own] > 0 || is_uncovered(r, pyramid, &s));
    return s;
}

static void run_trial(ps_region *r, int i, const ps_pyramid *pyramid, const ps_warp *pose)
{
    helper *h = &r->helpers[i];
    const ps_point expected = ps_warp_point(pose, h->home);
    const float tolerance = tolerance_at(r, pose);
    ps_point place = expected;
    if (align_patch(&h->trial, pyramid, pose, &place) < MIN_SCORE ||
        ps_apart(place, expected) > 0.7f * tolerance) {
        cut_patch(r, i, pyramid, pose, expected, &h->trial);
        h->trial_at = expected;
        h->trial_frames = 0;
        return;
    }
    h->trial_frames += h->trial_frames < TRIAL_FRAMES;
    if (h->trial_frames == TRIAL_FRAMES &&
        ps_apart(place, h->trial_at) > TRIAL_TRAVEL * tolerance) {
        h->recent = h->trial;
        h->trial.spacing = 0;
    }
}

bool ps_region_update(ps_region *r, const ps_pyramid *pyramid, const ps_region_fit *s)
{
    const bool renews = s->share > fmaxf(RENEWAL_SHARE, r->usual_share - SHARE_DROP) &&
                        (r->own < 0 || s->centre_seen);
    r->usual_share += SHARE_RATE * (s->share - r->usual_share);
    for (int i = 0; i < r->count; i++) {
        helper *h = &r->helpers[i];
        const float score = s->scores[i];
        patch renewed;
        if (score < 0 && (renews || (r->own < 0 && s->share > TRIAL_SHARE)))
            run_trial(r, i, pyramid, &s->pose);
        else
            h->trial.spacing = 0;
        if (renews && score > 0 && score < GOOD_SCORE && h->score > 0 &&
            score > h->score - SCORE_DROP &&
            cut_patch(r, i, pyramid, &s->pose, s->places[i], &renewed))
            h->recent = renewed;
        /* Slowly in an unclear view, or the background of a loose box would keep it so. */
        const float rate = renews || score > 0 ? TRUST_RATE : TRUST_RATE / 3;
        h->trust += rate * ((score > 0 ? 1 : MIN_TRUST) - h->trust);
        h->place = s->places[i];
        h->score = score;
    }
    return renews;
}

void ps_region_resume(ps_region *r, const ps_pyramid *pyramid, const ps_warp *pose, bool replaces)
{
    for (int i = 0; i < r->count; i++) {
        helper *h = &r->helpers[i];
        ps_point place = h->place = ps_warp_point(pose, h->home);
        h->score = align_helper(h, pyramid, pose, &place);
        if (h->score > MIN_SCORE && ps_apart(place, h->place) < tolerance_at(r, pose))
            continue;
        h->trust = MIN_TRUST;
        h->score = replaces && cut_patch(r, i, pyramid, pose, h->place, &h->recent) ? 1 : -1;
    }
}
