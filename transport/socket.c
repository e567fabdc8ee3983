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
    return zmq_setsockopt(socket->handle, ZMQ_MAXMSGSIZE, &(int64_t){PS_MAX_MESSAGE_BYTES},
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
    zmq_msg_t message;
    PS_TRY(ps_packet_encode(packet, mask, &message, error));
    uint8_t identity[3];
    identity_of(client, identity);
    int status = 1;
    if ((socket->role == PS_SERVER &&
         zmq_send(socket->handle, identity, sizeof identity, ZMQ_SNDMORE) < 0) ||
        zmq_msg_send(&message, socket->handle, ZMQ_DONTWAIT) < 0)
        status =
            zmq_errno() == EAGAIN && socket->role == PS_DEALER ? 0 : fail_with_cause(error, "send");
    zmq_msg_close(&message);
    return status;
}

int ps_socket_signal(ps_socket *socket, int client, int kind, int64_t number, ps_error *error)
{
    ps_packet *packet;
    PS_TRY(ps_packet_create(&packet, kind, number, error));
    const int status = ps_socket_send(socket, client, packet, 0, error);
    ps_packet_destroy(packet);
    return status < 0 ? status : PS_OK;
}

int ps_socket_receive(ps_socket *socket, ps_packet **packet, int *client, ps_error *error)
{
    *packet = NULL;
    uint8_t identity[3] = {0};
    zmq_msg_t message;
    zmq_msg_init(&message);
    int status;
    if ((socket->role == PS_SERVER &&
         zmq_recv(socket->handle, identity, sizeof identity, ZMQ_DONTWAIT) < 0) ||
        zmq_msg_recv(&message, socket->handle, ZMQ_DONTWAIT) < 0)
        status =
            zmq_errno() == EAGAIN || zmq_errno() == EINTR ? 0 : fail_with_cause(error, "receive");
    else if (zmq_msg_more(&message))
        status = PS_FAIL(error, "a message of several parts did not come from patchstream");
    else
        status = ps_packet_decode(packet, &message, error) ? PS_FAILED : 1;
    while (zmq_msg_more(&message) && zmq_msg_recv(&message, socket->handle, ZMQ_DONTWAIT) >= 0)
        continue;
    zmq_msg_close(&message);
    if (client)
        *client = identity[1] | identity[2] << 8;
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
