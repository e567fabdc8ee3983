/* One point that the tracker follows, or has lost and still looks for; private to the tracker. */
#pragma once

#include "matchers/alignment/template.h"

/* It is large, and kept apart so that a pass over all tracks stays in cache. */
typedef struct {
    ps_template template, context; /* the second is wider, and only checks a point found again */
    _Alignas(float) uint8_t appearance[]; /* a descriptor, and then its patch if those are kept */
} ps_track_look;

typedef struct {
    int64_t id;
    ps_track_look *look;
    ps_keypoint key; /* when it was last seen */
    ps_point axis;   /* one sigma along the keypoint's angle, in the template's samples */
    float spacing;   /* of those samples, when they were cut */
    ps_warp warp;    /* of the template; while the track is lost, as its neighbours have moved it */
    ps_warp planar;  /* the last that aligned well, moved since with the scene's dominant plane */
    ps_point velocity, birthplace;
    float score, usual_score, carried; /* the last is the pixels that it has moved while lost */
    double seen_at;
    int sightings, missed;
    int index, anchor; /* in the last frame and in the lasting reference, or -1 */
    uint8_t how_found; /* in the frame in hand, if it is visible */
    bool visible, moved, fresh;
    bool unplaced; /* the camera has moved in an unknown way since it was seen */
} ps_track;

/* Puts the track at a keypoint, with a new template from there. */
void ps_track_start(ps_track *track, const ps_pyramid *pyramid, const ps_keypoint *key);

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
