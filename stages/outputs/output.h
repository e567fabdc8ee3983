/* An output is a table of operations, in a file of its own and in the list of output.c. */
#pragma once

#include "stages/runtime/progress.h"
#include "stages/runtime/stage.h"

typedef struct {
    int64_t number;
    const ps_frame_info *info;
    ps_span source;
    const ps_keypoint *keypoints;
    const int64_t *tracks;
    const ps_match *matches;
    bool scored, lists_moving;                 /* the second: the geometry is `auto` */
    ps_span descriptors, covariances, patches; /* if an output needs them; unaligned */
    ps_image colour;                           /* likewise; RGB */
    ps_span exif;                              /* with that, if it is a photograph that has tags */
    const ps_target_list *targets;
    const ps_followed *followed;    /* one for each of those */
    const ps_loop *loop;            /* NULL without --loops */
    const uint8_t *how_found;       /* for each keypoint */
    const ps_stereo_result *stereo; /* NULL without --stereo */
    bool has_rig;
} ps_output_frame;

/* One of the outputs beside the records. The totals given with a frame are those before it: if they
 * are not zero at the first call, a killed sink had written that much, and whatever is past it must
 * go. The operations from `check` on may be NULL. */
typedef struct {
    /* Its option, whose value is the destination. A value in brackets is an optional number. */
    const char *option, *value, *help;
    unsigned needs;
    bool is_file;
    const char *const
        *files;  /* that it writes in its destination, if that is a folder; NULL ends them */
    size_t size; /* of `self`, which the sink allocates as zeros */

    int (*open)(void *self, const char *destination, ps_stage *stage,
                ps_error *error); /* touches no file */
    int (*write)(void *self, const ps_output_frame *frame, const ps_totals *totals,
                 ps_error *error);
    int (*finish)(void *self, const ps_totals *totals, ps_error *error);
    void (*close)(void *self); /* after a failure too */

    /* Refuses a destination that will not do, before any stage starts. */
    int (*check)(const char *destination, const ps_run *run, ps_error *error);
    /* Called with each of the learner's reports, and with NULL in spare time. */
    int (*attend)(void *self, const ps_packet *report, const ps_totals *totals, ps_error *error);
    /* Called after the summary; the run ends when it returns. */
    void (*linger)(void *self);
} ps_output;

/* It ends with NULL. */
extern const ps_output *const ps_outputs[PS_MAX_OUTPUTS];
