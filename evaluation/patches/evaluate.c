#include "evaluation/patches/evaluate.h"

#include <math.h>

#include "core/basics.h"
#include "core/clock.h"
#include "descriptors/rbm/scorer.h"

static int score_by_rbm(ps_evaluation *e, ps_descriptor_table *table, const ps_eval_config *config,
                        ps_thread_pool *pool, ps_error *error)
{
    enum { BLOCK = 480 };
    const ps_scene *scene = e->scene;
    const ps_rbm *rbm = ps_model_rbm(e->model);
    PS_TRY(ps_table_gather(table, scene, rbm->shape.input, pool, error));
    ps_scorer *scorer;
    PS_TRY(ps_scorer_create(&scorer, rbm, config->arithmetic.isa, error));
    const double started = ps_clock(CLOCK_THREAD_CPUTIME_ID);
    for (int start = 0; start < scene->pair_count; start += BLOCK) {
        const uint8_t *first[BLOCK], *second[BLOCK];
        float scores[BLOCK];
        const int count = PS_MIN(BLOCK, scene->pair_count - start);
        for (int i = 0; i < count; i++) {
            first[i] = ps_table_row(table, scene->pairs[start + i].a);
            second[i] = ps_table_row(table, scene->pairs[start + i].b);
        }
        ps_score_pairs(scorer, &(ps_patch_pairs){first, second, count, rbm->shape.input}, scores);
        for (int i = 0; i < count; i++)
            e->scored[start + i] = (ps_scored_pair){scores[i], start + i};
    }
    e->patches_per_second =
        2 * scene->pair_count / (ps_clock(CLOCK_THREAD_CPUTIME_ID) - started + 1e-9);
    e->descriptor_bytes = (size_t)rbm->pixels; /* what must be kept of a patch to score it */
    e->distance = "semi-metric";
    ps_scorer_destroy(scorer);
    return PS_OK;
}

static int score(ps_evaluation *e, ps_descriptor_table *table, const ps_eval_config *config,
                 bool with_rank1, ps_thread_pool *pool, ps_error *error)
{
    const ps_scene *scene = e->scene;
    if (e->model && ps_model_rbm(e->model) && config->distance == PS_DISTANCE_OWN)
        return score_by_rbm(e, table, config, pool, error);
    PS_TRY(e->model ? ps_table_describe(table, scene, e->model, config->arithmetic, with_rank1,
                                        pool, error)
                    : ps_table_read_npy(table, scene, e->name,
                                        config->distance == PS_METRIC_HAMMING, error));
    PS_TRY(ps_table_prepare(table, config->distance, config->normalise, error));
    e->patches_per_second = table->patches_per_second;
    e->descriptor_bytes = ps_descriptor_size(table->type);
    e->distance = ps_metric_name(table->type.metric);
    for (int i = 0; i < scene->pair_count; i++)
        e->scored[i] =
            (ps_scored_pair){ps_distance(table->type, ps_table_row(table, scene->pairs[i].a),
                                         ps_table_row(table, scene->pairs[i].b)),
                             i};
    return with_rank1 ? ps_measure_rank1(scene, table, pool, &e->rank1, error) : PS_OK;
}

int ps_evaluate(ps_evaluation *e, ps_eval_config config, bool with_rank1, ps_thread_pool *pool,
                ps_error *error)
{
    e->rank1 = NAN;
    PS_ALLOC(e->scored, e->scene->pair_count, error);
    ps_descriptor_table table = {0};
    int status = score(e, &table, &config, with_rank1, pool, error);
    ps_table_free(&table);
    if (!status)
        status = ps_measure_pairs(e->scene, e->scored, config.seed, &e->metrics, error);
    if (status)
        ps_error_prefix(error, "%s on %s", e->name, e->scene->name);
    return status;
}
