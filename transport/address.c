#include "transport/address.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/settings.h"

enum { MAX_FOLDER = 100, HOST_SIZE = 256 };

static const char ipc[] = "ipc://", tcp[] = "tcp://";

bool ps_address_is_tcp(const char *address)
{
    return !strncmp(address, tcp, strlen(tcp));
}

static bool split_tcp(const char *address, char host[HOST_SIZE], long long *port)
{
    int length = 0;
    if (sscanf(address, "tcp://%255[-*.0-9a-zA-Z]:%n", host, &length) != 1 || !length)
        return false;
    if (!strcasecmp(host, "localhost"))
        (void)snprintf(host, HOST_SIZE, "127.0.0.1");
    return ps_parse_integer(address + length, 1, 65535, port);
}

int ps_address_url(const char *address, int inbox, bool binding, char url[PS_URL_SIZE],
                   ps_error *error)
{
    char host[HOST_SIZE];
    long long port;
    if (!strncmp(address, ipc, strlen(ipc)) && address[strlen(ipc)] &&
        strlen(address) <= strlen(ipc) + MAX_FOLDER) {
        (void)snprintf(url, PS_URL_SIZE, inbox < 0 ? "%.200s" : "%.200s/%d", address, inbox);
    } else if (split_tcp(address, host, &port)) {
        const bool everywhere = !strcmp(host, "*") || !strcmp(host, "0.0.0.0");
        (void)snprintf(url, PS_URL_SIZE, "%s%s:%lld", tcp,
                       everywhere && !binding ? "127.0.0.1" : host, port);
    } else {
        return PS_REFUSE(
            error, "an address must be %sFOLDER, of at most %d bytes, or %sHOST:PORT, not '%s'",
            ipc, MAX_FOLDER, tcp, address);
    }
    return PS_OK;
}

static bool is_loopback(const char *address)
{
    char host[HOST_SIZE];
    long long port;
    struct in_addr number;
    return split_tcp(address, host, &port) && inet_pton(AF_INET, host, &number) == 1 &&
           ps_host_is_loopback(ntohl(number.s_addr));
}

/* Returns as getaddrinfo does. */
static int look_up(const char *host, struct sockaddr_in *found)
{
    struct addrinfo *list;
    const int status = getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &list);
    if (status)
        return status;
    memcpy(found, list->ai_addr, sizeof *found);
    freeaddrinfo(list);
    return 0;
}

void ps_host_url(uint32_t host, uint32_t port, char url[PS_URL_SIZE])
{
    char number[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &(struct in_addr){htonl(host)}, number, sizeof number);
    (void)snprintf(url, PS_URL_SIZE, "%s%s:%u", tcp, number, (unsigned)port);
}

int ps_address_to_bind(const char *address, int inbox, char url[PS_URL_SIZE], ps_error *error)
{
    char host[HOST_SIZE], own_name[HOST_SIZE] = "";
    long long port;
    PS_TRY(ps_address_url(address, inbox, true, url, error));
    if (!split_tcp(address, host, &port) || !strcmp(host, "*") || if_nametoindex(host))
        return PS_OK;
    struct sockaddr_in found;
    const int status = look_up(host, &found);
    if (status)
        return PS_FAIL(error, "cannot find the host of %s: %s", address, gai_strerror(status));
    /* Debian gives a host's own name a loopback address, at which no other host would reach it. A
     * name always needs keys, so listening everywhere admits nobody more. */
    const uint32_t number = ntohl(found.sin_addr.s_addr);
    const size_t length = strcspn(host, ".");
    const bool is_own_name = !gethostname(own_name, sizeof own_name - 1) &&
                             strcspn(own_name, ".") == length &&
                             !strncasecmp(host, own_name, length) && !is_loopback(address);
    ps_host_url(is_own_name && ps_host_is_loopback(number) ? INADDR_ANY : number, (uint32_t)port,
                url);
    return PS_OK;
}

uint32_t ps_address_own_host(const char *address)
{
    char host[HOST_SIZE];
    long long port;
    struct sockaddr_in there, here = {0};
    if (!split_tcp(address, host, &port) || look_up(strcmp(host, "*") ? host : "127.0.0.1", &there))
        return 0;
    there.sin_port = htons((uint16_t)port);
    /* Connecting a datagram socket chooses the way, and sends nothing. */
    const int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return 0;
    const bool found = !connect(probe, (struct sockaddr *)&there, sizeof there) &&
                       !getsockname(probe, (struct sockaddr *)&here, &(socklen_t){sizeof here});
    close(probe);
    return found ? ntohl(here.sin_addr.s_addr) : 0;
}

int ps_endpoint_open(const ps_endpoint *endpoint, ps_credentials *credentials, ps_error *error)
{
    char url[PS_URL_SIZE];
    *credentials = (ps_credentials){0};
    PS_TRY(ps_address_url(endpoint->address, 0, endpoint->serving, url, error));
    if (!ps_address_is_tcp(endpoint->address))
        return PS_OK;
    const char *peers = endpoint->serving ? endpoint->clients : endpoint->server_key;
    if (!*endpoint->key && !*peers && endpoint->publishing && is_loopback(endpoint->address)) {
        credentials->own_user_port = (int)strtol(strrchr(url, ':') + 1, NULL, 10);
        return PS_OK;
    }
    if (!*endpoint->key) /* any user of the machine can reach loopback */
        return PS_REFUSE(error, "%s needs pipeline.key; `patchstream keys NAME` makes one",
                         endpoint->address);
    if (endpoint->serving && !*peers && !is_loopback(endpoint->address))
        return PS_REFUSE(error, "%s needs pipeline.clients, the public keys that may connect",
                         endpoint->address);
    credentials->encrypted = true;
    PS_TRY(ps_keys_read_pair(endpoint->key, &credentials->own, error));
    if (*peers)
        PS_TRY(ps_keys_read_public(peers, &credentials->peers, error));
    /* The stages of one host share its key. */
    ps_bytes_append(&credentials->peers, credentials->own.public_key, PS_KEY_BYTES);
    return ps_bytes_status(&credentials->peers, error);
}

int ps_endpoint_check(const ps_endpoint *endpoint, ps_error *error)
{
    ps_credentials credentials;
    const int status = ps_endpoint_open(endpoint, &credentials, error);
    ps_bytes_free(&credentials.peers);
    return status;
}
