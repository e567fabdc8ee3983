/* The parts of a picture that get no keypoints. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

typedef struct ps_mask ps_mask;

/* Pixels under 128 are kept out. One that keeps all out is refused. */
int ps_mask_create(ps_mask **mask, const ps_image *image, ps_error *error);
void ps_mask_destroy(ps_mask *mask);

/* It differs between masks that keep out different parts, and is 0 for NULL. */
uint32_t ps_mask_checksum(const ps_mask *mask);

/* Whether any of a box is kept out. Its corners are in shares of the picture's width and height, so
 * a mask serves pictures of any size. */
bool ps_mask_touches(const ps_mask *mask, ps_point low, ps_point high);
