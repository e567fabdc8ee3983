/* The online learner's folder. */
#pragma once

#include "learners/online/config.h"

#define PS_CONVNET_FILE "convnet.safetensors" /* of an encoder too */
#define PS_RBM_FILE "rbm.safetensors"
#define PS_STATE_FILE "state.safetensors"
#define PS_START_FILE "start.safetensors" /* see api/first_models.h */
#define PS_JOURNAL_FILE "log.csv"

/* The two steps of ps_online_open: the first creates the folder and locks it, and the second does
 * nothing if it has no state. */
int ps_online_claim(ps_online *learner, const char *folder, ps_error *error);
int ps_online_resume(ps_online *learner, ps_error *error);

/* The descriptor or the RBM by which the gate of a saved learner judges, or NULL if it has none. */
int ps_online_read_origin(ps_model **origin, const char *folder, bool rbm, ps_error *error);

/* After ps_online_publish: writes the state and the models, each atomically. */
int ps_online_save(ps_online *learner, ps_error *error);
