/* A rotation R takes the direction d to R d whatever its depth. The rest of a track's motion comes
 * from the camera's travel, which changes slowly. So its new velocity is what R gives it, plus what
 * the rotation before left unexplained of its last one. */
#include "matchers/tracking/gyroscope.h"

static ps_point turned(const ps_camera *camera, const ps_matrix3 *rotation, ps_point point)
{
    const ps_point p = ps_camera_undistort(camera, point, true).at;
    double direction[3];
    ps_matrix3_apply(rotation, (double[]){p.x, p.y, 1}, direction);
    return ps_camera_project(camera, direction);
}

ps_warp ps_rotation_near(const ps_camera *camera, const ps_matrix3 *rotation, ps_point p)
{
    const ps_point centre = turned(camera, rotation, p);
    return (ps_warp){centre,
                     ps_point_minus(turned(camera, rotation, (ps_point){p.x + 1, p.y}), centre),
                     ps_point_minus(turned(camera, rotation, (ps_point){p.x, p.y + 1}), centre)};
}

void ps_apply_gyroscope(const ps_step *s)
{
    const ps_reference *previous = s->previous;
    const ps_camera *camera = &previous->camera;
    for (int i = 0; i < previous->features.count; i++) {
        ps_track *track = previous->tracks[i];
        const ps_point at = track->warp.centre;
        ps_point from = at;
        if (track->has_velocity && previous->has_rotation) {
            const ps_point before = ps_point_minus(at, track->velocity);
            from =
                ps_point_plus(at, ps_point_minus(at, turned(camera, &previous->rotation, before)));
        }
        const ps_point to = turned(camera, s->frame->rotation, from);
        /* One that goes out of sight is sent far outside, where nothing is tried. */
        track->velocity = isnan(to.x) ? (ps_point){2 * PS_MAX_SIDE, 0} : ps_point_minus(to, at);
        track->has_velocity = true;
    }
}
