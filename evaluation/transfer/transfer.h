/* Scores a model by how well its descriptors tell the classes of pictures apart. */
#pragma once

#include "evaluation/transfer/words.h"

typedef struct {
    const struct ps_classifier *classifier;
    int number;    /* of neighbours, clusters or words */
    char name[32]; /* such as neighbours=5 */
} ps_transfer_method;

int ps_transfer_parse(ps_transfer_method *method, const char *text, ps_error *error);

/* Set `how`, `words` and the pictures, which are borrowed, and leave the rest zero. */
typedef struct {
    ps_describing how;
    ps_words_config words;
    const ps_pictures *training, *test;
    ps_descriptor_table tables[2]; /* of both, whole, kept for the next method */
} ps_transfer;

void ps_transfer_free(ps_transfer *transfer);

typedef struct {
    /* Set by the caller, and borrowed. */
    const char *name;
    const ps_model *model;
    ps_transfer_method method;

    const ps_pictures *test;
    double accuracy, low, high; /* in percent, with its 95% interval */
    /* For each test picture, in one allocation that the caller frees: its class and the answer, as
     * classes of the training set; and its cluster. A cluster with no training picture answers -1.
     */
    int *truths, *answers, *clusters;
    int cluster_count, used_clusters; /* 0 if the method has none; those with a training picture */
} ps_transfer_result;

int ps_transfer_score(ps_transfer *transfer, ps_transfer_result *result, ps_error *error);
