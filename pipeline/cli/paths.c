/* Two paths are one file if they have the same inode, or the same absolute name once links are
 * followed.
 *
 * An output may not exist yet, and may be replaced by renaming, so the lock is not on the file. It
 * is on one byte of each folder above it, at an offset that is the hash of the rest of its name.
 * Two runs meet at a folder that existed for both, and the kernel lets go when a run dies, so no
 * lock file is left. A folder can bear only shared locks, so a run takes its own and then looks for
 * another. */
#include "pipeline/cli/paths.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "media/references.h"

#define PARTIAL ".partial" /* as ps_file_replace names what it writes first */

enum { MAX_LINKS = 40 };

typedef struct {
    char *name;        /* as it was given */
    char *real;        /* of an output */
    struct stat about; /* zeros if it does not exist */
    int role;
    bool in_folder; /* which the run makes */
} entry;

typedef struct {
    entry *entries;
    int count;
    size_t capacity;
} entry_list;

struct ps_paths {
    entry_list reads, writes;
    ps_path_list locked; /* folders */
    int *locks;          /* their files */
    size_t locks_capacity;
    int status;
    ps_error error;
};

int ps_paths_create(ps_paths **paths, ps_error *error)
{
    return (*paths = ps_alloc(1, sizeof **paths)) ? PS_OK : PS_NO_MEMORY(error);
}

static void free_entries(entry_list *list)
{
    for (int i = 0; i < list->count; i++) {
        free(list->entries[i].name);
        free(list->entries[i].real);
    }
    free(list->entries);
}

void ps_paths_destroy(ps_paths *paths)
{
    if (!paths)
        return;
    for (int i = 0; i < paths->locked.count; i++)
        if (paths->locks[i] >= 0)
            close(paths->locks[i]);
    free(paths->locks);
    ps_path_list_free(&paths->locked);
    free_entries(&paths->reads);
    free_entries(&paths->writes);
    free(paths);
}

/* Like realpath, but any part may be missing. The root is the empty string. */
static int resolve(const char *path, char real[PS_PATH_SIZE], ps_error *error)
{
    char rest[PS_PATH_SIZE], target[PS_PATH_SIZE], joined[PS_PATH_SIZE];
    *real = 0;
    if (*path != '/' && !getcwd(target, sizeof target))
        return PS_FAIL(error, "cannot write %s: the current folder is gone", path);
    PS_TRY(ps_path_join(rest, *path == '/' ? "" : target, path, error));
    int links = 0;
    for (const char *part = rest; *(part += strspn(part, "/"));) {
        const size_t length = strcspn(part, "/"), parent = strlen(real);
        if (parent + length + 2 > PS_PATH_SIZE)
            return PS_FAIL(error, "path too long: %s", path);
        if (length == 2 && !strncmp(part, "..", 2) && parent)
            *strrchr(real, '/') = 0;
        else if (length > 2 || strspn(part, ".") < length)
            (void)snprintf(real + parent, length + 2, "/%s", part);
        part += length;
        const ssize_t size = readlink(real, target, sizeof target - 1);
        if (size <= 0)
            continue;
        if (links++ == MAX_LINKS)
            return PS_FAIL(error, "cannot write %s: its links form a loop", path);
        target[size] = 0;
        real[*target == '/' ? 0 : parent] = 0;
        PS_TRY(ps_path_join(joined, target, part, error));
        part = memcpy(rest, joined, strlen(joined) + 1);
    }
    return PS_OK;
}

static entry *add(ps_paths *paths, entry_list *list, const char *path, int role)
{
    if (paths->status || !path || !*path)
        return NULL;
    entry added = {.name = strdup(path), .role = role};
    if (stat(path, &added.about))
        added.about = (struct stat){0};
    if (!added.name ||
        !ps_grow(&list->entries, &list->capacity, (size_t)list->count + 1, sizeof added)) {
        free(added.name);
        paths->status = PS_NO_MEMORY(&paths->error);
        return NULL;
    }
    list->entries[list->count] = added;
    return &list->entries[list->count++];
}

void ps_paths_read(ps_paths *paths, const char *path, ps_read_role role)
{
    add(paths, &paths->reads, path, role);
}

void ps_paths_read_all(ps_paths *paths, const ps_path_list *list, ps_read_role role)
{
    for (int i = 0; i < list->count; i++)
        ps_paths_read(paths, list->paths[i], role);
}

