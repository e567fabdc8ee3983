/* Mined pairs as a scene in the Brown layout, which `eval` and `train` read. */
#pragma once

#include "learners/pairs/replay.h"

/* Checks, touching nothing, that the folder is new or empty. */
int ps_export_check(const char *folder, ps_error *error);

/* Each pair is a match in the scene's list, beside one random pair of two points. */
int ps_export_pairs(const ps_replay *replay, const char *folder, ps_error *error);
