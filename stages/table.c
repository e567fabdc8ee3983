/* The stages, and what passes between them. An ordinary frame of a video goes this way:
 *
 *     decode  coordinator/feed.c     reads it (media/playlist.c), and packs its pixels
 *             decode.c               marks whether a keyframe is due, and gives it to coordinator.c
 *             coordinator/backlog.c  numbers it, sends it, and keeps it until it is acknowledged
 *     match   match.c                gives it to matchers/tracking/tracker.c, and sends the result
 *     sink    sink.c                 hands that to the outputs, and acknowledges it
 *             outputs/jsonl.c        makes its record, which outputs/records.c writes; if that is
 *                                    to a pipe, by way of pipeline/supervisor/relay.c
 *
 * A keyframe that is due goes through detect.c and describe.c before match. Most keyframes are not
 * known in advance, and the tracker detects in those itself.
 *
 * Every stage but decode gets its packets from ps_stage_serve, and passes them on by
 * ps_stage_forward. Beside the inputs that are listed below, all stages up to match are sent the
 * frame's pictures. */
#include "stages/runtime/stage.h"

#define IN(name) PS_SECTION_BIT(PS_SECTION_##name)
#define TO PS_STAGE

/* A stage sends only to those below it. Unless extract runs, detect does its work. Frames that are
 * not due go straight to match: from decode, or from detect if the learner needs them. */
const ps_stage_type ps_stages[PS_STAGE_COUNT] = {
    /* name, loop, inputs, outputs, when it runs, traits */
    [PS_STAGE_DECODE] = {"decode", ps_decode_main, 0, TO(DETECT) | TO(MATCH), 0, PS_DRAINS},
    [PS_STAGE_DETECT] = {"detect", ps_detect_main, IN(PIXELS),
                         TO(EXTRACT) | TO(DESCRIBE) | TO(MATCH) | TO(PAIR), 0, PS_WORKERS},
    [PS_STAGE_EXTRACT] = {"extract", ps_detect_main, IN(SCALE_SPACE), TO(DESCRIBE),
                          PS_MATCHING | PS_SPLIT, PS_WORKERS},
    [PS_STAGE_DESCRIBE] = {"describe", ps_describe_main, IN(PATCHES), TO(MATCH), PS_MATCHING,
                           PS_WORKERS | PS_DESCRIBES},
    [PS_STAGE_MATCH] = {"match", ps_match_main, IN(DESCRIPTORS), TO(SINK), PS_MATCHING,
                        PS_ORDERED | PS_DESCRIBES},
    [PS_STAGE_PAIR] = {"pair", ps_pair_main, 0, TO(LEARN), PS_LEARNING, PS_ORDERED},
    [PS_STAGE_LEARN] = {"learn", ps_learn_main,
                        IN(ORIGINS) | IN(PATCHES) | IN(OUTCOMES) | IN(FRAME_PAIRS), TO(SINK),
                        PS_LEARNING, PS_ORDERED | PS_DRAINS},
    [PS_STAGE_SINK] = {"sink", ps_sink_main,
                       IN(TRACKS) | IN(MATCHES) | IN(LOOP) | IN(HOW_FOUND) | IN(STEREO) |
                           IN(COVARIANCES),
                       0, 0, 0},
};
