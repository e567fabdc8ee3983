#include "stages/runtime/weights.h"

void ps_weights_free(ps_weights *weights)
{
    ps_model_destroy(weights->fetched);
    ps_model_destroy(weights->fetched_rbm);
    ps_dense_model_destroy(weights->dense);
    *weights = (ps_weights){0};
}

/* Leaves the models NULL if there are none to be had. */
static int fetch(ps_stage *stage, int64_t version, ps_weights *weights, ps_error *error)
{
    ps_packet *reply;
    PS_TRY(ps_stage_fetch(stage, version, &reply, error));
    if (!reply)
        return PS_OK;
    const ps_span file = ps_packet_section(reply, PS_SECTION_MODEL);
    const ps_span rbm = ps_packet_section(reply, PS_SECTION_RBM);
    int status =
        file.size ? ps_model_decode(&weights->fetched, file.data, file.size, error) : PS_OK;
    if (!status && rbm.size && ps_run_scores(stage->run))
        status = ps_model_decode(&weights->fetched_rbm, rbm.data, rbm.size, error);
    const ps_span dense = ps_packet_section(reply, PS_SECTION_DENSE);
    if (!status && dense.size && stage->kind == PS_STAGE_MATCH &&
        ps_run_searches_densely(stage->run))
        status = ps_dense_model_decode(&weights->dense, dense.data, dense.size, error);
    ps_packet_destroy(reply);
    return status;
}

int ps_weights_use(ps_weights *weights, ps_stage *stage, int64_t version, ps_error *error)
{
    if (weights->model && weights->version == version)
        return 1;
    const ps_run *run = stage->run;
    ps_weights_free(weights);
    /* On another host, the model at hand may not be the one that the learner resumed from. */
    if (version != run->models.model->version || (run->learn_folder && !run->supervised)) {
        PS_TRY(fetch(stage, version, weights, error));
        if (!weights->fetched)
            return 0;
        if (weights->fetched->version != version ||
            !ps_model_same_shape(weights->fetched, run->models.model) ||
            (weights->dense && !ps_dense_model_same_shape(weights->dense, run->models.dense)) ||
            (weights->fetched_rbm && !ps_model_same_shape(weights->fetched_rbm, run->models.rbm)))
            return PS_FAIL(error, "the weights that came are of another model");
    }
    weights->version = version;
    weights->model = weights->fetched ? weights->fetched : run->models.model;
    if (ps_run_scores(run))
        weights->rbm = weights->fetched_rbm ? weights->fetched_rbm : run->models.rbm;
    return 1;
}
