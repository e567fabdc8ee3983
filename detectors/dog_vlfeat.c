/* VLFeat's difference of Gaussians and orientations: the reference for our own. It builds its
 * own pyramid, and takes only the picture from the scale space. */
#include "detectors/backend.h"

#include <vl/sift.h>

/* VLFeat numbers an octave's levels from -1. */
enum { LEVEL_SHIFT = 1 };

/* VLFeat keeps no response, so take the value of D at the peak from its stored levels. */
static float response_at(const VlSiftFilt *filter, const VlSiftKeypoint *key)
{
    const ptrdiff_t row = filter->octave_width, level = row * filter->octave_height;
    const float *d = filter->dog + (key->is + LEVEL_SHIFT) * level + key->iy * row + key->ix;
    const float rise = (d[1] - d[-1]) * (ldexpf(key->x, -key->o) - (float)key->ix) +
                       (d[row] - d[-row]) * (ldexpf(key->y, -key->o) - (float)key->iy) +
                       (d[level] - d[-level]) * (key->s - (float)key->is);
    return fabsf(*d + rise / 4) / 255;
}

static int collect_octave(VlSiftFilt *filter, ps_extrema *found, ps_error *error)
{
    vl_sift_detect(filter);
    for (int i = 0; i < vl_sift_get_nkeypoints(filter); i++) {
        const VlSiftKeypoint *key = vl_sift_get_keypoints(filter) + i;
        double angles[PS_MAX_ORIENTATIONS];
        ps_extremum extremum = {
            .x = ldexpf(key->x, -key->o),
            .y = ldexpf(key->y, -key->o),
            .sigma = ldexpf(key->sigma, -key->o),
            .response = response_at(filter, key),
            .octave = key->o - filter->o_min,
            .level = key->is + LEVEL_SHIFT,
            .angle_count = vl_sift_calc_keypoint_orientations(filter, angles, key),
        };
        for (int k = 0; k < extremum.angle_count; k++)
            extremum.angles[k] = (float)angles[k];
        PS_TRY(ps_extrema_add(found, &extremum, error));
    }
    return PS_OK;
}

int ps_dog_vlfeat(const ps_scale_space *space, const ps_detector_config *config, ps_extrema *found,
                  ps_error *error)
{
    /* VLFeat doubles a picture itself, from the pixels that doubling left in place. */
    const ps_scale_layout layout = ps_scale_space_layout(space);
    const int doubled = layout.step < 1;
    const ps_plane picture = ps_scale_space_level(space, 0, PS_LEVEL_PICTURE);
    const int width = picture.width >> doubled, height = picture.height >> doubled;
    float *packed = ps_alloc((size_t)width * height, sizeof *packed);
    /* A new filter for each picture: a used one can return the last picture's gradients. */
    VlSiftFilt *filter = vl_sift_new(width, height, layout.octaves, PS_LEVELS_PER_OCTAVE, -doubled);
    int status = PS_OK;
    if (packed && filter && filter->temp && filter->octave && filter->dog && filter->grad) {
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                packed[y * width + x] =
                    (float)(picture.pixels[(y * picture.stride + x) << doubled] + PS_PLANE_REACH) /
                    PS_GREY_UNIT;
        vl_sift_set_peak_thresh(filter, 255 * config->peak_threshold);
        vl_sift_set_edge_thresh(filter, config->edge_threshold);
        for (int end = vl_sift_process_first_octave(filter, packed); !end && !status;
             end = vl_sift_process_next_octave(filter))
            status = collect_octave(filter, found, error);
    } else {
        status = PS_NO_MEMORY(error);
    }
    if (filter)
        vl_sift_delete(filter);
    free(packed);
    return status;
}
