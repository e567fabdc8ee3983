/* A place where a point may be, with the evidence for it; private to the search and its trainer. */
#pragma once

#include "matchers/dense/point.h"

/* Ways to place a point near a candidate, after the features of each view at each placing level. */
enum {
    PS_BY_NARROW_FLOW = PS_VIEWS * PS_PLACING_LEVELS,
    PS_BY_WIDE_FLOW,
    PS_BY_PATCH, /* of birth */
    PS_BY_WIDE_PATCH,
    PS_BY_MOTION,
    PS_BY_COMPANIONS,
    PS_ESTIMATES,
};

/* The reader's inputs; and its outputs, which are a logit for the weight of each estimate, and
 * those of the confidence, the precision and the nearness. */
enum { PS_EVIDENCE = 111 };
enum { PS_READ_CONFIDENCE = PS_ESTIMATES, PS_READ_PRECISION, PS_READ_NEARNESS, PS_READINGS };

typedef enum {
    PS_FROM_FLOW,
    PS_FROM_PREDICTION,
    PS_FROM_NEARBY,
    PS_FROM_ANYWHERE
} ps_candidate_source;

typedef struct {
    ps_point seed;
    ps_candidate_source source;
    ps_point offsets[PS_ESTIMATES]; /* from the seed */
    ps_warp shape;                  /* for the point to take */
    int aligned;                    /* the estimate of the patch that fits best */
    float pull; /* from how far that overrules the reader; 0 if neither fits as on a rigid thing */
    float fit;  /* the correlation of the narrow patch, or 0 if that does not fix a place */
    float scores[PS_SCORES];
    float evidence[PS_EVIDENCE];
} ps_candidate;

/* Is shown each candidate that the reader judges. */
typedef void ps_candidate_watcher(void *context, const ps_dense_point *point,
                                  const ps_candidate *candidate);

/* Where a point's companions put it. */
typedef struct {
    ps_point place;
    float support, misfit; /* their weight, which is 0 if there are none, and their mean error */
} ps_prediction;

/* What a point's candidates share in one frame. */
typedef struct {
    const ps_dense_point *point;
    const ps_dense_picture *now, *last; /* the second is NULL after a cut */
    float continuity;                   /* the correlation of the two */
    ps_point expected;
    ps_prediction predicted;
    ps_template windows[2]; /* around it in the last picture: narrow and wide */
    float rival;            /* the best coarse correlation that was found for it */
} ps_dense_trial;

/* Cuts the trial's windows, and returns where flow takes the point. */
ps_point ps_dense_trial_flow(ps_dense_trial *trial);

/* Fills in all but the seeds and the sources of some candidates, which are one another's rivals. */
void ps_candidates_examine(ps_candidate *candidates, int count, const ps_dense_trial *trial);

/* The softmax of the reader's outputs for the estimates, and the mean offset under it. */
ps_point ps_candidate_mix(const ps_point offsets[PS_ESTIMATES], const float *readings,
                          float weights[PS_ESTIMATES]);

static inline float ps_chance(float logit)
{
    return 1 / (1 + expf(-logit));
}
