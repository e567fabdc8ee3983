/* The online learner: a replay buffer, a trainer for the convnet and one for the RBM, and the
 * folder that they are kept in. */
#ifndef PS_LEARNERS_LEARNER_H
#define PS_LEARNERS_LEARNER_H

#include "descriptors/model.h"
#include "learners/pairs/pair.h"

#define PS_CONVNET_FILE "convnet.safetensors"
#define PS_RBM_FILE "rbm.safetensors"
#define PS_STATE_FILE "state.safetensors"

typedef struct ps_learner ps_learner;

typedef struct {
    int64_t updates, rbm_updates, rollbacks; /* since it was opened */
    double loss;                             /* the mean over recent updates */
    double rbm_seconds;                      /* of CPU */
} ps_learner_totals;

/* Where an update falls in its run. */
typedef struct {
    double progress;   /* through the budget, from 0 to 1 */
    bool endless;      /* the rate stops falling at learn.adapt_rate */
    bool reproducible; /* the RBM's share is reckoned in multiply-adds, and not by the clock */
} ps_pace;

/* Trains a borrowed convnet and RBM. Creates the folder, locks it against other learners, and
 * resumes from the state in it, if there is one. */
int ps_learner_open(ps_learner **learner, ps_model *model, ps_model *rbm, const ps_config *config,
                    const char *folder, ps_error *error);
void ps_learner_destroy(ps_learner *learner);

/* `patches` is the pair's two, as the miner cut them for this model. */
void ps_learner_add(ps_learner *learner, const ps_pair_origin *origin, const uint8_t *patches);
int ps_learner_pairs_held(const ps_learner *learner);

/* One update of the convnet, and those that the RBM's share is then due. If that share is all,
 * one of the RBM. The buffer must not be empty. */
int ps_learner_update(ps_learner *learner, ps_pace pace, ps_error *error);
ps_learner_totals ps_learner_tell(const ps_learner *learner);

/* Gives the weights a new version if they have changed, and returns 1 if so. */
int ps_learner_publish(ps_learner *learner, ps_error *error);

/* Writes the model and the state, each atomically. */
int ps_learner_save(ps_learner *learner, ps_error *error);

#endif
