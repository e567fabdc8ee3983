/* A target is a region (region.c) with a pose. In each frame the pose is moved by the scene's
 * motion and by the target's own velocity, and the region is looked for there. If that fails, the
 * target is lost: the same prediction carries it on, and other guesses are tried (search.c), first
 * near the prediction and then over the picture, one tile a frame.
 *
 * The less a guess owes to the last frame, the more chances there are of a false match, and the
 * more of the region must confirm it. A target that had a twin when it was lost, such as a corner
 * of a chessboard, is taken back only where it is predicted. */
#include "matchers/following/follower.h"

#include <string.h>

enum {
    NEAR_REACH = 6,  /* steps of a search, each way */
    TILE_REACH = 20, /* likewise */
    TWIN_REACH = 40,
    MAX_TILES = 256,   /* in one frame */
    WORN_FRAMES = 4,   /* in a row, before the overview is cut again */
    COAST_FRAMES = 60, /* for which a lost target keeps its velocity */
};

#define VELOCITY_RATE 0.5f
#define MOST 0.6f        /* of a region; a pose that rests on less may be out of shape */
#define FULL_VIEW 0.8f   /* the share of a region that shows that nothing is in front of it */
#define WORN_SCORE 0.85f /* of an overview that is due to be cut again */

/* What a sighting must have to be believed. */
typedef struct {
    int count, firm;
    float share, score;
} evidence;

static const evidence to_continue = {3, 0, 0.2f, 0.75f}; /* from the last frame */
static const evidence to_return = {6, 3, 0.4f, 0.85f};   /* where it is predicted */
static const evidence to_stray = {14, 5, 0.45f, 0.88f};  /* near there */
static const evidence to_jump = {10, 5, 0.6f, 0.9f};     /* anywhere, after a cut */
static const evidence to_defy = {14, 6, 0.75f, 0.95f};   /* anywhere, against the scene's motion */

typedef struct {
    ps_target asked;
    ps_region *region;
    ps_overview overview;
    int worn_frames;
    ps_nearby_tracks nearby;
    ps_warp resting; /* the pose if only the scene has moved since most of it was last seen */
} target;

struct ps_follower {
    int count;
    ps_isa isa;
    target *targets;
    ps_target_state *states;
    size_t target_capacity, state_capacity;
    ps_pyramid thumbnail;

    /* Of the frame being pushed. */
    const ps_follower_frame *frame;
    ps_warp scene;
    bool adjacent; /* the previous frame is the one before it in a video */
    bool related;  /* and the scene's motion from there is known */
};

int ps_follower_add(ps_follower *f, const ps_target *asked, ps_error *error)
{
    const size_t count = (size_t)f->count + 1;
    if (!ps_grow(&f->targets, &f->target_capacity, count, sizeof *f->targets) ||
        !ps_grow(&f->states, &f->state_capacity, count, sizeof *f->states))
        return PS_NO_MEMORY(error);
    target *t = &f->targets[f->count];
    *t = (target){.asked = *asked};
    f->states[f->count] = (ps_target_state){.phase = PS_TARGET_WAITING};
    PS_TRY(ps_region_create(&t->region, !ps_target_is_box(asked), error));
    f->count++;
    return PS_OK;
}

int ps_follower_create(ps_follower **out, ps_isa isa, ps_error *error)
{
    if (!(*out = ps_alloc(1, sizeof **out)))
        return PS_NO_MEMORY(error);
    (*out)->isa = isa;
    return PS_OK;
}

void ps_follower_destroy(ps_follower *f)
{
    if (!f)
        return;
    for (int i = 0; i < f->count; i++)
        ps_region_destroy(f->targets[i].region);
    free(f->targets);
    free(f->states);
    ps_pyramid_free(&f->thumbnail);
    free(f);
}

const ps_target_state *ps_follower_states(const ps_follower *f)
{
    return f->states;
}

static void keep_look(const ps_follower *f, target *t, ps_target_state *state)
{
    t->worn_frames = 0;
    ps_overview_cut(&t->overview, f->frame->now, &state->pose, state->extent);
    ps_target_keep_thumbnail(state, &f->frame->picture);
}

static int start(const ps_follower *f, target *t, ps_target_state *state, ps_error *error)
{
    const ps_point centre = ps_target_centre(&t->asked);
    PS_TRY(ps_target_check(&t->asked, &f->frame->picture, f->frame->number, error));
    state->phase = PS_TARGET_VISIBLE;
    state->pose = t->resting = ps_warp_upright(centre, 1);
    state->extent = ps_region_choose(t->region, f->frame->now, centre, t->asked.size);
    keep_look(f, t, state);
    ps_nearby_note(&t->nearby, &f->frame->points, &state->pose);
    return PS_OK;
}

static bool shows(const ps_region_fit *s, evidence needed)
{
    return s->count >= needed.count && s->firm >= needed.firm && s->share >= needed.share &&
           s->score >= needed.score && ps_pose_is_sound(&s->pose);
}

