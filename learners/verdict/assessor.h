/* Judges a run of the learner: the published models against those that the run started with, on
 * pairs of frames from stretches that neither training nor a gate has seen. */
#pragma once

#include "learners/adaptation/miner.h"
#include "learners/online/config.h"
#include "learners/verdict/judge.h"

typedef struct ps_assessor ps_assessor;

/* Copies the starting models. The dense one may be NULL, here and later. */
int ps_assessor_create(ps_assessor **assessor, const ps_judge_setup *setup, const ps_model *model,
                       const ps_dense_model *dense, ps_error *error);
void ps_assessor_destroy(ps_assessor *assessor);

/* Keeps an even sample of the pairs that it is given. */
int ps_assessor_add(ps_assessor *assessor, const ps_mined_frames *mined, ps_error *error);

int ps_assessor_judge(ps_assessor *assessor, const ps_model *model, const ps_dense_model *dense,
                      ps_learning_verdict *verdict, ps_error *error);

/* Likewise, against a rival in place of the starting models. */
int ps_assessor_compare(ps_assessor *assessor, const ps_model *rival,
                        const ps_dense_model *rival_dense, const ps_model *model,
                        const ps_dense_model *dense, ps_learning_verdict *verdict, ps_error *error);
