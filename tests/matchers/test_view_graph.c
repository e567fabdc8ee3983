/* The checks on a whole scene's pairs, on generated points and cameras. */
#include "core/random.h"
#include "matchers/multiview/agreement.h"
#include "matchers/multiview/calibration.h"
#include "matchers/multiview/consistency.h"
#include "matchers/multiview/start.h"
#include "tests/support/check.h"

enum { WIDTH = 640, HEIGHT = 480, FOCAL = 500, POINTS = 600, VIEWS = 8 };

static struct {
    ps_view_graph graph;
    ps_placed_view views[VIEWS];
    double points[POINTS][3];
    ps_random random;
} scene;

static double uniform(double low, double high)
{
    return low + (high - low) * ps_random_unit(&scene.random);
}

static ps_placed_view camera_at(const double centre[3], double degrees, double bend)
{
    const double yaw = degrees * PS_PI / 180;
    ps_placed_view view = {
        true, ps_camera_guess(WIDTH, HEIGHT, FOCAL),
        .rotation = ps_axes_along((double[]){cos(yaw), 0, -sin(yaw)}, (double[]){0, 1, yaw / 3})};
    view.lens.parameters[3] = bend;
    ps_matrix3_apply(&view.rotation, (double[]){-centre[0], -centre[1], -centre[2]},
                     view.translation);
    return view;
}

static ps_point project(const ps_placed_view *view, const double *point)
{
    double ray[3];
    ps_matrix3_apply(&view->rotation, point, ray);
    for (int k = 0; k < 3; k++)
        ray[k] += view->translation[k];
    const ps_point at = ps_camera_distort(
        &view->lens, (ps_point){(float)(FOCAL * ray[0] / ray[2] + (WIDTH - 1) / 2.),
                                (float)(FOCAL * ray[1] / ray[2] + (HEIGHT - 1) / 2.)});
    return (ps_point){at.x + (float)uniform(-0.1, 0.1), at.y + (float)uniform(-0.1, 0.1)};
}

/* Each view has every point twice, so that a pair can match what no track has. The points are on a
 * slanting wall, give or take `relief`. */
static void begin(double relief, const double step[3], double turn, double bend)
{
    memset(&scene, 0, sizeof scene);
    scene.random = ps_random_stream(1, 0);
    for (int n = 0; n < POINTS; n++) {
        const double x = uniform(-2.5, 2.5);
        memcpy(scene.points[n], (double[]){x, uniform(-2, 2), 8 + x + uniform(-relief, relief)},
               sizeof *scene.points);
    }
    ps_view_graph *g = &scene.graph;
    OK(ps_graph_add_camera(
        g, (ps_graph_camera){ps_camera_guess(WIDTH, HEIGHT, FOCAL), WIDTH, HEIGHT, .known = true},
        &problem));
    for (int v = 0; v < VIEWS; v++) {
        scene.views[v] =
            camera_at((double[]){v * step[0], v * step[1], v * step[2]}, v * turn, bend);
        AT_LEAST(ps_graph_add_view(g, (ps_graph_view){0, v > 0, .count = 2 * POINTS}, &problem), 0);
        for (int n = 0; n < 2 * POINTS; n++)
            g->points[g->views[v].first_point + n] =
                project(&scene.views[v], scene.points[n % POINTS]);
    }
}

static ps_matrix3 true_fundamental(int a, int b)
{
    ps_relative_pose pose = {
        .rotation = ps_rotation_between(&scene.views[a].rotation, &scene.views[b].rotation)};
    ps_matrix3_apply(&pose.rotation, scene.views[a].translation, pose.translation);
    for (int k = 0; k < 3; k++)
        pose.translation[k] = scene.views[b].translation[k] - pose.translation[k];
    const ps_matrix3 inverse = {{1, 0, -WIDTH / 2., 0, 1, -HEIGHT / 2., 0, 0, FOCAL}},
                     transposed = ps_matrix3_transpose(&inverse),
                     essential = ps_essential_of(&pose),
                     product = ps_matrix3_multiply(&essential, &inverse);
    return ps_matrix3_multiply(&transposed, &product);
}

