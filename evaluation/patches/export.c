#include "evaluation/patches/export.h"

#include <string.h>

#include "evaluation/patches/scene.h"
#include "learners/pairs/augment.h"
#include "media/still.h"

enum { SHEET_SIDE = PS_SHEET_ACROSS * PS_SCENE_SIDE };

int ps_export_check(const char *folder, ps_error *error)
{
    PS_SCOPED(ps_path_list) entries = {0};
    if (ps_file_exists(folder))
        PS_TRY(ps_path_list_add_folder(&entries, folder, error));
    return entries.count
               ? PS_REFUSE(error, "%s is not empty; pairs are saved to a new folder", folder)
               : PS_OK;
}

static int write_sheets(const ps_batch *batch, const char *folder, ps_error *error)
{
    PS_SCRATCH(uint8_t, sheet, SHEET_SIDE * SHEET_SIDE, error);
    ps_augmenter plain;
    ps_augmenter_init(&plain, &(ps_augment_config){0}, PS_SCENE_SIDE, PS_ISA_AUTO);
    for (int first = 0; first < 2 * batch->count; first += PS_SHEET_PATCHES) {
        memset(sheet, 0, (size_t)SHEET_SIDE * SHEET_SIDE);
        for (int i = 0; i < PS_MIN(PS_SHEET_PATCHES, 2 * batch->count - first); i++) {
            uint8_t patch[PS_SCENE_AREA],
                *tile = sheet +
                        (i / PS_SHEET_ACROSS * SHEET_SIDE + i % PS_SHEET_ACROSS) * PS_SCENE_SIDE;
            ps_plain_patch(&plain, batch, batch->pairs[(first + i) / 2].patches[i % 2], patch);
            for (int y = 0; y < PS_SCENE_SIDE; y++)
                memcpy(tile + y * SHEET_SIDE, patch + y * PS_SCENE_SIDE, PS_SCENE_SIDE);
        }
        char path[PS_PATH_SIZE];
        PS_SCOPED(ps_bytes) file = {0};
        ps_put_bmp(&file, &(ps_image){sheet, SHEET_SIDE, SHEET_SIDE, SHEET_SIDE});
        PS_TRY(ps_path_format(path, error, "%s/patches%04d.bmp", folder, first / PS_SHEET_PATCHES));
        PS_TRY(ps_file_save(path, &file, error));
    }
    return PS_OK;
}

static int by_point(const void *a, const void *b)
{
    const ps_pair *first = a, *second = b;
    if (first->point != second->point)
        return first->point < second->point ? -1 : 1;
    return (first->patches[0] > second->patches[0]) - (first->patches[0] < second->patches[0]);
}

static int write_lists(ps_batch *batch, const char *folder, ps_error *error)
{
    PS_SCOPED(ps_bytes) list = {0}, info = {0};
    ps_pair *pairs = batch->pairs;
    int64_t last = -1;
    for (int i = 0, points = 0; i < batch->count;
         i++) { /* numbers them from 0, as the layout does */
        points += i && pairs[i].point != last;
        last = pairs[i].point;
        pairs[i].point = points;
    }
    ps_random random = {0};
    for (int i = 0; i < batch->count; i++) {
        int other = ps_random_below(&random, batch->count);
        for (int tries = 0; tries < batch->count && pairs[other].point == pairs[i].point; tries++)
            other = (other + 1) % batch->count;
        for (int k = 0; k < 2; k++)
            ps_bytes_printf(&list, "%d %d 0 %d %d 0 0\n", 2 * i, (int)pairs[i].point,
                            2 * (k ? other : i) + 1, (int)pairs[k ? other : i].point);
    }
    for (int i = 0; i < 2 * batch->count; i++)
        ps_bytes_printf(&info, "%d 0\n", (int)pairs[i / 2].point);
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_format(path, error, "%s/m50_%d_%d_0.txt", folder, 2 * batch->count,
                          2 * batch->count));
    PS_TRY(ps_file_save(path, &list, error));
    PS_TRY(ps_path_join(path, folder, "info.txt", error));
    return ps_file_save(path, &info, error);
}

int ps_export_pairs(const ps_replay *replay, const char *folder, ps_error *error)
{
    if (!ps_replay_count(replay))
        return PS_FAIL(error, "no pairs were mined, so there are none to save in %s", folder);
    PS_TRY(ps_folder_make(folder, error));
    PS_SCRATCH(ps_pair, pairs, ps_replay_count(replay), error);
    ps_batch batch = {.pairs = pairs};
    ps_replay_list(replay, &batch);
    qsort(pairs, (size_t)batch.count, sizeof *pairs, by_point);
    PS_TRY(write_sheets(&batch, folder, error));
    return write_lists(&batch, folder, error);
}
