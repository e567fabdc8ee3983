/* Classifies pictures by a bag of visual words and a linear SVM. */
#pragma once

#include "evaluation/transfer/windows.h"

typedef struct {
    int window, stride;
    float cost;
} ps_words_config;

/* Writes the class of `training` that each picture of `test` is taken for. */
int ps_classify_by_words(const ps_describing *how, ps_words_config config, int words,
                         const ps_pictures *training, const ps_pictures *test, int *answers,
                         ps_error *error);
