/* Generated scenes in the Brown layout. Patches 2 p and 2 p + 1 are two views of point p. */
#ifndef PS_TESTS_SUPPORT_SCENES_H
#define PS_TESTS_SUPPORT_SCENES_H

#include "tests/support/check.h"

/* Writes info.txt, the sheets as 8-bit BMP, and a list of `pairs` of which half match. */
void save_scene(const char *folder, int patches, int pairs, uint64_t seed);

/* A number from result `index` of the `eval --json` that was last run. */
double eval_figure(size_t index, const char *key);

#endif
