/* The bytes are in a file in memory, each at its offset in the stream, with holes punched where
 * they are no longer needed. splice moves them there in one step, so a kill cannot lose any. */
#include "media/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/file.h"

/* Past this, decoding could not be taken up at a key frame, and would have to find the next. */
enum { MAX_KEPT = 64 << 20 };

struct ps_spool {
    int file, input;
    int64_t header; /* its length, or -1 */
    ps_spool_entry entries[2];
    atomic_int newest;     /* entry; the other may be half written */
    int64_t read, skipped; /* by the process that has it open */
};

int ps_spool_create(ps_spool **out, ps_error *error)
{
    ps_spool *spool = ps_shared_alloc(sizeof *spool);
    if (!spool || (spool->file = memfd_create("spool", MFD_CLOEXEC)) < 0) {
        ps_error_set(error, "cannot make a file in memory: %s", strerror(errno));
        ps_shared_free(spool, sizeof *spool);
        return PS_FAILED;
    }
    spool->input = -1;
    *out = spool;
    return PS_OK;
}

void ps_spool_destroy(ps_spool *spool)
{
    if (spool)
        close(spool->file);
    ps_shared_free(spool, sizeof *spool);
}

int ps_spool_input(const ps_spool *spool)
{
    return spool->input;
}

ps_spool_entry ps_spool_open(ps_spool *spool, int input)
{
    if (spool->input != input && !ftruncate(spool->file, 0)) {
        spool->header = -1;
        spool->entries[spool->newest] = (ps_spool_entry){0};
        spool->input = input;
    }
    const ps_spool_entry entry = spool->entries[spool->newest];
    spool->read = 0;
    spool->skipped =
        entry.offset > spool->header && spool->header >= 0 ? entry.offset - spool->header : 0;
    return entry;
}

static int64_t in_stream(const ps_spool *spool, int64_t offset)
{
    return offset < spool->header ? offset : offset + spool->skipped;
}

bool ps_spool_is_drained(const ps_spool *spool)
{
    return in_stream(spool, spool->read) >= lseek(spool->file, 0, SEEK_END);
}

static ssize_t take_in(const ps_spool *spool, int pipe, void *buffer, size_t size)
{
    off_t end = lseek(spool->file, 0, SEEK_END);
    ssize_t got = splice(pipe, NULL, spool->file, &end, size, SPLICE_F_NONBLOCK);
    if (got < 0 && errno == EINVAL && (got = read(pipe, buffer, size)) > 0) /* a file or a socket */
        return ps_write_all(spool->file, buffer, (size_t)got) ? got : -1;
    return got;
}

ssize_t ps_spool_read(ps_spool *spool, int pipe, void *buffer, size_t size)
{
    ssize_t got;
    if (ps_spool_is_drained(spool) && (got = take_in(spool, pipe, buffer, size)) <= 0)
        return got;
    if (spool->read < spool->header && spool->read + (int64_t)size > spool->header)
        size = (size_t)(spool->header - spool->read);
    if ((got = pread(spool->file, buffer, size, in_stream(spool, spool->read))) <= 0)
        return got;
    spool->read += got;
    ps_spool_entry entry = spool->entries[spool->newest];
    if (in_stream(spool, spool->read) - entry.offset > MAX_KEPT) {
        spool->header = spool->header < 0 ? 0 : spool->header;
        entry.offset = spool->read;
        ps_spool_note(spool, entry);
    }
    return got;
}

void ps_spool_note(ps_spool *spool, ps_spool_entry key_frame)
{
    if (spool->header < 0)
        spool->header = key_frame.offset;
    key_frame.offset = in_stream(spool, key_frame.offset);
    if (key_frame.offset < spool->entries[spool->newest].offset)
        return;
    spool->entries[!spool->newest] = key_frame;
    spool->newest = !spool->newest;
    /* If this fails, the memory is only held for longer. */
    if (key_frame.offset > spool->header)
        (void)fallocate(spool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, spool->header,
                        key_frame.offset - spool->header);
}
