#include "learners/dense/frames.h"

#include "core/luma.h"

void ps_reduced_frames_free(ps_reduced_frames *f)
{
    ps_bytes_free(&f->pixels);
    ps_bytes_free(&f->grey);
    ps_pyramid_free(&f->pyramids[0]);
    ps_pyramid_free(&f->pyramids[1]);
}

bool ps_reduced_frames_take(const ps_reduced_frames *f, ps_size size)
{
    return !f->count ||
           (f->count < f->most && size.width == f->size.width && size.height == f->size.height);
}

static size_t area_of(const ps_reduced_frames *f)
{
    return (size_t)f->size.width * f->size.height;
}

int ps_reduced_frames_add(ps_reduced_frames *f, const ps_image *picture, int channels, ps_size size,
                          ps_error *error)
{
    if (!f->count) {
        f->size = size;
        f->pixels.size = f->grey.size = 0;
        if (!ps_bytes_extend(&f->pixels, 3 * area_of(f) * f->most) ||
            !ps_bytes_extend(&f->grey, area_of(f)))
            return PS_NO_MEMORY(error);
    }
    PS_TRY(ps_dense_reduce(picture, channels, size, f->pixels.data + 3 * area_of(f) * f->count,
                           error));
    f->count++;
    return PS_OK;
}

ps_image ps_reduced_frame(const ps_reduced_frames *f, int frame)
{
    return (ps_image){f->pixels.data + 3 * area_of(f) * frame, f->size.width, f->size.height,
                      3 * (ptrdiff_t)f->size.width};
}

int ps_reduced_frames_build(ps_reduced_frames *f, int frame, ps_error *error)
{
    const uint8_t *rgb = ps_reduced_frame(f, frame).pixels;
    for (size_t i = 0; i < area_of(f); i++, rgb += 3)
        f->grey.data[i] = (uint8_t)ps_luma(rgb[0], rgb[1], rgb[2]);
    return ps_pyramid_build(&f->pyramids[frame % 2],
                            &(ps_image){f->grey.data, f->size.width, f->size.height, f->size.width},
                            1, f->isa, error);
}
