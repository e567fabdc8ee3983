/* Dead leaves: a generated picture with the edges, and the spread of sizes, of a photograph. */
#ifndef PS_LEARNERS_PAIRS_LEAVES_H
#define PS_LEARNERS_PAIRS_LEAVES_H

#include <stdint.h>

/* Fills packed rows with overlapping grey discs. */
void ps_draw_dead_leaves(uint8_t *pixels, int width, int height, uint64_t seed);

#endif
