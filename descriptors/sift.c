/* SIFT on a patch (Lowe, 2004): 4 x 4 histograms of 8 gradient directions, at unit length.
 *
 * The patch is blurred by 1.6 pixels. A bin is 3 sigma wide, and the four bins with half a bin of
 * interpolation on each side span 15 sigma, so sigma = 64 / 15 covers the patch. RootSIFT
 * (Arandjelovic and Zisserman, 2012) is the square root of the descriptor scaled to sum to one. */
#include "descriptors/sift.h"

#include <math.h>
#include <string.h>
#include <vl/imopv.h>
#include <vl/sift.h>

enum { SIDE = PS_SIFT_SIDE, PIXELS = SIDE * SIDE, RADIUS = 5 };

struct ps_sift {
    VlSiftFilt *filter; /* only for its parameters */
    float taps[2 * RADIUS + 1];
    float pixels[PIXELS], gradients[2 * PIXELS];
};

int ps_sift_create(ps_sift **out, ps_error *error)
{
    ps_sift *sift = ps_alloc(1, sizeof *sift);
    if (!sift || !(sift->filter = vl_sift_new(16, 16, 1, 3, 0))) {
        free(sift);
        return PS_NO_MEMORY(error);
    }
    /* Not scaled to sum to one, since the descriptor is normalised. */
    for (int k = -RADIUS; k <= RADIUS; k++)
        sift->taps[RADIUS + k] = expf(-0.5f * (float)(k * k) / (1.6f * 1.6f));
    *out = sift;
    return PS_OK;
}

void ps_sift_destroy(ps_sift *sift)
{
    if (sift)
        vl_sift_delete(sift->filter);
    free(sift);
}

/* VLFeat's own blur is not vectorised in Debian's build, and would take most of the time. */
static void blur(ps_sift *sift, const uint8_t *patch)
{
    memset(sift->pixels, 0, sizeof sift->pixels);
    for (int y = 0; y < SIDE; y++) {
        float row[SIDE + 2 * RADIUS] = {0};
        for (int k = -RADIUS; k <= RADIUS; k++) {
            const uint8_t *source = patch + VL_MIN(VL_MAX(y + k, 0), SIDE - 1) * SIDE;
            for (int x = 0; x < SIDE; x++)
                row[RADIUS + x] += sift->taps[RADIUS + k] * (float)source[x];
        }
        for (int k = 0; k < RADIUS; k++) {
            row[k] = row[RADIUS];
            row[RADIUS + SIDE + k] = row[RADIUS + SIDE - 1];
        }
        for (int k = 0; k <= 2 * RADIUS; k++)
            for (int x = 0; x < SIDE; x++)
                sift->pixels[y * SIDE + x] += sift->taps[k] * row[x + k];
    }
}

void ps_sift_describe(ps_sift *sift, const uint8_t *patch, bool root, float *descriptor)
{
    blur(sift, patch);
    vl_imgradient_polar_f(sift->gradients, sift->gradients + 1, 2, (vl_size)2 * SIDE, sift->pixels,
                          SIDE, SIDE, SIDE);
    const double centre = (SIDE - 1) / 2.0;
    vl_sift_calc_raw_descriptor(sift->filter, sift->gradients, descriptor, SIDE, SIDE, centre,
                                centre, SIDE / 15.0, 0);
    if (!root)
        return;
    float sum = 1e-12f;
    for (int i = 0; i < PS_SIFT_LENGTH; i++)
        sum += descriptor[i];
    for (int i = 0; i < PS_SIFT_LENGTH; i++)
        descriptor[i] = sqrtf(descriptor[i] / sum);
}
