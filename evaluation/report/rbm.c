/* An RBM's filter pairs, and analogies: the mapping units inferred from one pair, applied to a
 * third patch. */
#include "evaluation/report/figures.h"

#include "descriptors/normalise.h"
#include "evaluation/patches/scene.h"
#include "evaluation/report/page.h"
#include "learners/rbm/gibbs.h"
#include "learners/whiten.h"

enum { FILTER_PAIRS = 64 };

/* The other factor that the hidden units pool most as they do this one. */
static int partner_of(const ps_rbm *rbm, int factor)
{
    const size_t hidden = (size_t)rbm->shape.hidden;
    int partner = factor;
    float most = -INFINITY;
    for (int other = 0; other < rbm->shape.factors; other++) {
        const float *row = rbm->parts.u + other * hidden;
        const float likeness = ps_dot(rbm->parts.u + factor * hidden, row, hidden) /
                               sqrtf(ps_dot(row, row, hidden) + 1e-20f);
        if (other != factor && likeness > most) {
            most = likeness;
            partner = other;
        }
    }
    return partner;
}

static int put_filters(ps_bytes *page, const void *weights, ps_error *error)
{
    const ps_rbm *rbm = weights;
    PS_SCRATCH(float, tiles, 2 * FILTER_PAIRS * rbm->pixels, error);
    const int count = PS_MIN(FILTER_PAIRS, rbm->shape.factors), side = rbm->shape.input;
    for (int f = 0; f < count; f++) {
        const int second = rbm->shape.tied ? partner_of(rbm, f) : f;
        ps_unwhiten(&rbm->whitening, rbm->parts.v + f * rbm->visible, true,
                    tiles + 2 * f * rbm->pixels);
        ps_unwhiten(&rbm->whitening, rbm->parts.w + second * rbm->visible, true,
                    tiles + (2 * f + 1) * rbm->pixels);
    }
    ps_page_tiles(
        page,
        &(ps_tiles){tiles, 2 * count, side, rbm->pixels, 1, 16, PS_MAX(1, 48 / side), 2,
                    PS_TILES_SIGNED},
        "%d of the %s's %d factors: %s", count, ps_rbm_name(rbm), rbm->shape.factors,
        rbm->shape.tied
            ? "the filters are tied, so each stands beside the one that is pooled most like it."
            : "each one's filter in V, and in W.");
    return PS_OK;
}

static void put_analogies(ps_bytes *page, ps_chain *chain, const uint8_t *pairs, float *tiles)
{
    const ps_rbm *rbm = chain->rbm;
    const int side = rbm->shape.input, pixels = rbm->pixels, count = chain->count;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < 3; k++) {
            uint8_t reduced[PS_SCENE_AREA];
            ps_patch_reduce(pairs + (k < 2 ? 2 * i + k : 2 * ((i + 1) % count)) * PS_SCENE_AREA,
                            PS_SCENE_SIDE, reduced, side);
            ps_patch_normalise(reduced, pixels, tiles + (4 * i + k) * pixels);
        }
    for (int view = 0; view < 2; view++) {
        ps_rbm_see(rbm, tiles + view * pixels, 4 * pixels, count, chain->visible[view]);
        ps_chain_filter(chain, view);
    }
    ps_chain_infer(chain);
    ps_rbm_see(rbm, tiles + 2 * pixels, 4 * pixels, count, chain->visible[0]);
    ps_chain_filter(chain, 0);
    ps_chain_predict(chain, 1, chain->visible[1]);
    ps_rows_equalise(chain->visible[1], count, rbm->visible);
    for (int i = 0; i < count; i++) {
        float *result = tiles + (4 * i + 3) * pixels;
        ps_unwhiten(&rbm->whitening, chain->visible[1] + i * rbm->visible, false, result);
        ps_values_normalise(result, pixels, 1e-6f);
        for (int p = 0; rbm->whitening.mean && p < pixels; p++)
            result[p] += rbm->whitening.mean[p];
    }
    ps_page_element(page, "h3", "Analogies");
    ps_page_tiles(page,
                  &(ps_tiles){tiles, 4 * count, side, pixels, 1, 12, 64 / side, 4, PS_TILES_SIGNED},
                  "In each four, the first two are a matching pair. The fourth is the third, "
                  "changed as the model thinks the first changed into the second.");
}

static int put_examples(ps_bytes *page, const void *weights, const uint8_t *pairs, int count,
                        ps_error *error)
{
    const ps_rbm *rbm = weights;
    ps_page_element(page, "h3", "Filter pairs");
    PS_TRY(put_filters(page, rbm, error));
    PS_SCOPED(ps_chain) chain = {0};
    PS_TRY(ps_chain_init(&chain, rbm, count, error));
    PS_SCRATCH(float, tiles, 4 * count * rbm->pixels, error);
    put_analogies(page, &chain, pairs, tiles);
    return PS_OK;
}

const ps_figures ps_rbm_figures = {put_filters, put_examples};
