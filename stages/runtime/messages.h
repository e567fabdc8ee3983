/* What stages say to each other. The structs have no padding, and travel as they are. */
#pragma once

#include <string.h>

#include "media/playlist.h"
#include "stages/runtime/run.h"
#include "transport/socket.h"

/* Kinds of packet, and what each one's number means. */
enum {
    PS_FRAME,    /* the frame; each stage adds sections, and sends on those that are still needed */
    PS_END,      /* one past the last frame, and in order with them */
    PS_COLOUR,   /* the frame; from decode straight to the sink */
    PS_REPORT,   /* nothing; from the learner to the sink */
    PS_HELLO,    /* nothing; a stage is there, as it says several times a second */
    PS_ACK,      /* the frames that the sink has written, or that the learner has had */
    PS_ENOUGH,   /* nothing; the learner's budget is used */
    PS_WANT,     /* a version of the weights; to the learner, the newest in use */
    PS_WEIGHTS,  /* their version; empty if there is no such version */
    PS_QUIT,     /* nothing; the run is over */
    PS_SYNC,     /* any; the coordinator asks the sink to start a round */
    PS_POSITION, /* the same; where that round starts */
    PS_DONE,     /* nothing; the sink has closed its outputs */
    PS_PING,     /* nothing; that it can be sent shows that a stage is connected */
    PS_REFUSED,  /* the reason, of those below, that the coordinator cannot use this stage */
    PS_PAUSE,    /* 1 to pause learning, and 0 to go on */
    PS_ROUTE,    /* the stage that this ps_route leads to */
};

/* Ends the message of a fault that stages with different options would cause. */
#define PS_SAME_OPTIONS "; do all stages have the same options?"

enum { PS_NO_SUCH_STAGE, PS_OTHER_MODEL };

enum {
    PS_SECTION_INFO,   /* the struct below that goes with the kind */
    PS_SECTION_SOURCE, /* the input's name */
    PS_SECTION_PIXELS, /* packed rows of grey, or of RGB */
    PS_SECTION_KEYPOINTS,
    PS_SECTION_SCALE_SPACE,
    PS_SECTION_PATCHES,
    PS_SECTION_DESCRIPTORS,
    PS_SECTION_TRACKS,
    PS_SECTION_MATCHES,
    PS_SECTION_ORIGINS, /* of mined pairs, whose patches are in PS_SECTION_PATCHES */
    PS_SECTION_OUTCOMES,
    PS_SECTION_REPORTED, /* the track ids of a frame that was written, and then its keypoints */
    PS_SECTION_FOLLOWED, /* a ps_followed for each target, after this frame or that one */
    PS_SECTION_MODEL,
    PS_SECTION_RBM,         /* only if it scores the matches, or is shown */
    PS_SECTION_LOOP,        /* with --loops: a ps_loop_info, and then its matches */
    PS_SECTION_HOW_FOUND,   /* a byte for each keypoint, as the tracker gives them */
    PS_SECTION_COVARIANCES, /* with the descriptors: a ps_covariance for each keypoint */
    PS_SECTION_RIGHT,       /* these two are as in stereo_messages.h */
    PS_SECTION_STEREO,
    PS_SECTION_REDUCED,      /* for the dense search: the reduced picture, in packed RGB */
    PS_SECTION_QUERY_FRAMES, /* as in query_frames.h; with the first frame of a round */
    PS_SECTION_FRAME_PAIRS,  /* mined, as in learners/adaptation/miner.h */
    PS_SECTION_DENSE,        /* the model, if it learns */
    PS_SECTION_EXIF,         /* with PS_COLOUR: the tags of a photograph */
    PS_SECTIONS_IN_USE
};
_Static_assert((int)PS_SECTIONS_IN_USE <= PS_SECTIONS, "a packet has room for every section");

#define PS_FRAME_BASICS                                                                            \
    (PS_SECTION_BIT(PS_SECTION_INFO) | PS_SECTION_BIT(PS_SECTION_SOURCE) |                         \
     PS_SECTION_BIT(PS_SECTION_KEYPOINTS) | PS_SECTION_BIT(PS_SECTION_REPORTED) |                  \
     PS_SECTION_BIT(PS_SECTION_FOLLOWED) | PS_SECTION_BIT(PS_SECTION_QUERY_FRAMES))

/* A frame's place in a queue. Whenever a stage that keeps order may have lost its state, the
 * coordinator starts a new round, whose turns count from 0 again, and what is left of the old one
 * is dropped.
 */
typedef struct {
    int64_t round, turn; /* the round is 0 if the frame is not for that queue */
} ps_ticket;

/* A frame that the sink has written already, and that is sent again to put the match stage back
 * where it was. */
enum { PS_RESTORES_NOTHING, PS_RESTORES_ANCHOR, PS_RESTORES_PREVIOUS };

