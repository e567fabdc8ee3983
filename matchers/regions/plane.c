/* Flow from the last frame gives only a guess. The pose comes from the first view wherever that
 * still aligns, so it does not drift, and it is as good after a loss as before. */
#include "matchers/regions/plane.h"

#include <string.h>

#include "matchers/limits.h"

/* The odds are even with this share of good patches, with so many, or with this deviation. */
#define EVEN_SHARE 0.12f
#define EVEN_COUNT 6.f
#define EVEN_DEVIATION 0.06f
#define SHARE_EVIDENCE 12.f /* for the whole of the plane */
#define SHARE_DROP 0.1f     /* from the usual: something may be coming in front */
#define SHARE_RATE 0.2f

static float evidence_of(const ps_patch_fit *fit)
{
    const float quality =
        ps_clampf((fit->score - PS_NAMED_SCORE) / (PS_UNCHANGED_SCORE - PS_NAMED_SCORE), 0, 1);
    return fminf(fminf(SHARE_EVIDENCE * (quality * fit->share - EVEN_SHARE),
                       ((float)fit->count - EVEN_COUNT) / 2),
                 3 * logf(EVEN_DEVIATION / fit->deviation));
}

static bool is_clear(const ps_patches *patches, const ps_patch_fit *fit)
{
    return fit->share > patches->usual_share - SHARE_DROP;
}

static int consider(const ps_patches *patches, const ps_pyramid *now, const ps_matrix3 *guess,
                    ps_region_sighting *best, ps_error *error)
{
    ps_patch_fit fit;
    PS_TRY(ps_patches_fit(patches, now, guess, &fit, error));
    if (fit.share > best->fit.share)
        *best = (ps_region_sighting){fit.pose, evidence_of(&fit), fit};
    return PS_OK;
}

int ps_plane_look(const ps_patches *patches, const ps_region_query *query,
                  ps_region_sighting *sighting, ps_error *error)
{
    const ps_pyramid *now = query->picture->grey;
    ps_matrix3 guess = query->guess;
    *sighting = (ps_region_sighting){.pose = guess, .evidence = -INFINITY};
    if (query->last)
        PS_TRY(ps_patches_flow(patches, query->last, query->last_pose, now, &guess, error));
    PS_TRY(consider(patches, now, &guess, sighting, error));
    if (sighting->evidence > 0 && is_clear(patches, &sighting->fit))
        return PS_OK;
    guess = query->guess;
    PS_TRY(ps_patches_approach(patches, now, &guess, error));
    return consider(patches, now, &guess, sighting, error);
}

int ps_plane_learn(ps_patches *patches, const ps_region_picture *picture,
                   const ps_region_sighting *sighting, ps_error *error)
{
    const ps_patch_fit *fit = &sighting->fit;
    const bool worn =
                   fit->score < PS_SURE_SCORE || fit->share < patches->usual_share - SHARE_DROP / 4,
               renews = worn && is_clear(patches, fit);
    patches->usual_share += SHARE_RATE * (fit->share - patches->usual_share);
    memcpy(patches->agreed, fit->agrees, sizeof fit->agrees);
    return renews ? ps_patches_renew(patches, picture, &fit->pose, fit->agrees, error) : PS_OK;
}
