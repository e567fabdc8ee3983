#include "descriptors/tensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "core/basics.h"
#include "core/settings.h"

enum { NAME_SIZE = 96, MAX_TENSORS = 1024, MAX_FIELDS = 256, MAX_HEADER = 1 << 20 };

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {{"F32", 4}, {"U8", 1}, {"I64", 8}};

typedef struct {
    char name[NAME_SIZE];
    ps_span bytes;
    void *owned;
} tensor;

struct ps_tensors {
    json_t *header, *fields; /* the header owns the fields */
    tensor items[MAX_TENSORS];
    int count;
    size_t data_size;
    bool failed;
    ps_bytes file; /* that they were loaded from */
};

void ps_tensors_destroy(ps_tensors *tensors)
{
    if (!tensors)
        return;
    for (int i = 0; i < tensors->count; i++)
        free(tensors->items[i].owned);
    json_decref(tensors->header);
    ps_bytes_free(&tensors->file);
    free(tensors);
}

static void name_of(const ps_tensor_spec *spec, char name[NAME_SIZE])
{
    const char *slot = strstr(spec->name, "%d");
    if (slot)
        (void)snprintf(name, NAME_SIZE, "%.*s%d%s", (int)(slot - spec->name), spec->name,
                       spec->index, slot + 2);
    else
        (void)snprintf(name, NAME_SIZE, "%s", spec->name);
}

