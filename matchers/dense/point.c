#include "matchers/dense/point.h"

#include <string.h>

enum { HELPER_HOME = 6 /* coarse cells each way */, MAX_WIDTH = 8, TURNS = 12, RECOVERY_STEPS = 6 };

#define PATCH_SPACING 0.9f /* between its samples, in pixels of the reduced picture */

void ps_dense_colour(const ps_dense_maps *maps, ps_point place, float colour[3])
{
    const ps_image rgb = ps_dense_maps_picture(maps);
    const int x = (int)ps_clampf(place.x + 0.5f, 1, (float)rgb.width - 2),
              y = (int)ps_clampf(place.y + 0.5f, 1, (float)rgb.height - 2);
    for (int c = 0; c < 3; c++) {
        int sum = 0;
        for (int v = -1; v <= 1; v++)
            for (int u = -1; u <= 1; u++)
                sum += rgb.pixels[(y + v) * rgb.stride + 3 * (x + u) + c] << (!u + !v);
        colour[c] = (float)sum / 16;
    }
}

void ps_dense_view_read(ps_dense_view *view, ps_dense_maps *maps, ps_point place)
{
    ps_feature_read(&view->feature, maps, place);
    ps_dense_colour(maps, place, view->colour);
    for (int level = 0; level < PS_PLACING_LEVELS; level++) {
        const ps_location own = ps_locate(maps, level, &view->feature, place);
        view->biases[level] = ps_point_minus(own.place, place);
        view->spreads[level] = own.spread;
    }
}

int ps_dense_origin_create(ps_dense_origin **out, ps_dense_maps *maps, const uint8_t *rgb,
                           ps_error *error)
{
    const ps_image picture = ps_dense_maps_picture(maps);
    const ps_dense_level *coarse = ps_dense_maps_level(maps, PS_DENSE_COARSE);
    const size_t features = sizeof(int16_t) * coarse->width * coarse->height * coarse->channels,
                 pixels = 3 * (size_t)picture.width * picture.height;
    ps_dense_origin *origin = *out = ps_alloc(1, sizeof *origin + features + pixels);
    if (!origin)
        return PS_NO_MEMORY(error);
    *origin =
        (ps_dense_origin){.users = 1, .size = {picture.width, picture.height}, .coarse = *coarse};
    origin->coarse.features = (const int16_t *)(origin + 1);
    origin->rgb = memcpy((char *)(origin + 1) + features, rgb, pixels);
    return PS_OK;
}

void ps_dense_origin_release(ps_dense_origin **origin)
{
    if (*origin && !--(*origin)->users)
        free(*origin);
    *origin = NULL;
}

ps_dense_origin *ps_dense_origin_join(ps_dense_origin *origin, ps_dense_maps *maps,
                                      const ps_dense_point *point)
{
    const ps_dense_level *coarse = ps_dense_maps_level(maps, PS_DENSE_COARSE);
    origin->users++;
    if (origin->whole)
        return origin;
    const ps_cells home = ps_dense_maps_need(maps, PS_DENSE_COARSE, point->home);
    for (int y = home.top; y < home.bottom; y++) {
        const int at = (y * coarse->width + home.left) * coarse->channels;
        memcpy((int16_t *)(origin + 1) + at, coarse->features + at,
               sizeof(int16_t) * (home.right - home.left) * coarse->channels);
    }
    origin->whole = !point->helper;
    return origin;
}

/* On a plain spot, the wide patch grows until it holds something that fixes a place. */
static void cut_patches(ps_dense_point *point, const ps_pyramid *pyramid)
{
    ps_template_cut(&point->patches[0], pyramid, &point->shape, PS_AFFINE);
    for (int width = 2; width <= MAX_WIDTH; width *= 2) {
        const ps_warp warp =
            ps_warp_upright(point->position, (point->width = (float)width) * point->shape.across.x);
        if (ps_template_cut(&point->patches[1], pyramid, &warp, PS_AFFINE) &&
            ps_template_pins(&point->patches[1], 1, 0))
            return;
    }
}

