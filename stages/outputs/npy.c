/* --npy: arrays that grow by a frame at a time (docs/reference/outputs.md). Each header is
 * rewritten after its rows, so the files open at any moment. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "stages/outputs/npy_header.h"
#include "stages/outputs/output.h"

enum { KEYPOINTS, DESCRIPTORS, TRACKS, COVARIANCES, MATCHES, DISTANCES, FRAMES, GEOMETRY, FILES };

static const char *const names[FILES + 1] = {"keypoints.npy",   "descriptors.npy", "tracks.npy",
                                             "covariances.npy", "matches.npy",     "distances.npy",
                                             "frames.npy",      "geometry.npy"};

typedef struct {
    int64_t first_keypoint, keypoints, first_match, matches, reference, source_frame, model;
    double time;
} frame_row;

typedef struct {
    uint32_t kind[12]; /* in UTF-32 */
    double matrix[9], rotation[9], translation[3];
} geometry_row;

typedef struct {
    const char *type;
    int columns; /* 0 for one dimension */
    size_t row_size;
    int file;
    int64_t rows;
} array;

typedef struct {
    const char *folder;
    array arrays[FILES];
    bool opened;
    ps_bytes rows[2];
} arrays;

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    (void)error;
    const ps_descriptor_type type = ps_model_descriptor_type(stage->run->models.model);
    const bool bits = type.metric == PS_METRIC_HAMMING;
    *(arrays *)self = (arrays){
        .folder = target,
        {{"'<f4'", 5, sizeof(ps_keypoint), -1, 0},
         {bits ? "'|u1'" : "'<f4'", bits ? type.length / 8 : type.length, ps_descriptor_size(type),
          -1, 0},
         {"'<i8'", 0, sizeof(int64_t), -1, 0},
         {"'<f4'", 3, sizeof(ps_covariance), -1, 0},
         {"'<i8'", 2, 2 * sizeof(int64_t), -1, 0},
         {"'<f4'", 0, sizeof(float), -1, 0},
         {"[('first_keypoint', '<i8'), ('keypoints', '<i8'), ('first_match', '<i8'), ('matches', "
          "'<i8'), "
          "('reference', '<i8'), ('source_frame', '<i8'), ('model', '<i8'), ('time', '<f8')]",
          0, sizeof(frame_row), -1, 0},
         {"[('kind', '<U12'), ('matrix', '<f8', (3, 3)), ('rotation', '<f8', (3, 3)), "
          "('translation', '<f8', (3,))]",
          0, sizeof(geometry_row), -1, 0}}};
    return PS_OK;
}

static int fail_to_write(const arrays *a, int which, ps_error *error)
{
    return PS_FAIL(error, "cannot write %s/%s: %s", a->folder, names[which], strerror(errno));
}

static off_t row_offset(const array *to, int64_t row)
{
    return PS_NPY_HEADER_SIZE + row * (off_t)to->row_size;
}

static int append(arrays *a, int which, const void *rows, int count, ps_error *error)
{
    array *to = &a->arrays[which];
    char header[PS_NPY_HEADER_SIZE], columns[16] = "";
    if (to->columns)
        (void)snprintf(columns, sizeof columns, " %d", to->columns);
    ps_npy_header(header, to->type, to->rows + count, columns);
    if (lseek(to->file, row_offset(to, to->rows), SEEK_SET) < 0 ||
        !ps_write_all(to->file, rows, count * to->row_size) || lseek(to->file, 0, SEEK_SET) < 0 ||
        !ps_write_all(to->file, header, PS_NPY_HEADER_SIZE))
        return fail_to_write(a, which, error);
    to->rows += count;
    return PS_OK;
}

