/* An object that may change its form. */
#pragma once

#include "descriptors/dense/maps.h"
#include "matchers/regions/sighting.h"

typedef struct ps_box ps_box;

/* What all boxes work in. It is released with free(). */
typedef struct ps_box_room ps_box_room;

ps_box_room *ps_box_room_create(void);

typedef struct {
    ps_box_room *room;
    ps_dense_maps *maps; /* of a window's size */
} ps_box_tools;

/* It has learned nothing. It is released with free(). */
ps_box *ps_box_create(void);

/* Forgets all, and learns from the views that the patches have. */
void ps_box_start(ps_box *box, ps_box_tools tools, const ps_patches *patches);

/* Likewise, for other weights: it expects of a sighting what it did before. */
void ps_box_relearn(ps_box *box, ps_box_tools tools, const ps_patches *patches);

/* Says that it has been followed for long, and still looks as it did. */
void ps_box_resume(ps_box *box);

int ps_box_look(const ps_box *box, ps_box_tools tools, const ps_patches *patches,
                const ps_region_query *query, ps_region_sighting *sighting, ps_error *error);

/* Takes the sighting of the last look as true. */
int ps_box_learn(ps_box *box, ps_box_tools tools, ps_patches *patches,
                 const ps_region_picture *picture, const ps_region_sighting *sighting,
                 ps_error *error);