static size_t size_of(const ps_tensor_spec *spec)
{
    size_t size = dtypes[spec->dtype].size;
    for (int i = 0; i < spec->rank; i++)
        size *= (size_t)spec->shape[i];
    return size;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static uLong add_to_crc(uLong crc, const void *data, size_t size)
{
    return size ? crc32_z(crc, data, size) : crc;
}

/* CRC-32 of "key=value\n" for each other field, then of each tensor's name and bytes, both in
 * the order of their names: the same however another program lays the file out. */
static void checksum(const ps_tensors *tensors, char text[16])
{
    const char *names[MAX_TENSORS], *key;
    const json_t *value;
    size_t count = 0;
    json_object_foreach(tensors->fields, key, value)
    {
        if (strcmp(key, "checksum") != 0)
            names[count++] = key;
    }
    qsort(names, count, sizeof *names, compare_texts);
    uLong crc = 0;
    for (size_t i = 0; i < count; i++) {
        const char *parts[] = {names[i], "=", ps_tensors_text(tensors, names[i]), "\n"};
        for (int k = 0; k < PS_COUNT(parts); k++)
            crc = add_to_crc(crc, parts[k], strlen(parts[k]));
    }
    for (int i = 0; i < tensors->count; i++)
        names[i] = tensors->items[i].name;
    qsort(names, (size_t)tensors->count, sizeof *names, compare_texts);
    for (int i = 0; i < tensors->count; i++) {
        const tensor *item = (const void *)names[i]; /* the name is its first member */
        crc = add_to_crc(crc, item->name, strlen(item->name));
        crc = add_to_crc(crc, item->bytes.data, item->bytes.size);
    }
    (void)snprintf(text, 16, "%08" PRIx32, (uint32_t)crc);
}

int ps_tensors_create(ps_tensors **out, const char *format, int version, ps_error *error)
{
    ps_tensors *tensors = ps_alloc(1, sizeof *tensors);
    if (!tensors || !(tensors->header = json_pack("{s{}}", "__metadata__"))) {
        free(tensors);
        return PS_NO_MEMORY(error);
    }
    tensors->fields = json_object_get(tensors->header, "__metadata__");
    ps_tensors_put_text(tensors, "format", format);
    ps_tensors_put_integer(tensors, "format_version", version);
    *out = tensors;
    return PS_OK;
}

void ps_tensors_put_text(ps_tensors *tensors, const char *key, const char *text)
{
    tensors->failed |= json_object_set_new(tensors->fields, key, json_string(text)) != 0;
}

void ps_tensors_put_integer(ps_tensors *tensors, const char *key, int64_t value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%" PRId64, value);
    ps_tensors_put_text(tensors, key, text);
}

void ps_tensors_put_real(ps_tensors *tensors, const char *key, double value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%.17g", value);
    ps_tensors_put_text(tensors, key, text);
}

void ps_tensors_put(ps_tensors *tensors, ps_tensor_spec spec, const void *data)
{
    if ((tensors->failed |= tensors->count == MAX_TENSORS))
        return;
    tensor *item = &tensors->items[tensors->count++];
    name_of(&spec, item->name);
    item->bytes = (ps_span){data, size_of(&spec)};
    const json_int_t begin = (json_int_t)tensors->data_size;
    tensors->data_size += item->bytes.size;
    json_t *entry = json_pack("{sss[]s[II]}", "dtype", dtypes[spec.dtype].name, "shape",
                              "data_offsets", begin, (json_int_t)tensors->data_size);
    for (int i = 0; i < spec.rank; i++)
        tensors->failed |= json_array_append_new(json_object_get(entry, "shape"),
                                                 json_integer(spec.shape[i])) != 0;
    tensors->failed |= json_object_set_new(tensors->header, item->name, entry) != 0;
}

void ps_tensors_put_blob(ps_tensors *tensors, const char *name, const ps_bytes *bytes)
{
    tensors->failed |= bytes->failed;
    ps_tensors_put(tensors, (ps_tensor_spec){name, 0, PS_U8, 1, {(int64_t)bytes->size}},
                   bytes->data);
}

void *ps_tensors_put_new(ps_tensors *tensors, ps_tensor_spec spec)
{
    void *data = ps_alloc(size_of(&spec), 1);
    tensors->failed |= !data;
    ps_tensors_put(tensors, spec, data);
    if (tensors->failed) {
        free(data);
        return NULL;
    }
    return tensors->items[tensors->count - 1].owned = data;
}

static int encode_header(ps_tensors *tensors, ps_bytes *bytes, ps_error *error)
{
    if (tensors->failed)
        return PS_NO_MEMORY(error);
    char sum[16];
    checksum(tensors, sum);
    ps_tensors_put_text(tensors, "checksum", sum);
    char *text = tensors->failed ? NULL : json_dumps(tensors->header, JSON_COMPACT);
    if (!text)
        return PS_NO_MEMORY(error);
    const uint64_t padded = (strlen(text) + 7) / 8 * 8;
    ps_bytes_append(bytes, &padded, sizeof padded);
    ps_bytes_printf(bytes, "%-*s", (int)padded, text);
    free(text);
    return ps_bytes_status(bytes, error);
}

int ps_tensors_encode(ps_tensors *tensors, ps_bytes *bytes, ps_error *error)
{
    PS_TRY(encode_header(tensors, bytes, error));
    for (int i = 0; i < tensors->count; i++)
        ps_bytes_append(bytes, tensors->items[i].bytes.data, tensors->items[i].bytes.size);
    return ps_bytes_status(bytes, error);
}

int ps_tensors_save(ps_tensors *tensors, const char *path, ps_error *error)
{
    PS_SCOPED(ps_bytes) header = {0};
    PS_TRY(encode_header(tensors, &header, error));
    ps_span spans[1 + MAX_TENSORS] = {{header.data, header.size}};
    for (int i = 0; i < tensors->count; i++)
        spans[1 + i] = tensors->items[i].bytes;
    return ps_file_replace(path, spans, 1 + tensors->count, error);
}

static int index_tensors(ps_tensors *tensors, const uint8_t *data, size_t size, ps_error *error)
{
    const char *name;
    json_t *entry;
    json_object_foreach(tensors->header, name, entry)
    {
        if (entry == tensors->fields)
            continue;
        json_int_t begin, end;
        if (tensors->count == MAX_TENSORS || strlen(name) >= NAME_SIZE ||
            json_unpack(entry, "{s[II!]}", "data_offsets", &begin, &end) || begin < 0 ||
            end < begin)
            return PS_FAIL(error, "damaged: the entry of tensor '%s' is wrong", name);
        if ((size_t)end > size)
            return PS_FAIL(error, "damaged: the file ends inside tensor '%s'", name);
        tensor *item = &tensors->items[tensors->count++];
        (void)snprintf(item->name, sizeof item->name, "%s", name);
        item->bytes = (ps_span){data + begin, (size_t)(end - begin)};
        tensors->data_size += item->bytes.size;
    }
    if (tensors->data_size != size)
        return PS_FAIL(error, "damaged: its tensors do not add up to its length");
    return PS_OK;
}

static int decode(ps_tensors *tensors, const uint8_t *data, size_t size, const char *format,
                  int newest_version, ps_error *error)
{
    uint64_t length = UINT64_MAX;
    if (size >= sizeof length)
        memcpy(&length, data, sizeof length);
    if (length > MAX_HEADER || length > size - sizeof length ||
        !(tensors->header =
              json_loadb((const char *)data + sizeof length, length, JSON_REJECT_DUPLICATES, NULL)))
        return PS_FAIL(error, "damaged, or not a safetensors file");
    tensors->fields = json_object_get(tensors->header, "__metadata__");
    const char *stated = ps_tensors_text(tensors, "format"), *key;
    if (!stated || strcmp(stated, format) != 0 || json_object_size(tensors->fields) > MAX_FIELDS)
        return PS_FAIL(error, "not a %s file", format);
    const json_t *value;
    json_object_foreach(tensors->fields, key, value)
    {
        if (!json_is_string(value))
            return PS_FAIL(error, "damaged: field '%s' is not text", key);
    }
    int64_t version;
    PS_TRY(ps_tensors_integer(tensors, "format_version", 1, INT32_MAX, &version, error));
    if (version > newest_version)
        return PS_FAIL(error, "format version %" PRId64 " needs a newer patchstream", version);
    const size_t start = sizeof length + length;
    PS_TRY(index_tensors(tensors, data + start, size - start, error));
    char sum[16];
    checksum(tensors, sum);
    if (!(stated = ps_tensors_text(tensors, "checksum")) || strcmp(stated, sum) != 0)
        return PS_FAIL(error, "damaged: its checksum does not match");
    return PS_OK;
}

int ps_tensors_decode(ps_tensors **out, const void *data, size_t size, const char *format,
                      int newest_version, ps_error *error)
{
    ps_tensors *tensors = ps_alloc(1, sizeof *tensors);
    if (!tensors)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, tensors, ps_tensors_destroy,
                  decode(tensors, data, size, format, newest_version, error));
}

