/* Simulated calibrated cameras: the first TRUE_MATCHES are right but for noise, and the rest are
 * random. */
#include "core/blas.h"
#include "matchers/geometry/geometry.h"
#include "matchers/geometry/plane.h"
#include "tests/support/pictures.h"

enum { TRUE_MATCHES = 240, MATCHES = 320, SEEDS = 6 };

#define PINHOLE "500,520,320,240"
#define FISHEYE "OPENCV_FISHEYE,250,250,320,320,0.02,-0.01,0,0"

typedef struct {
    const char *camera;
    double turn, travel[3]; /* about the y axis, in radians; the scene is 2 to 8 away */
    bool flat;
    float noise, moving; /* the second is a share of the points */
    double yaw;          /* of a flat scene, beside its usual one */
} scene;

typedef struct {
    ps_geometry geometry;
    int right, wrong;
    double turn_error, travel_error; /* in degrees */
    ps_keypoint first[MATCHES], second[MATCHES];
} outcome;

static ps_matrix3 rotation_of(const scene *s)
{
    return (ps_matrix3){{cos(s->turn), 0, sin(s->turn), 0, 1, 0, -sin(s->turn), 0, cos(s->turn)}};
}

static ps_point seen(const ps_camera *camera, const double *point)
{
    const double *k = camera->parameters;
    return ps_camera_distort(camera, (ps_point){(float)(k[0] * point[0] / point[2] + k[2] - 0.5),
                                                (float)(k[1] * point[1] / point[2] + k[3] - 0.5)});
}

static void make_match(const scene *s, const ps_camera *camera, ps_random *random, ps_keypoint *a,
                       ps_keypoint *b)
{
    const ps_matrix3 rotation = rotation_of(s);
    for (;;) {
        const float *r = random_floats(3, 1, random);
        const ps_point from = {320 + 310 * r[0], 280 + 200 * r[1]},
                       ray = ps_camera_undistort(camera, from, true).at;
        const double depth =
            s->flat ? 4 / (cos(s->yaw) * (1 + 0.2 * ray.x) + sin(s->yaw) * (ray.x - 0.2))
                    : 5 + 3 * r[2];
        double moved[3];
        ps_matrix3_apply(&rotation, (double[]){depth * ray.x, depth * ray.y, depth}, moved);
        for (int k = 0; k < 3; k++)
            moved[k] += s->travel[k];
        const ps_point to = seen(camera, moved);
        *a = (ps_keypoint){.x = from.x, .y = from.y};
        *b = (ps_keypoint){.x = to.x + s->noise * ps_random_normal(random),
                           .y = to.y + s->noise * ps_random_normal(random)};
        if (moved[2] > 0 && fabsf(to.x - 320) < 340)
            return;
    }
}

static const outcome *verify(scene s, const char *kind, bool calibrated, int true_matches,
                             uint64_t seed)
{
    outcome *o = scratch(1, sizeof *o);
    ps_config *config = config_with(text("matcher.geometry=%s", kind),
                                    text("camera.calibration=%s", s.camera), NULL);
    OK(ps_config_read_camera(config, &problem));
    ps_match matches[MATCHES];
    ps_random random = {seed};
    for (int i = 0; i < MATCHES; i++) {
        make_match(&s, config->matcher.cameras, &random, &o->first[i], &o->second[i]);
        o->second[i].x += (float)i < s.moving * TRUE_MATCHES ? 15 : 0;
        if (i >= true_matches)
            make_match(&s, config->matcher.cameras, &random, &(ps_keypoint){0}, &o->second[i]);
        matches[i] = (ps_match){i, i, ps_random_unit(&random), 0};
    }
    if (!calibrated)
        memset(config->matcher.cameras, 0, sizeof config->matcher.cameras);
    const int kept = ps_verify(&config->matcher, o->first, o->second, matches, MATCHES, seed,
                               &o->geometry, &problem);
    OK(kept);
    for (int k = 0; k < kept; k++)
        *(matches[k].i < true_matches ? &o->right : &o->wrong) += 1;
    const ps_matrix3 truth = rotation_of(&s);
    double squares = 0;
    for (int i = 0; i < 9; i++)
        squares += pow(o->geometry.rotation[i] - truth.m[i], 2);
    o->turn_error = sqrt(squares / 2) * 180 / M_PI;
    ps_normalise3(s.travel);
    o->travel_error = acos(fmin(ps_dot3(s.travel, o->geometry.translation), 1)) * 180 / M_PI;
    return o;
}

