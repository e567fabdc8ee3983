/* Gain-shape k-means (Coates and Ng, 2012). The whitened patches v are brought to one length, so
 * that the centres c, which are given length one, stand for shapes alone. The descriptor is
 * max(0, c' v - t), v having a mean square of one. */
#include "learners/encoder/method.h"

#include "descriptors/normalise.h"
#include "matchers/search/centres.h"

enum { ITERATIONS = 20 };

#define THRESHOLD 0.25f

static int plan(const ps_encoder_sizes *sizes, ps_encoder_plan *plan)
{
    ps_plan_add(plan, sizes->visible, sizes->units[0], PS_UNITS_RECTIFIED);
    return 1;
}

static int fit(const ps_encoder *encoder, float *visible, int count, uint64_t seed, ps_error *error)
{
    const int length = encoder->whitening.visible, centres = encoder->plan.tiers[0].outputs;
    ps_rows_equalise(visible, count, length);
    float *weights = ps_tier_weights(encoder, 0);
    PS_TRY(ps_kmeans_find((ps_rows){visible, count, (size_t)length},
                          (ps_kmeans_config){centres, ITERATIONS, false}, seed, weights, error));
    for (int k = 0; k < centres; k++) {
        ps_scale_to_unit(weights + k * length, length, PS_NORMALISE_L2);
        ps_tier_biases(encoder, 0)[k] = -THRESHOLD;
    }
    return PS_OK;
}

const ps_method ps_kmeans = {
    .name = "kmeans", .equalised = true, .first_length = 1, .plan = plan, .fit = fit};
