/* track --npz (docs/reference/outputs.md). */
#include <stdio.h>
#include <uchar.h>
#include <zip.h>

#include "stages/outputs/npy_header.h"
#include "stages/outputs/track/result.h"

enum { TRACKS, VISIBLE, CONFIDENCE, CORNERS, NAMES, SOURCE_FRAMES, TIMES, VERSION, ARRAYS };

static const char *const files[ARRAYS] = {"tracks.npy",  "visible.npy", "confidence.npy",
                                          "corners.npy", "names.npy",   "source_frames.npy",
                                          "times.npy",   "version.npy"};

static void put_header(ps_bytes *array, const char *type, int64_t rows, int targets,
                       const char *rest)
{
    char further[32] = "", *header = ps_bytes_extend(array, PS_NPY_HEADER_SIZE);
    if (targets)
        (void)snprintf(further, sizeof further, " %d%s", targets, rest);
    if (header)
        ps_npy_header(header, type, rows, further);
}

/* NumPy's strings are UTF-32, all of one length. Names are known to be UTF-8. */
static int to_code_points(const char *name, char32_t points[PS_MAX_NAME])
{
    int count = 0;
    for (const uint8_t *c = (const uint8_t *)name; *c; c++)
        if (*c >> 6 == 2 && count)
            points[count - 1] = points[count - 1] << 6 | (*c & 63u);
        else
            points[count++] = *c & (*c < 0x80 ? 127u : *c < 0xe0 ? 31u : *c < 0xf0 ? 15u : 7u);
    return count;
}

static void put_names(ps_bytes *array, const ps_target_list *list)
{
    char room[16], type[16];
    int longest = 1;
    for (int id = 0; id < list->count; id++)
        longest = PS_MAX(
            longest, to_code_points(ps_target_label(list, id, room), (char32_t[PS_MAX_NAME]){0}));
    (void)snprintf(type, sizeof type, "'<U%d'", longest);
    put_header(array, type, list->count, 0, "");
    for (int id = 0; id < list->count; id++) {
        char32_t points[PS_MAX_NAME] = {0};
        to_code_points(ps_target_label(list, id, room), points);
        ps_bytes_append(array, points, longest * sizeof *points);
    }
}

static void fill(ps_bytes arrays[ARRAYS], const ps_track_result *r)
{
    const ps_target_list *list = &r->run->targets;
    bool has_corners = false;
    for (int id = 0; id < list->count; id++)
        has_corners |= list->targets[id].first.kind != PS_POINT;
    put_header(&arrays[TRACKS], "'<f4'", r->frames, list->count, ", 2");
    put_header(&arrays[VISIBLE], "'|b1'", r->frames, list->count, "");
    put_header(&arrays[CONFIDENCE], "'<f4'", r->frames, list->count, "");
    if (has_corners)
        put_header(&arrays[CORNERS], "'<f4'", r->frames, list->count, ", 4, 2");
    put_names(&arrays[NAMES], list);
    put_header(&arrays[SOURCE_FRAMES], "'<i8'", r->frames, 0, "");
    put_header(&arrays[TIMES], "'<f8'", r->frames, 0, "");
    put_header(&arrays[VERSION], "'<i8'", 1, 0, "");
    ps_bytes_append(&arrays[VERSION], &(int64_t){1}, sizeof(int64_t));
    for (int64_t frame = 0; frame < r->frames; frame++) {
        const ps_followed *followed = ps_track_result_frame(r, frame);
        for (const ps_followed *f = followed; f < followed + list->count; f++) {
            ps_bytes_append(&arrays[TRACKS], &f->centre, sizeof f->centre);
            ps_bytes_append(&arrays[VISIBLE], &(uint8_t){ps_is_visible(f)}, 1);
            ps_bytes_append(&arrays[CONFIDENCE], &f->confidence, sizeof f->confidence);
            if (has_corners)
                ps_bytes_append(&arrays[CORNERS], f->corners, sizeof f->corners);
        }
        ps_bytes_append(&arrays[SOURCE_FRAMES], &r->about[frame].source_frame, sizeof(int64_t));
        ps_bytes_append(&arrays[TIMES], &r->about[frame].time, sizeof(double));
    }
}

static bool add(zip_t *archive, const char *name, const ps_bytes *array)
{
    enum { DOS_1980_01_01 = 1 << 5 | 1 }; /* so that the same result is the same file */
    zip_source_t *source = zip_source_buffer(archive, array->data, array->size, 0);
    const zip_int64_t index = source ? zip_file_add(archive, name, source, 0) : -1;
    if (index < 0)
        zip_source_free(source);
    return index >= 0 && !zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) &&
           !zip_file_set_dostime(archive, (zip_uint64_t)index, 0, DOS_1980_01_01, 0);
}

static int write_archive(const ps_bytes arrays[ARRAYS], const char *path, ps_error *error)
{
    for (int i = 0; i < ARRAYS; i++)
        PS_TRY(ps_bytes_status(&arrays[i], error));
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    bool written = archive;
    for (int i = 0; written && i < ARRAYS; i++)
        written = !arrays[i].size || add(archive, files[i], &arrays[i]);
    if (written && !zip_close(archive))
        return PS_OK;
    ps_error_set(error, "cannot write %s: %s", path,
                 archive ? zip_strerror(archive) : "it is no ordinary file");
    zip_discard(archive);
    return PS_FAILED;
}

int ps_track_write_npz(const ps_track_result *result, const char *path, ps_error *error)
{
    ps_bytes arrays[ARRAYS] = {0};
    fill(arrays, result);
    const int status = write_archive(arrays, path, error);
    for (int i = 0; i < ARRAYS; i++)
        ps_bytes_free(&arrays[i]);
    return status;
}