void ps_paths_read_inputs(ps_paths *paths, const ps_path_list *inputs)
{
    PS_SCOPED(ps_path_list) named = {0};
    for (int i = 0; i < inputs->count && !paths->status; i++) {
        const char *input = inputs->paths[i];
        paths->status = ps_input_references(&named, input, &paths->error);
        ps_paths_read(paths, strcmp(input, "-") ? input : "/dev/stdin", PS_READ_INPUT);
    }
    ps_paths_read_all(paths, &named, PS_READ_INPUT);
}

void ps_paths_read_config(ps_paths *paths, const ps_config *config)
{
    ps_paths_read(paths, config->source.mask, PS_READ_MASK);
    ps_paths_read(paths, config->camera.rig, PS_READ_SETTINGS);
    ps_paths_read(paths, config->describer.model, PS_READ_MODEL);
    ps_paths_read(paths, config->describer.rbm, PS_READ_MODEL);
    ps_paths_read(paths, config->describer.dense, PS_READ_MODEL);
    ps_paths_read(paths, config->source.certificate, PS_READ_KEY);
    ps_paths_read(paths, config->pipeline.key, PS_READ_KEY);
    ps_paths_read(paths, config->pipeline.server_key, PS_READ_KEY);
    ps_paths_read(paths, config->pipeline.clients, PS_READ_KEY);
    PS_SCOPED(ps_path_list) clients = {0};
    if (!paths->status && ps_is_folder(config->pipeline.clients))
        paths->status = ps_path_list_add_folder(&clients, config->pipeline.clients, &paths->error);
    ps_paths_read_all(paths, &clients, PS_READ_KEY);
}

static void add_output(ps_paths *paths, const char *path, ps_write_role role, bool in_folder)
{
    entry *added = add(paths, &paths->writes, path, role);
    char real[PS_PATH_SIZE];
    if (!added || (paths->status = resolve(path, real, &paths->error)))
        return;
    added->in_folder = in_folder;
    if (!(added->real = strdup(real)))
        paths->status = PS_NO_MEMORY(&paths->error);
}

void ps_paths_write(ps_paths *paths, const char *path, ps_write_role role)
{
    struct stat about;
    if (!path || strcmp(path, "-") != 0)
        add_output(paths, path, role, false);
    else if (!fstat(STDOUT_FILENO, &about) && S_ISREG(about.st_mode))
        add_output(paths, "/dev/stdout", PS_WRITE_STREAM, false);
}

void ps_paths_write_in(ps_paths *paths, const char *folder, const char *const *names,
                       ps_write_role role)
{
    for (char path[PS_PATH_SIZE]; folder && *names && !paths->status; names++)
        if (!(paths->status = ps_path_join(path, folder, *names, &paths->error)))
            add_output(paths, path, role, true);
}

