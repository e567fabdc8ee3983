#include "matchers/alignment/flow.h"
#include "tests/support/pictures.h"

enum { WIDTH = 500, HEIGHT = 400 };

static ps_pyramid pyramid_of(const ps_image *picture, ps_isa isa)
{
    ps_pyramid pyramid = {0};
    OK(ps_pyramid_build(&pyramid, picture, 1, isa, &problem));
    return pyramid;
}

TEST(pyramids_are_equal_at_every_size_and_instruction_set)
{
    const ps_isa isa = vector_isa();
    ps_random random = {1};
    for (int width = 1; width < 70; width++) {
        const int height = 1 + ps_random_below(&random, 40);
        uint8_t *pixels = random_bytes((size_t)width * height, &random);
        for (int i = 0; i < width * height; i++)
            pixels[i] >>= width % 7; /* dim ones get a gain */
        const ps_image picture = {pixels, width, height, width};
        ps_pyramid plain = pyramid_of(&picture, PS_ISA_C), fast = pyramid_of(&picture, isa);
        for (int l = 0; l <= plain.last; l++)
            assert_memory_equal(plain.levels[l].pairs, fast.levels[l].pairs,
                                2 * plain.levels[l].stride * plain.levels[l].height);
        ps_pyramid_free(&plain);
        ps_pyramid_free(&fast);
    }
}

TEST(samples_and_moments_agree_with_plain_c)
{
    const ps_isa isa = vector_isa();
    enum { SIDE = 60, ONE = 1 << PS_FRACTION_BITS };
    ps_random random = {2};
    ps_pyramid p = pyramid_of(
        &(ps_image){random_bytes((size_t)SIDE * SIDE, &random), SIDE, SIDE, SIDE}, PS_ISA_C);
    ps_alignment_kernels fast;
    ps_alignment_kernels_init(&fast, isa);
    for (int trial = 0; trial < 2000; trial++) {
        /* Past every border; and every other one upright, as flow's windows are. */
        ps_fixed_grid grid = {{0, ONE, 0}, {0, 0, ONE}};
        for (int k = 0; k < (trial % 2 ? 3 : 1); k++) {
            grid.x[k] = (int32_t)(ONE * (k ? ps_random_within(&random, 3)
                                           : 25 + ps_random_within(&random, 45)));
            grid.y[k] = (int32_t)(ONE * (k ? ps_random_within(&random, 3)
                                           : 25 + ps_random_within(&random, 45)));
        }
        float wanted[PS_TEMPLATE_AREA], got[PS_TEMPLATE_AREA];
        p.kernels.sample(wanted, p.levels, &grid, &(ps_template_patch){0});
        fast.sample(got, p.levels, &grid, &(ps_template_patch){0});
        assert_memory_equal(wanted, got, sizeof got);
        if (trial % 20)
            continue;
        const ps_template_patch *patch = (const void *)random_floats(PS_TEMPLATE_AREA, 2, &random);
        ps_moments a, b;
        p.kernels.moments(&a, got, patch, p.window);
        fast.moments(&b, got, patch, p.window);
        for (int k = 0; k < 6; k++) {
            NEAR(b.basis[k % 4], a.basis[k % 4], 0.002);
            NEAR(b.gradient[k], a.gradient[k], 0.002);
        }
        NEAR(b.square, a.square, 1e-5 * a.square);
    }
    ps_pyramid_free(&p);
}

