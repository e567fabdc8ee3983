/* A look resamples a window around the guess, so that the box always has the same cells in it, and
 * costs the same at any size. Four estimates then follow one another:
 *
 *  1. the filter and the colours give its place, and the evidence that it is there;
 *  2. the mean of its features gives its scale and aspect;
 *  3. as far as its patches move as one, their pose rules;
 *  4. unless that pose came from the first view, the colours draw its edges toward the object's,
 *     which undoes the drift of all that is learned along the way.
 *
 * A place takes the box's cells to the window's, both counted from their middles. */
#include "matchers/regions/box.h"

#include <string.h>

#include "matchers/limits.h"
#include "matchers/regions/colours.h"
#include "matchers/regions/shape.h"

enum { MIDDLE = PS_CELLS / 2, SIDE = PS_RESPONSE_SIDE, MIN_RIGID = 6, VARIATIONS = 4 };
enum { FIRST_STEPS = 20, STEPS = 2 }; /* of the filter, on a view that is given and on a sighting */

/* Learning. */
#define VARIED_TURN 0.25f /* of the copies of the first view */
#define VARIED_STRETCH 1.1f
#define RATE 0.03f         /* the share of a new frame in what is known */
#define FIRST_FRAMES 5.f   /* that a given view counts for */
#define LEARNING_DOUBT 1.f /* taken from the evidence, since a wrong lesson lasts */
#define WORN_SHARE 0.7f    /* of the patches; with less, the recent view is taken again */

/* The strength of a sighting is the filter's response and the colours' contrast. It is judged
 * beside the usual one, but a box that was lost must also stand out from chance. */
#define COLOUR_WEIGHT 0.3f
#define FIRST_PEAK 0.3f /* that is expected, until there is a usual strength */
#define MIN_STRENGTH 0.1f
#define LOST_STRENGTH 0.4f
#define CUT_STRENGTH 0.6f
#define EVEN_STRENGTH 0.45f /* of that, at which the odds are even */
#define STRENGTH_EVIDENCE 10.f
#define NEAR_SPREAD 1.25f /* of the prior on its place, in sides */
#define FAR_SPREAD 2.5f   /* likewise, once it is lost */

/* The shares of the patches from which their pose begins to rule, and wholly does a ramp later. */
#define FIRST_RULES 0.4f
#define RECENT_RULES 0.6f
#define RAMP 0.2f
#define RECENT_PULL 0.8f /* on the centre, which the filter would otherwise never mend */
#define EVEN_SHARE 0.3f
#define SHARE_EVIDENCE 12.f
#define RIGID_DOUBT 2.f
#define MAX_DISPUTE 1.5f /* in cells; patches further off are on something else */
#define RIGHTING 0.05f   /* in each frame, of a turn that no patches vouch for */

#define EDGE_PULL 0.15f
#define EDGE_SLACK 0.15f  /* in half sides: an edge that is so near is left alone */
#define MIN_CONTRAST 0.3f /* for colours to move an edge; twice this pulls fully */

struct ps_box {
    ps_point half; /* in the region's coordinates */
    ps_filter filter;
    ps_shape_model shape;
    ps_colours colours;
    ps_colour_edges edges; /* of the box as it was given, which may be loose or tight */
    float usual_strength;
    float usual_rigidity; /* the share of its patches that match the first view */
    float frames;         /* that it has learned from */
};

struct ps_box_room {
    ps_window window;
    ps_warp cells; /* from the window's cells, counted from its middle, to the picture */
    ps_filter_room filter;
    ps_colour_map colours;
    float response[SIDE][SIDE], scores[SIDE][SIDE];
    float strength; /* of the last look */
    bool rigid;     /* its patches had a say */
};

ps_box_room *ps_box_room_create(void)
{
    return ps_alloc(1, sizeof(ps_box_room));
}

ps_box *ps_box_create(void)
{
    return ps_alloc(1, sizeof(ps_box));
}

/* From cells, counted from the box's middle, to the picture. */
static ps_warp cells_of(const ps_box *box, const ps_matrix3 *pose)
{
    const ps_warp middle = ps_pose_middle(pose);
    const ps_point half = box->filter.half;
    return (ps_warp){middle.centre, ps_point_times(middle.across, box->half.x / half.x),
                     ps_point_times(middle.down, box->half.y / half.y)};
}

