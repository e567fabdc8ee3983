/* The product ships no pictures, so the animations are cut from dead leaves, tinted by their greys.
 */
#include "learners/adaptation/rehearsal.h"

#include "learners/dense/animation.h"
#include "learners/pairs/leaves.h"

enum { PICTURES = 6, SIDE = 256 };

struct ps_dense_rehearsal {
    ps_footage *footage;
    ps_dense_pair pair;
    _Alignas(16) float canvas[PS_DENSE_CROP * PS_DENSE_CROP * PS_CANVAS_FLOATS];
};

static int draw_footage(ps_dense_rehearsal *r, ps_isa isa, ps_error *error)
{
    PS_SCRATCH(uint8_t, grey, SIDE * SIDE, error);
    PS_SCRATCH(uint8_t, rgb, 3 * SIDE * SIDE, error);
    PS_TRY(ps_footage_create(&r->footage, isa, error));
    for (int picture = 1; picture <= PICTURES; picture++) {
        ps_draw_dead_leaves(grey, SIDE, SIDE, (uint64_t)picture);
        ps_random random = {(uint64_t)picture};
        const float contrast = 0.1f + 0.7f * (float)picture / PICTURES;
        for (int c = 0; c < 3; c++) {
            const float phase = ps_random_within(&random, PS_PI);
            for (int i = 0; i < SIDE * SIDE; i++) {
                const float value = (float)grey[i] - 128;
                rgb[3 * i + c] =
                    (uint8_t)(128 + contrast * (value + 30 * sinf(value / 20 + phase)));
            }
        }
        PS_TRY(
            ps_footage_add(r->footage, &(ps_image){rgb, SIDE, SIDE, 3 * (ptrdiff_t)SIDE}, error));
        PS_TRY(ps_footage_end_clip(r->footage, error));
    }
    return PS_OK;
}

int ps_dense_rehearsal_create(ps_dense_rehearsal **out, ps_isa isa, ps_error *error)
{
    ps_dense_rehearsal *r;
    PS_ALLOC(r, 1, error);
    PS_RETURN_NEW(out, r, ps_dense_rehearsal_destroy, draw_footage(r, isa, error));
}

void ps_dense_rehearsal_destroy(ps_dense_rehearsal *r)
{
    if (!r)
        return;
    ps_footage_destroy(r->footage);
    free(r);
}

const ps_dense_pair *ps_dense_rehearsal_draw(ps_dense_rehearsal *r, ps_random *random)
{
    ps_dense_pair_invent(&r->pair, r->footage, false, r->canvas, random);
    return &r->pair;
}
