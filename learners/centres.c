#include "learners/centres.h"

#include <string.h>
#include <vl/kmeans.h>

/* Elkan's algorithm takes Lloyd's steps with far fewer distances, but keeps a bound for each point
 * and centre. */
enum { MAX_BOUNDS = 1 << 26 };

int ps_find_centres(const float *points, int count, int length, ps_centres_config config,
                    float *centres, ps_error *error)
{
    VlKMeans *kmeans = vl_kmeans_new(VL_TYPE_FLOAT, VlDistanceL2);
    if (!kmeans)
        return PS_NO_MEMORY(error);
    const vl_size threads = vl_get_max_threads();
    vl_set_num_threads(1); /* OpenMP's threads spin, and the cores are shared */
    vl_rand_seed(vl_get_rand(), (vl_uint32)config.seed);
    if (!config.plain)
        vl_kmeans_set_initialization(kmeans, VlKMeansPlusPlus);
    if (!config.plain && (int64_t)count * config.k <= MAX_BOUNDS)
        vl_kmeans_set_algorithm(kmeans, VlKMeansElkan);
    vl_kmeans_set_max_num_iterations(kmeans, (vl_size)config.iterations);
    vl_kmeans_cluster(kmeans, points, (vl_size)length, (vl_size)count, (vl_size)config.k);
    vl_set_num_threads(threads);
    memcpy(centres, vl_kmeans_get_centers(kmeans), sizeof(float) * config.k * length);
    vl_kmeans_delete(kmeans);
    return PS_OK;
}
