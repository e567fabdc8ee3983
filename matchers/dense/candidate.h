/* A place where a point may be, with the evidence for it; private to the search and its trainer. */
#pragma once

#include "matchers/dense/point.h"

/* Ways to place a point near a candidate, after the features of each view at each placing level. */
enum {
    PS_BY_NARROW_FLOW = PS_VIEWS * PS_PLACING_LEVELS,
    PS_BY_WIDE_FLOW,
    PS_BY_PATCH, /* of birth */
    PS_BY_MOTION,
    PS_ESTIMATES,
};

/* The reader's inputs; and its outputs, which are a logit for the weight of each estimate, and
 * those of the confidence and the precision. */
enum { PS_EVIDENCE = 69 };
enum { PS_READ_CONFIDENCE = PS_ESTIMATES, PS_READ_PRECISION, PS_READINGS };

typedef enum { PS_FROM_FLOW, PS_FROM_NEARBY, PS_FROM_ANYWHERE } ps_candidate_source;

typedef struct {
    ps_point seed;
    ps_candidate_source source;
    ps_point offsets[PS_ESTIMATES]; /* from the seed */
    ps_warp shape;                  /* for the point to take */
    float evidence[PS_EVIDENCE];
} ps_candidate;

/* Is shown each candidate that the reader judges. */
typedef void ps_candidate_watcher(void *context, const ps_dense_point *point,
                                  const ps_candidate *candidate);

/* What a point's candidates share in one frame. */
typedef struct {
    const ps_dense_point *point;
    const ps_dense_picture *now, *last; /* the second is NULL after a cut */
    float continuity;                   /* the correlation of the two */
    ps_point expected;
    ps_template windows[2]; /* around it in the last picture: narrow and wide */
    float rival;            /* the best coarse correlation that was found for it */
} ps_dense_trial;

/* Cuts the trial's windows, and returns where flow takes the point. */
ps_point ps_dense_trial_flow(ps_dense_trial *trial);

/* Fills in all but the seed and the source. */
void ps_candidate_examine(ps_candidate *candidate, const ps_dense_trial *trial);

/* The softmax of the reader's outputs for the estimates, and the mean offset under it. */
ps_point ps_candidate_mix(const ps_point offsets[PS_ESTIMATES], const float *readings,
                          float weights[PS_ESTIMATES]);

static inline float ps_chance(float logit)
{
    return 1 / (1 + expf(-logit));
}