static int open_arrays(arrays *a, const ps_totals *totals, ps_error *error)
{
    if (a->opened)
        return PS_OK;
    a->opened = true;
    PS_TRY(ps_folder_make(a->folder, error));
    for (int i = 0; i < FILES; i++) {
        char path[PS_PATH_SIZE];
        array *to = &a->arrays[i];
        to->rows = i >= FRAMES    ? totals->frames
                   : i >= MATCHES ? totals->matches
                                  : totals->keypoints;
        PS_TRY(ps_path_join(path, a->folder, names[i], error));
        if ((to->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0 ||
            ftruncate(to->file, row_offset(to, to->rows)))
            return fail_to_write(a, i, error);
        PS_TRY(append(a, i, NULL, 0, error));
    }
    return PS_OK;
}

/* What a frame lacks is NaN. */
static geometry_row geometry_of(const ps_frame_info *info)
{
    const bool posed = info->geometry == PS_GEOMETRY_ESSENTIAL,
               moved = posed && (info->translation[0] != 0 || info->translation[1] != 0 ||
                                 info->translation[2] != 0);
    const char *kind = ps_geometry_name(info->geometry);
    geometry_row row = {0};
    for (int i = 0; i < PS_COUNT(row.kind) && kind[i]; i++)
        row.kind[i] = (unsigned char)kind[i];
    for (int i = 0; i < 9; i++) {
        row.matrix[i] = info->geometry != PS_GEOMETRY_NONE ? info->matrix[i] : NAN;
        row.rotation[i] = posed ? info->rotation[i] : NAN;
    }
    for (int i = 0; i < 3; i++)
        row.translation[i] = moved ? info->translation[i] : NAN;
    return row;
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    arrays *a = self;
    const ps_frame_info *info = frame->info;
    PS_TRY(open_arrays(a, totals, error));
    if (frame->descriptors.size != info->keypoints * a->arrays[DESCRIPTORS].row_size ||
        frame->covariances.size != info->keypoints * sizeof(ps_covariance))
        return PS_FAIL(error, "no descriptors came; do all stages have the same options?");
    frame_row reference = {0};
    if (info->matches && pread(a->arrays[FRAMES].file, &reference, sizeof reference,
                               row_offset(&a->arrays[FRAMES], info->reference)) != sizeof reference)
        return PS_FAIL(error, "cannot read %s/%s back", a->folder, names[FRAMES]);
    a->rows[0].size = a->rows[1].size = 0;
    for (const ps_match *m = frame->matches; m < frame->matches + info->matches; m++) {
        const int64_t rows[] = {reference.first_keypoint + m->i, totals->keypoints + m->j};
        ps_bytes_append(&a->rows[0], rows, sizeof rows);
        ps_bytes_append(&a->rows[1], &m->distance, sizeof m->distance);
    }
    if (a->rows[0].failed || a->rows[1].failed)
        return PS_NO_MEMORY(error);
    const frame_row row = {totals->keypoints, info->keypoints,   totals->matches,
                           info->matches,     info->reference,   info->mark.at.index,
                           info->model,       info->mark.at.time};
    const geometry_row geometry = geometry_of(info);
    const void *rows[] = {
        frame->keypoints, frame->descriptors.data, frame->tracks, frame->covariances.data,
        a->rows[0].data,  a->rows[1].data,         &row,          &geometry};
    for (int i = 0; i < FILES; i++)
        PS_TRY(append(a, i, rows[i],
                      i >= FRAMES    ? 1
                      : i >= MATCHES ? info->matches
                                     : info->keypoints,
                      error));
    return PS_OK;
}

static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    arrays *a = self;
    PS_TRY(open_arrays(a, totals, error));
    for (int i = 0; i < FILES; i++) {
        const int file = a->arrays[i].file;
        a->arrays[i].file = -1;
        if (close(file))
            return fail_to_write(a, i, error);
    }
    return PS_OK;
}

static void close_output(void *self)
{
    arrays *a = self;
    for (int i = 0; i < FILES; i++)
        if (a->arrays[i].file >= 0)
            close(a->arrays[i].file);
    ps_bytes_free(&a->rows[0]);
    ps_bytes_free(&a->rows[1]);
}

const ps_output ps_npy_output = {
    "npy",
    "DIR",
    "write keypoints, descriptors, matches and more for NumPy",
    .needs = PS_NEEDS_DESCRIPTORS,
    .files = names,
    .size = sizeof(arrays),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
};