/* The rectangle that is nearest to those cells. */
static ps_matrix3 pose_of(const ps_box *box, const ps_warp *cells)
{
    const ps_point half = box->filter.half;
    const float width = ps_length(cells->across) * half.x / box->half.x,
                height = ps_length(cells->down) * half.y / box->half.y;
    ps_point along = {cells->across.x + cells->down.y, cells->across.y - cells->down.x};
    along = ps_point_times(along, 1 / ps_length(along));
    return ps_pose_of_warp(&(ps_warp){
        cells->centre, ps_point_times(along, width), {-along.y * height, along.x * height}});
}

static void open_window(const ps_box *box, ps_box_tools tools, const ps_region_picture *picture,
                        const ps_matrix3 *pose)
{
    ps_box_room *room = tools.room;
    room->cells = cells_of(box, pose);
    const ps_warp pixels = ps_warp_upright((ps_point){-MIDDLE, -MIDDLE}, 1.f / PS_CELL),
                  warp = ps_warp_then(&pixels, &room->cells);
    ps_window_cut(picture, &warp, room->window.rgb);
    ps_window_describe(&room->window, tools.maps);
    ps_filter_take(&room->filter, &room->window);
    ps_colours_map(&box->colours, room->window.rgb, &room->colours);
}

static ps_warp place_in_window(const ps_box *box, const ps_box_room *room, const ps_matrix3 *pose)
{
    const ps_warp cells = cells_of(box, pose), back = ps_warp_inverse(&room->cells);
    return ps_warp_then(&cells, &back);
}

static ps_point in_response(ps_point offset)
{
    return (ps_point){2 * (offset.x + MIDDLE), 2 * (offset.y + MIDDLE)};
}

static ps_point half_in_response(const ps_box *box, const ps_warp *place)
{
    return (ps_point){2 * box->filter.half.x * ps_length(place->across),
                      2 * box->filter.half.y * ps_length(place->down)};
}

static float contrast_at(const ps_box *box, const ps_box_room *room, const ps_warp *place)
{
    return ps_colours_contrast(&room->colours, in_response(place->centre),
                               half_in_response(box, place));
}

static ps_colour_edges edges_at(const ps_box *box, const ps_box_room *room, const ps_warp *place)
{
    return ps_colours_edges(&room->colours, in_response(place->centre),
                            half_in_response(box, place));
}

static void absorb(ps_box *box, ps_box_room *room, const ps_warp *place, float share, int steps)
{
    ps_filter_learn(&box->filter, &room->filter, place->centre, share, steps);
    ps_shape_learn(&box->shape, &box->filter, &room->window, place, share);
    ps_colours_learn(&box->colours, &room->colours, in_response(place->centre),
                     half_in_response(box, place), share);
}

/* One view says nothing of what will change, so the filter also sees it turned and stretched. The
 * view itself is left in hand. */
static void vary(ps_box *box, ps_box_tools tools, const ps_region_picture *picture,
                 const ps_matrix3 *pose)
{
    for (int k = 0; k < VARIATIONS; k++) {
        const float turn = k % 2 ? VARIED_TURN : -VARIED_TURN, c = cosf(turn), s = sinf(turn),
                    stretch = k / 2 ? VARIED_STRETCH : 1 / VARIED_STRETCH;
        const ps_matrix3 change = {{stretch * c, -s / stretch, 0, stretch * s, c / stretch, 0, 0, 0,
                                    1}},
                         varied = ps_matrix3_multiply(pose, &change);
        open_window(box, tools, picture, &varied);
        ps_filter_learn(&box->filter, &tools.room->filter, (ps_point){0, 0}, 1 / (float)(k + 2), 0);
    }
    open_window(box, tools, picture, pose);
}

static void teach(ps_box *box, ps_box_tools tools, const ps_region_picture *picture,
                  const ps_matrix3 *pose)
{
    ps_box_room *room = tools.room;
    const ps_warp place = ps_warp_upright((ps_point){0, 0}, 1);
    open_window(box, tools, picture, pose);
    if (box->frames > 0) {
        absorb(box, room, &place, 0.5f, FIRST_STEPS);
    } else {
        absorb(box, room, &place, 1, 0);
        vary(box, tools, picture, pose);
        ps_filter_learn(&box->filter, &room->filter, place.centre, 1.f / (VARIATIONS + 1),
                        FIRST_STEPS);
    }
    ps_colours_map(&box->colours, room->window.rgb, &room->colours);
    box->edges = edges_at(box, room, &place);
    box->usual_strength = FIRST_PEAK + COLOUR_WEIGHT * fmaxf(contrast_at(box, room, &place), 0);
    box->frames = 1;
}

