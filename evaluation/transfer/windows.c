#include "evaluation/transfer/windows.h"

#include <string.h>

#include "core/random.h"
#include "descriptors/normalise.h"
#include "evaluation/transfer/stretch.h"

enum { BATCH = PS_WINDOW_BATCH, MAX_ROWS_GIB = 2 };

typedef struct {
    const ps_describing *how;
    const ps_pictures *pictures;
    ps_windows windows;
    ps_take_windows *take;
    void *context;
} job;

static int describe_batch(const job *j, ps_describing_thread *t, int picture, int first, int count,
                          ps_error *error)
{
    const ps_describing *how = j->how;
    PS_SCOPED(ps_descriptor_table) table = {.type = ps_model_descriptor_type(how->model),
                                            .rows = count};
    PS_ALLOC(table.data, count * ps_descriptor_size(table.type), error);
    ps_describe(t->describer, t->patches, count, table.data);
    PS_TRY(ps_table_prepare(&table, how->config.distance, how->config.normalise, error));
    return j->take(j->context, picture, first, &table, error);
}

static int describe_picture(const void *context, ps_describing_thread *t, int index,
                            ps_error *error)
{
    const job *j = context;
    const ps_windows *w = &j->windows;
    ps_image picture;
    PS_TRY(ps_pictures_read(j->pictures, index, &t->pixels, &picture, error));
    ps_image window = picture;
    if (w->side)
        window.width = window.height =
            ps_clamp(PS_MIN(picture.width, picture.height) / 2, 1, w->side);
    /* The grid is centred, so what it cannot cover is shared between opposite edges. */
    const int spare_x = picture.width - window.width, spare_y = picture.height - window.height;
    const int across = spare_x / w->stride + 1, all = across * (spare_y / w->stride + 1);
    const int count = w->drawn ? w->drawn : all, side = ps_model_patch_side(j->how->model);
    ps_random random = ps_random_stream(j->how->config.seed, (uint64_t)index);
    for (int i = 0; i < count; i++) {
        const int n = w->drawn ? ps_random_below(&random, all) : i;
        window.pixels = picture.pixels + n % across * w->stride + spare_x % w->stride / 2 +
                        (n / across * w->stride + spare_y % w->stride / 2) * picture.stride;
        uint8_t patch[PS_SCENE_AREA];
        ps_stretch(&window, patch);
        ps_patch_reduce(patch, PS_SCENE_SIDE, t->patches + i % BATCH * side * side, side);
        if (i % BATCH == BATCH - 1 || i == count - 1)
            PS_TRY(describe_batch(j, t, index, i - i % BATCH, i % BATCH + 1, error));
    }
    return PS_OK;
}

int ps_describe_windows(const ps_describing *how, const ps_pictures *pictures, ps_windows windows,
                        ps_take_windows *take, void *context, ps_error *error)
{
    const job all = {how, pictures, windows, take, context};
    return ps_describe_on_threads(how->model, how->config.arithmetic, how->pool, describe_picture,
                                  &all, pictures->count, &(double){0}, error);
}

static int keep_row(void *context, int picture, int first, const ps_descriptor_table *row,
                    ps_error *error)
{
    (void)first, (void)error;
    const ps_descriptor_table *table = context;
    const size_t size = ps_descriptor_size(table->type);
    memcpy(table->data + picture * size, row->data, size);
    return PS_OK;
}

int ps_describe_pictures(const ps_describing *how, const ps_pictures *pictures,
                         ps_descriptor_table *table, ps_error *error)
{
    table->type = ps_described_type(how);
    table->rows = pictures->count;
    PS_TRY(ps_check_rows((size_t)table->rows, ps_descriptor_size(table->type), error));
    PS_ALLOC(table->data, table->rows * ps_descriptor_size(table->type), error);
    return ps_describe_windows(how, pictures, (ps_windows){.stride = 1}, keep_row, table, error);
}

int ps_point_length(ps_descriptor_type type)
{
    return type.metric == PS_METRIC_GAUSSIAN ? type.length / 2 : type.length;
}

void ps_table_points(const ps_descriptor_table *table, float *points)
{
    const int length = ps_point_length(table->type);
    for (int row = 0; row < table->rows; row++) {
        const void *values = table->data + row * ps_descriptor_size(table->type);
        for (int k = 0; k < length; k++)
            *points++ = table->type.metric == PS_METRIC_HAMMING
                            ? (float)(((const uint32_t *)values)[k / 32] >> k % 32 & 1)
                            : ((const float *)values)[k];
    }
}

int ps_check_rows(size_t rows, size_t row_size, ps_error *error)
{
    if (rows * row_size > (size_t)MAX_ROWS_GIB << 30)
        return PS_FAIL(error,
                       "%zu rows of %zu bytes are past the limit of %d GiB; take fewer pictures "
                       "with @N, or a shorter descriptor",
                       rows, row_size, MAX_ROWS_GIB);
    return PS_OK;
}
