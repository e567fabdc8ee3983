/* All the views of a scene and their matched pairs, for the checks that need the whole of it. */
#pragma once

#include "core/memory.h"
#include "matchers/geometry/relative_pose.h"

typedef struct {
    ps_camera lens;
    int width, height;
    bool estimated; /* by ps_calibrate_camera */
    bool known;     /* its focal length was given, or has been estimated */
} ps_graph_camera;

typedef struct {
    int camera;
    bool follows; /* it comes next after the view before it, in one video */
    int first_point, count;
    ps_matrix3 rotation; /* from the world to the camera; from ps_check_pairs */
} ps_graph_view;

typedef struct {
    uint32_t ends[2]; /* among the points of the pair's two views */
} ps_graph_match;

/* One way in which the cameras of a pair may stand. */
typedef struct {
    ps_relative_pose pose;
    float parallax;      /* the median angle between a match's two rays, in degrees */
    float in_front;      /* the share of the matches that it puts before both cameras */
    ps_matrix3 adjusted; /* the rotation that least squares lead to from here */
} ps_pair_pose;

typedef enum {
    PS_PAIR_KEPT,
    PS_PAIR_TURNED,  /* its rotation contradicts other pairs */
    PS_PAIR_DOUBLED, /* it joins points that some view shows side by side */
    PS_PAIR_PARTIAL, /* it closes a loop, but most of what both views should show has no match */
} ps_pair_verdict;

typedef struct {
    int views[2]; /* the earlier first */
    int first_match, count;
    ps_matrix3 fundamental; /* with the cameras' origin, at the corner of a picture */

    /* From ps_estimate_pair_pose. */
    bool posed, planar;
    ps_pair_pose best, of_plane[2]; /* the latter only if it is planar */
    float doubt;                    /* degrees by which the best rotation may be wrong */
    ps_matrix3 homography; /* that fits most matches, in normalised coordinates; or zeros */

    /* From ps_check_pairs. */
    ps_pair_verdict verdict;
    bool joins;    /* no more trusted pairs connect its views */
    bool disputed; /* its own matches favoured one pose of its plane, and other pairs the other */
} ps_graph_pair;

/* Zero-initialise it. */
typedef struct {
    ps_graph_camera *cameras;
    ps_graph_view *views;
    ps_graph_pair *pairs;
    ps_point *points;
    ps_graph_match *matches;
    int camera_count, view_count, pair_count, point_count, match_count;
    size_t camera_capacity, view_capacity, pair_capacity, point_capacity, match_capacity;
    /* If it is set, it is called after every few milliseconds of work. */
    void (*attend)(void *context);
    void *context;
} ps_view_graph;

void ps_view_graph_free(ps_view_graph *graph);
PS_SCOPE_STRUCT(ps_view_graph, ps_view_graph_free)

/* Each returns the index of what it adds. Views and pairs get room for their `count` points or
 * matches, which the caller fills. */
int ps_graph_add_camera(ps_view_graph *graph, ps_graph_camera camera, ps_error *error);
int ps_graph_add_view(ps_view_graph *graph, ps_graph_view view, ps_error *error);
int ps_graph_add_pair(ps_view_graph *graph, ps_graph_pair pair, ps_error *error);

static inline void ps_graph_attend(const ps_view_graph *graph)
{
    if (graph->attend)
        graph->attend(graph->context);
}

static inline const ps_graph_camera *ps_pair_camera(const ps_view_graph *graph,
                                                    const ps_graph_pair *pair, int end)
{
    return &graph->cameras[graph->views[pair->views[end]].camera];
}

/* Where an end of a pair's k-th match is among the graph's points. */
static inline int ps_pair_point(const ps_view_graph *graph, const ps_graph_pair *pair, int k,
                                int end)
{
    return graph->views[pair->views[end]].first_point +
           (int)graph->matches[pair->first_match + k].ends[end];
}

/* The pixels that count as one in an error. Points in large pictures are placed less exactly. */
static inline float ps_error_unit(const ps_graph_camera *camera)
{
    return fmaxf(1, hypotf((float)camera->width, (float)camera->height) / 1200);
}

enum { PS_SAMPLED_MATCHES = 200 };

/* Some of a pair's matches, as directions from its cameras. It must not be moved. */
typedef struct {
    ps_point_pairs pairs;
    int taken; /* which is more than pairs.count if a lens does not cover them all */
    float coordinates[4][PS_SAMPLED_MATCHES];
    ps_undistorted rays[2][PS_SAMPLED_MATCHES];
} ps_match_sample;

/* Takes at most `most` matches, evenly. */
void ps_sample_matches(ps_match_sample *sample, const ps_view_graph *graph,
                       const ps_graph_pair *pair, const ps_camera *first, const ps_camera *second,
                       int most);

/* Sampson's distance of the k-th from an essential matrix, in pixels. */
float ps_sample_error(const ps_match_sample *sample, int k, const ps_matrix3 *essential);

/* The angle of the rotation that takes one rotation to another, in degrees. */
float ps_degrees_between(const ps_matrix3 *a, const ps_matrix3 *b);

/* The rotation whose first row is along a, and whose second is in the plane of a and b. */
ps_matrix3 ps_axes_along(const double *a, const double *b);

/* The rotation from a camera with the first to a camera with the second. */
static inline ps_matrix3 ps_rotation_between(const ps_matrix3 *first, const ps_matrix3 *second)
{
    const ps_matrix3 back = ps_matrix3_transpose(first);
    return ps_matrix3_multiply(second, &back);
}

#define PS_NO_ROTATION ((ps_matrix3){{1, 0, 0, 0, 1, 0, 0, 0, 1}})