void ps_box_start(ps_box *box, ps_box_tools tools, const ps_patches *patches)
{
    memset(box, 0, sizeof *box);
    box->half = patches->half;
    ps_filter_start(&box->filter, patches->half);
    for (const ps_view *view = patches->views; view < patches->views + PS_REGION_VIEWS; view++)
        if (view->picture.grey)
            teach(box, tools, &view->picture, &view->pose);
}

void ps_box_relearn(ps_box *box, ps_box_tools tools, const ps_patches *patches)
{
    const float strength = box->usual_strength, rigidity = box->usual_rigidity,
                frames = box->frames;
    ps_box_start(box, tools, patches);
    box->usual_strength = strength;
    box->usual_rigidity = rigidity;
    box->frames = frames;
}

void ps_box_resume(ps_box *box)
{
    box->usual_strength = CUT_STRENGTH;
    box->frames = 1 / RATE;
}

static float vertex(float before, float at, float after)
{
    const float curve = 2 * at - before - after;
    return curve > 0 ? ps_clampf((after - before) / (2 * curve), -1, 1) : 0;
}

/* Where the filter and the colours put the box, in cells. Returns the filter's response there. */
static float find_peak(const ps_box *box, ps_box_room *room, float spread, ps_point *offset)
{
    enum { RIM = 6 };
    float(*scores)[SIDE] = room->scores, priors[SIDE], best = 0;
    const ps_point half = ps_point_times(box->filter.half, 2);
    for (int i = 0; i < SIDE; i++) {
        const float away = ((float)i / 2 - MIDDLE) / (spread * PS_BOX_CELLS);
        priors[i] = i >= RIM && i < SIDE - RIM ? expf(-away * away / 2) : 0;
    }
    ps_filter_respond(&box->filter, &room->filter, room->response);
    int x = SIDE / 2, y = SIDE / 2;
    for (int v = RIM - 1; v <= SIDE - RIM; v++)
        for (int u = RIM - 1; u <= SIDE - RIM; u++) {
            scores[v][u] = room->response[v][u] +
                           COLOUR_WEIGHT * ps_colours_inside(&room->colours,
                                                             (ps_point){(float)u, (float)v}, half);
            if (priors[u] * priors[v] * scores[v][u] > best) {
                best = priors[u] * priors[v] * scores[v][u];
                x = u;
                y = v;
            }
        }
    *offset = (ps_point){
        ((float)x + vertex(scores[y][x - 1], scores[y][x], scores[y][x + 1])) / 2 - MIDDLE,
        ((float)y + vertex(scores[y - 1][x], scores[y][x], scores[y + 1][x])) / 2 - MIDDLE};
    return room->response[y][x];
}

static float ramp(float value, float from, float length)
{
    return ps_clampf((value - from) / length, 0, 1);
}

static ps_point toward(ps_point from, ps_point to, float share)
{
    return ps_point_plus(from, ps_point_times(ps_point_minus(to, from), share));
}

static void pull_edges(const ps_box *box, const ps_box_room *room, float pull, ps_warp *place)
{
    const ps_colour_edges edges = edges_at(box, room, place);
    float out[4];
    for (int k = 0; k < 4; k++) {
        const float off = edges.outward[k] - box->edges.outward[k];
        out[k] = pull * ramp(edges.contrast, MIN_CONTRAST, MIN_CONTRAST) *
                 (off - ps_clampf(off, -EDGE_SLACK, EDGE_SLACK)) / 2;
    }
    const ps_warp step = {
        {box->filter.half.x * (out[2] - out[0]), box->filter.half.y * (out[3] - out[1])},
        {1 + out[0] + out[2], 0},
        {0, 1 + out[1] + out[3]}};
    *place = ps_warp_then(&step, place);
}

static ps_warp righted(const ps_warp *cells, float share)
{
    const float turn = -share * atan2f(cells->across.y, cells->across.x), c = cosf(turn),
                s = sinf(turn);
    return ps_warp_after(&(ps_warp){cells->centre, {c, s}, {-s, c}}, cells);
}