static ps_image relit(const ps_image *scene, const view *v)
{
    const ps_image moved = render(scene, v, WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        ((uint8_t *)moved.pixels)[i] = (uint8_t)(20 + i % WIDTH / 5 + moved.pixels[i] / 2);
    return moved;
}

TEST(a_rough_guess_is_aligned_to_a_tenth_of_a_pixel_in_other_light)
{
    const ps_image scene = dead_leaves(WIDTH, HEIGHT, 1);
    const view v = {{250, 200}, {253.3f, 197.6f}, 1.15f, 0.15f};
    const ps_image moved = relit(&scene, &v);
    ps_pyramid from = pyramid_of(&scene, PS_ISA_AUTO), to = pyramid_of(&moved, PS_ISA_AUTO);
    const detection found = detect_in(&scene, config_with("detector.keypoints=300", NULL));
    float errors[300], scales[300];
    int count = 0;
    for (const ps_keypoint *key = found.keypoints; key < found.keypoints + found.count; key++) {
        const ps_point point = {key->x, key->y}, truth = view_apply(&v, point);
        ps_warp warp = ps_warp_upright(point, 1.5f);
        ps_template template;
        if (!ps_pyramid_holds(&to, truth, 20) ||
            !ps_template_cut(&template, &from, &warp, PS_AFFINE))
            continue;
        warp.centre = ps_point_plus(truth, (ps_point){1.5f, -1});
        ps_align(&template, &to, &warp, 20);
        scales[count] = ps_warp_scale(&warp) / 1.5f;
        errors[count++] = ps_apart(warp.centre, truth);
    }
    AT_LEAST(count, 150);
    CHECK(count > 0);
    BETWEEN(ps_median(errors, count), 0, 0.1);
    NEAR(ps_median(scales, count), v.zoom, 0.02);
    ps_pyramid_free(&from);
    ps_pyramid_free(&to);
}

TEST(a_plain_patch_or_an_edge_fixes_no_place)
{
    uint8_t *pixels = scratch(100, 100);
    for (int i = 0; i < 100 * 100; i++)
        pixels[i] = i % 100 < 70 ? 50 : i / 100 < 70 ? 200 : 120;
    ps_pyramid p = pyramid_of(&(ps_image){pixels, 100, 100, 100}, PS_ISA_AUTO);
    const ps_point places[] = {{25, 25}, {70, 25}, {70, 70}};
    for (int i = 0; i < 3; i++) {
        ps_template template;
        ps_warp warp = ps_warp_upright(places[i], 1);
        ps_template_cut(&template, &p, &warp, PS_AFFINE);
        const float score = ps_align(&template, &p, &warp, 3);
        CHECK((score > 0.99f && ps_template_pins(&template, score, 1)) == (i == 2));
    }
    ps_pyramid_free(&p);
}

/* The shares of the first picture's keypoints that are followed, and followed to their place. */
static void follow(const ps_image *first, const ps_image *second, const view *v, double *followed,
                   double *right)
{
    ps_pyramid from = pyramid_of(first, PS_ISA_AUTO), to = pyramid_of(second, PS_ISA_AUTO);
    const detection found = detect_in(first, config_with("detector.keypoints=300", NULL));
    *followed = *right = 0;
    for (const ps_keypoint *key = found.keypoints; key < found.keypoints + found.count; key++) {
        const ps_point point = {key->x, key->y};
        ps_point motion = {0};
        if (ps_flow(&from, &to, point, 1, 40, &motion) < 0.9f)
            continue;
        *followed += 1.0 / found.count;
        *right += (double)(ps_apart(ps_point_plus(point, motion), view_apply(v, point)) < 0.5f) /
                  found.count;
    }
    ps_pyramid_free(&from);
    ps_pyramid_free(&to);
}

TEST(flow_follows_a_large_motion_and_not_into_another_scene)
{
    const ps_image scene = dead_leaves(WIDTH, HEIGHT, 1), other = dead_leaves(WIDTH, HEIGHT, 2);
    const view v = {{250, 200}, {271.3f, 187.6f}, 1.02f, 0.02f};
    const ps_image moved = relit(&scene, &v);
    double followed, right;
    follow(&scene, &moved, &v, &followed, &right);
    AT_LEAST(followed, 0.8);
    AT_LEAST(right / followed, 0.97);
    follow(&scene, &other, &v, &followed, &right);
    BETWEEN(followed, 0, 0.05);
}

TEST(parts_of_a_patch_fit_while_its_edge_is_covered)
{
    enum { SIDE = 64 };
    ps_random random = {5};
    uint8_t *pixels = random_bytes((size_t)SIDE * SIDE, &random);
    const ps_image picture = {pixels, SIDE, SIDE, SIDE};
    const ps_warp warp = ps_warp_upright((ps_point){31.5f, 31.5f}, 1);
    ps_pyramid pyramid = pyramid_of(&picture, PS_ISA_AUTO);
    ps_template template;
    CHECK(ps_template_cut(&template, &pyramid, &warp, PS_AFFINE));
    /* The patch spans the columns 24 to 39, and smoothing reaches one further. */
    const struct {
        int covered;
        bool fits;
    } cases[] = {{0, true}, {27, true}, {36, false}};
    for (int i = 0; i < PS_COUNT(cases); i++) {
        for (int y = 0; y < SIDE; y++)
            memset(pixels + y * SIDE, 255, (size_t)cases[i].covered);
        OK(ps_pyramid_build(&pyramid, &picture, 1, PS_ISA_AUTO, &problem));
        const ps_part_scores parts = ps_template_score_parts(&template, &pyramid, &warp);
        BETWEEN(parts.middle, cases[i].fits ? 0.999 : -1, cases[i].fits ? 1 : 0.5);
        BETWEEN(parts.corner, cases[i].fits ? 0.999 : -1, cases[i].fits ? 1 : 0.5);
        CHECK((parts.misfit < 0.1f) == cases[i].fits);
        ps_warp whole = warp;
        CHECK((ps_align(&template, &pyramid, &whole, 0) > 0.9f) == !cases[i].covered);
    }
    ps_pyramid_free(&pyramid);
}

TEST_MAIN(CASE(pyramids_are_equal_at_every_size_and_instruction_set),
          CASE(samples_and_moments_agree_with_plain_c),
          CASE(a_rough_guess_is_aligned_to_a_tenth_of_a_pixel_in_other_light),
          CASE(parts_of_a_patch_fit_while_its_edge_is_covered),
          CASE(a_plain_patch_or_an_edge_fixes_no_place),
          CASE(flow_follows_a_large_motion_and_not_into_another_scene))
