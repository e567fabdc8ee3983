/* Whole files in and out. Errors name the path. */
#pragma once

#include "core/memory.h"

enum { PS_PATH_SIZE = 4096 };

/* Appends the file to `bytes`. One longer than `limit` bytes is refused. */
int ps_file_read(const char *path, size_t limit, ps_bytes *bytes, ps_error *error);

typedef struct {
    const void *data;
    size_t size;
} ps_span;

/* Replaces the file with the spans, atomically: after a crash or a full disk the path holds
 * either the old contents or the new. */
int ps_file_replace(const char *path, const ps_span *spans, int count, ps_error *error);

/* The same with bytes, unless appending to them has failed. */
int ps_file_save(const char *path, const ps_bytes *bytes, ps_error *error);

/* Goes on after a short write. A failure leaves its cause in errno. */
bool ps_write_all(int file, const void *bytes, size_t size);

/* Checks, touching nothing, that the path could be created or overwritten. */
int ps_file_check_writable(const char *path, ps_error *error);

/* Whether two paths name one file, be it through a link or a file not yet made. */
bool ps_file_same(const char *a, const char *b);

bool ps_file_exists(const char *path);
int64_t ps_file_size(const char *path); /* 0 if it is not there */
bool ps_is_folder(const char *path);
bool ps_file_may_never_end(const char *path); /* a named pipe, or a device */

/* Creates the folder and its missing parents. */
int ps_folder_make(const char *path, ps_error *error);

/* Both refuse a path that is too long. */
int ps_path_format(char path[PS_PATH_SIZE], ps_error *error, const char *format, ...)
    PS_PRINTF(3, 4);
int ps_path_join(char path[PS_PATH_SIZE], const char *folder, const char *name, ps_error *error);

/* Whether a name ends in a point and this, in any letter case. */
bool ps_path_ends_in(const char *path, const char *ending);

/* What follows the last slash. */
const char *ps_path_name(const char *path);

/* The same, and copies the folder that it is in. */
const char *ps_path_split(const char *path, char folder[PS_PATH_SIZE]);

/* Owned strings; zero-initialise. */
typedef struct {
    char **paths;
    int count;
    size_t capacity;
} ps_path_list;

int ps_path_list_add(ps_path_list *list, const char *path, ps_error *error);

/* Appends the folder's entries in natural order (2 before 10). The first leaves out the hidden
 * ones, and those that might never end. */
int ps_path_list_add_folder(ps_path_list *list, const char *folder, ps_error *error);
int ps_path_list_add_entries(ps_path_list *list, const char *folder, bool all, ps_error *error);
/* Puts the paths from `first` on in that order. */
void ps_path_list_sort(ps_path_list *list, int first);
void ps_path_list_free(ps_path_list *list);
PS_SCOPE_STRUCT(ps_path_list, ps_path_list_free)
