/* Lenses. A direction (x, y, 1) from the camera, with r^2 = x^2 + y^2, is shown at the pixel
 * (fx x' + cx, fy y' + cy), where
 *
 *     x' = s x + 2 p1 x y + p2 (r^2 + 2 x^2),
 *     y' = s y + 2 p2 x y + p1 (r^2 + 2 y^2).
 *
 * Brown and Conrady's lens has s = (1 + k1 r^2 + k2 r^4 + k3 r^6) / (1 + k4 r^2 + k5 r^4 + k6 r^6).
 * The smaller models have one focal length, or fewer terms. Kannala and Brandt's fisheye has no p,
 * and with a = atan r, it has s = a (1 + k1 a^2 + k2 a^4 + k3 a^6 + k4 a^8) / r.
 *
 * A lens is undone by Newton's method. Far from the axis a polynomial may turn back on itself, and
 * the model is taken to end there. */
#include "matchers/geometry/camera.h"

#include <stdlib.h>
#include <string.h>

/* COLMAP's numbers. */
enum { SIMPLE_PINHOLE, PINHOLE, SIMPLE_RADIAL, RADIAL, OPENCV, FISHEYE, FULL_OPENCV, MODELS };
enum { MAX_STEPS = 30 };

#define LARGEST 1e9
#define MAX_RADIUS 28.6 /* tan 88 degrees */

static const struct {
    const char *name;
    int count, focal_lengths;
} models[MODELS] = {{"SIMPLE_PINHOLE", 3, 1}, {"PINHOLE", 4, 2}, {"SIMPLE_RADIAL", 4, 1},
                    {"RADIAL", 5, 1},         {"OPENCV", 8, 2},  {"OPENCV_FISHEYE", 8, 2},
                    {"FULL_OPENCV", 12, 2}};

bool ps_camera_is_sound(const ps_camera *camera)
{
    if (camera->model < 0 || camera->model >= MODELS)
        return false;
    const double *p = camera->parameters;
    bool sound = camera->count ? camera->count == models[camera->model].count && p[0] > 0 &&
                                     p[models[camera->model].focal_lengths - 1] > 0
                               : !camera->model;
    for (int i = 0; i < PS_CAMERA_PARAMETERS; i++)
        sound &= i < camera->count ? fabs(p[i]) < LARGEST : p[i] == 0;
    return sound;
}

int ps_camera_parse(ps_camera *camera, const char *text, ps_error *error)
{
    static const char separators[] = ",:; \t";
    *camera = (ps_camera){0};
    const char *rest = text + strspn(text, separators);
    const size_t length = strcspn(rest, separators);
    while (camera->model < MODELS && (strlen(models[camera->model].name) != length ||
                                      strncasecmp(rest, models[camera->model].name, length) != 0))
        camera->model++;
    const bool named = camera->model < MODELS;
    double *p = camera->parameters;
    int count = 0;
    for (rest += named ? length : 0;
         *(rest += strspn(rest, separators)) && count < PS_CAMERA_PARAMETERS; count++) {
        char *end;
        p[count] = strtod(rest, &end);
        if (end == rest)
            break;
        rest = end;
    }
    if (!named && (count == 4 || count == 6 || count == 8 || count == 9 || count == 12)) {
        camera->model = count == 4 ? PINHOLE : count < 12 && p[8] == 0 ? OPENCV : FULL_OPENCV;
        count = models[camera->model].count;
        p[2] += 0.5;
        p[3] += 0.5;
    }
    camera->count = count;
    if (*rest || !count || !ps_camera_is_sound(camera))
        return PS_REFUSE(error,
                         "--camera takes FX,FY,CX,CY[,K1,K2[,P1,P2[,K3[,K4,K5,K6]]]], or "
                         "SIMPLE_PINHOLE, PINHOLE, SIMPLE_RADIAL, RADIAL, OPENCV, FULL_OPENCV or "
                         "OPENCV_FISHEYE and its parameters, not '%s'",
                         text);
    return PS_OK;
}

ps_camera ps_camera_from_opencv(const double n[8], bool fisheye)
{
    return (ps_camera){fisheye ? FISHEYE : OPENCV,
                       8,
                       {n[0], n[1], n[2] + 0.5, n[3] + 0.5, n[4], n[5], n[6], n[7]}};
}

ps_camera ps_camera_guess(int width, int height, double focal_length)
{
    return (ps_camera){
        SIMPLE_RADIAL,
        4,
        {focal_length > 0 ? focal_length : 1.2 * PS_MAX(width, height), width / 2.0, height / 2.0}};
}

ps_camera ps_camera_pinhole(int width, int height, double focal_length)
{
    return (ps_camera){SIMPLE_PINHOLE, 3, {focal_length, width / 2.0, height / 2.0}};
}

ps_camera ps_camera_for_picture(const ps_camera *camera, int width, int height, int turns)
{
    ps_camera turned = *camera;
    const int focal_lengths = models[camera->model].focal_lengths;
    const double *c = camera->parameters + focal_lengths, x = width / 2.0, y = height / 2.0;
    if (!camera->count || 2 * hypot(c[0] - y, c[1] - x) >= hypot(c[0] - x, c[1] - y))
        return turned;
    /* A clockwise turn takes the direction (x, y) to (-y, x). */
    const int sense = turns == 1 ? 1 : turns == 3 ? -1 : 0;
    double *p = turned.parameters;
    p[0] = c[-1];
    p[focal_lengths - 1] = camera->parameters[0];
    p[focal_lengths] = x - sense * (c[1] - x);
    p[focal_lengths + 1] = y + sense * (c[0] - y);
    if (camera->model == OPENCV || camera->model == FULL_OPENCV) {
        p[6] = sense * camera->parameters[7];
        p[7] = -sense * camera->parameters[6];
    }
    return turned;
}