static bool is_at(const ps_follower *f, const target *t, const ps_warp *guess, evidence needed,
                  ps_region_fit *s)
{
    *s = ps_region_look(t->region, NULL, f->frame->now, guess);
    return shows(s, needed);
}

/* Counts the distinct places around a pose that show the target, and keeps the first in `best`. */
static int search(const target *t, const ps_pyramid *pyramid, const ps_warp *pose, int reach,
                  evidence needed, int found, ps_region_fit *best)
{
    ps_warp guesses[PS_SEARCH_GUESSES];
    const int count = ps_overview_search(&t->overview, pyramid, pose, reach, guesses);
    for (int k = 0; k < count && found < 2; k++) {
        const ps_region_fit s = ps_region_look(t->region, NULL, pyramid, &guesses[k]);
        if (!shows(&s, needed))
            continue;
        if (!found)
            *best = s;
        found += !found ||
                 ps_apart(s.pose.centre, best->pose.centre) > ps_overview_step(&t->overview, pose);
    }
    return found;
}

static bool search_tiles(const ps_follower *f, const target *t, const ps_target_state *state,
                         ps_region_fit *s)
{
    ps_warp pose = state->pose;
    const float side = (2 * TILE_REACH + 1) * ps_overview_step(&t->overview, &pose);
    const int columns = 1 + (int)((float)f->frame->now->width / side),
              tiles = columns * (1 + (int)((float)f->frame->now->height / side)),
              count = f->adjacent ? 1 : PS_MIN(tiles, MAX_TILES);
    int found = 0;
    for (int k = 0; k < count && found < 2; k++) {
        const int tile = (int)((f->frame->number + k) % tiles), row = tile / columns;
        pose.centre =
            (ps_point){((float)(tile % columns) + 0.5f) * side, ((float)row + 0.5f) * side};
        found = search(t, f->frame->now, &pose, TILE_REACH, state->has_cut ? to_jump : to_defy,
                       found, s);
    }
    return found == 1;
}

static bool find_again(const ps_follower *f, const target *t, const ps_target_state *state,
                       ps_region_fit *s)
{
    const evidence predicted = f->related ? to_return : to_jump;
    /* A point has too few helpers to be believed on a part of them. */
    const evidence nearby = ps_target_is_box(&t->asked) && !state->has_cut ? to_stray : to_jump;
    if (is_at(f, t, &state->pose, predicted, s) || is_at(f, t, &t->resting, predicted, s))
        return true;
    if (!state->has_twin && search(t, f->frame->now, &state->pose, NEAR_REACH,
                                   state->missed ? nearby : predicted, 0, s) == 1)
        return true;
    if (!state->has_twin && state->missed &&
        search(t, f->frame->now, &t->resting, NEAR_REACH, nearby, 0, s) == 1)
        return true;
    ps_warp guess = state->pose;
    if (ps_nearby_guess(&t->nearby, &f->frame->points, &guess) && ps_pose_is_sound(&guess) &&
        (is_at(f, t, &guess, to_return, s) ||
         (!state->has_twin && search(t, f->frame->now, &guess, 1, to_jump, 0, s) == 1)))
        return true;
    return !state->has_twin && search_tiles(f, t, state, s);
}

/* Leaves a pose that would become unsound as it is. */
static void carry(ps_warp *pose, const ps_warp *scene, ps_point velocity)
{
    ps_warp moved = ps_pose_then(pose, scene);
    moved.centre = ps_point_plus(moved.centre, velocity);
    if (ps_pose_is_sound(&moved))
        *pose = moved;
}

/* The scene's zoom need not be the target's, so only the centre is predicted at first. */
static bool continues(const ps_follower *f, const target *t, const ps_warp *last,
                      const ps_warp *predicted, ps_region_fit *s)
{
    const evidence needed = f->related ? to_continue : to_return;
    const ps_warp guess = {predicted->centre, last->across, last->down};
    *s = ps_region_look(t->region, f->frame->previous, f->frame->now, &guess);
    if (s->share < FULL_VIEW) {
        /* A thing that the camera follows keeps its place while the scene jerks. */
        const ps_region_fit other =
            ps_region_look(t->region, f->frame->previous, f->frame->now, last);
        if (other.share * other.score > 1.5f * s->share * s->score)
            *s = other;
    }
    if (s->share < MOST) {
        const ps_region_fit other = ps_region_look(t->region, NULL, f->frame->now, &t->resting);
        if (other.share > s->share && shows(&other, to_return))
            *s = other;
    }
    return shows(s, needed);
}