int ps_tensors_load(ps_tensors **tensors, const char *path, size_t limit, const char *format,
                    int newest_version, ps_error *error)
{
    PS_ALLOC(*tensors, 1, error);
    ps_bytes *file = &(*tensors)->file;
    PS_TRY(ps_file_read(path, limit, file, error));
    return decode(*tensors, file->data, file->size, format, newest_version, error);
}

const char *ps_tensors_text(const ps_tensors *tensors, const char *key)
{
    return json_string_value(json_object_get(tensors->fields, key));
}

int ps_tensors_copy_text(const ps_tensors *tensors, const char *key, char *text, size_t size,
                         ps_error *error)
{
    const char *stored = ps_tensors_text(tensors, key);
    if (!stored || strlen(stored) >= size)
        return PS_FAIL(error, "field '%s' is missing or too long", key);
    memcpy(text, stored, strlen(stored) + 1);
    return PS_OK;
}

int ps_tensors_integer(const ps_tensors *tensors, const char *key, int64_t low, int64_t high,
                       int64_t *value, ps_error *error)
{
    const char *text = ps_tensors_text(tensors, key);
    long long parsed;
    if (!text || !ps_parse_integer(text, low, high, &parsed))
        return PS_FAIL(error, "field '%s' is missing or out of range", key);
    *value = parsed;
    return PS_OK;
}

int ps_tensors_int(const ps_tensors *tensors, const char *key, int low, int high, int *value,
                   ps_error *error)
{
    int64_t wide;
    PS_TRY(ps_tensors_integer(tensors, key, low, high, &wide, error));
    *value = (int)wide;
    return PS_OK;
}

int ps_tensors_real(const ps_tensors *tensors, const char *key, double low, double high,
                    double *value, ps_error *error)
{
    const char *text = ps_tensors_text(tensors, key);
    if (!text || !ps_parse_real(text, low, high, value))
        return PS_FAIL(error, "field '%s' is missing or out of range", key);
    return PS_OK;
}

static bool entry_fits(const json_t *entry, const ps_tensor_spec *spec)
{
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    bool fits = dtype && !strcmp(dtype, dtypes[spec->dtype].name) &&
                json_array_size(shape) == (size_t)spec->rank;
    for (int i = 0; fits && i < spec->rank; i++)
        fits = json_integer_value(json_array_get(shape, (size_t)i)) == spec->shape[i];
    return fits;
}

int ps_tensors_view(const ps_tensors *tensors, ps_tensor_spec spec, const uint8_t **data,
                    ps_error *error)
{
    char name[NAME_SIZE];
    name_of(&spec, name);
    const tensor *item = tensors->items, *end = item + tensors->count;
    while (item < end && strcmp(item->name, name) != 0)
        item++;
    if (item == end)
        return PS_FAIL(error, "tensor '%s' is missing", name);
    if (!entry_fits(json_object_get(tensors->header, name), &spec) ||
        item->bytes.size != size_of(&spec))
        return PS_FAIL(error, "tensor '%s' has the wrong type or shape", name);
    *data = item->bytes.data;
    for (size_t at = 0; spec.dtype == PS_F32 && at < item->bytes.size; at += sizeof(float)) {
        float value;
        memcpy(&value, *data + at, sizeof value);
        if (!isfinite(value))
            return PS_FAIL(error, "tensor '%s' holds NaN or infinity", name);
    }
    return PS_OK;
}

int ps_tensors_blob(const ps_tensors *tensors, const char *name, ps_span *bytes, ps_error *error)
{
    const json_t *shape = json_object_get(json_object_get(tensors->header, name), "shape");
    const int64_t size = json_integer_value(json_array_get(shape, 0));
    const uint8_t *data;
    PS_TRY(ps_tensors_view(tensors, (ps_tensor_spec){name, 0, PS_U8, 1, {size}}, &data, error));
    *bytes = (ps_span){data, (size_t)size};
    return PS_OK;
}

int ps_tensors_get(const ps_tensors *tensors, ps_tensor_spec spec, void *data, ps_error *error)
{
    const uint8_t *stored;
    PS_TRY(ps_tensors_view(tensors, spec, &stored, error));
    memcpy(data, stored, size_of(&spec));
    return PS_OK;
}
