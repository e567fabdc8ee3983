/* The kinds of geometry, the settings for fitting one, and the result. */
#pragma once

#include "matchers/geometry/camera.h"

enum {
    PS_GEOMETRY_NONE,
    PS_GEOMETRY_HOMOGRAPHY,
    PS_GEOMETRY_FUNDAMENTAL,
    PS_GEOMETRY_SIMILARITY,
    PS_GEOMETRY_AFFINE,
    PS_GEOMETRY_ESSENTIAL,
    PS_GEOMETRY_AUTO
};

typedef struct {
    int geometry, min_inliers, track_gap;
    float ratio, tolerance, rbm_limit;
    bool rbm_score, rbm_veto;
    ps_camera cameras[2]; /* of the first view and of the second; they may be unknown */
} ps_matcher_config;

/* With p in the first view and q in the second, q ~ H p, or q' F p = 0. H is scaled so that its
 * last entry is 1, and F to unit length. With a lens, p and q are undistorted pixels. An essential
 * matrix is [t]x R, and has q' E p = 0 in normalised coordinates. */
typedef struct {
    int kind; /* any but PS_GEOMETRY_AUTO */
    double matrix[9];
    /* Of an essential matrix: X in the first camera's frame is R X + t in the second's. With too
     * little parallax t is zero, and the matrix holds an arbitrary one. */
    double rotation[9], translation[3];
    /* With a translation: the other motion, which would fit as well if the scene were a plane. */
    struct {
        bool ambiguous; /* it does fit as well */
        double rotation[9], translation[3];
        double normals[2][3]; /* of that plane, under the first motion and under this one */
    } plane;
    ps_camera cameras[2]; /* unknown, if the matrix applies to the pictures as they are */
} ps_geometry;

const char *ps_geometry_name(int kind);

/* Whether it takes each point to one point, by H. */
static inline bool ps_geometry_is_planar(int kind)
{
    return kind != PS_GEOMETRY_NONE && kind != PS_GEOMETRY_FUNDAMENTAL &&
           kind != PS_GEOMETRY_ESSENTIAL;
}
