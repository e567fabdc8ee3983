/* The online learner: a replay buffer, a trainer, and the folder that they are kept in. */
#ifndef PS_LEARNERS_LEARNER_H
#define PS_LEARNERS_LEARNER_H

#include "descriptors/model.h"
#include "learners/pairs/pair.h"

#define PS_CONVNET_FILE "convnet.safetensors"
#define PS_STATE_FILE "state.safetensors"

typedef struct ps_learner ps_learner;

/* Trains `model`, a borrowed convnet. Creates the folder, locks it against other learners, and
 * resumes from the state in it, if there is one. */
int ps_learner_open(ps_learner **learner, ps_model *model, const ps_config *config,
                    const char *folder, ps_error *error);
void ps_learner_destroy(ps_learner *learner);

/* `patches` is the pair's two, as the miner cut them for this model. */
void ps_learner_add(ps_learner *learner, const ps_pair_origin *origin, const uint8_t *patches);
int ps_learner_pairs_held(const ps_learner *learner);

/* One update, when `progress`, from 0 to 1, of the budget is used. With `endless`, the rate stops
 * falling at learn.adapt_rate. The buffer must not be empty. */
int ps_learner_update(ps_learner *learner, double progress, bool endless, ps_error *error);

/* The mean over recent updates. */
double ps_learner_loss(const ps_learner *learner);

/* Gives the weights a new version if they have changed, and returns 1 if so. */
int ps_learner_publish(ps_learner *learner, ps_error *error);

/* Writes the model and the state, each atomically. */
int ps_learner_save(ps_learner *learner, ps_error *error);

#endif
