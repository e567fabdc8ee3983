/* What the dense net is trained on: two small pictures, and places that correspond in them. */
#pragma once

#include "descriptors/dense/model.h"
#include "learners/dense/footage.h"

enum { PS_DENSE_MATCHES = 112 };

typedef struct {
    uint8_t views[2][3 * PS_DENSE_CROP * PS_DENSE_CROP]; /* RGB */
    ps_dense_match matches[PS_DENSE_MATCHES];            /* inside both views */
    int count;
} ps_dense_pair;

/* Two times of an invented animation. If `real`, its background is two frames of a segment of the
 * footage, whose chains are the truth there. `canvas` is as for ps_animation_draw. */
void ps_dense_pair_invent(ps_dense_pair *pair, const ps_footage *footage, bool real, float *canvas,
                          ps_random *random);