static void accept(const ps_follower *f, target *t, ps_target_state *state, const ps_region_fit *s)
{
    const bool seen = ps_target_is_box(&t->asked) ||
                      (s->centre_seen && ps_pyramid_holds(f->frame->now, s->pose.centre, -0.5f));
    state->phase = seen ? PS_TARGET_VISIBLE : PS_TARGET_COVERED;
    state->missed = state->has_twin = state->has_cut = 0;
    state->pose = s->pose;
    if (s->share > MOST)
        t->resting = s->pose;
    const bool worn = ps_region_update(t->region, f->frame->now, s) && s->share > FULL_VIEW &&
                      ps_overview_score(&t->overview, f->frame->now, &s->pose) < WORN_SCORE;
    t->worn_frames = worn ? t->worn_frames + 1 : 0;
    if (t->worn_frames >= WORN_FRAMES)
        keep_look(f, t, state);
    ps_nearby_note(&t->nearby, &f->frame->points, &s->pose);
}

static void follow(const ps_follower *f, target *t, ps_target_state *state)
{
    const ps_warp last = state->pose;
    const bool held = state->phase != PS_TARGET_LOST;
    if (!f->adjacent || state->missed > COAST_FRAMES)
        state->velocity = (ps_point){0, 0};
    carry(&state->pose, &f->scene, state->velocity);
    carry(&t->resting, &f->scene, (ps_point){0, 0});
    ps_region_fit s = {.pose = last};
    if (held && f->adjacent && continues(f, t, &last, &state->pose, &s)) {
        const ps_point surprise = ps_point_minus(s.pose.centre, state->pose.centre);
        const float rate = VELOCITY_RATE * s.share * s.share;
        state->velocity.x += rate * surprise.x;
        state->velocity.y += rate * surprise.y;
        accept(f, t, state, &s);
        return;
    }
    if (held) {
        s.pose = last;
        state->has_twin = search(t, f->frame->previous, &last, TWIN_REACH, to_jump, 1, &s) > 1;
        state->pose.across = t->resting.across;
        state->pose.down = t->resting.down;
    }
    state->has_cut |= !f->related || !f->adjacent;
    if (find_again(f, t, state, &s)) {
        if (held && f->related)
            state->velocity = ps_point_minus(s.pose.centre, ps_warp_point(&f->scene, last.centre));
        accept(f, t, state, &s);
        return;
    }
    state->phase = PS_TARGET_LOST;
    state->missed += state->missed < INT32_MAX;
}

static void measure_scene(ps_follower *f)
{
    const ps_pyramid *from = f->frame->previous, *to = f->frame->now;
    const bool resized = from->width != to->width || from->height != to->height;
    f->adjacent = !resized && !f->frame->apart;
    f->related = !resized && ps_scene_motion(from, to, &f->scene);
    if (resized) {
        /* Most likely it is the same view at another resolution. */
        const float k = (float)to->width / (float)from->width;
        f->scene = ps_warp_upright((ps_point){(k - 1) / 2, (k - 1) / 2}, k);
    }
}

int ps_follower_push(ps_follower *f, const ps_follower_frame *frame, ps_error *error)
{
    bool started = false, due = false;
    for (int i = 0; i < f->count; i++) {
        started |= f->states[i].phase != PS_TARGET_WAITING;
        due |= f->targets[i].asked.frame <= frame->number;
    }
    if (!started && !due)
        return PS_OK;
    f->frame = frame;
    if (started)
        measure_scene(f);
    for (int i = 0; i < f->count; i++)
        if (f->states[i].phase != PS_TARGET_WAITING)
            follow(f, &f->targets[i], &f->states[i]);
        else if (f->targets[i].asked.frame <= frame->number)
            PS_TRY(start(f, &f->targets[i], &f->states[i], error));
    return PS_OK;
}

int ps_follower_restore(ps_follower *f, const ps_follower_frame *frame,
                        const ps_target_state *states, ps_error *error)
{
    PS_TRY(ps_target_states_check(states, f->count, error));
    f->frame = frame;
    memcpy(f->states, states, f->count * sizeof *states);
    for (int i = 0; i < f->count; i++) {
        const ps_target_state *state = &states[i];
        target *t = &f->targets[i];
        if (state->phase == PS_TARGET_WAITING)
            continue;
        const ps_image thumbnail = {state->thumbnail, PS_THUMBNAIL_SIDE, PS_THUMBNAIL_SIDE,
                                    PS_THUMBNAIL_SIDE};
        PS_TRY(ps_pyramid_build(&f->thumbnail, &thumbnail, 1, f->isa, error));
        ps_region_cut(t->region, &f->thumbnail, &state->thumbnail_pose, state->extent);
        ps_overview_cut(&t->overview, &f->thumbnail, &state->thumbnail_pose, state->extent);
        t->resting = state->pose;
        t->nearby.count = 0;
        if (state->phase == PS_TARGET_LOST)
            continue;
        /* The frame may show an occluder, so it is cut from only if the thumbnail will not do. */
        const ps_region_fit s = ps_region_look(t->region, NULL, f->frame->now, &state->pose);
        ps_region_resume(t->region, f->frame->now, &state->pose,
                         state->phase == PS_TARGET_VISIBLE && s.share < to_continue.share / 2);
        ps_nearby_note(&t->nearby, &frame->points, &state->pose);
    }
    return PS_OK;
}
