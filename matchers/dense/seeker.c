/* Candidates come from flow, and from the peaks of each view's correlation with the coarse level,
 * which the finer levels then sharpen. The reader judges each by itself, and the surest wins. */
#include "matchers/dense/seeker.h"

#include <string.h>

enum {
    REACH = 6, /* of a search nearby, in coarse cells */
    MAX_PEAKS = 2,
    MAX_CANDIDATES = 2 + PS_VIEWS * MAX_PEAKS,
};

#define SAME_PLACE 3.f /* seeds that are nearer lead to the same estimates */

typedef struct {
    ps_candidate all[MAX_CANDIDATES];
    int count;
} candidates;

static void propose(candidates *list, ps_point seed, ps_candidate_source source)
{
    for (int i = 0; i < list->count; i++)
        if (ps_apart(list->all[i].seed, seed) < SAME_PLACE)
            return;
    list->all[list->count].seed = seed;
    list->all[list->count++].source = source;
}

static ps_point sharpen(ps_dense_maps *maps, const ps_dense_view *view, ps_point place)
{
    for (int level = PS_DENSE_COARSE; level >= PS_DENSE_FINE; level--)
        place = ps_locate(maps, level, &view->feature, place).place;
    return place;
}

static void propose_peaks(const ps_seeker *seeker, ps_dense_trial *trial, ps_cells cells,
                          ps_candidate_source source, candidates *list)
{
    ps_dense_maps *maps = trial->now->maps;
    trial->rival = -1;
    for (int v = PS_VIEWS - 1; v >= 0; v--) {
        const ps_dense_view *view = &trial->point->views[v];
        ps_peak peaks[MAX_PEAKS];
        const int count = ps_find_peaks(ps_dense_maps_level(maps, PS_DENSE_COARSE),
                                        view->feature.levels[PS_DENSE_COARSE], cells,
                                        seeker->scores, peaks, v == PS_VIEW_MEAN ? MAX_PEAKS : 1);
        if (count && v == PS_VIEW_MEAN)
            trial->rival = peaks->correlation;
        for (int i = 0; i < count; i++)
            propose(list, sharpen(maps, view, peaks[i].place), source);
    }
}

static void judge(const ps_seeker *seeker, const ps_dense_trial *trial, candidates *list,
                  ps_finding *finding)
{
    float evidence[MAX_CANDIDATES][PS_EVIDENCE], readings[MAX_CANDIDATES][PS_READINGS];
    for (int i = 0; i < list->count; i++) {
        ps_candidate_examine(&list->all[i], trial);
        memcpy(evidence[i], list->all[i].evidence, sizeof *evidence);
        if (seeker->watcher)
            seeker->watcher(seeker->context, trial->point, &list->all[i]);
    }
    ps_inference_run_floats(seeker->reader, *evidence, list->count, *readings);
    float best = finding->confidence + finding->precision;
    for (int i = 0; i < list->count; i++) {
        const ps_candidate *c = &list->all[i];
        float weights[PS_ESTIMATES];
        const float confidence = ps_chance(readings[i][PS_READ_CONFIDENCE]),
                    precision = ps_chance(readings[i][PS_READ_PRECISION]);
        if (!(confidence + precision > best))
            continue;
        best = confidence + precision;
        *finding =
            (ps_finding){ps_point_plus(c->seed, ps_candidate_mix(c->offsets, readings[i], weights)),
                         confidence, precision, c->shape, c->source == PS_FROM_ANYWHERE};
    }
}

static ps_point inside(ps_point place, ps_size size)
{
    return (ps_point){ps_clampf(place.x, 0, (float)size.width - 1),
                      ps_clampf(place.y, 0, (float)size.height - 1)};
}

void ps_seek_nearby(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding)
{
    const ps_dense_picture *now = trial->now;
    candidates list;
    list.count = 0;
    propose(&list, inside(ps_dense_trial_flow(trial), now->size), PS_FROM_FLOW);
    if (trial->point->guessed)
        propose(&list,
                inside(ps_point_resized(trial->point->guess, now->full, now->size), now->size),
                PS_FROM_NEARBY);
    propose_peaks(seeker, trial,
                  ps_cells_around(trial->now->maps, PS_DENSE_COARSE, trial->expected, REACH),
                  PS_FROM_NEARBY, &list);
    judge(seeker, trial, &list, finding);
}

void ps_seek_anywhere(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding)
{
    candidates list;
    list.count = 0;
    const ps_cells all = ps_dense_maps_need(trial->now->maps, PS_DENSE_COARSE,
                                            (ps_cells){0, 0, INT32_MAX, INT32_MAX});
    propose_peaks(seeker, trial, all, PS_FROM_ANYWHERE, &list);
    /* What the search nearby has judged is not judged again. */
    const float reach =
        finding->confidence > 0 ? (REACH - 1) * (float)ps_dense_stride(PS_DENSE_COARSE) : 0;
    int kept = 0;
    for (int i = 0; i < list.count; i++)
        if (ps_apart(list.all[i].seed, trial->expected) >= reach) {
            list.all[kept].seed = list.all[i].seed;
            kept++;
        }
    if (!(list.count = kept))
        return;
    ps_dense_trial_flow(trial);
    judge(seeker, trial, &list, finding);
}
