/* A camera's intrinsics, in one of COLMAP's models. */
#pragma once

#include <stdbool.h>

#include "core/error.h"
#include "core/image.h"

enum { PS_CAMERA_PARAMETERS = 12 };

/* As COLMAP has them: the centre of the top left pixel is (0.5, 0.5). */
typedef struct {
    int model, count; /* the count is 0 for a camera that is not known */
    double parameters[PS_CAMERA_PARAMETERS];
} ps_camera;

/* Either FX,FY,CX,CY[,K1,K2[,P1,P2[,K3[,K4,K5,K6]]]] as OpenCV calibrates them, with that centre at
 * (0, 0); or a model's name and its parameters, as in COLMAP's cameras.txt. */
int ps_camera_parse(ps_camera *camera, const char *text, ps_error *error);

/* From FX, FY, CX, CY and a lens's four numbers, as OpenCV calibrates them. */
ps_camera ps_camera_from_opencv(const double numbers[8], bool fisheye);

/* Whether a camera that was stored is unknown, or is one that could have been parsed. */
bool ps_camera_is_sound(const ps_camera *camera);

/* What COLMAP assumes of a camera that it knows only the focal length of, in pixels; or with 0,
 * nothing. */
ps_camera ps_camera_guess(int width, int height, double focal_length);

/* The same with a focal length, and without a term for the lens. */
ps_camera ps_camera_pinhole(int width, int height, double focal_length);

/* The calibration for an upright picture, which was turned clockwise by `turns` right angles to be
 * so. It is changed only if it is plainly for a picture of height x width: the same camera, held
 * the other way. If `turns` does not say which way, the principal point goes to the middle. */
ps_camera ps_camera_for_picture(const ps_camera *camera, int width, int height, int turns);

/* How many its parameters begin with. The principal point and the terms of the lens follow. */
int ps_camera_focal_lengths(const ps_camera *camera);
bool ps_camera_is_fisheye(const ps_camera *camera);

/* Whether it bends straight lines. */
bool ps_camera_has_lens(const ps_camera *camera);

/* A point as it would be but for the lens, and its derivatives by the point in the picture. */
typedef struct {
    ps_point at;
    ps_point by_x, by_y;
} ps_undistorted;

/* Points are in our coordinates. `normalised` takes off the principal point and divides by the
 * focal length. Both give NaN for a direction that the model does not cover, or that is more than
 * 88 degrees from the axis. An unknown camera changes nothing. */
ps_undistorted ps_camera_undistort(const ps_camera *camera, ps_point point, bool normalised);
ps_point ps_camera_distort(const ps_camera *camera, ps_point point);

/* The pixel that shows a direction in a known camera's frame; or NaN, likewise. */
ps_point ps_camera_project(const ps_camera *camera, const double direction[3]);
