/* The views so far, with all that later ones are matched against. A few are in memory. The rest
 * are in a working file beside the database, from which a restarted sink goes on too. */
#pragma once

#include "core/file.h"
#include "detectors/detector.h"
#include "matchers/multiview/linker.h"

#define PS_VIEWS_FILE "patchstream.tmp"

typedef struct ps_view_file ps_view_file;

/* All is borrowed. */
typedef struct {
    const char *folder;
    const ps_detector_config *detector;
    ps_isa isa;
    size_t descriptor_size, patch_size;
} ps_view_file_setup;

/* It has no padding. */
typedef struct {
    char name[256]; /* of its picture */
    int64_t frame;
    ps_camera camera;
} ps_view_header;

/* Unless it `resumes`, it starts empty. Close it after a failure too. */
int ps_view_file_open(ps_view_file **views, const ps_view_file_setup *setup, bool resumes,
                      ps_error *error);
void ps_view_file_close(ps_view_file *views);

/* Removes the working file, which must be closed. */
int ps_view_file_remove(const char *folder, ps_error *error);

/* Lends a view that has this picture's pyramid, for the caller to complete and then to save. It
 * stays valid until the next one is begun. */
int ps_view_file_begin(ps_view_file *views, int id, const ps_image *rgb, ps_linked_view **view,
                       ps_error *error);
int ps_view_file_save(ps_view_file *views, const ps_view_header *header, ps_error *error);

/* Writes the picture of the view that was saved last. */
int ps_view_file_save_picture(ps_view_file *views, ps_span jpeg, ps_error *error);

/* Lends an earlier view until the next call. Without `picture` it may lack its pyramid.  */
int ps_view_file_get(ps_view_file *views, int id, bool picture, const ps_linked_view **view,
                     ps_error *error);
