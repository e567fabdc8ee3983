/* Held-out error. For each pair, p is the distance between its patches, and n the least from its
 * first patch to the second of any other point that does not look alike. The error is the share
 * with p >= n, and the soft error the mean of p^8 / (p^8 + n^8). A collapsed model has p = n = 0,
 * which counts as wrong in both. An RBM's distance is its score, which is dear, so each pair has
 * only a few rivals.
 *
 * Drift. Held-out tracks say nothing of other scenes, and the product ships no pictures, so it
 * makes some: patches around the keypoints of a dead-leaves picture from a fixed seed. An RBM's
 * outputs are its scores for pairs of those, over their mean. */
#include "learners/online/gate.h"

#include "descriptors/describer.h"
#include "descriptors/rbm/scorer.h"
#include "detectors/patches.h"
#include "learners/pairs/augment.h"
#include "learners/pairs/leaves.h"
#include "learners/pairs/lookalikes.h"

enum { PICTURE_SEED = 1, RBM_RIVALS = 3 };

typedef struct {
    int64_t point;
    float own, rival; /* p and n */
    int wrong[2];     /* in a comparison, by each model */
} held_pair;

struct ps_gate {
    ps_isa isa;
    float lookalike;
    ps_descriptor_type type;
    int side;
    size_t area, size; /* of a patch and of an output */
    int references, count;
    uint8_t *reference_patches, *held_patches, *anchors, *outputs;
    const uint8_t **views; /* of the pairs that an RBM scores: all first patches, then all second */
    held_pair *pairs;
    bool *alike;
    double spread; /* of the anchors */
};

static int score_views(const ps_gate *gate, const ps_model *model, int count, float *scores,
                       ps_error *error)
{
    PS_SCOPED(ps_scorer) *scorer = NULL;
    PS_TRY(ps_scorer_create(&scorer, ps_model_rbm(model), gate->isa, error));
    ps_score_pairs(scorer, &(ps_patch_pairs){gate->views, gate->views + count, count, gate->side},
                   scores);
    return PS_OK;
}

static int run_references(const ps_gate *gate, const ps_model *model, uint8_t *outputs,
                          ps_error *error)
{
    const int count = gate->references;
    if (!ps_model_rbm(model))
        return ps_describe_exactly(model, gate->isa, gate->reference_patches, count, outputs,
                                   error);
    for (int i = 0; i < 2 * count; i++)
        gate->views[i] = gate->reference_patches + (i + i / count) % count * gate->area;
    float *scores = (float *)(void *)outputs, mean = 1e-20f;
    PS_TRY(score_views(gate, model, count, scores, error));
    for (int i = 0; i < count; i++)
        mean += fabsf(scores[i]) / (float)count;
    for (int i = 0; i < count; i++)
        scores[i] /= mean;
    return PS_OK;
}

static int anchor(ps_gate *gate, const ps_model *origin, size_t most, ps_error *error)
{
    const bool scores = ps_model_rbm(origin);
    gate->side = ps_model_patch_side(origin);
    gate->type = scores ? (ps_descriptor_type){PS_METRIC_L2, 1} : ps_model_descriptor_type(origin);
    gate->size = ps_descriptor_size(gate->type);
    gate->area = (size_t)gate->side * gate->side;

    if (!(gate->reference_patches = ps_alloc(most, gate->area)) ||
        !(gate->held_patches = ps_alloc(2 * most, gate->area)) ||
        !(gate->anchors = ps_alloc(most, gate->size)) ||
        !(gate->outputs = ps_alloc(2 * most, gate->size)) ||
        !(gate->views = ps_alloc(2 * most, sizeof *gate->views)) ||
        !(gate->pairs = ps_alloc(most, sizeof *gate->pairs)) ||
        !(gate->alike = ps_alloc(most * most, sizeof(bool))))
        return PS_NO_MEMORY(error);
    PS_TRY(gate->references = ps_cut_dead_leaves(gate->reference_patches, (int)most / 4,
                                                 PS_PATCH_SIGMAS, gate->side, PICTURE_SEED, error));
    PS_TRY(run_references(gate, origin, gate->anchors, error));
    for (int i = 0; i < gate->references; i++) {
        const int other = (i + gate->references / 2) % gate->references;
        gate->spread += scores ? 1
                               : ps_distance(gate->type, gate->anchors + i * gate->size,
                                             gate->anchors + other * gate->size);
    }
    return PS_OK;
}

int ps_gate_create(ps_gate **out, const ps_model *origin, int most_pairs, float lookalike,
                   ps_isa isa, ps_error *error)
{
    ps_gate *gate = ps_alloc(1, sizeof *gate);
    if (!gate)
        return PS_NO_MEMORY(error);
    *gate = (ps_gate){.isa = isa, .lookalike = lookalike};
    PS_RETURN_NEW(out, gate, ps_gate_destroy, anchor(gate, origin, (size_t)most_pairs, error));
}

