/* Tells a damaged JPEG file from one that is merely untidy; private to this folder. */
#pragma once

#include <stdbool.h>

/* libvips gives only the first of libjpeg's warnings, and some of those harm no pixel. */
bool ps_jpeg_is_sound(const char *path);
