/* What stages say to each other. The structs have no padding, and travel as they are. */
#ifndef PS_STAGES_MESSAGES_H
#define PS_STAGES_MESSAGES_H

#include "learners/learner.h"
#include "stages/run.h"
#include "transport/packet.h"

/* Kinds of packet, and what each one's number means. */
enum {
    PS_FRAME,   /* the frame; each stage adds sections, and sends on those that are still needed */
    PS_END,     /* one past the last frame, and in order with them */
    PS_COLOUR,  /* the frame; from decode straight to the sink */
    PS_REPORT,  /* nothing; from the learner to the sink */
    PS_HELLO,   /* nothing; a stage is ready */
    PS_ACK,     /* the frames that the sink or the learner is done with */
    PS_ENOUGH,  /* nothing; the learner's budget is used */
    PS_WANT,    /* a version of the weights */
    PS_WEIGHTS, /* their version; empty if the source no longer has it */
    PS_QUIT,    /* nothing; the run is over */
};

enum {
    PS_SECTION_INFO,   /* ps_frame_info, or ps_learner_report */
    PS_SECTION_SOURCE, /* the input's name */
    PS_SECTION_PIXELS, /* packed rows of grey, or of RGB */
    PS_SECTION_KEYPOINTS,
    PS_SECTION_SCALE_SPACE,
    PS_SECTION_PATCHES,
    PS_SECTION_DESCRIPTORS,
    PS_SECTION_TRACKS,
    PS_SECTION_MATCHES,
    PS_SECTION_ORIGINS, /* of mined pairs, whose patches are in PS_SECTION_PATCHES */
    PS_SECTION_MODEL,
    PS_SECTION_RBM, /* only if it scores the matches */
};

#define PS_FRAME_BASICS                                                                            \
    (PS_SECTION_BIT(PS_SECTION_INFO) | PS_SECTION_BIT(PS_SECTION_SOURCE) |                         \
     PS_SECTION_BIT(PS_SECTION_KEYPOINTS))

typedef struct {
    int64_t source_frame, clip, model, reference;
    int64_t expected; /* frames in the whole run, or 0 if that is not known */
    int64_t damaged;  /* packets so far */
    double time, rate;
    double seconds[PS_STAGE_COUNT]; /* of CPU, spent since each stage's last frame */
    double matrix[9];
    int32_t width, height, lane, keypoints, matches, pairs, geometry, still;
} ps_frame_info;

/* Totals so far. */
typedef struct {
    int64_t frames, keypoints, damaged, pairs, version;
    ps_learner_totals learned;
    double progress; /* from 0 to 1, of a budget */
    double seconds[PS_STAGE_COUNT];
    int64_t final;
} ps_learner_report;

/* Each reader checks what it reads. */
int ps_read_info(const ps_packet *packet, ps_frame_info *info, ps_error *error);
int ps_read_pixels(const ps_packet *packet, const ps_frame_info *info, int channels,
                   ps_image *image, ps_error *error);
int ps_read_keypoints(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                      const ps_keypoint **keypoints, ps_error *error);

int ps_put_pixels(ps_packet *packet, const ps_image *image, int channels, ps_error *error);

#endif
