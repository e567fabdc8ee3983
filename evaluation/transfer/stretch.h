/* Makes a patch of a picture of any size. */
#pragma once

#include "core/image.h"

/* Writes the 64x64 patch whose edges are the picture's. */
void ps_stretch(const ps_image *picture, uint8_t *patch);
