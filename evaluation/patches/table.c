#include "evaluation/patches/table.h"

#include <math.h>
#include <string.h>

#include "core/basics.h"
#include "core/clock.h"
#include "descriptors/normalise.h"

int ps_table_reserve(ps_descriptor_table *table, const ps_scene *scene, ps_descriptor_type type,
                     bool gallery, ps_error *error)
{
    table->type = type;
    table->gallery = gallery ? PS_MIN(PS_GALLERY, scene->patch_count) : 0;
    PS_ALLOC(table->row_of, scene->patch_count, error);
    for (int i = 0; i < scene->pair_count; i++)
        table->row_of[scene->pairs[i].a] = table->row_of[scene->pairs[i].b] = true;
    for (int patch = 0; patch < scene->patch_count; patch++)
        table->row_of[patch] = patch < table->gallery || table->row_of[patch] ? table->rows++ : -1;
    table->data = ps_alloc((size_t)table->rows, ps_descriptor_size(type));
    return table->data ? PS_OK : PS_NO_MEMORY(error);
}

void ps_table_free(ps_descriptor_table *table)
{
    free(table->row_of);
    free(table->data);
}

/* One thread's part: every `step`-th job. */
typedef struct {
    ps_describing_job *job;
    const void *context;
    int count, step, status;
    ps_error error;
    ps_describing_thread thread;
} part;

static void run_part(void *parts, int index)
{
    part *p = (part *)parts + index;
    for (int i = index; i < p->count && !p->status; i += p->step)
        p->status = p->job(p->context, &p->thread, i, &p->error);
}

int ps_describe_on_threads(const ps_model *model, ps_arithmetic arithmetic, ps_thread_pool *pool,
                           ps_describing_job *job, const void *context, int count, double *seconds,
                           ps_error *error)
{
    const int threads = ps_thread_pool_size(pool);
    PS_SCRATCH(part, parts, threads, error);
    int status = PS_OK;
    for (part *p = parts; p < parts + threads && !status; p++) {
        p->job = job;
        p->context = context;
        p->count = count;
        p->step = threads;
        status =
            model ? ps_describer_create(&p->thread.describer, model, arithmetic, error) : PS_OK;
    }
    if (!status)
        ps_thread_pool_run(pool, run_part, parts, threads);
    for (part *p = parts; p < parts + threads; p++) {
        if (!status && (status = p->status))
            *error = p->error;
        *seconds += p->thread.seconds;
        ps_describer_destroy(p->thread.describer);
        ps_bytes_free(&p->thread.pixels);
    }
    return status;
}

typedef struct {
    const ps_descriptor_table *table;
    const ps_scene *scene;
    int side;
} filling;

static int describe_sheet(const void *context, ps_describing_thread *t, int sheet, ps_error *error)
{
    const filling *f = context;
    t->pixels.size = 0;
    uint8_t *all = ps_bytes_extend(&t->pixels, sizeof t->patches);
    PS_TRY(all ? ps_scene_read_sheet(f->scene, sheet, all, error) : PS_NO_MEMORY(error));
    const int start = sheet * PS_SHEET_PATCHES, area = f->side * f->side;
    int needed = 0, first = 0;
    for (int i = 0; i < PS_MIN(PS_SHEET_PATCHES, f->scene->patch_count - start); i++)
        if (f->table->row_of[start + i] >= 0) {
            first = needed ? first : start + i;
            ps_patch_reduce(all + i * PS_SCENE_AREA, PS_SCENE_SIDE, t->patches + needed++ * area,
                            f->side);
        }
    const double started = ps_clock(CLOCK_THREAD_CPUTIME_ID);
    if (needed && t->describer)
        ps_describe(t->describer, t->patches, needed, ps_table_row(f->table, first));
    else if (needed)
        memcpy(ps_table_row(f->table, first), t->patches, (size_t)needed * area);
    t->seconds += ps_clock(CLOCK_THREAD_CPUTIME_ID) - started;
    return PS_OK;
}

