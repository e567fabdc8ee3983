#include "stages/weights.h"

void ps_weights_free(ps_weights *weights)
{
    ps_describer_destroy(weights->describer);
    ps_model_destroy(weights->fetched);
    *weights = (ps_weights){0};
}

/* Leaves `*model` NULL if there is none to be had. */
static int fetch(ps_stage *stage, int64_t version, ps_model **model, ps_error *error)
{
    PS_TRY(ps_socket_signal(stage->control, 0, PS_WANT, version, error));
    ps_packet *reply = NULL;
    while (!reply && !stage->quitting) {
        PS_TRY(
            ps_wait((ps_socket *[]){stage->control, NULL}, (int[]){stage->signals, -1}, -1, error));
        ps_stage_check_signals(stage);
        PS_TRY(ps_socket_receive(stage->control, &reply, NULL, error));
    }
    if (!reply)
        return PS_OK;
    stage->quitting |= stage->finished = ps_packet_kind(reply) == PS_QUIT;
    const ps_span file = ps_packet_section(reply, PS_SECTION_MODEL);
    const int status = file.size ? ps_model_decode(model, file.data, file.size, error) : PS_OK;
    ps_packet_destroy(reply);
    return status;
}

static bool are_interchangeable(const ps_model *a, const ps_model *b)
{
    const ps_descriptor_type first = ps_model_descriptor_type(a),
                             second = ps_model_descriptor_type(b);
    return ps_model_patch_side(a) == ps_model_patch_side(b) && first.metric == second.metric &&
           first.length == second.length;
}

int ps_weights_use(ps_weights *weights, ps_stage *stage, int64_t version, ps_error *error)
{
    if (weights->describer && weights->version == version)
        return 1;
    const ps_run *run = stage->run;
    ps_weights_free(weights);
    if (version != run->model->version) {
        PS_TRY(fetch(stage, version, &weights->fetched, error));
        if (!weights->fetched)
            return 0;
        if (weights->fetched->version != version ||
            !are_interchangeable(weights->fetched, run->model))
            return PS_FAIL(error, "the weights that came are of another model");
    }
    weights->version = version;
    PS_TRY(ps_describer_create(&weights->describer,
                               weights->fetched ? weights->fetched : run->model, &run->config,
                               error));
    return 1;
}
