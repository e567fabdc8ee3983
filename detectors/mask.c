/* A summed-area table of the dark pixels, in which a box costs four lookups. */
#include "detectors/mask.h"

#include <zlib.h>

struct ps_mask {
    int width, height;
    uint32_t checksum;
    uint32_t dark[]; /* above and to the left of each corner: [height + 1][width + 1] */
};

int ps_mask_create(ps_mask **out, const ps_image *image, ps_error *error)
{
    const size_t pitch = (size_t)image->width + 1, corners = pitch * (image->height + 1);
    ps_mask *mask = ps_alloc(1, sizeof *mask + corners * sizeof(uint32_t));
    if (!mask)
        return PS_NO_MEMORY(error);
    mask->width = image->width;
    mask->height = image->height;
    for (int y = 0; y < image->height; y++) {
        uint32_t *below = mask->dark + (y + 1) * pitch + 1, in_row = 0;
        for (int x = 0; x < image->width; x++) {
            in_row += image->pixels[y * image->stride + x] < 128;
            below[x] = in_row + (below - pitch)[x];
        }
    }
    if (mask->dark[corners - 1] == (uint32_t)(image->width * image->height)) {
        free(mask);
        return PS_FAIL(error, "it is dark all over; white marks what to use");
    }
    mask->checksum =
        (uint32_t)crc32_z(pitch, (const Bytef *)mask->dark, corners * sizeof(uint32_t));
    *out = mask;
    return PS_OK;
}

void ps_mask_destroy(ps_mask *mask)
{
    free(mask);
}

uint32_t ps_mask_checksum(const ps_mask *mask)
{
    return mask ? mask->checksum : 0;
}

static size_t pixel_at(float share, int side)
{
    return (size_t)ps_clampf(share * (float)side, 0, (float)(side - 1));
}

bool ps_mask_touches(const ps_mask *mask, ps_point low, ps_point high)
{
    const size_t left = pixel_at(low.x, mask->width), right = pixel_at(high.x, mask->width) + 1;
    const uint32_t *top = mask->dark + pixel_at(low.y, mask->height) * (mask->width + 1),
                   *bottom = mask->dark + (pixel_at(high.y, mask->height) + 1) * (mask->width + 1);
    return bottom[right] - bottom[left] != top[right] - top[left];
}
