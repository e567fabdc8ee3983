/* The keyframes so far, with all that later ones are matched against. A few are in memory. The rest
 * are in a working file beside the database, from which a restarted sink goes on too. */
#pragma once

#include "core/file.h"
#include "detectors/detector.h"
#include "matchers/multiview/linker.h"

#define PS_KEYFRAMES_FILE "patchstream.tmp"

typedef struct ps_keyframes ps_keyframes;

/* All is borrowed. */
typedef struct {
    const char *folder;
    const ps_detector_config *detector;
    ps_isa isa;
    size_t descriptor_size, patch_size;
} ps_keyframes_setup;

/* It has no padding. */
typedef struct {
    char name[256]; /* of its picture */
    int64_t frame, clip;
    ps_camera camera;
} ps_keyframe_header;

/* Unless it `resumes`, it starts empty. Close it after a failure too. */
int ps_keyframes_open(ps_keyframes **keyframes, const ps_keyframes_setup *setup, bool resumes,
                      ps_error *error);
void ps_keyframes_close(ps_keyframes *keyframes);

/* Removes the working file, which must be closed. */
int ps_keyframes_remove(const char *folder, ps_error *error);

/* Lends a view that has this picture's pyramid, for the caller to complete and then to save. It
 * stays valid until the next one is begun. */
int ps_keyframes_begin(ps_keyframes *keyframes, int id, const ps_image *rgb, ps_linked_view **view,
                       ps_error *error);
int ps_keyframes_save(ps_keyframes *keyframes, const ps_keyframe_header *header, ps_error *error);

/* Writes the picture of the view that was saved last. */
int ps_keyframes_save_picture(ps_keyframes *keyframes, ps_span jpeg, ps_error *error);

/* Lends an earlier view until the next call. Without `picture` it may lack its pyramid. The clip
 * may be NULL. */
int ps_keyframes_get(ps_keyframes *keyframes, int id, bool picture, const ps_linked_view **view,
                     int64_t *clip, ps_error *error);
