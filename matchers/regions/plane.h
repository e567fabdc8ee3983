/* A flat surface, which is nothing but its patches. */
#pragma once

#include "matchers/regions/sighting.h"

int ps_plane_look(const ps_patches *patches, const ps_region_query *query,
                  ps_region_sighting *sighting, ps_error *error);

/* Takes a sighting as true. */
int ps_plane_learn(ps_patches *patches, const ps_region_picture *picture,
                   const ps_region_sighting *sighting, ps_error *error);
