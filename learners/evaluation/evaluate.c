#include "learners/evaluation/evaluate.h"

#include <math.h>

#include "learners/evaluation/npy.h"

static int score(ps_evaluation *e, ps_descriptor_table *table, const ps_config *config,
                 bool with_rank1, ps_team *team, ps_error *error)
{
    const ps_scene *scene = e->scene;
    PS_TRY(e->model ? ps_table_describe(table, scene, e->model, config, with_rank1, team, error)
                    : ps_table_read_npy(table, scene, e->name,
                                        config->eval.distance == PS_METRIC_HAMMING, error));
    PS_TRY(ps_table_prepare(table, config, error));
    e->patches_per_second = table->patches_per_second;
    e->descriptor_bytes = ps_descriptor_size(table->type);
    e->distance = ps_metric_name(table->type.metric);
    for (int i = 0; i < scene->pair_count; i++)
        e->scored[i] =
            (ps_scored_pair){ps_distance(table->type, ps_table_row(table, scene->pairs[i].a),
                                         ps_table_row(table, scene->pairs[i].b)),
                             i};
    return with_rank1 ? ps_measure_rank1(scene, table, team, &e->rank1, error) : PS_OK;
}

int ps_evaluate(ps_evaluation *e, const ps_config *config, bool with_rank1, ps_team *team,
                ps_error *error)
{
    e->rank1 = NAN;
    if (!(e->scored = ps_alloc((size_t)e->scene->pair_count, sizeof *e->scored)))
        return PS_NO_MEMORY(error);
    ps_descriptor_table table = {0};
    int status = score(e, &table, config, with_rank1, team, error);
    ps_table_free(&table);
    if (!status)
        status = ps_measure_pairs(e->scene, e->scored, (uint64_t)config->pipeline.seed, &e->metrics,
                                  error);
    if (status)
        ps_error_prefix(error, "%s on %s", e->name, e->scene->name);
    return status;
}