/* With no model, the patches are copied. */
static int fill(ps_descriptor_table *table, const ps_scene *scene, int side, const ps_model *model,
                ps_arithmetic arithmetic, ps_thread_pool *pool, ps_error *error)
{
    double seconds = 1e-9;
    PS_TRY(ps_describe_on_threads(model, arithmetic, pool, describe_sheet,
                                  &(filling){table, scene, side}, scene->sheet_count, &seconds,
                                  error));
    table->patches_per_second = table->rows / seconds;
    return PS_OK;
}

int ps_table_describe(ps_descriptor_table *table, const ps_scene *scene, const ps_model *model,
                      ps_arithmetic arithmetic, bool gallery, ps_thread_pool *pool, ps_error *error)
{
    PS_TRY(ps_table_reserve(table, scene, ps_model_descriptor_type(model), gallery, error));
    return fill(table, scene, ps_model_patch_side(model), model, arithmetic, pool, error);
}

int ps_table_gather(ps_descriptor_table *table, const ps_scene *scene, int side,
                    ps_thread_pool *pool, ps_error *error)
{
    PS_TRY(ps_table_reserve(table, scene, (ps_descriptor_type){PS_METRIC_HAMMING, 8 * side * side},
                            false, error));
    return fill(table, scene, side, NULL, (ps_arithmetic){0}, pool, error);
}

ps_descriptor_type ps_prepared_type(ps_descriptor_type type, int distance)
{
    if (distance == PS_METRIC_HAMMING)
        type.length = ps_round_up(type.length, 32);
    type.metric = distance == PS_DISTANCE_OWN ? type.metric : (ps_metric)distance;
    return type;
}

/* Rewrites each row as the bits of its signs. */
static int keep_signs(ps_descriptor_table *table, ps_error *error)
{
    const int length = table->type.length, words = ps_round_up(length, 32) / 32;
    uint32_t *codes = ps_alloc((size_t)table->rows * words, sizeof *codes);
    if (!codes)
        return PS_NO_MEMORY(error);
    const float *values = (const void *)table->data;
    for (size_t row = 0; row < (size_t)table->rows; row++)
        for (int k = 0; k < length; k++)
            codes[row * words + k / 32] |= (uint32_t)(*values++ > 0) << k % 32;
    free(table->data);
    table->data = (uint8_t *)codes;
    table->type = ps_prepared_type(table->type, PS_METRIC_HAMMING);
    return PS_OK;
}

int ps_table_prepare(ps_descriptor_table *table, int distance, int normalise, ps_error *error)
{
    const ps_metric own = table->type.metric;
    const ps_metric metric = ps_prepared_type(table->type, distance).metric;
    if (own != PS_METRIC_L2 && own != PS_METRIC_L1 &&
        (metric != own || normalise != PS_NORMALISE_NONE))
        return PS_REFUSE(error,
                         "its descriptors can be compared only as they are, by the %s distance",
                         ps_metric_name(own));
    if (own == PS_METRIC_HAMMING)
        return PS_OK;
    /* Jensen-Shannon compares distributions. */
    const int norm = metric == PS_METRIC_JENSEN_SHANNON ? PS_NORMALISE_L1 : normalise;
    const int length = table->type.length;
    for (int row = 0; row < table->rows; row++) {
        float *values = (float *)(void *)table->data + (size_t)row * length;
        if (!isfinite(ps_dot(values, values, (size_t)length)))
            return PS_FAIL(error, "a descriptor holds NaN or infinity");
        for (int k = 0; metric == PS_METRIC_JENSEN_SHANNON && k < length; k++)
            if (values[k] < 0)
                return PS_REFUSE(
                    error, "the Jensen-Shannon distance needs descriptors with no negative values");
        ps_scale_to_unit(values, length, norm);
    }
    if (metric == PS_METRIC_HAMMING)
        return keep_signs(table, error);
    table->type.metric = metric;
    return PS_OK;
}
