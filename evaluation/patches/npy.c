/* The file is "\x93NUMPY", a version, the header's length, a Python dictionary with the keys descr,
 * fortran_order and shape in any order, and the data. It is read as a stream, because only some of
 * its rows are needed. */
#include "evaluation/patches/table.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/basics.h"

enum { MAX_HEADER = 4096, MAX_LENGTH = 16384 };

typedef struct {
    char kind; /* f, i, u or b */
    int size;
    bool swapped, by_column;
    long long rows, columns;
} layout;

/* What follows "'key':" in the header, or an empty string. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static int parse_header(const char *header, layout *form, ps_error *error)
{
    const char *type = value_of(header, "descr"), *shape = value_of(header, "shape");
    if (strlen(type) < 5 || type[4] != type[0] || !strchr("fiub", type[2]) ||
        !strchr(type[2] == 'f' ? "248" : "1248", type[3]))
        return PS_FAIL(error, "its values are not floats, integers or booleans");
    *form = (layout){.kind = type[2],
                     .size = type[3] - '0',
                     .swapped = type[1] == '>',
                     .by_column = *value_of(header, "fortran_order") == 'T'};
    char *end = NULL;
    if (*shape == '(') {
        form->rows = strtoll(shape + 1, &end, 10);
        form->columns = strtoll(end + strspn(end, "L, "), &end, 10);
    }
    if (!end || end[strspn(end, "L, ")] != ')' || form->columns < 1 || form->columns > MAX_LENGTH)
        return PS_FAIL(error, "its shape must be (patches, length), with a length of at most %d",
                       MAX_LENGTH);
    return PS_OK;
}

static int read_header(FILE *file, layout *form, ps_error *error)
{
    char start[8], header[MAX_HEADER + 1] = {0};
    uint32_t length = 0;
    if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, "\x93NUMPY", 6) != 0 ||
        fread(&length, start[6] == 1 ? 2 : 4, 1, file) != 1 || length > MAX_HEADER ||
        fread(header, length, 1, file) != 1)
        return PS_FAIL(error, "not a .npy file");
    return parse_header(header, form, error);
}

static float from_half(unsigned bits)
{
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    const float size =
        exponent == 31 ? NAN
                       : ldexpf((float)(exponent ? 1024 + fraction : 2 * fraction), exponent - 25);
    return bits >> 15 ? -size : size;
}

static float value_at(const layout *form, const uint8_t *bytes)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } value = {0};
    for (int k = 0; k < form->size; k++)
        value.bits |= (uint64_t)bytes[form->swapped ? form->size - 1 - k : k] << 8 * k;
    if (form->kind == 'f')
        return form->size == 2   ? from_half((unsigned)value.bits)
               : form->size == 4 ? value.single
                                 : (float)value.twice;
    const int spare = 64 - 8 * form->size;
    return form->kind == 'i' && spare < 64 ? (float)((int64_t)(value.bits << spare) >> spare)
                                           : (float)value.bits;
}

static int read_values(ps_descriptor_table *table, FILE *file, const layout *form, ps_error *error)
{
    for (long long i = 0; i < form->rows * form->columns; i++) {
        const int patch = (int)(form->by_column ? i % form->rows : i / form->columns);
        const int k = (int)(form->by_column ? i / form->rows : i % form->columns);
        uint8_t bytes[8];
        if (fread_unlocked(bytes, (size_t)form->size, 1, file) != 1)
            return PS_FAIL(error, "it is shorter than its header says");
        const float value = value_at(form, bytes);
        if (!isfinite(value))
            return PS_FAIL(error, "row %d holds NaN or infinity", patch);
        if (table->row_of[patch] < 0)
            continue;
        if (table->type.metric == PS_METRIC_HAMMING)
            ((uint8_t *)ps_table_row(table, patch))[k] = bytes[0];
        else
            ((float *)ps_table_row(table, patch))[k] = value;
    }
    return PS_OK;
}

static int read_table(ps_descriptor_table *table, const ps_scene *scene, FILE *file,
                      bool packed_bits, ps_error *error)
{
    layout form;
    PS_TRY(read_header(file, &form, error));
    if (form.rows != scene->patch_count)
        return PS_FAIL(error, "it has %lld rows, and scene %s has %d patches", form.rows,
                       scene->name, scene->patch_count);
    ps_descriptor_type type = {PS_METRIC_L2, (int)form.columns};
    if (packed_bits && form.kind == 'u' && form.size == 1)
        type = (ps_descriptor_type){PS_METRIC_HAMMING, ps_round_up(8 * type.length, 32)};
    PS_TRY(ps_table_reserve(table, scene, type, true, error));
    return read_values(table, file, &form, error);
}

int ps_table_read_npy(ps_descriptor_table *table, const ps_scene *scene, const char *path,
                      bool packed_bits, ps_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return PS_FAIL(error, "cannot be read: %s", strerror(errno));
    const int status = read_table(table, scene, file, packed_bits, error);
    (void)fclose(file); /* it was only read */
    return status;
}
