/* A COLMAP 3.8 database, which later versions read too. All is given in our coordinates. */
#pragma once

#include "core/file.h"
#include "matchers/multiview/linker.h"

#define PS_DATABASE_FILE "database.db"
#define PS_IMAGES_FOLDER "images"
#define PS_OUR_TABLES "patchstream_"       /* how their names begin */
#define PS_PAIR_FACTOR INT64_C(2147483647) /* a pair's number is first * this + second */

typedef struct ps_database ps_database;

/* Refuses a folder whose database or images are not exactly as we wrote them. Changes nothing. */
int ps_database_check(const char *folder, ps_error *error);

/* Keeps the images of frames before `frames`, and removes the rest with their files. If that is
 * all of them, the database is a new file. Returns how many it has, or a failure; after that too,
 * close it. */
int ps_database_open(ps_database **database, const char *folder, int64_t frames, ps_error *error);
void ps_database_close(ps_database *database);

/* Images count from 1. One and its pairs are stored together, or not at all. */
int ps_database_begin(ps_database *database, ps_error *error);
int ps_database_commit(ps_database *database, ps_error *error);

/* Returns 1 if an image has that name. */
int ps_database_has_name(ps_database *database, const char *name, ps_error *error);

typedef struct {
    const ps_linked_view *view;
    const char *name;
    ps_span jpeg;      /* which the caller writes under that name after the commit */
    const char *group; /* images share a camera if they have this, their size and all of it alike */
    ps_camera camera;
    bool focal_length_is_known;
    const double *position; /* latitude, longitude and altitude; or NULL */
    int64_t clip;           /* the video that it is a frame of, or -1 */
} ps_database_image;

int ps_database_add_image(ps_database *database, const ps_database_image *image, ps_error *error);
int ps_database_add_pair(ps_database *database, int id, const ps_linked_pair *pair,
                         ps_error *error);
