#include "learners/dense/pair.h"

#include "learners/dense/animation.h"

#define TRAVEL 30.f
#define MIN_GAP 1.5f /* between the two times, in frames */
#define MAX_GAP 60.f
#define SHIFT 14.f /* of one view against the other, lest the net learn places from the border */

static bool is_inside(ps_point p)
{
    return p.x >= 0 && p.y >= 0 && p.x <= PS_DENSE_CROP - 1 && p.y <= PS_DENSE_CROP - 1;
}

static void add_match(ps_dense_pair *pair, const ps_animation animations[2], const float times[2],
                      const ps_mark marks[2])
{
    ps_dense_match *match = &pair->matches[pair->count];
    for (int v = 0; v < 2; v++) {
        match->hidden[v] =
            !ps_animation_locate(&animations[v], marks[v], times[v], &match->places[v]);
        if (!is_inside(match->places[v]))
            return;
    }
    pair->count += !match->hidden[0] || !match->hidden[1];
}

/* Returns false if the segment that it drew has no chain. */
static bool add_chains(ps_dense_pair *pair, ps_animation animations[2], const float times[2],
                       const ps_footage *footage, ps_random *random)
{
    const ps_segment *segment = ps_footage_draw(footage, random);
    const ps_frame_pair *frames = &segment->pairs[ps_random_below(random, 3) / 2];
    if (!frames->count)
        return false;
    const ps_point *middle = frames->matches[ps_random_below(random, frames->count)].places;
    for (int v = 0; v < 2; v++)
        ps_animation_set_background(&animations[v], &frames->views[v], middle[v]);
    for (int i = 0; i < frames->count && pair->count < PS_DENSE_MATCHES * 2 / 3; i++) {
        const ps_point *places = frames->matches[i].places;
        if (ps_apart(places[0], middle[0]) < PS_DENSE_CROP)
            add_match(pair, animations, times, (ps_mark[]){{0, places[0]}, {0, places[1]}});
    }
    return true;
}

void ps_dense_pair_invent(ps_dense_pair *pair, const ps_footage *footage, bool real, float *canvas,
                          ps_random *random)
{
    ps_animation animations[2];
    ps_animation_invent(animations, footage, (ps_size){PS_DENSE_CROP, PS_DENSE_CROP}, TRAVEL,
                        random);
    animations[1] = animations[0];
    animations[1].camera.centre.x += ps_random_within(random, SHIFT);
    animations[1].camera.centre.y += ps_random_within(random, SHIFT);
    const float times[2] = {0, MIN_GAP * powf(MAX_GAP / MIN_GAP, ps_random_unit(random))};
    pair->count = 0;
    real = real && add_chains(pair, animations, times, footage, random);
    uint8_t fronts[2][PS_DENSE_CROP * PS_DENSE_CROP];
    for (int v = 0; v < 2; v++)
        ps_animation_draw(&animations[v], times[v], canvas, pair->views[v], fronts[v]);
    for (int i = pair->count; i < PS_DENSE_MATCHES; i++) {
        const int v = i % 2;
        const ps_mark mark =
            ps_animation_pick(&animations[v], times[v], pair->views[v], fronts[v], random);
        if (mark.sprite || !real)
            add_match(pair, animations, times, (ps_mark[]){mark, mark});
    }
}