int ps_camera_focal_lengths(const ps_camera *camera)
{
    return models[camera->model].focal_lengths;
}

bool ps_camera_is_fisheye(const ps_camera *camera)
{
    return camera->model == FISHEYE;
}

bool ps_camera_has_lens(const ps_camera *camera)
{
    bool bends = camera->model == FISHEYE;
    for (int i = models[camera->model].focal_lengths + 2; i < camera->count; i++)
        bends |= camera->parameters[i] != 0;
    return bends;
}

typedef struct {
    double fx, fy, cx, cy; /* in our coordinates */
    const double *k;       /* zeros follow the model's own */
    bool fisheye;
} lens;

static lens lens_of(const ps_camera *camera)
{
    const double *c = camera->parameters + models[camera->model].focal_lengths;
    return (lens){camera->parameters[0],   c[-1], c[0] - 0.5, c[1] - 0.5, c + 2,
                  camera->model == FISHEYE};
}

/* Returns s, and sets its derivative by r^2. */
static double radial_factor(const lens *l, double r2, double *slope)
{
    const double *k = l->k;
    if (l->fisheye) {
        const double r = sqrt(r2 + 1e-12), a = atan(r), a2 = a * a;
        const double s = a * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) / r,
                     by_a = 1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3])));
        *slope = (by_a / (1 + r2) - s) / (2 * r * r);
        return s;
    }
    const double below = 1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])),
                 s = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / below;
    *slope =
        (k[0] + r2 * (2 * k[1] + 3 * r2 * k[4]) - s * (k[5] + r2 * (2 * k[6] + 3 * r2 * k[7]))) /
        below;
    return s;
}

typedef struct {
    double x, y;
    double xx, xy, yy, determinant; /* of the derivative, which is symmetric */
    bool valid;
} projection;

static projection project(const lens *l, double x, double y)
{
    double slope;
    const double r2 = x * x + y * y, s = radial_factor(l, r2, &slope),
                 p1 = l->fisheye ? 0 : l->k[2], p2 = l->fisheye ? 0 : l->k[3];
    projection shown = {.x = s * x + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
                        .y = s * y + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
                        .xx = s + 2 * slope * x * x + 2 * p1 * y + 6 * p2 * x,
                        .xy = 2 * (slope * x * y + p1 * x + p2 * y),
                        .yy = s + 2 * slope * y * y + 2 * p2 * x + 6 * p1 * y};
    shown.determinant = shown.xx * shown.yy - shown.xy * shown.xy;
    shown.valid = s > 0 && shown.determinant > 1e-9 && r2 < MAX_RADIUS * MAX_RADIUS;
    return shown;
}

ps_undistorted ps_camera_undistort(const ps_camera *camera, ps_point point, bool normalised)
{
    if (!camera->count)
        return (ps_undistorted){point, {1, 0}, {0, 1}};
    const lens l = lens_of(camera);
    const double wanted_x = (point.x - l.cx) / l.fx, wanted_y = (point.y - l.cy) / l.fy;
    double x = wanted_x, y = wanted_y;
    for (int step = 0; step < MAX_STEPS; step++) {
        const projection p = project(&l, x, y);
        if (!p.valid) { /* the answer may yet lie nearer the axis */
            x *= 0.7;
            y *= 0.7;
            continue;
        }
        const double dx = wanted_x - p.x, dy = wanted_y - p.y;
        x += (p.yy * dx - p.xy * dy) / p.determinant;
        y += (p.xx * dy - p.xy * dx) / p.determinant;
        if (fabs(dx) + fabs(dy) > 1e-6)
            continue;
        const double u = normalised ? 1 : l.fx, v = normalised ? 1 : l.fy,
                     by_x = 1 / (l.fx * p.determinant), by_y = 1 / (l.fy * p.determinant);
        return (ps_undistorted){
            {(float)(u * x + (normalised ? 0 : l.cx)), (float)(v * y + (normalised ? 0 : l.cy))},
            {(float)(u * p.yy * by_x), (float)(-v * p.xy * by_x)},
            {(float)(-u * p.xy * by_y), (float)(v * p.xx * by_y)}};
    }
    return (ps_undistorted){.at = {NAN, NAN}};
}

static ps_point pixel_of(const lens *l, double x, double y)
{
    const projection p = project(l, x, y);
    return p.valid ? (ps_point){(float)(l->fx * p.x + l->cx), (float)(l->fy * p.y + l->cy)}
                   : (ps_point){NAN, NAN};
}

ps_point ps_camera_distort(const ps_camera *camera, ps_point point)
{
    if (!camera->count)
        return point;
    const lens l = lens_of(camera);
    return pixel_of(&l, (point.x - l.cx) / l.fx, (point.y - l.cy) / l.fy);
}

ps_point ps_camera_project(const ps_camera *camera, const double direction[3])
{
    const lens l = lens_of(camera);
    return direction[2] > 0 ? pixel_of(&l, direction[0] / direction[2], direction[1] / direction[2])
                            : (ps_point){NAN, NAN};
}
