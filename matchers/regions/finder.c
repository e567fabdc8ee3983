/* The view is resampled as the reduced picture would show it, and a few of its coarse features are
 * correlated with every cell of that picture. If their best cells agree on a similarity, that is a
 * guess. Each also votes, at every cell, for the place that the region would then have, which
 * finds one that is too small or too changed for that. */
#include "matchers/regions/finder.h"

#include "matchers/regions/consensus.h"

enum {
    CELLS = PS_WINDOW_SIDE / 8,
    MIDDLE = CELLS / 2,
    REACH = MIDDLE - 2, /* in cells; those beyond see the window's edge */
    GRID = 5,           /* of the features, across and down */
    MIN_AGREEING = 7,
    APART = 3, /* the cells between two guesses */
};

#define INNER 0.7f /* of the region; the rim is often background */
#define MAX_STRETCH 1.6f

/* For a feature so many cells from the window's middle. Returns its best cell. */
static ps_point vote(const ps_dense_level *level, const int16_t *feature, int right, int down,
                     float *votes)
{
    ps_point best = {0, 0};
    enum { RUN = 64 };
    float most = -1, scores[RUN];
    for (int y = 0, cell = 0, cells = level->width * level->height; y < level->height; y++)
        for (int x = 0; x < level->width; x++, cell++) {
            if (cell % RUN == 0)
                level->correlate(scores, level->features + cell * level->channels,
                                 PS_MIN(cells - cell, RUN), feature, level->channels);
            const float score = scores[cell % RUN];
            if (score > most) {
                most = score;
                best = (ps_point){(float)x, (float)y};
            }
            if (score > 0 && x >= right && x - right < level->width && y >= down &&
                y - down < level->height)
                votes[(y - down) * level->width + x - right] += score * score * score;
        }
    return best;
}

/* Also clears the votes around it. */
static ps_point take_peak(const ps_dense_level *level, float *votes)
{
    int best = 0;
    for (int i = 0; i < level->width * level->height; i++)
        best = votes[i] > votes[best] ? i : best;
    const int column = best % level->width, row = best / level->width;
    const float least = votes[best] / 2;
    const ps_cells near = ps_cells_clipped(
        (ps_cells){column - APART, row - APART, column + APART + 1, row + APART + 1}, level->width,
        level->height);
    ps_point sum = {0, 0};
    float total = 1e-9f;
    for (int y = near.top; y < near.bottom; y++)
        for (int x = near.left; x < near.right; x++) {
            float *cell = &votes[y * level->width + x];
            const float weight =
                abs(x - column) < 2 && abs(y - row) < 2 ? fmaxf(*cell - least, 0) : 0;
            sum = ps_point_plus(sum, ps_point_times((ps_point){(float)x, (float)y}, weight));
            total += weight;
            *cell = 0;
        }
    return ps_point_times(sum, 1 / total);
}

static void match(const ps_likeness *likeness, const ps_warp *to_cells, const ps_dense_level *own,
                  const ps_dense_level *level, float *votes, ps_moves *moves)
{
    bool used[CELLS][CELLS] = {0};
    const ps_warp near = ps_pose_near(&likeness->view->pose, likeness->part);
    const float reach = REACH / (ps_warp_scale(&near) * ps_warp_scale(to_cells));
    moves->count = 0;
    for (int i = 0; i < GRID * GRID; i++) {
        const int column = i % GRID - GRID / 2, row = i / GRID - GRID / 2;
        const ps_point home = {likeness->part.x + fminf(INNER * likeness->half.x, reach) * 2 *
                                                      (float)column / (GRID - 1),
                               likeness->part.y + fminf(INNER * likeness->half.y, reach) * 2 *
                                                      (float)row / (GRID - 1)};
        const ps_point at =
            ps_warp_point(to_cells, ps_pose_near(&likeness->view->pose, home).centre);
        const int x = (int)lroundf(ps_clampf(at.x, -REACH, REACH)),
                  y = (int)lroundf(ps_clampf(at.y, -REACH, REACH));
        if (used[MIDDLE + y][MIDDLE + x] || fabsf(home.x) > likeness->half.x ||
            fabsf(home.y) > likeness->half.y)
            continue;
        used[MIDDLE + y][MIDDLE + x] = true;
        const int16_t *feature =
            own->features + ((MIDDLE + y) * CELLS + MIDDLE + x) * own->channels;
        ps_moves_add(moves, (ps_point){(float)x, (float)y}, vote(level, feature, x, y, votes));
    }
}

int ps_guess_poses(const ps_likeness *likeness, const ps_region_picture *picture,
                   ps_dense_maps *whole, ps_dense_maps *window, ps_matrix3 guesses[PS_MAX_GUESSES],
                   ps_error *error)
{
    const ps_view *view = likeness->view;
    const ps_cells all = {0, 0, INT32_MAX, INT32_MAX};
    const ps_dense_level *level = ps_dense_maps_level(whole, PS_DENSE_COARSE);
    const float stride = (float)level->stride;
    const ps_warp from_colour = ps_warp_inverse(&picture->to_colour),
                  cell = ps_warp_upright((ps_point){0, 0}, stride),
                  to_picture = ps_warp_then(&cell, &from_colour);

    /* From the window's cells, counted from its middle, to the view. */
    const float c = cosf(likeness->turn) / likeness->zoom,
                s = sinf(likeness->turn) / likeness->zoom;
    const ps_warp undo = {ps_pose_near(&view->pose, likeness->part).centre, {c, -s}, {s, c}},
                  to_view = ps_warp_after(&undo, &to_picture), to_cells = ps_warp_inverse(&to_view),
                  pixel = ps_warp_upright((ps_point){-MIDDLE, -MIDDLE}, 1 / stride),
                  pixels = ps_warp_then(&pixel, &to_view);
    uint8_t rgb[PS_WINDOW_SIDE * PS_WINDOW_SIDE * 3];
    ps_window_cut(&view->picture, &pixels, rgb);
    ps_dense_maps_load(window, rgb);
    ps_dense_maps_need(window, PS_DENSE_COARSE, all);
    ps_dense_maps_need(whole, PS_DENSE_COARSE, all);

    PS_SCRATCH(float, votes, level->width * level->height, error);
    ps_moves moves;
    ps_warp maps[PS_MAX_GUESSES];
    match(likeness, &to_cells, ps_dense_maps_level(window, PS_DENSE_COARSE), level, votes, &moves);
    const int agreeing =
        ps_consensus(&moves, PS_GEOMETRY_SIMILARITY, 1.2f, MIN_AGREEING, maps, error);
    PS_TRY(agreeing);
    for (int k = agreeing > 0 && ps_warp_stretch(maps) < MAX_STRETCH; k < PS_MAX_GUESSES; k++)
        maps[k] = ps_warp_upright(take_peak(level, votes), 1);
    for (int k = 0; k < PS_MAX_GUESSES; k++) {
        const ps_warp found = ps_warp_then(&to_cells, &maps[k]),
                      map = ps_warp_then(&found, &to_picture);
        guesses[k] = ps_pose_moved(&view->pose, &map);
    }
    return PS_OK;
}
