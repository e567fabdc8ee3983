#include "matchers/matcher.h"

#include <string.h>

enum { SCORED_AT_ONCE = 480 };

struct ps_matcher {
    ps_matcher_setup setup;
    ps_search *search;
    ps_scorer *scorer;
    ps_match *matches; /* the candidates, and then a copy for geometry to thin out */
    size_t capacity;
};

int ps_matcher_create(ps_matcher **out, const ps_matcher_setup *setup, ps_error *error)
{
    ps_search *search;
    PS_TRY(ps_search_create(&search, setup->type, setup->arithmetic.isa,
                            setup->arithmetic.precision == PS_PRECISION_INT8, error));
    if (!(*out = ps_alloc(1, sizeof **out))) {
        ps_search_destroy(search);
        return PS_NO_MEMORY(error);
    }
    **out = (ps_matcher){.setup = *setup, .search = search};
    return PS_OK;
}

void ps_matcher_destroy(ps_matcher *matcher)
{
    if (!matcher)
        return;
    ps_search_destroy(matcher->search);
    free(matcher->matches);
    free(matcher);
}

void ps_matcher_score_with(ps_matcher *matcher, ps_scorer *scorer)
{
    matcher->scorer = scorer;
}

void ps_matcher_use_cameras(ps_matcher *matcher, const ps_camera cameras[2])
{
    memcpy(matcher->setup.config.cameras, cameras, sizeof matcher->setup.config.cameras);
}

int ps_matcher_score(const ps_matcher *matcher, const ps_features *from, const ps_features *to,
                     ps_match *matches, int count)
{
    const ps_matcher_config *config = &matcher->setup.config;
    const float unrelated = ps_scorer_rbm(matcher->scorer)->unrelated;
    /* An untrained RBM has no scale for its scores, so it vetoes nothing. */
    const float limit =
        config->rbm_veto && unrelated > 0 ? config->rbm_limit * unrelated : INFINITY;
    const int side = matcher->setup.patch_side;
    int kept = 0;
    for (int start = 0; start < count; start += SCORED_AT_ONCE) {
        const ps_match *batch = matches + start;
        const uint8_t *first[SCORED_AT_ONCE], *second[SCORED_AT_ONCE];
        float scores[SCORED_AT_ONCE];
        const ps_patch_pairs pairs = {first, second, PS_MIN(SCORED_AT_ONCE, count - start), side};
        for (int k = 0; k < pairs.count; k++) {
            first[k] = from->patches + (size_t)batch[k].i * side * side;
            second[k] = to->patches + (size_t)batch[k].j * side * side;
        }
        ps_score_pairs(matcher->scorer, &pairs, scores);
        for (int k = 0; k < pairs.count; k++)
            if (scores[k] <= limit)
                matches[kept++] = (ps_match){batch[k].i, batch[k].j, batch[k].distance, scores[k]};
    }
    return kept;
}

ps_descriptor_type ps_matcher_type(const ps_matcher *matcher)
{
    return matcher->setup.type;
}

int ps_match_descriptors(ps_matcher *matcher, const ps_features *first, const ps_features *second,
                         const ps_match **candidates, ps_error *error)
{
    const ps_matcher_config *config = &matcher->setup.config;
    PS_GROW(matcher->matches, matcher->capacity, 2 * (size_t)second->count + 1, error);
    *candidates = matcher->matches;
    const int count =
        ps_search_mutual(matcher->search, first->descriptors, first->count, second->descriptors,
                         second->count, config->ratio, matcher->matches, error);
    return count > 0 && matcher->scorer && config->rbm_veto
               ? ps_matcher_score(matcher, first, second, matcher->matches, count)
               : count;
}

int ps_match_views(ps_matcher *matcher, const ps_features *first, const ps_features *second,
                   float pixel, uint64_t seed, ps_two_views *result, ps_error *error)
{
    ps_matcher_config config = matcher->setup.config;
    config.tolerance *= pixel;
    const ps_match *candidates;
    int count = ps_match_descriptors(matcher, first, second, &candidates, error);
    PS_TRY(count);
    ps_match *matches = matcher->matches + second->count;
    memcpy(matches, candidates, count * sizeof *matches);
    *result = (ps_two_views){candidates, matches, .candidate_count = count};
    PS_TRY(count = ps_verify(&config, first->keypoints, second->keypoints, matches, count, seed,
                             &result->geometry, error));
    /* Without the veto, only the survivors need a score. */
    result->count = matcher->scorer && !config.rbm_veto
                        ? ps_matcher_score(matcher, first, second, matches, count)
                        : count;
    return PS_OK;
}
