/* libpatchstream: keypoints, descriptors, matching, tracking and learning, in the caller's process.
 *
 * Errors. A function that can fail returns 0, or -1 with one line of text in `*why`, which may be
 * NULL. What it would have made is then NULL. The library never exits and never prints. Freeing
 * NULL is fine, and any other NULL that is not allowed is an error.
 *
 * Threads. Each engine, tracker, index or learner is for one thread at a time; different ones are
 * independent. Sets do not change once made, and any thread may read them. Only a learner starts
 * threads, as many as cpu.threads, and it holds OpenBLAS to one thread for each of its callers, in
 * the whole process. With the model `sift` or `rootsift`, or VLFeat's detector, open engines before
 * starting threads.
 *
 * Forks. A child can go on with an engine or a tracker that no other thread was using. An index or
 * a learner stays with the parent: in the child its functions fail, and closing it does nothing.
 *
 * Coordinates. (0, 0) is the centre of the top left pixel, and angles are radians from +x toward
 * +y. */
#ifndef PS_PATCHSTREAM_H
#define PS_PATCHSTREAM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *ps_version(void);

typedef struct {
    char text[768];
} ps_message;

/* Why this thread's last ps_place_index_close or ps_learner_close has returned -1. */
const char *ps_close_failure(void);

/* Grey bytes, 0 being black. The stride is the bytes from one row to the next. */
typedef struct {
    const uint8_t *pixels;
    int width, height;
    ptrdiff_t stride;
} ps_grey_image;

/* Colour bytes in any layout. `red` is that of the top left pixel, and the steps, which may be
 * negative, are in bytes. Green is one channel step from red, and blue two. So packed BGR is
 * {pixels + 2, width, height, 3 * width, 3, -1}. */
typedef struct {
    const uint8_t *red;
    int width, height;
    ptrdiff_t row_step, pixel_step, channel_step;
} ps_colour_image;

/* Writes width x height bytes of 0.299 R + 0.587 G + 0.114 B. */
int ps_colour_to_grey(const ps_colour_image *image, uint8_t *grey, ps_message *why);

/* A model, with the settings and the working memory to use it. */
typedef struct ps_engine ps_engine;

/* `model` is a file, or default, fast, rbm, sift, rootsift or raw; NULL leaves it to the settings.
 * Those are NULL, or text as `patchstream config` prints it, such as "detector.keypoints = 500".
 * Settings of the command's inputs, outputs and hosts, such as source.mask, are refused. */
int ps_engine_open(ps_engine **engine, const char *model, const char *settings, ps_message *why);
void ps_engine_close(ps_engine *engine);

/* From now on, no keypoint is detected where the mask is under 128. It is copied, and stretched
 * over pictures of another size. NULL takes it away. */
int ps_engine_mask(ps_engine *engine, const ps_grey_image *mask, ps_message *why);

/* Made by the library alone, which may add members at the end. */
typedef struct {
    int patch_side;
    int dimension, binary; /* as in ps_feature_set */
    uint64_t weights;      /* likewise */
} ps_engine_model;

/* What it points to belongs to the engine, and changes with ps_engine_adopt. */
int ps_engine_get_model(const ps_engine *engine, const ps_engine_model **model, ps_message *why);

typedef struct {
    float x, y, sigma, angle, response;
} ps_feature;

/* Made by the library alone, which may add members at the end. */
typedef struct {
    int count;
    const ps_feature *features; /* of detection, the best first */
    int dimension;              /* of a descriptor: floats, or bits if `binary` */
    int binary;
    const void *descriptors; /* one after the other */
    int width, height;       /* of the picture, or 0 if they are not known */
    uint64_t weights;        /* a checksum of the model that described them, or 0 if not known */
    int patch_side;
    const uint8_t *patches; /* may be NULL, unless the RBM is to score matches */
} ps_feature_set;

int ps_engine_extract(ps_engine *engine, const ps_grey_image *image, ps_feature_set **set,
                      ps_message *why);

/* Describes the caller's keypoints, in their order; there may be 50,000. Each must lie in the
 * picture. Its patch is 24 sigma wide. An angle of NaN becomes that of the dominant gradient. */