void ps_dense_point_anchor(ps_dense_point *point, const ps_dense_picture *picture,
                           ps_dense_origin *origin, ps_point position)
{
    const ps_point place = ps_point_resized(position, picture->full, picture->size);
    ps_dense_point old = *point;
    *point = (ps_dense_point){
        .position = position,
        .confidence = 1,
        .place = place,
        .helper = old.helper,
        .precision = 1,
        .nearness = 1,
        .birthplace = place,
        .in_scene = place,
        .home = old.helper ? ps_cells_around(picture->maps, PS_DENSE_COARSE, place, HELPER_HOME)
                           : (ps_cells){0, 0, origin->coarse.width, origin->coarse.height},
        .shape = ps_warp_upright(position, PATCH_SPACING * ps_dense_scale(picture))};
    point->origin = ps_dense_origin_join(origin, picture->maps, point);
    cut_patches(point, picture->pyramid);
    ps_dense_view_read(&point->views[PS_VIEW_FIRST], picture->maps, place);
    point->views[PS_VIEW_LAST] = point->views[PS_VIEW_MEAN] = point->views[PS_VIEW_FIRST];
    /* The views since the older birth may be of what the point had strayed to. */
    if (old.origin) {
        point->views[PS_VIEW_MEAN] = old.views[PS_VIEW_FIRST];
        ps_dense_point_see(point, picture->maps, 0.5f);
    }
    ps_dense_origin_release(&old.origin);
}

/* A point that is put somewhere may have turned and zoomed unseen. Its shape becomes the one with
 * which its wide patch fits best there, if any does. */
static void recover_shape(ps_dense_point *point, const ps_dense_picture *picture)
{
    const float spacing = point->width * PATCH_SPACING * ps_dense_scale(picture);
    float best = PS_SHAPE_SCORE;
    for (int i = 0; i < 3 * TURNS; i++) {
        const int zoom = i / TURNS - 1;
        ps_warp warp = ps_warp_of(&(ps_keypoint){point->position.x, point->position.y,
                                                 spacing * powf(1.4f, (float)zoom),
                                                 2 * PS_PI * (float)i / TURNS, 0});
        const float score = ps_align(&point->patches[1], picture->pyramid, &warp, RECOVERY_STEPS);
        if (score > best && ps_apart(warp.centre, point->position) < spacing) {
            best = score;
            point->shape = ps_warp_scaled(warp, 1 / point->width);
        }
    }
}

void ps_dense_point_put(ps_dense_point *point, const ps_dense_picture *picture, ps_point position,
                        float confidence)
{
    point->position = position;
    point->in_scene = point->place = ps_point_resized(position, picture->full, picture->size);
    point->velocity = (ps_point){0, 0};
    point->confidence = point->precision = point->nearness = confidence;
    point->age = PS_MAX(point->age, PS_DENSE_OLD); /* it may have changed much since its birth */
    point->hidden = confidence < PS_DENSE_VISIBLE ? PS_MAX(point->hidden, 1) : 0;
    point->views[PS_VIEW_LAST] = point->views[PS_VIEW_MEAN] = point->views[PS_VIEW_FIRST];
    if (point->hidden)
        return;
    ps_dense_point_see(point, picture->maps, confidence);
    if (!point->helper)
        recover_shape(point, picture);
}

void ps_dense_point_renew(ps_dense_point *point, const ps_dense_view *first, ps_dense_maps *maps)
{
    for (int v = 0; v < PS_VIEWS; v++)
        point->views[v] = *first;
    if (!point->hidden)
        ps_dense_point_see(point, maps, 0.5f);
}

void ps_dense_point_see(ps_dense_point *point, ps_dense_maps *maps, float share)
{
    ps_dense_view *last = &point->views[PS_VIEW_LAST], *mean = &point->views[PS_VIEW_MEAN];
    ps_dense_view_read(last, maps, point->place);
    ps_feature_blend(&mean->feature, &last->feature, share);
    for (int level = 0; level < PS_PLACING_LEVELS; level++) {
        mean->biases[level].x += share * (last->biases[level].x - mean->biases[level].x);
        mean->biases[level].y += share * (last->biases[level].y - mean->biases[level].y);
    }
    for (int c = 0; c < 3; c++)
        mean->colour[c] += share * (last->colour[c] - mean->colour[c]);
}

void ps_dense_point_resize(ps_dense_point *point, const ps_dense_picture *from,
                           const ps_dense_picture *to)
{
    point->in_scene = point->place = ps_point_resized(point->place, from->size, to->size);
    point->velocity = (ps_point){0, 0};
    point->shape = ps_warp_upright(point->position, PATCH_SPACING * ps_dense_scale(to));
}
