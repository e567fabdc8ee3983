/* The descriptors of those patches of a scene that scoring it needs. */
#pragma once

#include "core/thread_pool.h"
#include "descriptors/describer.h"
#include "evaluation/patches/scene.h"

/* Rank-1 looks for a nearer patch among this many of a scene's first. */
enum { PS_GALLERY = 10000 };
enum { PS_DISTANCE_OWN = 4 }; /* of eval.distance; the values below it are those of ps_metric */

/* Zero-initialise it. Rows are in the order of their patches, so the gallery's come first. */
typedef struct {
    ps_descriptor_type type;
    int *row_of; /* by patch; -1 if it is not needed */
    int rows, gallery;
    uint8_t *data;
    double patches_per_second; /* of one core; 0 if they were made elsewhere */
} ps_descriptor_table;

/* Makes room for the patches of the scene's pairs, and for the gallery if that is wanted. */
int ps_table_reserve(ps_descriptor_table *table, const ps_scene *scene, ps_descriptor_type type,
                     bool gallery, ps_error *error);
void ps_table_free(ps_descriptor_table *table);
PS_SCOPE_STRUCT(ps_descriptor_table, ps_table_free)

static inline void *ps_table_row(const ps_descriptor_table *table, int patch)
{
    return table->data + (size_t)table->row_of[patch] * ps_descriptor_size(table->type);
}

/* What one thread has for describing. With no model there is no describer. */
typedef struct {
    ps_describer *describer;
    uint8_t patches[PS_SHEET_PATCHES * PS_SCENE_AREA];
    ps_bytes pixels;
    double seconds; /* which a job may add to */
} ps_describing_thread;

typedef int ps_describing_job(const void *context, ps_describing_thread *thread, int index,
                              ps_error *error);

/* Runs jobs 0 to count - 1 on the pool's threads, and sums their `seconds`. */
int ps_describe_on_threads(const ps_model *model, ps_arithmetic arithmetic, ps_thread_pool *pool,
                           ps_describing_job *job, const void *context, int count, double *seconds,
                           ps_error *error);

/* Reserves the table and fills it from a model, a sheet at a time. */
int ps_table_describe(ps_descriptor_table *table, const ps_scene *scene, const ps_model *model,
                      ps_arithmetic arithmetic, bool gallery, ps_thread_pool *pool,
                      ps_error *error);

/* Reserves the table and fills it with the pairs' patches themselves, reduced to this side. */
int ps_table_gather(ps_descriptor_table *table, const ps_scene *scene, int side,
                    ps_thread_pool *pool, ps_error *error);

/* What descriptors of a type become under eval.distance. */
ps_descriptor_type ps_prepared_type(ps_descriptor_type type, int distance);

/* Applies eval.normalise and eval.distance. Refuses descriptors that are not finite. */
int ps_table_prepare(ps_descriptor_table *table, int distance, int normalise, ps_error *error);

/* Descriptors made elsewhere, in a NumPy file with a row for each patch of the scene. Takes floats,
 * integers or booleans. With `packed_bits`, each uint8 is eight bits of a code. */
int ps_table_read_npy(ps_descriptor_table *table, const ps_scene *scene, const char *path,
                      bool packed_bits, ps_error *error);
