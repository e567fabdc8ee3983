#include "core/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"

static int fail_with_errno(ps_error *error, const char *verb, const char *path)
{
    return PS_FAIL(error, "cannot %s %s: %s", verb, path, strerror(errno));
}

static int read_all(int file, const char *path, size_t limit, ps_bytes *bytes, ps_error *error)
{
    struct stat about;
    if (fstat(file, &about))
        return fail_with_errno(error, "read", path);
    /* A pipe does not state its size, so the limit is checked as it is read too. */
    size_t total = 0;
    while ((size_t)about.st_size <= limit && total <= limit) {
        uint8_t block[65536];
        const ssize_t got = read(file, block, sizeof block);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_with_errno(error, "read", path);
        ps_bytes_append(bytes, block, (size_t)got);
        if (!got || bytes->failed)
            return ps_bytes_status(bytes, error);
        total += (size_t)got;
    }
    return PS_FAIL(error, "%s is larger than the limit of %zu bytes", path, limit);
}

int ps_file_read(const char *path, size_t limit, ps_bytes *bytes, ps_error *error)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_with_errno(error, "read", path);
    const int status = read_all(file, path, limit, bytes, error);
    close(file);
    return status;
}

bool ps_write_all(int file, const void *bytes, size_t size)
{
    const uint8_t *data = bytes;
    while (size) {
        const ssize_t put = write(file, data, size);
        if (put < 0 && errno == EINTR)
            continue;
        if (put < 0)
            return false;
        data += put;
        size -= (size_t)put;
    }
    return true;
}

const char *ps_path_split(const char *path, char folder[PS_PATH_SIZE])
{
    const char *slash = strrchr(path, '/');
    (void)snprintf(folder, PS_PATH_SIZE, "%.*s", slash ? (int)(slash - path) + 1 : 1,
                   slash ? path : ".");
    return slash ? slash + 1 : path;
}

int ps_file_replace(const char *path, const ps_span *spans, int count, ps_error *error)
{
    struct stat about;
    if (!stat(path, &about) && !S_ISREG(about.st_mode))
        return PS_FAIL(error, "cannot write %s: it is not a regular file", path);
    /* A fixed name, so that what a killed writer left is taken over rather than piling up. */
    char partial[PS_PATH_SIZE];
    PS_TRY(ps_path_format(partial, error, "%s.partial", path));
    const int file = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0)
        return fail_with_errno(error, "write", path);
    bool written = true;
    for (int i = 0; i < count && written; i++)
        written = ps_write_all(file, spans[i].data, spans[i].size);
    int status = written && !fsync(file) ? PS_OK : fail_with_errno(error, "write", path);
    if (close(file) && !status)
        status = fail_with_errno(error, "write", path);
    if (!status && rename(partial, path))
        status = fail_with_errno(error, "write", path);
    if (status)
        unlink(partial);
    return status;
}

int ps_file_save(const char *path, const ps_bytes *bytes, ps_error *error)
{
    PS_TRY(ps_bytes_status(bytes, error));
    return ps_file_replace(path, &(ps_span){bytes->data, bytes->size}, 1, error);
}

int ps_file_check_writable(const char *path, ps_error *error)
{
    char folder[PS_PATH_SIZE];
    if (ps_is_folder(path) || !*ps_path_split(path, folder))
        return PS_FAIL(error, "cannot write %s: it is a folder", path);
    if (access(ps_file_exists(path) ? path : folder, W_OK))
        return fail_with_errno(error, "write", path);
    return PS_OK;
}

static bool same_inode(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool ps_file_same(const char *a, const char *b)
{
    char folder_a[PS_PATH_SIZE], folder_b[PS_PATH_SIZE];
    return same_inode(a, b) || (!strcmp(ps_path_split(a, folder_a), ps_path_split(b, folder_b)) &&
                                same_inode(folder_a, folder_b));
}

bool ps_file_exists(const char *path)
{
    return !access(path, F_OK);
}

int64_t ps_file_size(const char *path)
{
    struct stat about;
    return stat(path, &about) ? 0 : about.st_size;
}

bool ps_file_may_never_end(const char *path)
{
    struct stat about;
    return !stat(path, &about) && (S_ISFIFO(about.st_mode) || S_ISCHR(about.st_mode));
}

bool ps_is_folder(const char *path)
{
    struct stat about;
    return !stat(path, &about) && S_ISDIR(about.st_mode);
}

int ps_folder_make(const char *path, ps_error *error)
{
    char walked[PS_PATH_SIZE];
    PS_TRY(ps_path_join(walked, path, "", error));
    for (char *slash = strchr(walked + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(walked, 0777) && errno != EEXIST)
            return fail_with_errno(error, "create", path);
        *slash = '/';
    }
    return ps_is_folder(path) ? PS_OK : PS_FAIL(error, "%s is not a folder", path);
}

int ps_path_format(char path[PS_PATH_SIZE], ps_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path, PS_PATH_SIZE, format, arguments);
    va_end(arguments);
    return length < PS_PATH_SIZE ? PS_OK : PS_FAIL(error, "path too long: %s", path);
}

int ps_path_join(char path[PS_PATH_SIZE], const char *folder, const char *name, ps_error *error)
{
    const size_t length = strlen(folder);
    return ps_path_format(path, error, length && folder[length - 1] == '/' ? "%s%s" : "%s/%s",
                          folder, name);
}

bool ps_path_ends_in(const char *path, const char *ending)
{
    const char *point = strrchr(path, '.');
    return point && !strcasecmp(point + 1, ending);
}

const char *ps_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int ps_path_list_add(ps_path_list *list, const char *path, ps_error *error)
{
    if (!ps_grow(&list->paths, &list->capacity, (size_t)list->count + 1, sizeof *list->paths) ||
        !(list->paths[list->count] = strdup(path)))
        return PS_NO_MEMORY(error);
    list->count++;
    return PS_OK;
}

int ps_path_list_add_folder(ps_path_list *list, const char *folder, ps_error *error)
{
    return ps_path_list_add_entries(list, folder, false, error);
}

int ps_path_list_add_entries(ps_path_list *list, const char *folder, bool all, ps_error *error)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, NULL), first = list->count;
    if (count < 0)
        return fail_with_errno(error, "read", folder);
    int status = PS_OK;
    for (int i = 0; i < count; i++) {
        char path[PS_PATH_SIZE];
        const char *name = entries[i]->d_name;
        if (!status && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !(status = ps_path_join(path, folder, name, error)) &&
            (all || (*name != '.' && !ps_file_may_never_end(path))))
            status = ps_path_list_add(list, path, error);
        free(entries[i]);
    }
    free(entries);
    ps_path_list_sort(list, first);
    return status;
}

static int in_natural_order(const void *a, const void *b, void *fractions)
{
    return ps_natural_order(*(char *const *)a, *(char *const *)b, *(bool *)fractions);
}

void ps_path_list_sort(ps_path_list *list, int first)
{
    if (list->count <= first)
        return;
    bool fractions = ps_names_have_fractions(list->paths + first, list->count - first);
    qsort_r(list->paths + first, (size_t)(list->count - first), sizeof *list->paths,
            in_natural_order, &fractions);
}

void ps_path_list_free(ps_path_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    *list = (ps_path_list){0};
}
