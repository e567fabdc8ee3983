/* A folder of labelled patches in the layout of Brown, Hua and Winder's benchmark. */
#pragma once

#include "core/file.h"

enum {
    PS_SCENE_SIDE = 64,
    PS_SCENE_AREA = PS_SCENE_SIDE * PS_SCENE_SIDE,
    PS_SHEET_ACROSS = 16,
    PS_SHEET_PATCHES = PS_SHEET_ACROSS * PS_SHEET_ACROSS,
    PS_MAX_SCENE_PATCHES = 1 << 24,
};

#define PS_TEST_LIST "m50_100000_100000_0.txt"
#define PS_TRAINING_LIST "m50_500000_500000_0.txt"

typedef struct {
    int a, b;
    bool same;
} ps_labelled_pair;

typedef struct {
    char name[256]; /* of the folder that was given */
    ps_path_list files;
    const char *info_path;
    int patch_count, point_count, sheet_count;
    int64_t *labels; /* as info.txt has them */
    int *points;     /* the same, numbered from 0 */
    struct ps_sheet {
        const char *path;
        int line; /* of its first patch in info.txt */
    } * sheets;
    ps_labelled_pair *pairs;
    int pair_count, match_count;
} ps_scene;

/* Finds the scene in the folder, or in the one folder nested in it, and reads info.txt. */
int ps_scene_open(ps_scene **scene, const char *folder, ps_error *error);
void ps_scene_destroy(ps_scene *scene);
PS_SCOPE_POINTER(ps_scene, ps_scene_destroy)

/* Whether that would find one, be it sound or not. */
bool ps_is_scene(const char *folder);

/* The path of one of its files, whatever its letter case; or NULL. */
const char *ps_scene_file(const ps_scene *scene, const char *name);

/* Whether one of a scene's `files` is a sheet or a list. */
bool ps_scene_uses(const char *path);

/* Reads a list of pairs: a path, or a name in the scene. With NULL it is the test list if there
 * is one, and else the largest. */
int ps_scene_read_pairs(ps_scene *scene, const char *list, ps_error *error);

/* Reads PS_SHEET_PATCHES patches, one after the other. Threads may read at once. */
int ps_scene_read_sheet(const ps_scene *scene, int sheet, uint8_t *patches, ps_error *error);
