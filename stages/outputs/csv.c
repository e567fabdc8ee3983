/* --csv: a row for each followed target that is visible in a frame; or with no targets, for each
 * keypoint. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stages/outputs/jsonl.h"

typedef struct {
    const char *path;
    int file;
    ps_bytes rows;
} table;

static int check(const char *target, const ps_run *run, ps_error *error)
{
    (void)run;
    /* Rows that a killed sink had sent down a pipe could not be taken back. */
    struct stat about;
    if (!strcmp(target, "-") ||
        (!stat(target, &about) && (S_ISFIFO(about.st_mode) || S_ISSOCK(about.st_mode))))
        return PS_REFUSE(error, "--csv takes a file, not standard output or a pipe; for those, "
                                "use --jsonl -");
    return PS_OK;
}

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    (void)stage, (void)error;
    *(table *)self = (table){target, .file = -1};
    return PS_OK;
}

static int fail_to_write(const table *t, ps_error *error)
{
    return PS_FAIL(error, "cannot write %s: %s", t->path, strerror(errno));
}

/* The length of the header and of the whole rows of the first `frames` frames. */
static size_t length_before(const char *text, size_t size, int64_t frames)
{
    const char *end = memrchr(text, '\n', size);
    for (const char *before; end && (before = memrchr(text, '\n', (size_t)(end - text)));
         end = before) {
        int64_t frame = 0;
        for (const char *c = before + 1; *c >= '0' && *c <= '9' && frame < INT64_MAX / 16; c++)
            frame = 10 * frame + (*c - '0');
        if (frame < frames)
            break;
    }
    return end ? (size_t)(end + 1 - text) : 0;
}

/* Cuts off what a killed sink wrote past its last frame. */
static bool keep_frames(int file, int64_t frames)
{
    struct stat about;
    if (fstat(file, &about))
        return false;
    if (!S_ISREG(about.st_mode) || !about.st_size)
        return true;
    const size_t size = (size_t)about.st_size;
    char *text = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (text == MAP_FAILED)
        return false;
    const size_t length = length_before(text, size, frames);
    return !munmap(text, size) && !ftruncate(file, (off_t)length);
}

static int open_table(table *t, const ps_totals *totals, ps_error *error)
{
    static const char header[] = "frame,time,track,x,y\n";
    if (t->file >= 0)
        return PS_OK;
    const int how = totals->frames ? O_RDWR : O_WRONLY | O_CREAT | O_TRUNC;
    t->file = open(t->path, how | O_APPEND | O_CLOEXEC, 0666);
    return t->file >= 0 && (totals->frames ? keep_frames(t->file, totals->frames)
                                           : ps_write_all(t->file, header, sizeof header - 1))
               ? PS_OK
               : fail_to_write(t, error);
}

static void put_row(ps_bytes *rows, const char *start, int64_t track, ps_point point)
{
    ps_bytes_puts(rows, start);
    ps_put_integer(rows, track, ',');
    ps_put_real(rows, point.x, 3, ',');
    ps_put_real(rows, point.y, 3, '\n');
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    table *t = self;
    PS_TRY(open_table(t, totals, error));
    char start[80]; /* a time is under 1e30 */
    (void)snprintf(start, sizeof start, "%" PRId64 ",%.6f,", frame->number,
                   frame->info->mark.at.time);
    t->rows.size = 0;
    for (int i = 0; i < frame->targets->count; i++)
        if (ps_is_visible(&frame->followed[i]))
            put_row(&t->rows, start, i, frame->followed[i].centre);
    for (int j = 0; !frame->targets->count && j < frame->info->keypoints; j++)
        put_row(&t->rows, start, frame->tracks[j],
                (ps_point){frame->keypoints[j].x, frame->keypoints[j].y});
    PS_TRY(ps_bytes_status(&t->rows, error));
    return ps_write_all(t->file, t->rows.data, t->rows.size) ? PS_OK : fail_to_write(t, error);
}

static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    table *t = self;
    PS_TRY(open_table(t, totals, error));
    const bool failed = close(t->file);
    t->file = -1;
    return failed ? fail_to_write(t, error) : PS_OK;
}

static void close_output(void *self)
{
    table *t = self;
    if (t->file >= 0) /* then the run has failed already */
        close(t->file);
    ps_bytes_free(&t->rows);
}

const ps_output ps_csv_output = {
    "csv",
    "FILE",
    "write a table of the followed points, or else of all tracks",
    .is_file = true,
    .size = sizeof(table),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
    .check = check,
};
