/* Figures of merit from the distances of a scene's pairs. All are in percent. */
#pragma once

#include "evaluation/patches/table.h"

typedef struct {
    float distance;
    int pair;
} ps_scored_pair;

typedef struct {
    double fpr95, low, high; /* with its 95% interval */
    float threshold;
    double roc_area;
} ps_pair_metrics;

/* Sorts the scene's scored pairs, nearest first, and measures them. */
int ps_measure_pairs(const ps_scene *scene, ps_scored_pair *scored, uint64_t seed,
                     ps_pair_metrics *metrics, ps_error *error);

/* The table has the gallery. */
int ps_measure_rank1(const ps_scene *scene, const ps_descriptor_table *table, ps_thread_pool *pool,
                     double *rank1, ps_error *error);
