/* A file has two zero bytes, the type of its values (8 for unsigned bytes), the number of its
 * dimensions, each size as a big-endian 32-bit word, and then the values, last index fastest. */
#include "evaluation/transfer/idx.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "core/image.h"

enum { UNSIGNED_BYTES = 8, CHUNK = 1 << 20 };

/* Returns 1 if there were that many bytes, 0 if the file ended sooner, or a failure. */
static int take(gzFile file, const char *path, void *data, size_t size, ps_error *error)
{
    const int got = gzread(file, data, (unsigned)size);
    int code;
    (void)gzerror(file, &code);
    if (code == Z_ERRNO)
        return PS_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    if (code == Z_MEM_ERROR)
        return PS_NO_MEMORY(error);
    if (code)
        return PS_FAIL(error, "%s is gzipped, and is %s", path,
                       code == Z_BUF_ERROR ? "cut short" : "damaged");
    return got == (int)size;
}

/* Returns the number of values. */
static int read_header(ps_idx *idx, gzFile file, const char *path, int dimensions, ps_error *error)
{
    uint8_t word[4];
    int whole = take(file, path, word, sizeof word, error);
    PS_TRY(whole);
    if (!whole || word[0] || word[1] || word[2] < UNSIGNED_BYTES)
        return PS_FAIL(error, "%s is not an IDX file", path);
    if (word[2] != UNSIGNED_BYTES)
        return PS_FAIL(error, "%s has values of IDX type %d, and only unsigned bytes are read",
                       path, word[2]);
    if (word[3] != dimensions)
        return PS_FAIL(error, "%s has %d dimension%s, and a file of %s has %d", path, word[3],
                       word[3] == 1 ? "" : "s", dimensions == 1 ? "labels" : "grey pictures",
                       dimensions);
    int64_t total = 1;
    for (int d = 0; d < dimensions; d++) {
        PS_TRY(whole = take(file, path, word, sizeof word, error));
        if (!whole)
            return PS_FAIL(error, "%s is cut short in its header", path);
        const int64_t size = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
        if (!size)
            return PS_FAIL(error, "%s is empty: one of its sizes is 0", path);
        if (d && size > PS_MAX_SIDE)
            return PS_FAIL(error, "%s has pictures past the limit of %d pixels a side", path,
                           PS_MAX_SIDE);
        if ((total *= size) > PS_MAX_IDX_BYTES)
            return PS_FAIL(error, "%s has more than the limit of %d MiB of values", path,
                           PS_MAX_IDX_BYTES >> 20);
        idx->sizes[d] = (int)size;
    }
    return (int)total;
}

/* Memory grows with the bytes that are there, and not with what the header claims. */
static int read_values(ps_idx *idx, gzFile file, const char *path, size_t total, ps_error *error)
{
    while (idx->values.size < total) {
        const size_t size = PS_MIN(total - idx->values.size, CHUNK);
        void *chunk = ps_bytes_extend(&idx->values, size);
        const int whole = chunk ? take(file, path, chunk, size, error) : PS_NO_MEMORY(error);
        PS_TRY(whole);
        if (!whole)
            return PS_FAIL(error, "%s is cut short: its header promises %zu values", path, total);
    }
    /* At the end of the file zlib would not look for the checksum, so that may be missing. */
    gzclearerr(file);
    uint8_t extra;
    const int more = take(file, path, &extra, 1, error); /* this also checks gzip's checksum */
    return more > 0 ? PS_FAIL(error, "%s has more than its header's %zu values", path, total)
                    : more;
}

int ps_idx_read(ps_idx *idx, const char *path, int dimensions, ps_error *error)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return PS_FAIL(error, "cannot open %s: %s", path, strerror(errno));
    const int total = read_header(idx, file, path, dimensions, error);
    const int status = total < 0 ? total : read_values(idx, file, path, (size_t)total, error);
    (void)gzclose_r(file);
    return status;
}
