/* Tells a faint mark that two pictures bear from a scene that they share. */
#pragma once

#include "matchers/alignment/field.h"
#include "matchers/alignment/pyramid.h"

/* Drops the links that share one shift, if the two pictures have nothing else in common at it. */
int ps_drop_watermark(ps_field *field, const ps_pyramid *first, const ps_pyramid *second,
                      float tolerance, ps_error *error);
