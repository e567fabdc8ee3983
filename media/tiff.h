/* What libvips does not tell of a TIFF file; private to this folder. */
#pragma once

#include "core/file.h"

/* Its frames are the pages of the largest size, but for those marked as reduced copies or masks. */
typedef struct {
    uint64_t *frames; /* where the directory of each starts; release it with free */
    size_t capacity;
    int count;
    int left_out;   /* smaller pages that are not so marked */
    int missing;    /* frames that the file promises and lacks; 1 if it does not say how many */
    double no_data; /* the value that marks a gap, or NaN */
    bool raw;       /* it holds a camera's sensor data */
} ps_tiff;

int ps_tiff_list(ps_tiff *tiff, const char *path, ps_error *error);

/* Maps the file as it would be with that frame as its only page. libvips walks every directory to
 * open one page, which for a long series costs more than the pixels. */
int ps_tiff_map_frame(const ps_tiff *tiff, const char *path, int frame, ps_span *file,
                      ps_error *error);
void ps_tiff_unmap(ps_span *file); /* which may be empty */
