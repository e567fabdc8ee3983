/* Makes positive pairs of the sightings of tracks; private to the miner. */
#pragma once

#include "learners/pairs/pair.h"
#include "learners/pairs/sighting.h"

typedef struct ps_chains ps_chains;

int ps_chains_create(ps_chains **chains, const ps_mining_config *config, int network_side,
                     int64_t source, ps_error *error);
void ps_chains_destroy(ps_chains *chains);

/* The pairs are valid until the next call. With no frame, it ends every chain. */
int ps_chains_push(ps_chains *chains, const ps_sighted_frame *frame, ps_mined_pairs *pairs,
                   ps_error *error);
