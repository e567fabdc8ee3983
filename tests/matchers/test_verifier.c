/* Places are made of points with random descriptors, so that a test says just what two share. */
#include "matchers/places/verifier.h"

#include "core/random.h"
#include "tests/support/check.h"

enum { WIDTH = 800, HEIGHT = 600, POINTS = 400, LENGTH = 64, MIN_MATCHES = 20 };

/* The first `count` points of the place lie in a box, and the query has them last, in reverse. */
typedef struct {
    int count;
    ps_point corner, size;
    float zoom; /* about the box's corner */
    ps_point shift;
    float parallax; /* the most that a point's depth adds to the shift across */
    bool scattered; /* they are anywhere in the query */
} shared_part;

typedef struct {
    ps_keypoint keypoints[POINTS];
    float descriptors[POINTS][LENGTH];
} picture;

static picture *random_picture(ps_random *random)
{
    picture *p = scratch(1, sizeof *p);
    for (int i = 0; i < POINTS; i++) {
        p->keypoints[i] = (ps_keypoint){WIDTH * ps_random_unit(random),
                                        HEIGHT * ps_random_unit(random), .sigma = 2};
        for (int k = 0; k < LENGTH; k++)
            p->descriptors[i][k] = ps_random_normal(random);
    }
    return p;
}

static void share(picture *place, picture *query, const shared_part *part, ps_random *random)
{
    for (int i = 0, j = POINTS - 1; i < part->count; i++, j--) {
        const float x = part->size.x * ps_random_unit(random),
                    y = part->size.y * ps_random_unit(random);
        const float depth = sinf(x / 40) * cosf(y / 50);
        memcpy(query->descriptors[j], place->descriptors[i], sizeof *place->descriptors);
        place->keypoints[i] = (ps_keypoint){part->corner.x + x, part->corner.y + y, .sigma = 2};
        if (!part->scattered)
            query->keypoints[j] = (ps_keypoint){
                part->corner.x + part->shift.x + part->zoom * x + part->parallax * depth,
                part->corner.y + part->shift.y + part->zoom * y, .sigma = 2 * part->zoom};
    }
}

static const ps_place *packed(const picture *p, ps_bytes *storage)
{
    ps_place *place;
    const ps_features features = {
        .count = POINTS, .keypoints = p->keypoints, .descriptors = p->descriptors};
    OK(ps_place_pack(&place, storage, &features, (ps_descriptor_type){PS_METRIC_L2, LENGTH},
                     (ps_place_extent){WIDTH, HEIGHT, 1}, &problem));
    return place;
}

static ps_verification verify(shared_part part)
{
    ps_random random = {1};
    picture *place = random_picture(&random), *query = random_picture(&random);
    share(place, query, &part, &random);
    const ps_config *config = config_with(NULL);
    const ps_matcher_setup setup = {.config = config->matcher,
                                    .arithmetic = ps_config_arithmetic(config)};
    ps_verifier *verifier;
    ps_verification verdict;
    ps_bytes storage = {0};
    OK(ps_verifier_create(&verifier, &setup, MIN_MATCHES, &problem));
    OK(ps_verifier_ask(verifier, packed(query, &storage), &problem));
    OK(ps_verifier_match(verifier, packed(place, &storage), &problem));
    OK(ps_verifier_fit(verifier, (ps_camera[2]){0}, &verdict, &problem));
    for (int k = 0; k < verdict.count; k++)
        assert_int_equal(verdict.matches[k].i + verdict.matches[k].j, POINTS - 1);
    verdict.matches = NULL;
    ps_verifier_destroy(verifier);
    ps_bytes_free(&storage);
    return verdict;
}

/* The matches are all found, and are still not enough. */
static void expect_no_place(shared_part part)
{
    const ps_verification verdict = verify(part);
    AT_LEAST(verdict.count, 0.9 * part.count);
    CHECK(!verdict.verified);
}

TEST(a_nearer_view_is_verified_with_its_zoom)
{
    const ps_verification verdict =
        verify((shared_part){150, {100, 100}, {500, 350}, 1.3f, .shift = {-60, -40}});
    CHECK(verdict.verified && ps_geometry_is_planar(verdict.geometry.kind));
    AT_LEAST(verdict.count, 145);
    NEAR(verdict.zoom, 1.3, 0.05);
}

TEST(a_still_camera_is_verified)
{
    CHECK(verify((shared_part){150, {0, 0}, {WIDTH, HEIGHT}, .zoom = 1}).verified);
}

TEST(unrelated_and_scattered_points_match_nothing)
{
    assert_int_equal(verify((shared_part){0}).count, 0);
    assert_int_equal(verify((shared_part){300, {0, 0}, {WIDTH, HEIGHT}, .scattered = true}).count,
                     0);
}

TEST(enough_matches_are_needed)
{
    shared_part part = {MIN_MATCHES, {100, 100}, {500, 350}, 1.1f, .shift = {20, 20}};
    CHECK(verify(part).verified);
    part.count--;
    expect_no_place(part);
}

TEST(a_sign_or_a_line_of_text_is_no_place)
{
    expect_no_place((shared_part){60, {210, 160}, {150, 110}, 1.2f, .shift = {200, 150}});
    expect_no_place((shared_part){60, {20, 50}, {650, 50}, 1.1f, .shift = {10, 430}});
}

TEST(a_caption_is_no_place_wherever_it_is_put)
{
    CHECK(!verify((shared_part){100, {20, 460}, {760, 130}, .zoom = 1}).verified);
    expect_no_place((shared_part){100, {20, 380}, {760, 210}, 1, .shift = {0, -200}});
}

TEST(a_strip_is_a_place_if_it_has_depth_and_is_all_that_can_match)
{
    const shared_part strip = {80, {20, 100}, {160, 380}, 0.95f, {600, 10}, .parallax = 12};
    CHECK(verify(strip).verified);
    shared_part flat = strip, near = strip;
    flat.parallax = 0;
    expect_no_place(flat);
    near.shift.x = 200;
    expect_no_place(near);
}

TEST_MAIN(CASE(a_nearer_view_is_verified_with_its_zoom), CASE(a_still_camera_is_verified),
          CASE(unrelated_and_scattered_points_match_nothing), CASE(enough_matches_are_needed),
          CASE(a_sign_or_a_line_of_text_is_no_place),
          CASE(a_caption_is_no_place_wherever_it_is_put),
          CASE(a_strip_is_a_place_if_it_has_depth_and_is_all_that_can_match))
