/* Its output goes into a pipe. If this process is killed, its next line therefore ends it too. */
#include "stages/outputs/colmap/program.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE_SIZE = 256, SILENCE_MS = 200, OPEN_FOLDERS = 8 };

int ps_path_for_colmap(char path[PS_PATH_SIZE], const char *folder, const char *name,
                       ps_error *error)
{
    return ps_path_format(path, error, "%s%s/%s", *folder == '/' ? "" : "./", folder, name);
}

/* Returns 0, or a number for strerror. */
static int start(pid_t *child, const char *const *words, int output)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, ignored;
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    if (posix_spawn_file_actions_init(&files))
        return ENOMEM;
    int code = ENOMEM;
    if (!posix_spawnattr_init(&attributes)) {
        if (!posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) &&
            !posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO) &&
            !posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
            !posix_spawnattr_setsigmask(&attributes, &none) &&
            !posix_spawnattr_setsigdefault(&attributes, &ignored) &&
            !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))
            code = posix_spawnp(child, *words, &files, &attributes, (char *const *)words, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&files);
    return code;
}

static void relay_lines(int input, ps_colmap_listener *listen, void *context, char last[LINE_SIZE])
{
    char line[LINE_SIZE], block[4096];
    for (size_t length = 0;;) {
        listen(context, NULL);
        if (poll(&(struct pollfd){input, POLLIN, 0}, 1, SILENCE_MS) <= 0)
            continue;
        const ssize_t size = read(input, block, sizeof block);
        if (size <= 0)
            return;
        for (const char *letter = block; letter < block + size; letter++) {
            if (*letter != '\n' && length < LINE_SIZE - 1)
                line[length++] = *letter;
            if (*letter != '\n' || !length)
                continue;
            line[length] = 0;
            listen(context, memcpy(last, line, length + 1));
            length = 0;
        }
    }
}

int ps_run_colmap(const char *const *words, ps_colmap_listener *listen, void *context,
                  ps_error *error)
{
    int ends[2], ending = 0;
    pid_t child = 0;
    char last[LINE_SIZE] = "";
    if (pipe2(ends, O_CLOEXEC))
        return PS_FAIL(error, "cannot run colmap: %s", strerror(errno));
    const int code = start(&child, words, ends[1]);
    close(ends[1]);
    if (!code)
        relay_lines(ends[0], listen, context, last);
    close(ends[0]);
    if (code == ENOENT) {
        ps_error_set(error, "the program colmap is not installed, or not in the PATH; on Debian "
                            "and Ubuntu its package is colmap");
        return PS_UNREACHABLE;
    }
    if (code || waitpid(child, &ending, 0) < 0)
        return PS_FAIL(error, "cannot run colmap: %s", strerror(code ? code : errno));
    ps_error_set(error, "colmap %s ended with: %s", words[1],
                 WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : last);
    return !ending;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    (void)about, (void)type, (void)place;
    return remove(path);
}

int ps_remove_work_folder(const char *path, ps_error *error)
{
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) && errno != ENOENT
               ? PS_FAIL(error, "cannot remove %s: %s", path, strerror(errno))
               : PS_OK;
}
