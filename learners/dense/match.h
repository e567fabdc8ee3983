/* Places that correspond in two pictures. */
#pragma once

#include <stdbool.h>

#include "descriptors/dense/picture.h"

typedef struct {
    ps_point places[2];
    bool hidden[2];      /* behind something else; at most one of them is */
    uint8_t absent_from; /* a bit for each of its batch's views that is known not to show it */
} ps_dense_match;

/* Two frames of real footage, and the matches that time has shown in them; all borrowed. */
typedef struct {
    ps_image views[2]; /* packed RGB, of sizes that ps_dense_size has given */
    const ps_dense_match *matches;
    int count;
} ps_frame_pair;
