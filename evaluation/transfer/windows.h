/* Describes labelled pictures, whole or in square windows on a grid. */
#pragma once

#include "evaluation/patches/evaluate.h"
#include "evaluation/transfer/pictures.h"

enum { PS_WINDOW_BATCH = 96 }; /* the most that are handed over at once */

/* All is borrowed. */
typedef struct {
    const ps_model *model;
    ps_eval_config config;
    ps_thread_pool *pool;
} ps_describing;

static inline ps_descriptor_type ps_described_type(const ps_describing *how)
{
    return ps_prepared_type(ps_model_descriptor_type(how->model), how->config.distance);
}

typedef struct {
    int side;   /* in pixels, but at most half of a picture's shorter side; 0 for the whole */
    int stride; /* in pixels */
    int drawn;  /* this many of each picture, at random; 0 for all */
} ps_windows;

/* Is given the descriptors of a picture's windows from number `first` on, after eval.normalise and
 * eval.distance. Threads call it at once, but for different pictures. */
typedef int ps_take_windows(void *context, int picture, int first, const ps_descriptor_table *table,
                            ps_error *error);

int ps_describe_windows(const ps_describing *how, const ps_pictures *pictures, ps_windows windows,
                        ps_take_windows *take, void *context, ps_error *error);

/* Fills a zeroed table with a row for each whole picture. Free it after a failure too. */
int ps_describe_pictures(const ps_describing *how, const ps_pictures *pictures,
                         ps_descriptor_table *table, ps_error *error);

/* The rows as points of a Euclidean space: bits become 0 and 1, and Gaussians their means. */
int ps_point_length(ps_descriptor_type type);
void ps_table_points(const ps_descriptor_table *table, float *points);

/* An array with a row for each picture or window is refused past 2 GiB. */
int ps_check_rows(size_t rows, size_t row_size, ps_error *error);