/* It matches `count` points from the first that are given of each view. */
static int add_pair(int a, int b, int count, int first_of_a, int first_of_b)
{
    ps_view_graph *g = &scene.graph;
    const int index = ps_graph_add_pair(
        g, (ps_graph_pair){{a, b}, .count = count, true_fundamental(a, b)}, &problem);
    AT_LEAST(index, 0);
    for (int k = 0; k < count; k++)
        g->matches[g->pairs[index].first_match + k] =
            (ps_graph_match){{(uint32_t)(first_of_a + k), (uint32_t)(first_of_b + k)}};
    return index;
}

static void add_true_pairs(int longest_gap)
{
    for (int b = 1; b < VIEWS; b++)
        for (int a = PS_MAX(b - longest_gap, 0); a < b; a++)
            add_pair(a, b, POINTS - 50 * (b - a - 1), 0, 0);
}

/* Gives the second copies of a view's points the places that another camera would show. */
static void show_as(int view, ps_placed_view camera)
{
    for (int n = 0; n < POINTS; n++)
        scene.graph.points[scene.graph.views[view].first_point + POINTS + n] =
            project(&camera, scene.points[n]);
}

/* On the pair that was added last. The others must be kept. */
static ps_pair_verdict last_verdict(void)
{
    ps_view_graph *g = &scene.graph;
    OK(ps_check_pairs(g, &problem));
    for (int k = 0; k < g->pair_count - 1; k++)
        assert_int_equal(g->pairs[k].verdict, PS_PAIR_KEPT);
    const ps_pair_verdict verdict = g->pairs[g->pair_count - 1].verdict;
    ps_view_graph_free(g);
    return verdict;
}

static const double sideways[3] = {0.3, 0.05, 0.1}, forward[3] = {0.03, 0, 0.45};

TEST(the_pairs_give_the_focal_length_and_the_lens_unless_the_camera_only_slides)
{
    for (int turns = 0; turns < 2; turns++) {
        begin(2, sideways, -3 * turns, -0.1 * turns);
        add_true_pairs(3);
        ps_graph_camera *camera = scene.graph.cameras;
        *camera = (ps_graph_camera){ps_camera_guess(WIDTH, HEIGHT, 0), WIDTH, .height = HEIGHT};
        OK(ps_calibrate_camera(&scene.graph, 0, &problem));
        assert_int_equal(camera->known, turns);
        NEAR(camera->lens.parameters[0], turns ? FOCAL : 1.2 * WIDTH, 0.04 * FOCAL);
        NEAR(camera->lens.parameters[3], -0.1 * turns, 0.03);
        ps_drop_slight_distortion(camera);
        assert_int_equal(camera->lens.count, 4);
        camera->lens.parameters[3] /= 10;
        ps_drop_slight_distortion(camera);
        assert_int_equal(camera->lens.count, 4 - turns);
        ps_view_graph_free(&scene.graph);
    }
}

TEST(a_true_loop_is_kept)
{
    begin(2, sideways, -3, 0);
    add_true_pairs(2);
    add_pair(0, VIEWS - 1, 300, POINTS, POINTS);
    assert_int_equal(last_verdict(), PS_PAIR_KEPT);
}

TEST(a_pair_that_turns_otherwise_than_the_video_goes_however_many_its_matches)
{
    begin(2, sideways, -3, 0);
    add_true_pairs(2);
    show_as(VIEWS - 1, camera_at((double[]){-3, 0, 1}, 25, 0));
    add_pair(0, VIEWS - 1, POINTS, POINTS, POINTS);
    assert_int_equal(last_verdict(), PS_PAIR_TURNED);
}

