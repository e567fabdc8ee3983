#include "evaluation/report/figures.h"

#include <math.h>
#include <string.h>

#include "descriptors/encoder/encoder.h"
#include "evaluation/report/page.h"
#include "learners/whiten.h"

enum { MAX_FILTERS = 576 };

/* What the first tier with weights puts on the pixels, or else the whitening does. A square number
 * of filters is laid out as a square, which shows a topography. */
static int put_filters(ps_bytes *page, const void *weights, ps_error *error)
{
    const ps_encoder *encoder = weights;
    const ps_encoder_plan *plan = &encoder->plan;
    const ps_whitening *w = &encoder->whitening;
    int first = 0;
    while (first < plan->depth && !plan->tiers[first].inputs)
        first++;
    const int all = first < plan->depth ? plan->tiers[first].outputs : w->visible,
              count = PS_MIN(all, MAX_FILTERS);
    PS_SCRATCH(float, tiles, count * w->pixels, error);
    for (int k = 0; k < count; k++) {
        float filter[PS_MAX_UNITS] = {0};
        if (first < plan->depth)
            memcpy(filter, ps_tier_weights(encoder, first) + k * w->visible,
                   sizeof(float) * w->visible);
        else
            filter[k] = 1;
        for (int gain = 0; gain < first; gain++)
            ps_tier_activate(encoder, gain, filter, 1);
        ps_unwhiten(w, filter, true, tiles + k * w->pixels);
    }
    const int root = (int)lrint(sqrt(count));
    ps_page_tiles(
        page,
        &(ps_tiles){tiles, count, plan->input, w->pixels, 1, root * root == count ? root : 32,
                    PS_MAX(1, 32 / plan->input), 0, PS_TILES_SIGNED},
        "%d of the %d filters of this %s, as weights on the pixels", count, all, plan->method);
    return PS_OK;
}

const ps_figures ps_encoder_figures = {put_filters, NULL};
