/* What a set of regions remembers, and its work on a frame; private to this folder. */
#pragma once

#include "matchers/alignment/template.h"
#include "matchers/regions/box.h"
#include "matchers/regions/kinds.h"

typedef struct {
    ps_region result;
    ps_patches patches;
    ps_box *box; /* NULL for a plane */
    ps_matrix3 pose;
    ps_matrix3 resting;         /* if only the picture has moved since it was last visible */
    ps_matrix3 framed;          /* if the camera has followed it since then */
    ps_matrix3 candidate;       /* the best sighting of its last turn, which was not good enough */
    float candidate_confidence; /* 0 if there was none */
    ps_point velocity;          /* against the picture */
    ps_point expected;          /* its centre in this frame, if it had stopped */
    int64_t seen, sought, searched; /* the frames of its last sighting, turn and search anywhere */
    unsigned attempts;              /* anywhere, since it was last visible */
    int order;                      /* among all */
    bool after_cut;    /* the picture no longer shows the scene in which it was last visible */
    ps_template scene; /* if so, an overview of that */
    bool has_twin;
} ps_region_entry;

struct ps_regions {
    ps_isa isa;
    ps_dense_net *net;
    ps_box_tools tools;
    ps_region_frame frame;
    ps_region_picture picture;
    ps_dense_maps *whole; /* of that picture */
    ps_size size;
    int64_t number;       /* of the frame */
    ps_warp motion;       /* of the picture */
    bool related;         /* to the last frame: there was no cut */
    ps_template overview; /* of the last frame */
    int budget;

    ps_region_entry **entries, **missing; /* the first are in the order of their births */
    int count;
    size_t capacity, missing_capacity;
};

static inline bool ps_region_is_visible(const ps_region_entry *entry)
{
    return entry->result.confidence >= 0.5f;
}

/* Sets its pose and its results. A hidden region is shown with the shape that it last had. */
void ps_region_report(const ps_regions *regions, ps_region_entry *entry, const ps_matrix3 *pose,
                      float confidence);

/* Moves them all into the picture. */
int ps_regions_seek(ps_regions *regions, ps_error *error);
