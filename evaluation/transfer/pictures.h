/* Labelled pictures: a folder with a folder for each class, or an IDX file with its labels beside
 * it. The name may end in @odd, @even or @N, which take a part; several apply from left to right.
 */
#pragma once

#include "core/file.h"
#include "core/image.h"
#include "evaluation/transfer/idx.h"

enum { PS_MAX_PICTURES = 1 << 20, PS_MAX_CLASSES = 4096 };

typedef struct {
    char name[256];          /* as given, without its folders */
    char path[PS_PATH_SIZE]; /* without the part */
    int count;
    int *labels;          /* indices of `classes` */
    int *places;          /* rising indices in the whole set */
    ps_path_list classes; /* the names of those that have a picture */
    ps_path_list files;   /* all the pictures of a folder; or the two IDX files */
    ps_idx idx;           /* empty for a folder */
} ps_pictures;

/* Whether a name is meant for pictures, and not for a scene or a clip. */
bool ps_names_pictures(const char *name);

/* `warn`, which may be NULL, is told what is left out. A folder's pictures are decoded later. */
int ps_pictures_open(ps_pictures **pictures, const char *name, ps_warner *warn, ps_error *error);
void ps_pictures_destroy(ps_pictures *pictures);
PS_SCOPE_POINTER(ps_pictures, ps_pictures_destroy)

/* The picture in grey, valid while the set and `pixels` are unchanged. Threads may read at once. */
int ps_pictures_read(const ps_pictures *pictures, int index, ps_bytes *pixels, ps_image *picture,
                     ps_error *error);

/* The whole picture, stretched to a 64x64 patch. */
int ps_pictures_read_patch(const ps_pictures *pictures, int index, uint8_t *patch, ps_error *error);

/* How many pictures are in both, if they are parts of one set. */
int ps_pictures_shared(const ps_pictures *a, const ps_pictures *b);