/* Takes the place toward the patches' pose, and then toward the colours' edges. */
static void settle(const ps_box *box, ps_box_room *room, ps_warp place,
                   ps_region_sighting *sighting)
{
    const ps_patch_fit *fit = &sighting->fit;
    const ps_warp rigid = place_in_window(box, room, &fit->pose);
    const bool agree =
        fit->count >= MIN_RIGID && ps_apart(rigid.centre, place.centre) < MAX_DISPUTE;
    const float first = agree ? ramp(fit->first_share, FIRST_RULES, RAMP) : 0,
                rule = agree ? fmaxf(first, ramp(fit->share, RECENT_RULES, RAMP)) : 0;
    if ((room->rigid = rule > 0)) {
        place = (ps_warp){toward(place.centre, rigid.centre, first > 0 ? rule : RECENT_PULL * rule),
                          toward(place.across, rigid.across, rule),
                          toward(place.down, rigid.down, rule)};
        sighting->evidence =
            fmaxf(sighting->evidence, SHARE_EVIDENCE * (fit->first_share - EVEN_SHARE));
    }
    pull_edges(box, room, EDGE_PULL * (1 - first), &place);
    const ps_warp found = ps_warp_then(&place, &room->cells),
                  cells = righted(&found, RIGHTING * (1 - rule));
    sighting->pose = pose_of(box, &cells);
}

int ps_box_look(const ps_box *box, ps_box_tools tools, const ps_patches *patches,
                const ps_region_query *query, ps_region_sighting *sighting, ps_error *error)
{
    ps_box_room *room = tools.room;
    const ps_pyramid *now = query->picture->grey;
    open_window(box, tools, query->picture, &query->guess);
    ps_warp place = ps_warp_upright((ps_point){0, 0}, 1);
    const float peak = find_peak(box, room, query->last ? NEAR_SPREAD : FAR_SPREAD, &place.centre);
    ps_shape_fit(&box->shape, &room->window, &place);
    room->strength = peak + COLOUR_WEIGHT * contrast_at(box, room, &place);
    const float expected = fmaxf(box->usual_strength, query->after_cut ? CUT_STRENGTH
                                                      : query->last    ? 0
                                                                       : LOST_STRENGTH);
    sighting->evidence = STRENGTH_EVIDENCE * (room->strength / expected - EVEN_STRENGTH);

    ps_matrix3 guess = ps_pose_shifted(&query->guess, ps_warp_vector(&room->cells, place.centre));
    if (query->last)
        PS_TRY(ps_patches_flow(patches, query->last, query->last_pose, now, &guess, error));
    PS_TRY(ps_patches_fit(patches, now, &guess, &sighting->fit, error));
    /* A box that has always matched its first view, and now does not, is likely to be covered. */
    sighting->evidence -= RIGID_DOUBT * fmaxf(box->usual_rigidity - sighting->fit.first_share, 0);
    settle(box, room, place, sighting);
    return PS_OK;
}

int ps_box_learn(ps_box *box, ps_box_tools tools, ps_patches *patches,
                 const ps_region_picture *picture, const ps_region_sighting *sighting,
                 ps_error *error)
{
    ps_box_room *room = tools.room;
    const ps_patch_fit *fit = &sighting->fit;
    const ps_warp place = place_in_window(box, room, &sighting->pose);
    const float sure = ps_chance_of(sighting->evidence - LEARNING_DOUBT);
    box->frames++;
    absorb(box, room, &place, sure * fmaxf(RATE, 1 / (box->frames + FIRST_FRAMES)),
           sure > 0.5f ? STEPS : 0);
    box->usual_strength +=
        fmaxf(sure * RATE, 1 / (box->frames + 2)) * (room->strength - box->usual_strength);
    box->usual_strength = fmaxf(box->usual_strength, MIN_STRENGTH);
    box->usual_rigidity += RATE * (fit->first_share - box->usual_rigidity);
    if (ps_chance_of(sighting->evidence) > PS_CLEAR_CONFIDENCE &&
        (fit->share < WORN_SHARE || fit->score < PS_UNCHANGED_SCORE))
        return ps_patches_renew(patches, picture, &sighting->pose, NULL, error);
    if (room->rigid)
        ps_patches_amend(patches, PS_RECENT_VIEW, &fit->pose, &sighting->pose);
    return PS_OK;
}