int ps_engine_describe(ps_engine *engine, const ps_grey_image *image, const ps_feature *features,
                       int count, ps_feature_set **set, ps_message *why);

/* Describes square patches of patch_side, which lie one after the other, as do the descriptors. */
int ps_engine_describe_patches(ps_engine *engine, const uint8_t *patches, int count,
                               void *descriptors, ps_message *why);

/* The caller's own features, or a set that was saved. Members are as in ps_feature_set. */
typedef struct {
    int count; /* at most 50,000 */
    const ps_feature *features;
    int dimension; /* at most 4,096; of bits, a multiple of 32 */
    int binary;
    const void *descriptors;
    int width, height;
    uint64_t weights;
    int patch_side; /* at most 64 */
    const uint8_t *patches;
} ps_feature_arrays;

/* Checks and copies them. */
int ps_feature_set_create(const ps_feature_arrays *arrays, ps_feature_set **set, ps_message *why);
void ps_feature_set_free(ps_feature_set *set);

typedef struct {
    int first, second; /* indices in the two sets */
    float distance;
} ps_correspondence;

enum {
    PS_FITS_NOTHING,
    PS_FITS_HOMOGRAPHY,
    PS_FITS_FUNDAMENTAL,
    PS_FITS_SIMILARITY,
    PS_FITS_AFFINE,
    PS_FITS_ESSENTIAL
};

/* Made by the library alone, which may add members at the end. */
typedef struct {
    int count;
    const ps_correspondence *matches; /* those that fit matcher.geometry */
    int fits;
    double matrix[9]; /* row by row; q ~ H p, or q' F p = 0, for p in the first set and q in the
                         second. With camera.calibration they are undistorted, and for an essential
                         matrix normalised. */
    /* Of an essential matrix: X in the first camera's frame is R X + t in the second's. t has unit
     * length, or is zero if there is too little parallax. */
    double rotation[9], translation[3];
    const ps_feature *first, *second; /* the two ends of each match */
    const float *scores; /* the RBM's, if the features were made with matcher.rbm_score */
} ps_match_set;

/* Matches by descriptors alone. A set whose weights are known must come from this engine's, though
 * not from this engine. Descriptors of another dimension than its own are compared by L2 distance,
 * or Hamming distance if they are binary. */
int ps_engine_match(ps_engine *engine, const ps_feature_set *first, const ps_feature_set *second,
                    ps_match_set **set, ps_message *why);

/* Matches two photographs as `patchstream match` does: the descriptors' matches are refined by
 * alignment, and more are grown from them. Match k has the indices k and k. */
int ps_engine_match_images(ps_engine *engine, const ps_grey_image *first,
                           const ps_grey_image *second, ps_match_set **set, ps_message *why);
void ps_match_set_free(ps_match_set *set);

/* The tracker of `patchstream match`. It gives the command's results for the same grey frames. */
typedef struct ps_point_tracker ps_point_tracker;

/* Options, to be or-ed. Without one of the first two, a frame's reference is the one before it. */
enum {
    PS_TRACK_FROM_FIRST = 1,  /* the reference is the first frame of each video */
    PS_TRACK_FROM_IMAGE = 2,  /* it is the very first picture, a photograph that is never masked */
    PS_TRACK_STILLS = 4,      /* the frames are photographs, which may be far apart */
    PS_TRACK_DESCRIPTORS = 8, /* describe each keypoint in each frame, which takes longer */
    PS_TRACK_LOOPS = 16       /* notice when a frame shows a place again, as --loops does */
};

/* The model and the settings are as for an engine. */
int ps_point_tracker_open(ps_point_tracker **tracker, const char *model, const char *settings,
                          int options, ps_message *why);
void ps_point_tracker_close(ps_point_tracker *tracker);

/* As ps_engine_mask. Tracks that enter the dark parts are hidden too. */
int ps_point_tracker_mask(ps_point_tracker *tracker, const ps_grey_image *mask, ps_message *why);

/* Follows a box with this top left corner, or a point if the width and height are 0, from the next
 * frame on. There may be 10,000 targets. If one is outside that frame, the frame is refused, and
 * the targets that were added since the last frame are dropped. */
int ps_point_tracker_follow(ps_point_tracker *tracker, float x, float y, float width, float height,
                            ps_message *why);