typedef struct {
    ps_bookmark mark;
    ps_ticket to_match, to_learn;
    int64_t epoch; /* rises whenever the frames under way are sent again */
    int64_t model, reference;
    int64_t next_track; /* no id from this on has been used */
    int64_t expected;   /* frames in the whole run, or 0 if that is not known */
    int64_t
        repeats; /* on the way back of `track`, 1 more than the frame that it shows again; or 0 */
    double rate;
    double seconds[PS_STAGE_COUNT];                /* of CPU, spent since each stage's last frame */
    double left[PS_STAGE_COUNT];                   /* when it left each stage, in Unix seconds */
    double matrix[9], rotation[9], translation[3]; /* as in ps_geometry */
    ps_provenance provenance;
    int32_t width, height, lane, keypoints, matches, pairs, geometry, still, live, restores;
    int32_t keyframe_due;  /* so the workers make its features */
    int32_t anchors;       /* it may become a lasting reference */
    int32_t slot;          /* its part of the frame pool, from 1; or 0 */
    int32_t is_view;       /* the tracker has chosen it for a reconstruction */
    int32_t restores_last; /* it is the last frame that the sink has written */
    int32_t learner_lag;   /* the frames that the learner was behind when it was sent */
} ps_frame_info;

/* The number of a frame in the footage, which on the way back is not its packet's. */
static inline int64_t ps_footage_frame(const ps_packet *packet, const ps_frame_info *info)
{
    return info->repeats ? info->repeats - 1 : ps_packet_number(packet);
}

/* What `track` keeps of each frame. */
typedef struct {
    int64_t input, source_frame;
    double time;
    int32_t width, height, turns, still;
} ps_clip_frame_info;

static inline ps_clip_frame_info ps_clip_frame_info_of(const ps_frame_info *info)
{
    return (ps_clip_frame_info){info->mark.input, info->mark.at.index, info->mark.at.time,
                                info->width,      info->height,        info->provenance.turns,
                                info->still};
}

typedef struct {
    int64_t frame;
    int32_t matches, geometry;
    double matrix[9], rotation[9], translation[3];
} ps_loop_info;

/* Between a ps_geometry and either of the two structs above. */
#define PS_COPY_MATRICES(to, from)                                                                 \
    (memcpy((to)->matrix, (from)->matrix, sizeof(to)->matrix),                                     \
     memcpy((to)->rotation, (from)->rotation, sizeof(to)->rotation),                               \
     memcpy((to)->translation, (from)->translation, sizeof(to)->translation))

typedef struct {
    int64_t life;         /* differs each time that the stage is started */
    double idle;          /* seconds since it last had work */
    uint64_t fingerprint; /* of its model */
    ps_route route;       /* to it, over TCP */
} ps_hello;

/* How far the sink has got. The points of its last frame go with it. */
typedef struct {
    int64_t round, frames, next_track;
    int64_t anchor_frame, anchor_track; /* the lasting reference, or -1; and its first id */
    ps_bookmark last, anchor;
} ps_position;

/* Totals so far. */
typedef struct {
    int64_t frames, keypoints, damaged, pairs, version;
    ps_online_totals learned;
    double progress; /* from 0 to 1, of a budget */
    double seconds[PS_STAGE_COUNT];
    double left[PS_STAGE_COUNT]; /* of its last frame */
    int64_t final, paused;
} ps_learner_report;

/* A frame as it leaves the decoder. Whoever holds this owns the packets. */
typedef struct {
    ps_packet *frame;  /* the last one is PS_END */
    ps_packet *colour; /* NULL unless an output needs it */
    ps_frame_info info;
    int worker; /* that it was last sent to */
} ps_source_frame;

void ps_source_frame_free(ps_source_frame *frame);

/* The sections of a message that has only this struct. */
#define PS_INFO_SECTION(value)                                                                     \
    ((ps_span[PS_SECTIONS]){[PS_SECTION_INFO] = {&(value), sizeof(value)}})

/* Copies the struct that goes with a packet. */
int ps_read_struct(const ps_packet *packet, void *info, size_t size, ps_error *error);

/* Each reader checks what it reads. */
int ps_read_position(const ps_packet *packet, ps_position *position, ps_error *error);
int ps_read_info(const ps_packet *packet, ps_frame_info *info, ps_error *error);
int ps_read_pixels(const ps_packet *packet, const ps_frame_info *info, int channels,
                   ps_image *image, ps_error *error);
/* A frame's grey, and its reduced colours, as far as the run has them. */
int ps_read_pictures(const ps_run *run, const ps_packet *packet, const ps_frame_info *info,
                     ps_frame *frame, ps_error *error);

/* Sets their sizes alone, for packed rows. */
void ps_lay_out_pictures(ps_frame *frame, int width, int height);

int ps_check_keypoints(const ps_keypoint *keypoints, int count, int width, int height,
                       ps_error *error);
int ps_read_keypoints(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                      const ps_keypoint **keypoints, ps_error *error);

/* The points that the sink has written for a frame that restores. Returns their number. */
int ps_read_reported(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                     const int64_t **tracks, const ps_keypoint **keypoints, ps_error *error);
int ps_read_outcomes(const ps_packet *packet, ps_bytes *storage, ps_mined_pairs *mined,
                     ps_error *error);
int ps_read_followed(const ps_packet *packet, const ps_target_list *targets, ps_bytes *storage,
                     const ps_followed **states, ps_error *error);

int ps_read_loop(const ps_packet *packet, const ps_frame_info *info, bool expected,
                 ps_bytes *storage, ps_loop *loop, ps_error *error);

int ps_put_loop(ps_packet *packet, const ps_loop *loop, ps_error *error);
int ps_put_pixels(ps_packet *packet, const ps_image *image, int channels, ps_error *error);

/* A packet of weights, for the caller to destroy. The RBM and the dense model may be NULL. */
int ps_weights_packet(ps_packet **packet, const ps_model *model, const ps_model *rbm,
                      const ps_dense_model *dense, ps_error *error);
