/* Candidates come from flow, from the predictions, and from the peaks of the views' correlations,
 * which the finer levels then sharpen. The coarse level reaches far, and the middle one is less
 * misled by the background of a small thing. The reader judges each, and the best wins. */
#include "matchers/dense/seeker.h"

#include <string.h>

enum {
    REACH = 6,        /* of a search nearby, in coarse cells */
    MIDDLE_REACH = 5, /* and in middle ones */
    MAX_PEAKS = 2,
    MAX_CANDIDATES = 4 + 2 * (PS_VIEWS + MAX_PEAKS - 1),
};

#define CONFIRMED                                                                                  \
    0.9f /* the confidence in a patch that fits where it was expected, for each unit of its        \
            correlation */
#define SAME_PREDICTION 1.f /* a prediction may be exact, where a seed beside it is misled */
#define SAME_PLACE 3.f      /* seeds that are nearer lead to the same estimates */

typedef struct {
    ps_candidate all[MAX_CANDIDATES];
    int count;
} candidates;

static void propose(candidates *list, ps_point seed, ps_candidate_source source)
{
    for (int i = 0; i < list->count; i++)
        if (ps_apart(list->all[i].seed, seed) <
            (source == PS_FROM_PREDICTION ? SAME_PREDICTION : SAME_PLACE))
            return;
    list->all[list->count].seed = seed;
    list->all[list->count++].source = source;
}

static ps_point sharpen(ps_dense_maps *maps, int level, const ps_dense_view *view, ps_point place)
{
    for (; level >= PS_DENSE_FINE; level--)
        place = ps_locate(maps, level, &view->feature, place).place;
    return place;
}

/* Returns the best correlation of the mean view. */
static float propose_peaks(const ps_seeker *seeker, const ps_dense_trial *trial, int level,
                           ps_cells cells, ps_candidate_source source, candidates *list)
{
    ps_dense_maps *maps = trial->now->maps;
    float best = -1;
    for (int v = PS_VIEWS - 1; v >= 0; v--) {
        const ps_dense_view *view = &trial->point->views[v];
        ps_peak peaks[MAX_PEAKS];
        const int count =
            ps_find_peaks(ps_dense_maps_level(maps, level), view->feature.levels[level], cells,
                          seeker->scores, peaks, v == PS_VIEW_MEAN ? MAX_PEAKS : 1);
        if (count && v == PS_VIEW_MEAN)
            best = peaks->correlation;
        for (int i = 0; i < count; i++)
            propose(list, sharpen(maps, level, view, peaks[i].place), source);
    }
    return best;
}

static void judge(const ps_seeker *seeker, const ps_dense_trial *trial, candidates *list,
                  ps_finding *finding)
{
    float evidence[MAX_CANDIDATES][PS_EVIDENCE], readings[MAX_CANDIDATES][PS_READINGS];
    ps_candidates_examine(list->all, list->count, trial);
    for (int i = 0; i < list->count; i++) {
        memcpy(evidence[i], list->all[i].evidence, sizeof *evidence);
        if (seeker->watcher)
            seeker->watcher(seeker->context, trial->point, &list->all[i]);
    }
    ps_inference_run_floats(seeker->reader, *evidence, list->count, *readings);
    for (int i = 0; i < list->count; i++) {
        const ps_candidate *c = &list->all[i];
        ps_finding found = {.confidence = ps_chance(readings[i][PS_READ_CONFIDENCE]),
                            .precision = ps_chance(readings[i][PS_READ_PRECISION]),
                            .nearness = ps_chance(readings[i][PS_READ_NEARNESS]),
                            .shape = c->shape,
                            .source = c->source};
        float weights[PS_ESTIMATES];
        const ps_point mixed = ps_candidate_mix(c->offsets, readings[i], weights),
                       patch = c->offsets[c->aligned], fitted = ps_point_plus(c->seed, patch);
        /* Where alignment holds and the reader agrees, any share of the others only blurs it. */
        found.aligned = ps_apart(mixed, patch) < c->pull;
        /* A patch that fits just where it was expected is the point, whatever now surrounds it. */
        if (c->fit > PS_SHAPE_SCORE && trial->last && !trial->point->hidden &&
            ps_apart(ps_point_plus(c->seed, c->offsets[PS_BY_PATCH]), trial->expected) <
                PS_DENSE_PRECISE) {
            found.aligned |= c->pull > 0;
            found.confidence = fmaxf(found.confidence, CONFIRMED * c->fit);
            found.nearness = fmaxf(found.nearness, found.confidence);
        }
        found.place = found.aligned ? fitted : ps_point_plus(c->seed, mixed);
        found.merit = found.confidence + found.precision + found.nearness / 2;
        /* What is far and not seen is of no use, and must not oust what is near. */
        if (!(found.merit > finding->merit) ||
            (c->source == PS_FROM_ANYWHERE && found.confidence < PS_DENSE_VISIBLE))
            continue;
        memcpy(found.scores, c->scores, sizeof found.scores);
        *finding = found;
    }
}

static ps_point inside(ps_point place, ps_size size)
{
    return (ps_point){ps_clampf(place.x, 0, (float)size.width - 1),
                      ps_clampf(place.y, 0, (float)size.height - 1)};
}

void ps_seek_by_flow(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding)
{
    ps_dense_maps *maps = trial->now->maps;
    candidates list;
    list.count = 0;
    propose(&list, inside(ps_dense_trial_flow(trial), trial->now->size), PS_FROM_FLOW);
    const ps_cells cells = ps_cells_around(maps, PS_DENSE_COARSE, trial->expected, REACH);
    trial->rival =
        ps_find_best(ps_dense_maps_level(maps, PS_DENSE_COARSE),
                     trial->point->views[PS_VIEW_MEAN].feature.levels[PS_DENSE_COARSE], cells)
            .correlation;
    judge(seeker, trial, &list, finding);
}

void ps_seek_nearby(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding)
{
    const ps_dense_picture *now = trial->now;
    candidates list;
    list.count = 0;
    const ps_point flowed = ps_dense_trial_flow(trial);
    if (ps_apart(flowed, trial->expected) > 0)
        propose(&list, inside(flowed, now->size), PS_FROM_FLOW);
    trial->rival = propose_peaks(
        seeker, trial, PS_DENSE_COARSE,
        ps_cells_around(now->maps, PS_DENSE_COARSE, trial->expected, REACH), PS_FROM_NEARBY, &list);
    propose_peaks(seeker, trial, PS_DENSE_MIDDLE,
                  ps_cells_around(now->maps, PS_DENSE_MIDDLE, trial->predicted.place, MIDDLE_REACH),
                  PS_FROM_NEARBY, &list);
    propose(&list, inside(trial->predicted.place, now->size), PS_FROM_PREDICTION);
    propose(&list, inside(trial->expected, now->size), PS_FROM_PREDICTION);
    judge(seeker, trial, &list, finding);
}

void ps_seek_anywhere(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding)
{
    candidates list;
    list.count = 0;
    const ps_cells all = ps_dense_maps_need(trial->now->maps, PS_DENSE_COARSE,
                                            (ps_cells){0, 0, INT32_MAX, INT32_MAX});
    trial->rival = propose_peaks(seeker, trial, PS_DENSE_COARSE, all, PS_FROM_ANYWHERE, &list);
    /* What the search nearby has judged is not judged again. */
    const float reach =
        finding->merit > 0 ? (REACH - 1) * (float)ps_dense_stride(PS_DENSE_COARSE) : 0;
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
