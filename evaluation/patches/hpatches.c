#include "evaluation/patches/evaluate.h"

#include <string.h>

#include "descriptors/describer.h"
#include "descriptors/normalise.h"
#include "media/reader.h"

enum { STRIP_SIDE = 65 };

typedef struct {
    const ps_model *model;
    ps_describer *describer;
    const char *out;
    int strips;
} exporter;

/* From 65 pixels to 64, each new one the mean of the area that it covers. */
static void shrink(const uint8_t *from, ptrdiff_t stride, uint8_t *to)
{
    for (int y = 0; y < PS_SCENE_SIDE; y++, from += stride)
        for (int x = 0; x < PS_SCENE_SIDE; x++) {
            const int upper = (64 - x) * from[x] + (x + 1) * from[x + 1];
            const int lower = (64 - x) * from[stride + x] + (x + 1) * from[stride + x + 1];
            *to++ = (uint8_t)(((64 - y) * upper + (y + 1) * lower + 65 * 65 / 2) / (65 * 65));
        }
}

static int describe_strip(exporter *e, const char *path, ps_bytes *csv, ps_error *error)
{
    PS_SCOPED(ps_reader) *reader = NULL;
    ps_image strip;
    PS_TRY(ps_reader_open_grey(&reader, path, &strip, error));
    if (strip.width != STRIP_SIDE || strip.height % STRIP_SIDE)
        return PS_FAIL(error, "%s is %dx%d, and not a strip of 65x65 patches", path, strip.width,
                       strip.height);
    const int count = strip.height / STRIP_SIDE, side = ps_model_patch_side(e->model);
    const ps_descriptor_type type = ps_model_descriptor_type(e->model);
    PS_SCRATCH(uint8_t, patches, (size_t)count * side * side, error);
    PS_SCRATCH(uint32_t, descriptors, count * ps_descriptor_size(type) / sizeof(uint32_t), error);
    for (int i = 0; i < count; i++) {
        uint8_t patch[PS_SCENE_AREA];
        shrink(strip.pixels + i * STRIP_SIDE * strip.stride, strip.stride, patch);
        ps_patch_reduce(patch, PS_SCENE_SIDE, patches + (size_t)i * side * side, side);
    }
    ps_describe(e->describer, patches, count, descriptors);
    for (size_t i = 0; i < (size_t)count * type.length; i++) {
        const float value = type.metric == PS_METRIC_HAMMING
                                ? (float)(descriptors[i / 32] >> i % 32 & 1)
                                : ((float *)descriptors)[i];
        ps_bytes_printf(csv, "%.7g%c", value, (i + 1) % type.length ? ',' : '\n');
    }
    return PS_OK;
}

/* The strip's name in lower case, without its ending; or NULL if it is no strip. */
static const char *strip_type(const char *path)
{
    static const char *const types[] = {"ref", "e1", "e2", "e3", "e4", "e5", "h1", "h2",
                                        "h3",  "h4", "h5", "t1", "t2", "t3", "t4", "t5"};
    const char *name = ps_path_name(path);
    for (int i = 0; i < PS_COUNT(types); i++)
        if (!strncasecmp(name, types[i], strlen(types[i])) &&
            !strcasecmp(name + strlen(types[i]), ".png"))
            return types[i];
    return NULL;
}

static int export_strip(exporter *e, const char *path, const char *sequence, ps_error *error)
{
    PS_SCOPED(ps_bytes) csv = {0};
    PS_TRY(describe_strip(e, path, &csv, error));
    char real[PS_PATH_SIZE], folder[PS_PATH_SIZE], name[PS_PATH_SIZE];
    PS_TRY(ps_path_join(folder, e->out, ps_path_name(realpath(sequence, real) ? real : sequence),
                        error));
    PS_TRY(ps_path_format(name, error, "%s/%s.csv", folder, strip_type(path)));
    PS_TRY(ps_folder_make(folder, error));
    e->strips++;
    return ps_file_save(name, &csv, error);
}

static int export_sequence(exporter *e, const char *sequence, ps_error *error)
{
    PS_SCOPED(ps_path_list) files = {0};
    PS_TRY(ps_path_list_add_folder(&files, sequence, error));
    for (int i = 0; i < files.count; i++)
        if (strip_type(files.paths[i]))
            PS_TRY(export_strip(e, files.paths[i], sequence, error));
    return PS_OK;
}

int ps_hpatches_describe(const char *folder, const ps_model *model, ps_arithmetic arithmetic,
                         const char *out, ps_error *error)
{
    PS_SCOPED(ps_describer) *describer = NULL;
    PS_SCOPED(ps_path_list) entries = {0};
    PS_TRY(ps_describer_create(&describer, model, arithmetic, error));
    exporter e = {model, describer, .out = out};
    PS_TRY(export_sequence(&e, folder, error));
    if (!e.strips)
        PS_TRY(ps_path_list_add_folder(&entries, folder, error));
    for (int i = 0; i < entries.count; i++)
        if (ps_is_folder(entries.paths[i]))
            PS_TRY(export_sequence(&e, entries.paths[i], error));
    return e.strips
               ? e.strips
               : PS_FAIL(error, "%s holds no HPatches strips (ref.png, e1.png and so on)", folder);
}
