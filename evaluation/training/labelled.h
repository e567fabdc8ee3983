/* Positive pairs from labelled scenes or pictures, all held in memory at a byte a pixel. */
#pragma once

#include "core/random.h"
#include "evaluation/patches/scene.h"
#include "evaluation/transfer/pictures.h"
#include "learners/pairs/pair.h"

typedef struct ps_labelled ps_labelled;

/* An `unpaired` set takes no notice of the labels, and draws any two of its patches as a pair. */
int ps_labelled_create(ps_labelled **set, bool unpaired, ps_error *error);
void ps_labelled_destroy(ps_labelled *set);

/* Adds the scene's matching pairs if a list has been read, and else the pairs of each of its
 * points. */
int ps_labelled_add(ps_labelled *set, const ps_scene *scene, ps_error *error);

/* Adds each picture as a patch, and pairs those of one class. Classes of different sets differ. */
int ps_labelled_add_pictures(ps_labelled *set, const ps_pictures *pictures, ps_error *error);

/* Changes with any patch or pair. */
uint32_t ps_labelled_checksum(const ps_labelled *set);

/* Fills a batch with `count` pairs drawn at random, each in either order. It is a ps_pair_source's
 * `draw`. */
void ps_labelled_draw(const void *set, int count, ps_random *random, ps_batch *batch);
