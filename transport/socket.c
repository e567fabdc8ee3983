#include "transport/socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/basics.h"
#include "core/config.h"
#include "transport/wire.h"

enum { MAX_SOCKETS = 8, URL_SIZE = 128, MAX_FOLDER = 100, MAX_PORT = 65000, FLUSH_MS = 2000 };

static const char ipc[] = "ipc://", loopback[] = "tcp://127.0.0.1:";

struct ps_socket {
    void *handle;
    ps_socket_role role;
    char file[URL_SIZE]; /* that it bound, or empty */
};

struct ps_hub {
    void *context;
    const char *address;
    ps_socket sockets[MAX_SOCKETS];
    int count;
};

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static int url_of(const char *address, int endpoint, char url[URL_SIZE], ps_error *error)
{
    const char *folder = after(address, ipc), *digits = after(address, loopback);
    long long port;
    if (folder && *folder && strlen(folder) <= MAX_FOLDER)
        (void)snprintf(url, URL_SIZE, "%.*s/%d", MAX_FOLDER + (int)strlen(ipc), address, endpoint);
    else if (digits && ps_parse_integer(digits, 1, MAX_PORT, &port))
        (void)snprintf(url, URL_SIZE, "%s%lld", loopback, port + endpoint);
    else
        return PS_REFUSE(
            error, "pipeline.address must be %sFOLDER, of at most %d bytes, or %sPORT, not '%s'",
            ipc, MAX_FOLDER, loopback, address);
    return PS_OK;
}

int ps_address_check(const char *address, ps_error *error)
{
    char url[URL_SIZE];
    return url_of(address, 0, url, error);
}