/* A limit of 0 for the direction expects none. */
static void expect_pose(scene s, double turn_limit, double travel_limit)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const outcome *o = verify(s, "essential", true, TRUE_MATCHES, seed);
        const ps_geometry *g = &o->geometry;
        CHECK(!g->plane.ambiguous);
        assert_int_equal(g->kind, PS_GEOMETRY_ESSENTIAL);
        AT_LEAST(o->right, 0.98 * (1 - s.moving) * TRUE_MATCHES);
        BETWEEN(o->wrong, 0, 5);
        BETWEEN(o->turn_error, 0, turn_limit);
        NEAR(ps_dot3(g->translation, g->translation), travel_limit > 0, 1e-9);
        if (travel_limit > 0)
            BETWEEN(o->travel_error, 0, travel_limit);
        const ps_keypoint *a = &o->first[TRUE_MATCHES - 1], *b = &o->second[TRUE_MATCHES - 1];
        BETWEEN(ps_geometry_error(g, (ps_point){a->x, a->y}, (ps_point){b->x, b->y}), 0, 1);
    }
}

TEST(five_exact_points_have_the_true_matrix_among_their_solutions)
{
    OK(ps_blas_load(&problem));
    const scene s = {PINHOLE, 0.3, {0.6, 0, 0.8}, .noise = 0};
    const ps_matrix3 truth = ps_essential_of(&(ps_relative_pose){rotation_of(&s), {0.6, 0, 0.8}});
    const outcome *o = verify(s, "none", true, MATCHES, 1);
    float x[MATCHES], y[MATCHES], u[MATCHES], v[MATCHES];
    for (int i = 0; i < MATCHES; i++) {
        x[i] = (o->first[i].x - 320) / 500;
        y[i] = (o->first[i].y - 240) / 520;
        u[i] = (o->second[i].x - 320) / 500;
        v[i] = (o->second[i].y - 240) / 520;
    }
    for (int i = 0; i < 50; i += 5) {
        ps_matrix3 solutions[10];
        const int count = ps_essential_from_5(&(ps_point_pairs){x, y, u, v, .count = MATCHES},
                                              (int[]){i, i + 1, i + 2, i + 3, i + 4}, solutions);
        double nearest = INFINITY;
        for (const ps_matrix3 *e = solutions; e < solutions + count; e++) {
            double apart = 0;
            for (int k = 0; k < 9; k++)
                apart += fabs(e->m[k] / e->m[1] - truth.m[k] / truth.m[1]);
            nearest = fmin(nearest, apart);
        }
        BETWEEN(nearest, 0, 0.01);
    }
}

TEST(a_step_in_any_direction_is_recovered)
{
    expect_pose((scene){PINHOLE, -0.2, {1, 0.1, 0.2}, .noise = 0.3f}, 0.15, 1);
    expect_pose((scene){PINHOLE, 0.05, {0, 0, -1}, .noise = 0.3f}, 0.1, 1);
    expect_pose((scene){PINHOLE, 0, {0, 0, 1}, .noise = 0}, 0.02, 0.2);
    expect_pose((scene){FISHEYE, 0.3, {-1, 0, 0.3}, .noise = 0.3f}, 0.15, 1);
}

TEST(a_small_step_is_not_taken_for_a_turn_nor_a_wall_for_its_twin)
{
    expect_pose((scene){PINHOLE, 0.01, {0.02, 0, 0}, .noise = 0.1f}, 0.03, 6);
    expect_pose((scene){PINHOLE, -0.1, {0.6, 0.1, 0}, .flat = true, .noise = 0.2f}, 0.4, 4);
}