/* Likewise for a plane, by the x and y of its corners, clockwise from the top left. */
int ps_point_tracker_follow_plane(ps_point_tracker *tracker, const float corners[8],
                                  ps_message *why);

/* The next frame starts another video. Track ids are not reused, and targets are sought again. */
int ps_point_tracker_restart(ps_point_tracker *tracker, ps_message *why);

typedef struct {
    int visible, is_box; /* the second is set for a plane too */
    float x, y;          /* the point, or the box's centre; while it is hidden, an estimate */
    float corners[8]; /* of a box: x and y of the top left, top right, bottom right, bottom left */
} ps_followed_target;

typedef struct {
    int feature;
    float x, y;        /* in the right picture */
    float position[3]; /* in the left camera's frame, in metres; NaN without a rig */
} ps_stereo_match;

/* Made by the library alone, which may add members at the end. */
typedef struct {
    int64_t number, reference;      /* frames count from 0; the reference is -1 if there is none */
    const ps_feature_set *features; /* the oldest track first; descriptors may be NULL */
    const int64_t *tracks;          /* the id of each */
    const ps_match_set *matches;    /* from the reference's features to these */
    int target_count;
    const ps_followed_target *targets; /* in the order in which they were added */
    /* With PS_TRACK_LOOPS: an earlier frame of the same place, and the matches from its features to
     * these; or else -1 and NULL. That frame's features are not kept, so `first` is NULL. */
    int64_t loop_frame;
    const ps_match_set *loop;
    /* With the geometry `auto`: the features whose tracks go on although they do not fit it. */
    int moving_count;
    const int *moving;
    const float *confidences; /* of the targets, from 0 to 1; one is visible from a half */
    /* Three for each feature: xx, xy and yy, in square pixels, of its distance from the point that
     * its track began on. They are NaN without tracker.align. */
    const float *covariances;
    int stereo_count;
    const ps_stereo_match *stereo;
    /* With a rig (camera.rig, or camera.baseline): if has_motion, X in the reference's left camera
     * is R X + t in this frame's, in metres. */
    int has_motion;
    double rotation[9], translation[3];
} ps_tracked_frame;

/* Gives the next frame what other sensors have measured with it. Both are copied, and each may be
 * NULL. `right` is a second camera's picture. `rotation`, row by row, is a gyroscope's: a direction
 * d in the camera's frame at the last picture is R d at the next. It needs a calibration. */
int ps_point_tracker_add_sensors(ps_point_tracker *tracker, const ps_grey_image *right,
                                 const double rotation[9], ps_message *why);

/* Takes the next frame, and its time in seconds, by which tracker.memory is counted. The result and
 * its sets belong to the tracker, and last until its next frame. */
int ps_point_tracker_track(ps_point_tracker *tracker, const ps_grey_image *frame, double time,
                           const ps_tracked_frame **result, ps_message *why);

/* Likewise for a frame in colour, in which targets are held better. */
int ps_point_tracker_track_colour(ps_point_tracker *tracker, const ps_colour_image *frame,
                                  double time, const ps_tracked_frame **result, ps_message *why);

/* The tracker of `patchstream track`, which follows targets both ways through a whole clip:
 *
 *     open it, and give it the targets;
 *     while ps_clip_tracker_next gives a frame's number, push that frame;
 *     ask for the paths. */
typedef struct ps_clip_tracker ps_clip_tracker;

/* `model` is NULL, a dense model's file, or a learner's folder. The settings are as for an engine.
 */
int ps_clip_tracker_open(ps_clip_tracker **tracker, const char *model, const char *settings,
                         int64_t frames, ps_message *why);
void ps_clip_tracker_close(ps_clip_tracker *tracker);

/* Says where a target is in a frame, by `count` numbers: x and y; or the x, y, width and height of
 * a box; or the eight of a plane's corners. A name that was given before corrects that target. Any
 * other, and NULL, makes a new one. */
int ps_clip_tracker_follow(ps_clip_tracker *tracker, const char *name, int64_t frame,
                           const double *numbers, int count, ps_message *why);

/* The frame that it wants, or -1 if it is done or has failed. It asks for most frames twice. With
 * the setting adapt.enabled it first asks for some more, and then one push takes tens of seconds.
 */