void ps_gate_destroy(ps_gate *gate)
{
    if (!gate)
        return;
    free(gate->reference_patches);
    free(gate->held_patches);
    free(gate->anchors);
    free(gate->outputs);
    free(gate->views);
    free(gate->pairs);
    free(gate->alike);
    free(gate);
}

int ps_gate_hold(ps_gate *gate, const ps_batch *held_out, ps_error *error)
{
    const int count = gate->count = held_out->count;
    ps_augmenter plain;
    ps_augmenter_init(&plain, &(ps_augment_config){0}, gate->side, gate->isa);
    for (int i = 0; i < 2 * count; i++)
        ps_plain_patch(&plain, held_out, held_out->pairs[i / 2].patches[i % 2],
                       gate->held_patches + i * gate->area);
    PS_TRY(ps_find_lookalikes(held_out, gate->lookalike, gate->alike, error));
    for (int i = 0; i < count; i++) {
        gate->pairs[i].point = held_out->pairs[i].point;
        for (int j = 0; j < count; j++)
            gate->alike[i * count + j] |= held_out->pairs[i].point == held_out->pairs[j].point;
    }
    return PS_OK;
}

static int measure_distances(ps_gate *gate, const ps_model *model, ps_error *error)
{
    const int count = gate->count;
    PS_TRY(
        ps_describe_exactly(model, gate->isa, gate->held_patches, 2 * count, gate->outputs, error));
    for (int i = 0; i < count; i++) {
        const uint8_t *first = gate->outputs + 2 * i * gate->size;
        held_pair *pair = &gate->pairs[i];
        pair->own = ps_distance(gate->type, first, first + gate->size);
        pair->rival = INFINITY;
        for (int j = 0; j < count; j++)
            if (!gate->alike[i * count + j])
                pair->rival =
                    fminf(pair->rival,
                          ps_distance(gate->type, first, gate->outputs + (2 * j + 1) * gate->size));
    }
    return PS_OK;
}

static int measure_scores(ps_gate *gate, const ps_model *model, ps_error *error)
{
    const int count = gate->count;
    float *scores = (float *)(void *)gate->outputs;
    for (int rival = 0; rival <= RBM_RIVALS; rival++) {
        const int shift = rival * count / (RBM_RIVALS + 1);
        for (int i = 0; i < count; i++) {
            gate->views[i] = gate->held_patches + 2 * i * gate->area;
            gate->views[count + i] =
                gate->held_patches + (2 * ((i + shift) % count) + 1) * gate->area;
        }
        PS_TRY(score_views(gate, model, count, scores, error));
        for (int i = 0; i < count; i++) {
            held_pair *pair = &gate->pairs[i];
            if (!rival)
                *pair = (held_pair){pair->point, fmaxf(scores[i], 0), INFINITY, {pair->wrong[0]}};
            else if (!gate->alike[i * count + (i + shift) % count])
                pair->rival = fminf(pair->rival, fmaxf(scores[i], 0));
        }
    }
    return PS_OK;
}

int ps_gate_error(ps_gate *gate, const ps_model *model, ps_held_out_error *result, ps_error *error)
{
    PS_TRY((ps_model_rbm(model) ? measure_scores : measure_distances)(gate, model, error));
    *result = (ps_held_out_error){0};
    for (const held_pair *pair = gate->pairs; pair < gate->pairs + gate->count; pair++) {
        const double p = pair->own, n = pair->rival;
        result->error += (double)!(p < n) / gate->count;
        result->soft += (n > 0 && isfinite(p) ? 1 / (1 + pow(n / p, 8)) : 1) / gate->count;
    }
    return PS_OK;
}

int ps_gate_compare(ps_gate *gate, const ps_model *first, const ps_model *second,
                    ps_paired_result *result, ps_error *error)
{
    held_pair *pairs = gate->pairs, *end = pairs + gate->count;
    for (int which = 0; which < 2; which++) {
        PS_TRY(ps_gate_error(gate, which ? second : first, &(ps_held_out_error){0}, error));
        for (held_pair *pair = pairs; pair < end; pair++)
            pair->wrong[which] = !(pair->own < pair->rival);
    }
    ps_paired_sums sums = {0};
    for (const held_pair *pair = pairs; pair < end; pair++) {
        int cases = 0, wrong[2] = {0}, earlier = 0;
        for (const held_pair *other = pairs; other < end; other++)
            if (other->point == pair->point) {
                earlier += other < pair;
                cases++;
                wrong[0] += other->wrong[0];
                wrong[1] += other->wrong[1];
            }
        if (!earlier)
            ps_paired_add(&sums, cases, wrong[0], wrong[1]);
    }
    *result = ps_paired_finish(&sums, 1);
    return PS_OK;
}

int ps_gate_drift(ps_gate *gate, const ps_model *model, double *drift, ps_error *error)
{
    PS_TRY(run_references(gate, model, gate->outputs, error));
    *drift = 0;
    for (int i = 0; i < gate->references; i++)
        *drift += ps_distance(gate->type, gate->anchors + i * gate->size,
                              gate->outputs + i * gate->size) /
                  (gate->spread + 1e-20);
    return PS_OK;
}