/* Any number may read and write a terminal, or /dev/null. */
static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_mode && !S_ISCHR(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_within(const char *path, const char *folder, size_t length)
{
    return !strncmp(path, folder, length) && path[length] == '/';
}

/* Whether writing `a` would take the name of `b`, or of a folder that it needs. */
static bool takes_name(const entry *a, const entry *b)
{
    const size_t length = strlen(a->real), folder = (size_t)(ps_path_name(a->real) - a->real);
    if (S_ISCHR(a->about.st_mode) || !length)
        return false;
    if (!strncmp(a->real, b->real, length) &&
        (!b->real[length] || b->real[length] == '/' || !strcmp(b->real + length, PARTIAL)))
        return true;
    return a->in_folder && !strncmp(a->real, b->real, folder) &&
           !fnmatch(a->real + folder, b->real + folder, FNM_PATHNAME);
}

static int check_clashes(const ps_paths *paths, const entry *output, ps_error *error)
{
    static const char *const roles[] = {"an input", "the mask", "the model", "a config file",
                                        "a key"};
    char name[PS_PATH_SIZE + sizeof PARTIAL];
    struct stat partial;
    (void)snprintf(name, sizeof name, "%s" PARTIAL, output->name);
    if (stat(name, &partial))
        partial = (struct stat){0};
    for (int i = 0; i < paths->reads.count; i++) {
        const entry *input = &paths->reads.entries[i];
        const bool updated = input->role == PS_READ_MODEL && output->role == PS_WRITE_MODEL,
                   same = same_inode(&output->about, &input->about) && !updated;
        if (same || same_inode(&partial, &input->about))
            return PS_REFUSE(error, "%s is %s, and would be overwritten",
                             same && output->role != PS_WRITE_STREAM ? output->name : input->name,
                             roles[input->role]);
    }
    for (int i = 0; i < paths->writes.count; i++) {
        const entry *other = &paths->writes.entries[i];
        if (other != output &&
            (same_inode(&output->about, &other->about) || takes_name(output, other)))
            return PS_REFUSE(error, "two outputs are both %s", output->name);
    }
    return PS_OK;
}

/* Whether it is to be in a missing folder that another output would make. */
static bool awaits_folder(const ps_paths *paths, const entry *output, char folder[PS_PATH_SIZE])
{
    const int length = (int)(ps_path_name(output->real) - output->real) - 1;
    (void)snprintf(folder, PS_PATH_SIZE, "%.*s", length, output->real);
    for (int i = 0; i < paths->writes.count && length > 0 && !output->in_folder; i++)
        if (paths->writes.entries[i].in_folder &&
            is_within(paths->writes.entries[i].real, folder, (size_t)length))
            return !ps_file_exists(folder);
    return false;
}

static int check_writable(const ps_paths *paths, const entry *output, ps_error *error)
{
    char path[PS_PATH_SIZE];
    if (output->role == PS_WRITE_STREAM || awaits_folder(paths, output, path))
        return PS_OK;
    if (!output->in_folder)
        return ps_file_check_writable(output->name, error);
    /* The first part that is missing is what must be made. */
    (void)snprintf(path, sizeof path, "%s", output->name);
    for (char *slash; !output->about.st_mode && (slash = strrchr(path, '/')) && slash > path;) {
        *slash = 0;
        if (ps_is_folder(path)) {
            *slash = '/';
            if (slash[1])
                break;
            *slash = 0;
        } else if (ps_file_exists(path)) {
            return PS_FAIL(error, "%s is not a folder", path);
        }
    }
    return ps_file_check_writable(path, error);
}

/* Returns the index of the folder's file, which is negative if the folder cannot be opened. */
static int open_folder(ps_paths *paths, const char *folder, ps_error *error)
{
    const int count = paths->locked.count;
    for (int i = 0; i < count; i++)
        if (!strcmp(paths->locked.paths[i], folder))
            return i;
    PS_GROW(paths->locks, paths->locks_capacity, count + 1, error);
    PS_TRY(ps_path_list_add(&paths->locked, folder, error));
    paths->locks[count] = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return count;
}

/* FNV-1a, cut to a positive offset. */
static off_t offset_for(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 0x100000001b3;
    return (off_t)(hash & ((UINT64_C(1) << (8 * sizeof(off_t) - 2)) - 1));
}

/* Where a file system has no locks, a run goes on without. */
static int lock(ps_paths *paths, const entry *output, ps_error *error)
{
    const mode_t type = output->about.st_mode;
    if (output->role == PS_WRITE_STREAM || output->role == PS_WRITE_DATABASE ||
        (type && !S_ISREG(type) && !S_ISSOCK(type)))
        return PS_OK;
    for (const char *slash = output->real; (slash = strchr(slash, '/')); slash++) {
        char folder[PS_PATH_SIZE];
        (void)snprintf(folder, sizeof folder, "%.*s/", (int)(slash - output->real), output->real);
        const int index = open_folder(paths, folder, error);
        PS_TRY(index);
        struct flock own = {.l_type = F_RDLCK, .l_start = offset_for(slash), .l_len = 1},
                     rival = own;
        rival.l_type = F_WRLCK;
        if (!fcntl(paths->locks[index], F_OFD_SETLK, &own) &&
            !fcntl(paths->locks[index], F_OFD_GETLK, &rival) && rival.l_type != F_UNLCK)
            return PS_FAIL(error, "cannot write %s: another run is using it", output->name);
    }
    return PS_OK;
}

static int make_folder(const ps_paths *paths, const entry *output, ps_error *error)
{
    char folder[PS_PATH_SIZE];
    return awaits_folder(paths, output, folder) ? ps_folder_make(folder, error) : PS_OK;
}

int ps_paths_claim(ps_paths *paths, ps_error *error)
{
    *error = paths->error;
    PS_TRY(paths->status);
    const entry *outputs = paths->writes.entries;
    for (int i = 0; i < paths->writes.count; i++)
        PS_TRY(check_clashes(paths, &outputs[i], error));
    for (int i = 0; i < paths->writes.count; i++) {
        PS_TRY(check_writable(paths, &outputs[i], error));
        PS_TRY(lock(paths, &outputs[i], error));
    }
    for (int i = 0; i < paths->writes.count; i++)
        PS_TRY(make_folder(paths, &outputs[i], error));
    return PS_OK;
}
