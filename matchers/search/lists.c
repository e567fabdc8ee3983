/* Inverted lists (Sivic and Zisserman, 2003), made afresh for each search.
 *
 * A few rounds of k-means on a sample of the columns give a centre for each PS_LIST_SIZE of them. A
 * column goes to the list of its nearest centre, and a row to those of its PS_PROBES nearest. So a
 * row meets a few thousand columns, however many there are. */
#include "matchers/search/lists.h"

#include "core/memory.h"
#include "matchers/search/centres.h"

enum { ROUNDS = 3, SAMPLE_STRIDE = 8 };

static int fill(ps_listing *listing, ps_centres *centres, ps_descriptor_set set, int each,
                ps_error *error)
{
    const ps_rows all = ps_centres_get(centres);
    const int total = set.count * each;
    int *starts = listing->starts =
        ps_alloc((size_t)all.count + 2 + 2 * (size_t)total, sizeof *starts);
    if (!starts)
        return PS_NO_MEMORY(error);
    listing->members = starts + all.count + 2;
    int *choices = listing->members + total;
    ps_centres_nearest(centres, (ps_rows){set.descriptors, set.count, all.stride}, each, choices,
                       NULL);
    /* A counting sort, whose filling moves each start down into its own place. */
    for (int k = 0; k < total; k++)
        starts[choices[k] + 2]++;
    for (int l = 2; l < all.count + 2; l++)
        starts[l] += starts[l - 1];
    for (int k = 0; k < total; k++)
        listing->members[starts[choices[k] + 1]++] = k / each;
    return PS_OK;
}

int ps_lists_build(ps_lists *lists, ps_descriptor_set columns, ps_descriptor_set rows, int length,
                   ps_isa isa, ps_error *error)
{
    *lists = (ps_lists){.count = columns.count / PS_LIST_SIZE};
    const ps_rows sample = {columns.descriptors, columns.count / SAMPLE_STRIDE,
                            (size_t)SAMPLE_STRIDE * length};
    ps_centres *centres;
    PS_TRY(ps_centres_create(&centres, lists->count, length, isa, error));
    const bool failed =
        ps_centres_fit(centres, sample, (ps_kmeans_config){lists->count, ROUNDS, false},
                       &(ps_random){0}, error) ||
        fill(&lists->columns, centres, columns, 1, error) ||
        fill(&lists->rows, centres, rows, PS_PROBES, error);
    free(centres);
    return failed ? PS_FAILED : PS_OK;
}

void ps_lists_free(ps_lists *lists)
{
    free(lists->columns.starts);
    free(lists->rows.starts);
}