static int fail_with_cause(ps_error *error, const char *action)
{
    return PS_FAIL(error, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

int ps_hub_create(ps_hub **out, const char *address, ps_error *error)
{
    ps_hub *hub = ps_alloc(1, sizeof *hub);
    if (!hub || !(hub->context = zmq_ctx_new())) {
        free(hub);
        return fail_with_cause(error, "start ZeroMQ");
    }
    hub->address = address;
    *out = hub;
    return PS_OK;
}

void ps_hub_destroy(ps_hub *hub, bool flush)
{
    if (!hub)
        return;
    const int linger = flush ? FLUSH_MS : 0;
    for (ps_socket *socket = hub->sockets; socket < hub->sockets + hub->count; socket++) {
        zmq_setsockopt(socket->handle, ZMQ_LINGER, &linger, sizeof linger);
        zmq_close(socket->handle);
        if (*socket->file)
            unlink(socket->file);
    }
    while (zmq_ctx_term(hub->context) && zmq_errno() == EINTR)
        continue;
    free(hub);
}

/* ZeroMQ keeps identities that start with a zero byte for itself. */
static void identity_of(int client, uint8_t identity[3])
{
    memcpy(identity, (uint8_t[]){'c', (uint8_t)client, (uint8_t)(client >> 8)}, 3);
}

static int configure(const ps_socket *socket, int client)
{
    /* Stages start together, so a peer is often a few milliseconds from being there. */
    static const int options[][2] = {{ZMQ_SNDHWM, 0},
                                     {ZMQ_RCVHWM, 0},
                                     {ZMQ_RECONNECT_IVL, 2},
                                     {ZMQ_RECONNECT_IVL_MAX, 200},
                                     {ZMQ_SNDBUF, 4 << 20}};
    for (int i = 0; i < PS_COUNT(options); i++)
        if (zmq_setsockopt(socket->handle, options[i][0], &options[i][1], sizeof(int)))
            return -1;
    uint8_t identity[3];
    identity_of(client, identity);
    return zmq_setsockopt(socket->handle, ZMQ_MAXMSGSIZE, &(int64_t){PS_MAX_SECTION_BYTES},
                          sizeof(int64_t)) ||
           (socket->role == PS_SERVER &&
            zmq_setsockopt(socket->handle, ZMQ_ROUTER_HANDOVER, &(int){1}, sizeof(int))) ||
           (socket->role == PS_CLIENT &&
            zmq_setsockopt(socket->handle, ZMQ_ROUTING_ID, identity, sizeof identity));
}

int ps_socket_open(ps_socket **out, ps_hub *hub, ps_socket_role role, int endpoint, int client,
                   ps_error *error)
{
    static const int types[] = {ZMQ_PULL, ZMQ_PUSH, ZMQ_PUSH, ZMQ_PULL, ZMQ_ROUTER, ZMQ_DEALER};
    const bool binds = role == PS_INBOX || role == PS_DEALER || role == PS_SERVER;
    char url[URL_SIZE];
    PS_TRY(url_of(hub->address, endpoint, url, error));
    const char *file = binds ? after(url, ipc) : NULL;
    struct stat about;
    if (file && !lstat(file, &about) && !S_ISSOCK(about.st_mode))
        return PS_FAIL(error, "cannot bind %s: that would delete the file there", url);
    if (hub->count == MAX_SOCKETS)
        return PS_FAIL(error, "too many sockets");
    ps_socket *socket = &hub->sockets[hub->count];
    *socket = (ps_socket){.handle = zmq_socket(hub->context, types[role]), .role = role};
    if (!socket->handle)
        return fail_with_cause(error, "make a socket");
    hub->count++;
    if (configure(socket, client) || (binds ? zmq_bind : zmq_connect)(socket->handle, url))
        return PS_FAIL(error, "cannot open %s: %s", url, zmq_strerror(zmq_errno()));
    if (file)
        (void)snprintf(socket->file, sizeof socket->file, "%s", file);
    *out = socket;
    return PS_OK;
}

int ps_socket_send(ps_socket *socket, int client, const ps_packet *packet, unsigned mask,
                   ps_error *error)
{
    ps_wire_header header = {
        PS_WIRE_MAGIC, PS_WIRE_VERSION, (uint16_t)packet->kind, packet->number, {0}};
    int last = -1;
    for (int i = 0; i < PS_SECTIONS; i++)
        if (mask >> i & 1 && (header.lengths[i] = (uint32_t)zmq_msg_size(&packet->sections[i])))
            last = i;
    uint8_t identity[3];
    identity_of(client, identity);
    if ((socket->role == PS_SERVER &&
         zmq_send(socket->handle, identity, sizeof identity, ZMQ_SNDMORE) < 0) ||
        zmq_send(socket->handle, &header, sizeof header,
                 ZMQ_DONTWAIT | (last >= 0 ? ZMQ_SNDMORE : 0)) < 0)
        return zmq_errno() == EAGAIN && socket->role == PS_DEALER ? 0
                                                                  : fail_with_cause(error, "send");
    for (int i = 0; i <= last; i++) {
        zmq_msg_t shared;
        zmq_msg_init(&shared);
        const bool failed =
            header.lengths[i] && (zmq_msg_copy(&shared, (zmq_msg_t *)&packet->sections[i]) ||
                                  zmq_msg_send(&shared, socket->handle,
                                               ZMQ_DONTWAIT | (i < last ? ZMQ_SNDMORE : 0)) < 0);
        zmq_msg_close(&shared);
        /* If the peer has just died, ZeroMQ discards the rest, as it does all that it had queued.
         */
        if (failed && zmq_errno() != EAGAIN)
            return fail_with_cause(error, "send");
    }
    return 1;
}

int ps_socket_signal(ps_socket *socket, int client, int kind, int64_t number, ps_error *error)
{
    ps_packet *packet;
    PS_TRY(ps_packet_create(&packet, kind, number, error));
    const int status = ps_socket_send(socket, client, packet, 0, error);
    ps_packet_destroy(packet);
    return status < 0 ? status : PS_OK;
}

static bool has_more(const ps_socket *socket)
{
    int more = 0;
    return !zmq_getsockopt(socket->handle, ZMQ_RCVMORE, &more, &(size_t){sizeof more}) && more;
}

static int receive_sections(ps_socket *socket, const ps_wire_header *header, ps_packet *packet,
                            ps_error *error)
{
    bool whole = true;
    for (int i = 0; whole && i < PS_SECTIONS; i++)
        whole = !header->lengths[i] ||
                (has_more(socket) && zmq_msg_recv(&packet->sections[i], socket->handle, 0) >= 0 &&
                 zmq_msg_size(&packet->sections[i]) == header->lengths[i]);
    return whole && !has_more(socket)
               ? 1
               : PS_FAIL(error, "a message does not have the lengths that its header states");
}

static int receive(ps_socket *socket, ps_packet **packet, int *client, ps_error *error)
{
    ps_wire_header header = {0};
    uint8_t identity[3] = {0};
    const bool server = socket->role == PS_SERVER;
    int size = server ? zmq_recv(socket->handle, identity, sizeof identity, ZMQ_DONTWAIT) : 0;
    if (size < 0 || (size = zmq_recv(socket->handle, &header, sizeof header, ZMQ_DONTWAIT)) < 0)
        return zmq_errno() == EAGAIN || zmq_errno() == EINTR ? 0
                                                             : fail_with_cause(error, "receive");
    if (memcmp(header.magic, PS_WIRE_MAGIC, sizeof header.magic) != 0)
        return PS_FAIL(error, "a message did not come from patchstream");
    if (header.version != PS_WIRE_VERSION)
        return PS_FAIL(error, "a peer speaks protocol version %d, and this program %d",
                       header.version, PS_WIRE_VERSION);
    if (size != sizeof header || header.number < 0)
        return PS_FAIL(error, "a message has a damaged header");
    if (server)
        *client = identity[1] | identity[2] << 8;
    PS_TRY(ps_packet_create(packet, header.kind, header.number, error));
    return receive_sections(socket, &header, *packet, error);
}

int ps_socket_receive(ps_socket *socket, ps_packet **packet, int *client, ps_error *error)
{
    *packet = NULL;
    const int status = receive(socket, packet, client, error);
    if (status < 0) {
        ps_packet_destroy(*packet);
        *packet = NULL;
        while (has_more(socket) && zmq_recv(socket->handle, &(char){0}, 1, 0) >= 0)
            continue;
    }
    return status;
}

int ps_wait(ps_socket *const sockets[2], const int files[2], int timeout_ms, ps_error *error)
{
    zmq_pollitem_t items[4];
    int count = 0;
    for (int i = 0; i < 2; i++) {
        if (sockets[i])
            items[count++] = (zmq_pollitem_t){.socket = sockets[i]->handle, .events = ZMQ_POLLIN};
        if (files[i] >= 0)
            items[count++] = (zmq_pollitem_t){.fd = files[i], .events = ZMQ_POLLIN};
    }
    return zmq_poll(items, count, timeout_ms) < 0 && zmq_errno() != EINTR
               ? fail_with_cause(error, "wait")
               : PS_OK;
}
