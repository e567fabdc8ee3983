#include "media/tiff.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <tiffio.h>
#include <unistd.h>

#include "core/basics.h"

enum { MAX_PAGES = 1 << 20, LINEAR_RAW = 34892 };

typedef struct {
    uint32_t width, height;
    bool secondary; /* a thumbnail, a level of a pyramid or a mask */
} page;

static page page_of(TIFF *file)
{
    page p = {0};
    uint32_t kind = 0;
    TIFFGetField(file, TIFFTAG_IMAGEWIDTH, &p.width);
    TIFFGetField(file, TIFFTAG_IMAGELENGTH, &p.height);
    TIFFGetField(file, TIFFTAG_SUBFILETYPE, &kind);
    p.secondary = kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
    return p;
}

/* libtiff gives a tag that it does not know with a count before it. */
static double no_data_of(TIFF *file)
{
    const TIFFField *field = TIFFFindField(file, TIFFTAG_GDAL_NODATA, TIFF_ASCII);
    uint32_t count;
    char *text, *end;
    if (!field ||
        !(TIFFFieldPassCount(field) ? TIFFGetField(file, TIFFTAG_GDAL_NODATA, &count, &text)
                                    : TIFFGetField(file, TIFFTAG_GDAL_NODATA, &text)) ||
        !text)
        return NAN;
    const double value = strtod(text, &end);
    return end > text ? value : NAN;
}

/* ImageJ states the length of a series, and past 4 GiB writes a directory for its first frame
 * alone. */
static int promised_frames(TIFF *file)
{
    const char *text, *count;
    if (!TIFFGetField(file, TIFFTAG_IMAGEDESCRIPTION, &text) || strncmp(text, "ImageJ=", 7) != 0 ||
        !(count = strstr(text, "\nimages=")))
        return 0;
    return (int)PS_MIN(strtoul(count + strlen("\nimages="), NULL, 10), MAX_PAGES);
}

/* Takes in the directory in hand. `best` is the kind of page that the frames are so far. */
static bool consider(ps_tiff *tiff, TIFF *file, page *best)
{
    uint16_t colours = 0;
    TIFFGetField(file, TIFFTAG_PHOTOMETRIC, &colours);
    tiff->raw |= colours == PHOTOMETRIC_CFA || colours == LINEAR_RAW;
    const page p = page_of(file);
    if (p.secondary != best->secondary
            ? best->secondary
            : (uint64_t)p.width * p.height > (uint64_t)best->width * best->height) {
        tiff->left_out += best->secondary ? 0 : tiff->count;
        tiff->count = 0;
        tiff->no_data = no_data_of(file);
        *best = p;
    }
    if (p.secondary != best->secondary || p.width != best->width || p.height != best->height) {
        tiff->left_out += !p.secondary;
        return true;
    }
    if (!ps_grow(&tiff->frames, &tiff->capacity, (size_t)tiff->count + 1, sizeof *tiff->frames))
        return false;
    tiff->frames[tiff->count++] = TIFFCurrentDirOffset(file);
    return true;
}

/* A file that starts with a thumbnail may keep the picture in a directory below that. */
static bool consider_children(ps_tiff *tiff, TIFF *file, page *best)
{
    uint64_t *listed, children[8];
    uint16_t count;
    if (!TIFFSetDirectory(file, 0) || !TIFFGetField(file, TIFFTAG_SUBIFD, &count, &listed))
        return true;
    count = PS_MIN(count, PS_COUNT(children));
    memcpy(children, listed, count * sizeof *listed);
    for (int i = 0; i < count; i++)
        if (TIFFSetSubDirectory(file, children[i]) && !consider(tiff, file, best))
            return false;
    return true;
}

static int list_pages(ps_tiff *tiff, TIFF *file, const char *path, ps_error *error)
{
    const int promised = promised_frames(file);
    page best = {.secondary = true};
    bool last = false;
    for (int pages = 0; !pages || (!last && TIFFReadDirectory(file)); pages++) {
        if (pages == MAX_PAGES - 1)
            return PS_FAIL(error, "%s is past the limit of %d pages", path, pages);
        if (!consider(tiff, file, &best))
            return PS_NO_MEMORY(error);
        last = TIFFLastDirectory(file);
    }
    tiff->missing = PS_MAX(promised - tiff->count, !last);
    return consider_children(tiff, file, &best) ? PS_OK : PS_NO_MEMORY(error);
}

/* Once only, since libvips may go on to install handlers that it needs. */
static void silence(void)
{
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
}

int ps_tiff_list(ps_tiff *tiff, const char *path, ps_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, silence);
    *tiff = (ps_tiff){.no_data = NAN};
    TIFF *file = TIFFOpen(path, "rm");
    if (!file)
        return PS_FAIL(error, "cannot read %s: its first page is damaged or missing", path);
    const int status = list_pages(tiff, file, path, error);
    TIFFClose(file);
    return status;
}

/* The header points to the first directory. A directory is a count of entries, the entries, and a
 * pointer to the next. BigTIFF has wider fields. */
static bool isolate(uint8_t *file, size_t size, uint64_t directory)
{
    const bool big_endian = file[0] == 'M', wide = file[2 + big_endian] == TIFF_VERSION_BIG;
    const size_t pointer = wide ? 8 : 4, counter = wide ? 8 : 2, entry = wide ? 20 : 12;
    if (size < 2 * pointer || directory > size - counter)
        return false;
    for (size_t i = 0; i < pointer; i++)
        file[pointer + (big_endian ? pointer - 1 - i : i)] = (uint8_t)(directory >> 8 * i);
    const uint8_t *count = file + directory + (big_endian ? counter - 2 : 0);
    const size_t next =
        directory + counter + entry * (size_t)(count[!big_endian] << 8 | count[big_endian]);
    if (next + pointer <= size)
        memset(file + next, 0, pointer);
    return true;
}

int ps_tiff_map_frame(const ps_tiff *tiff, const char *path, int frame, ps_span *file,
                      ps_error *error)
{
    const size_t size = (size_t)ps_file_size(path);
    const int handle = open(path, O_RDONLY | O_CLOEXEC);
    uint8_t *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, handle, 0);
    const int cause = errno;
    if (handle >= 0)
        close(handle);
    if (bytes == MAP_FAILED)
        return PS_FAIL(error, "cannot read %s: %s", path,
                       handle < 0 ? "it is gone" : strerror(cause));
    *file = (ps_span){bytes, size};
    return isolate(bytes, size, tiff->frames[frame])
               ? PS_OK
               : PS_FAIL(error, "%s has changed since it was first read", path);
}

void ps_tiff_unmap(ps_span *file)
{
    if (file->data)
        munmap((void *)file->data, file->size);
    *file = (ps_span){0};
}
