/* TCP does not tell who a peer is. But on loopback the peer's socket is in the kernel's tables too,
 * with its owner. */
#include "transport/loopback.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"

/* An IPv4 address is the end of the IPv6 one that stands for it. */
static bool is_address(const char *listed, const struct sockaddr_in *address)
{
    char wanted[16];
    const size_t length = (size_t)snprintf(wanted, sizeof wanted, "%08X:%04X",
                                           address->sin_addr.s_addr, ntohs(address->sin_port));
    return strlen(listed) >= length && !strcmp(listed + strlen(listed) - length, wanted);
}

static bool is_listed_as_ours(const char *table, const struct sockaddr_in *peer,
                              const struct sockaddr_in *here)
{
    FILE *file = fopen(table, "re");
    if (!file)
        return false;
    bool ours = false;
    for (char line[256], local[64], remote[64], user[16], inode[32];
         !ours && fgets(line, sizeof line, file);) {
        /* A socket that has been closed has no inode, and is listed as root's. */
        if (sscanf(line, "%*s %63s %63s %*s %*s %*s %*s %15s %*s %31s", local, remote, user,
                   inode) != 4 ||
            !strcmp(inode, "0") || !is_address(local, peer) || !is_address(remote, here))
            continue;
        const unsigned long owner = strtoul(user, NULL, 10);
        ours = !owner || owner == geteuid();
    }
    (void)fclose(file);
    return ours;
}

static void drop_unless_ours(int connection, int port)
{
    struct sockaddr_in here = {0}, peer = {0};
    if (!getsockname(connection, (void *)&here, &(socklen_t){sizeof here}) &&
        here.sin_family == AF_INET && ntohs(here.sin_port) == port &&
        !getpeername(connection, (void *)&peer, &(socklen_t){sizeof peer}) &&
        !is_listed_as_ours("/proc/net/tcp", &peer, &here) &&
        !is_listed_as_ours("/proc/net/tcp6", &peer, &here))
        shutdown(connection, SHUT_RDWR);
}

bool ps_loopback_drop_others(int port)
{
    ps_path_list files = {0};
    bool whole = !ps_path_list_add_folder(&files, "/proc/self/fd", &(ps_error){0});
    for (int i = 0; i < files.count; i++) {
        /* Closing a copy of any other file would drop the process's locks on that. */
        const int file = (int)strtol(ps_path_name(files.paths[i]), NULL, 10);
        if (getsockopt(file, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}))
            continue;
        /* A copy, since ZeroMQ's thread may close the file and use its number again. */
        const int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
        whole &= copy >= 0 || errno == EBADF;
        if (copy >= 0) {
            drop_unless_ours(copy, port);
            close(copy);
        }
    }
    ps_path_list_free(&files);
    return whole;
}
