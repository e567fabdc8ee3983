/* One point that the tracker follows, or has lost and still looks for. */
#pragma once

#include "matchers/alignment/field.h"
#include "matchers/alignment/template.h"
#include "matchers/dense/search.h"

/* How a keypoint came to be in its frame. */
enum {
    PS_DETECTED, /* it starts a track */
    PS_MATCHED,  /* by its descriptor */
    PS_GROWN,    /* aligned from where the matches around it put it */
    PS_TRACKED,  /* aligned from the frame before */
    PS_FOUND_AGAIN,
    PS_MOVING, /* it was aligned and goes on, but does not fit the frame's geometry */
    PS_WAYS_FOUND
};

/* It is large, and kept apart so that a pass over all tracks stays in cache. */
typedef struct {
    ps_template template, context; /* the second is wider, and only checks a point found again */
    _Alignas(float) uint8_t appearance[]; /* a descriptor, and then its patch if those are kept */
} ps_track_look;

typedef struct {
    int64_t id;
    ps_track_look *look;
    ps_dense_point *dense; /* with tracker.dense; otherwise NULL */

    /* Its place. */
    ps_keypoint key; /* when it was last seen */
    ps_point axis;   /* one sigma along the keypoint's angle, in the template's samples */
    float spacing;   /* of those samples, when they were cut */
    ps_warp warp;    /* of the template; while the track is lost, as its neighbours have moved it */
    ps_warp planar;  /* the last that aligned well, moved since with the scene's dominant plane */
    ps_point velocity, birthplace;
    float score;              /* of its last alignment */
    float usual_score;        /* a running mean of that */
    float carried;            /* the pixels that it has moved while lost */
    ps_covariance inherited;  /* of the place at which its template was cut; 0 for the first */
    ps_covariance covariance; /* of its place, with that included */
    bool has_velocity;        /* that was measured between the last two frames */
    bool has_moved;           /* it has been away from its birthplace */
    bool unplaced;            /* the camera has moved in an unknown way since it was seen */

    /* Its life, which store.c keeps. */
    double seen_at;
    int sightings, missed; /* frames in all, and frames since the last of them */
    bool ended;
    bool anchored; /* it is a keypoint of the anchor, and so is never forgotten */

    /* What the frame in hand has made of it. */
    bool visible;
    uint8_t how_found;
    int index;      /* among the keypoints of the last frame that was listed, or -1 */
    ps_match match; /* with a keypoint of the reference, unless its i is -1 */
} ps_track;

/* A track that the previous frame had, and this one has just refused, is not lost yet. */
static inline bool ps_track_is_lost(const ps_track *track)
{
    return !track->visible && track->missed;
}

/* Asks for what an alignment reads first. Sampling fetches the patch itself. */
static inline void ps_track_prefetch(const ps_track *track)
{
    for (size_t at = sizeof(ps_template_patch); at < sizeof(ps_template); at += 64)
        __builtin_prefetch((const char *)&track->look->template + at);
    __asm__ volatile(""); /* or GCC 12 finds that the function does nothing, and drops it */
}

/* The track is seen at a keypoint. It gets a new template from there, unless the pyramid is NULL.
 */
void ps_track_put(ps_track *track, const ps_pyramid *pyramid, const ps_keypoint *key);

/* Likewise for a track that has been seen before, and was placed there with this score. */
void ps_track_move(ps_track *track, const ps_pyramid *pyramid, const ps_keypoint *key, float score);

/* The track is seen with its template at this warp. Renews the template if that is due. */
void ps_track_see(ps_track *track, const ps_pyramid *pyramid, const ps_warp *warp, float score);

/* Where its template would lie on a keypoint, which is given as by ps_warp_of. */
ps_warp ps_track_warp_on(const ps_track *track, const ps_warp *keypoint);

/* The keypoint that it has with its template at this warp. */
ps_keypoint ps_track_keypoint(const ps_track *track, const ps_warp *warp);

/* Whether the wider surroundings agree too, with the template at this warp. */
bool ps_track_context_fits(const ps_track *track, const ps_pyramid *pyramid, const ps_warp *warp);

/* Aligns the template. Returns the score; or -1 if it strays more than `reach` samples, loses its
 * shape, fixes no place, or comes too near the border. It gives up early on a score under `least`.
 */
float ps_track_align(const ps_track *track, const ps_pyramid *pyramid, ps_warp *warp, float reach,
                     float least);

/* The link from where the track is to where its template has aligned with this score. */
ps_link ps_track_link(const ps_track *track, int index, const ps_warp *warp, float score);