int64_t ps_clip_tracker_next(const ps_clip_tracker *tracker);

/* For grey pictures, the channel step is 0. */
int ps_clip_tracker_push(ps_clip_tracker *tracker, const ps_colour_image *frame, ps_message *why);

/* Made by the library alone, which may add members at the end. Arrays go by frame, then by target.
 */
typedef struct {
    int64_t frames;
    int targets;
    const float *points; /* x and y */
    const float *confidences;
    const float *corners; /* eight numbers each; NULL if all the targets are points */
} ps_clip_paths;

/* They belong to the tracker. */
int ps_clip_tracker_paths(ps_clip_tracker *tracker, const ps_clip_paths **paths, ps_message *why);

/* The index of `patchstream index` and `locate`, with the same file. */
typedef struct ps_place_index ps_place_index;

/* Only with `adding` can frames be added, and a new file be made. An old index uses its own model,
 * and refuses any other that is named. */
int ps_place_index_open(ps_place_index **index, const char *path, const char *model,
                        const char *settings, int adding, ps_message *why);

/* Commits, and frees the index even if that fails. Then ps_close_failure has the reason. */
int ps_place_index_close(ps_place_index *index);

/* As ps_engine_mask, for the pictures that are added and for queries. */
int ps_place_index_mask(ps_place_index *index, const ps_grey_image *mask, ps_message *why);

/* Adds a picture under a name and a number. It replaces another picture that has both. If writing
 * fails, all since the last commit is lost, and the index must be opened again. */
int ps_place_index_add(ps_place_index *index, const ps_grey_image *image, const char *source,
                       int64_t source_frame, ps_message *why);
int ps_place_index_commit(ps_place_index *index, ps_message *why);

typedef struct {
    /* The name that the frame was added under. For a file that the command has added, it is the
     * absolute path unless that name leads to the file from the working folder. */
    const char *source;
    int64_t source_frame;
    int matches; /* that fit one geometry */
    int verified;
} ps_place_answer;

/* Commits; then lends at most `wanted` answers, the best first, until the index's next call. */
int ps_place_index_locate(ps_place_index *index, const ps_grey_image *image, int wanted,
                          const ps_place_answer **answers, int *count, ps_message *why);

/* The learner of `patchstream learn`, with the same folder. */
typedef struct ps_learner ps_learner;

/* Resumes from the folder, or else starts from `model`, which may also be "random". With NULL,
 * a preset in the settings may name a label-free model. A folder that started from another model
 * than the one that is named is refused. */
int ps_learner_open(ps_learner **learner, const char *folder, const char *model,
                    const char *settings, ps_message *why);

/* Ends the video, saves whatever is not saved, and frees the learner even if that fails. Then
 * ps_close_failure has the reason. */
int ps_learner_close(ps_learner *learner);

/* As ps_engine_mask. */
int ps_learner_mask(ps_learner *learner, const ps_grey_image *mask, ps_message *why);

/* Mines the next frame of a video for pairs. NULL ends the video, and gives its last pairs. */
int ps_learner_feed(ps_learner *learner, const ps_grey_image *frame, ps_message *why);

/* Likewise for a frame in colour, which the dense net learns better from. */
int ps_learner_feed_colour(ps_learner *learner, const ps_colour_image *frame, ps_message *why);

/* The pairs that it has to train on; -1 for NULL. */
int ps_learner_pairs(const ps_learner *learner);

/* Weights are published, if they pass the gate, every learn.publish_every updates and on saving.
 * Training fails if there are no pairs, or fewer than learn.warm_up. */
int ps_learner_train(ps_learner *learner, int updates, ps_message *why);
int ps_learner_save(ps_learner *learner, ps_message *why);

/* Gives an engine the learner's published weights. Neither may be in use by another thread. */
int ps_engine_adopt(ps_engine *engine, const ps_learner *learner, ps_message *why);

/* Likewise, for a model of the shape that the tracker has. Its tracks and targets go on. */
int ps_point_tracker_adopt(ps_point_tracker *tracker, const ps_learner *learner, ps_message *why);

#ifdef __cplusplus
}
#endif

#endif
