#include "learners/adaptation/jump.h"

#include "matchers/dense/correlation.h"

static void free_maps(ps_jump *jump, int view)
{
    ps_dense_maps_destroy(jump->maps[view]);
    jump->maps[view] = NULL;
}

void ps_jump_free(ps_jump *jump)
{
    free_maps(jump, 0);
    free_maps(jump, 1);
    ps_dense_net_destroy(jump->net);
    ps_bytes_free(&jump->misses);
    *jump = (ps_jump){0};
}

int ps_jump_use(ps_jump *jump, const ps_dense_model *model, ps_isa isa, ps_error *error)
{
    ps_jump_free(jump);
    return ps_dense_net_create(&jump->net, model, isa, error);
}

static int load(ps_jump *jump, int view, const ps_image *picture, ps_error *error)
{
    const ps_image old = jump->maps[view] ? ps_dense_maps_picture(jump->maps[view]) : (ps_image){0};
    if (old.width != picture->width || old.height != picture->height) {
        free_maps(jump, view);
        PS_TRY(ps_dense_maps_create(&jump->maps[view], jump->net,
                                    (ps_size){picture->width, picture->height}, error));
    }
    ps_dense_maps_load(jump->maps[view], picture->pixels);
    return PS_OK;
}

int ps_jump_load(ps_jump *jump, const ps_frame_pair *frames, ps_error *error)
{
    PS_TRY(load(jump, 0, &frames->views[0], error));
    return load(jump, 1, &frames->views[1], error);
}

/* The best coarse cell of the whole picture, and then the finer levels around it. */
static ps_point find(ps_dense_maps *maps, const ps_dense_feature *feature)
{
    const ps_dense_level *coarse = ps_dense_maps_level(maps, PS_DENSE_COARSE);
    const ps_cells all =
        ps_dense_maps_need(maps, PS_DENSE_COARSE, (ps_cells){0, 0, coarse->width, coarse->height});
    ps_point place = ps_find_best(coarse, feature->levels[PS_DENSE_COARSE], all).place;
    for (int level = PS_DENSE_MIDDLE; level >= PS_DENSE_FINE; level--)
        place = ps_locate(maps, level, feature, place).place;
    return place;
}

int ps_jump_measure(ps_jump *jump, const ps_frame_pair *frames, const float **misses,
                    ps_error *error)
{
    jump->misses.size = 0;
    float *distances = ps_bytes_extend(&jump->misses, sizeof(float) * frames->count);
    if (!(*misses = distances))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_jump_load(jump, frames, error));
    for (int i = 0; i < frames->count; i++) {
        const ps_dense_match *match = &frames->matches[i];
        distances[i] = 0;
        if (match->hidden[0] || match->hidden[1])
            continue;
        ps_dense_feature feature;
        ps_feature_read(&feature, jump->maps[0], match->places[0]);
        distances[i] = ps_apart(find(jump->maps[1], &feature), match->places[1]);
    }
    return PS_OK;
}

int ps_jump_error(ps_jump *jump, const ps_dense_pair *pair, float *share, ps_error *error)
{
    const ps_frame_pair frames = ps_frame_pair_of(pair);
    const float *misses;
    PS_TRY(ps_jump_measure(jump, &frames, &misses, error));
    *share = 0;
    for (int i = 0; i < pair->count; i++) {
        const float square = misses[i] * misses[i];
        *share += square / (square + PS_HELD_WITHIN * PS_HELD_WITHIN) / (float)pair->count;
    }
    return PS_OK;
}