TEST(a_pair_that_takes_one_window_for_the_next_goes)
{
    begin(2, sideways, -3, 0);
    ps_view_graph *g = &scene.graph;
    for (int v = 0; v < VIEWS; v++)
        for (int n = 0; n < POINTS; n++)
            g->points[g->views[v].first_point + POINTS + n] =
                project(&scene.views[v],
                        (double[]){scene.points[n][0] + 1, scene.points[n][1], scene.points[n][2]});
    for (int v = 1; v < VIEWS; v++)
        add_pair(v - 1, v, 2 * POINTS, 0, 0);
    add_pair(0, 3, 300, 0, POINTS);
    assert_int_equal(last_verdict(), PS_PAIR_DOUBLED);
}

TEST(a_loop_that_matches_a_poster_and_nothing_around_it_goes)
{
    begin(0, sideways, -3, 0);
    add_true_pairs(2);
    for (int n = 0; n < POINTS; n++)
        for (int k = 0; k < 3; k++)
            scene.points[n][k] = scene.points[n][k] / 5 + (k == 2 ? 6.4 : 0);
    show_as(0, scene.views[0]);
    show_as(VIEWS - 1, scene.views[VIEWS - 1]);
    add_pair(0, VIEWS - 1, 300, POINTS, POINTS);
    assert_int_equal(last_verdict(), PS_PAIR_PARTIAL);
}

TEST(a_walk_toward_a_wall_leaves_the_mapper_no_false_start_and_a_deep_scene_loses_nothing)
{
    for (int deep = 0; deep < 2; deep++) {
        begin(deep ? 2 : 0.15, deep ? sideways : forward, -2, 0);
        add_true_pairs(VIEWS);
        ps_view_graph *g = &scene.graph;
        OK(ps_check_pairs(g, &problem));
        assert_int_equal(ps_thin_false_starts(g, &problem), deep);
        for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++) {
            const int gap = pair->views[1] - pair->views[0];
            if (deep || gap == 1)
                assert_int_equal(pair->count, POINTS - 50 * (gap - 1));
            else if (gap > 2)
                BETWEEN(pair->count, 15, 24);
        }
        const ps_graph_pair *start;
        assert_int_equal(ps_choose_starts(g, &start, 1), deep);
        if (deep)
            AT_LEAST(start->views[1] - start->views[0], VIEWS - 2);
        ps_view_graph_free(g);
    }
}

static bool is_wrong(void)
{
    ps_agreement agreement;
    OK(ps_measure_agreement(&scene.graph, scene.views, &agreement, &problem));
    return agreement.wrong;
}

TEST(cameras_that_are_torn_or_bent_are_wrong)
{
    begin(2, sideways, -3, 0);
    add_true_pairs(4);
    OK(ps_check_pairs(&scene.graph, &problem));
    CHECK(!is_wrong());
    scene.views[VIEWS - 1].translation[1] += 1;
    CHECK(is_wrong());
    scene.views[VIEWS - 1].placed = false;
    CHECK(!is_wrong());
    /* The matches still fit, as they do where a mapper has taken a plane's false pose. */
    for (int k = 0; k < scene.graph.pair_count; k++)
        scene.graph.pairs[k].best.pose.rotation = PS_NO_ROTATION;
    CHECK(is_wrong());
    ps_view_graph_free(&scene.graph);
}

TEST_MAIN(
    CASE(the_pairs_give_the_focal_length_and_the_lens_unless_the_camera_only_slides),
    CASE(a_true_loop_is_kept),
    CASE(a_pair_that_turns_otherwise_than_the_video_goes_however_many_its_matches),
    CASE(a_pair_that_takes_one_window_for_the_next_goes),
    CASE(a_loop_that_matches_a_poster_and_nothing_around_it_goes),
    CASE(a_walk_toward_a_wall_leaves_the_mapper_no_false_start_and_a_deep_scene_loses_nothing),
    CASE(cameras_that_are_torn_or_bent_are_wrong))
