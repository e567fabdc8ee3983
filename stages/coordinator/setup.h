/* What the coordinator and its parts are told of the run. */
#pragma once

#include "stages/runtime/messages.h"

typedef struct {
    ps_graph graph;
    int window; /* credits */
    ps_reference_mode reference;
    int64_t version;        /* of the weights, until the learner sends any */
    int64_t newest_version; /* that an earlier coordinator of this run may have used */
    uint64_t fingerprint;   /* that every stage must have */
    int64_t serial;         /* above every number that an earlier one gave a request or a round */
    bool rereadable;        /* the inputs can be read again from their start */
    /* Returns as ps_socket_send does. */
    int (*send)(void *context, int client, const ps_packet *packet, ps_error *error);
    void *context;
    ps_frame_pool pool;
} ps_coordinator_setup;