/* The camera comes at a wall from the side, and turns a little. */
TEST(of_a_planes_two_motions_the_frames_before_choose_or_none_is_given)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        ps_plane_history history = {0};
        scene s = {PINHOLE, 0.01, {-0.08, 0, -0.1}, .flat = true, .noise = 0.15f, .yaw = -0.3};
        for (int frame = 0; frame < 16; frame++) {
            s.yaw += frame ? s.turn : 0;
            ps_geometry g = verify(s, "essential", true, TRUE_MATCHES, 99 * seed + frame)->geometry;
            CHECK(g.plane.ambiguous && !ps_geometry_without_doubt(&g).kind);
            ps_plane_history_apply(&history, &g, true);
            g = ps_geometry_without_doubt(&g);
            CHECK(frame ? frame < 14 || g.kind : !g.kind);
            if (g.kind) {
                NEAR(g.rotation[2], sin(s.turn), 0.003);
                AT_LEAST(ps_dot3(g.translation, s.travel), 0.99 * hypot(0.08, 0.1));
            }
        }
    }
    /* A scene with depth leaves no doubt. */
    const scene deep = {PINHOLE, 0.01, {-0.08, 0, -0.1}, .noise = 0.15f};
    CHECK(!verify(deep, "essential", true, TRUE_MATCHES, 1)->geometry.plane.ambiguous);
}

TEST(a_camera_that_only_turns_or_stands_still_has_no_direction_of_travel)
{
    expect_pose((scene){PINHOLE, 0.2, .noise = 0.3f}, 0.02, 0);
    expect_pose((scene){FISHEYE, -0.4, .noise = 0.3f}, 0.04, 0);
    expect_pose((scene){PINHOLE, .noise = 0}, 1e-4, 0);
    expect_pose((scene){PINHOLE, .noise = 0.05f, .moving = 0.3f}, 0.01, 0);
}

TEST(a_fisheye_loses_no_matches_once_it_is_known)
{
    const struct {
        scene scene;
        const char *asked;
        int kind;
    } trials[] = {
        {{FISHEYE, 0.3, {0.3, 1, 0.3}, .noise = 0.4f}, "auto", PS_GEOMETRY_FUNDAMENTAL},
        {{FISHEYE, 0.3, .noise = 0.4f}, "homography", PS_GEOMETRY_HOMOGRAPHY},
        {{"420,420,320,240,-0.3,0.08", 0.3, .noise = 0.4f}, "homography", PS_GEOMETRY_HOMOGRAPHY}};
    for (int i = 0; i < PS_COUNT(trials); i++) {
        const outcome *o = verify(trials[i].scene, trials[i].asked, true, TRUE_MATCHES, 1);
        assert_int_equal(o->geometry.kind, trials[i].kind);
        AT_LEAST(o->right, 0.99 * TRUE_MATCHES);
        BETWEEN(o->wrong, 0, 5);
        for (int k = 0; k < TRUE_MATCHES; k++)
            BETWEEN(ps_geometry_error(&o->geometry, (ps_point){o->first[k].x, o->first[k].y},
                                      (ps_point){o->second[k].x, o->second[k].y}),
                    0, 1.5);
        BETWEEN(verify(trials[i].scene, trials[i].asked, false, TRUE_MATCHES, 1)->right, 0,
                0.9 * TRUE_MATCHES);
    }
}

TEST(random_matches_fit_nothing_and_no_camera_is_refused)
{
    const outcome *o = verify((scene){PINHOLE, .noise = 0}, "essential", true, 0, 1);
    CHECK(o->geometry.kind == PS_GEOMETRY_NONE && !o->wrong);
    FAILS(ps_config_read_camera(config_with("matcher.geometry=essential", NULL), &problem),
          "needs a calibration");
}

TEST_MAIN(CASE(five_exact_points_have_the_true_matrix_among_their_solutions),
          CASE(a_step_in_any_direction_is_recovered),
          CASE(a_small_step_is_not_taken_for_a_turn_nor_a_wall_for_its_twin),
          CASE(of_a_planes_two_motions_the_frames_before_choose_or_none_is_given),
          CASE(a_camera_that_only_turns_or_stands_still_has_no_direction_of_travel),
          CASE(a_fisheye_loses_no_matches_once_it_is_known),
          CASE(random_matches_fit_nothing_and_no_camera_is_refused))
