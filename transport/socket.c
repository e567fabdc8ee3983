#include "transport/socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "core/basics.h"
#include "core/settings.h"

enum {
    MAX_SOCKETS = 8,
    FLUSH_MS = 2000,
    IDENTITY_SIZE = 5,
    MAX_UNREAD_RECORDS = 256,
    MAX_FAILED_HANDSHAKES = 5
};

struct ps_socket {
    void *handle;
    ps_hub *hub;
    ps_socket_role role;
    void *monitor; /* of a client over TCP, until it has been admitted */
    int failed_handshakes;
    int topics;             /* that a publisher has subscribers for */
    bool dropped;           /* a record, since it last had none */
    ps_route route;         /* that it follows */
    char file[PS_URL_SIZE]; /* that it bound, or empty */
};

struct ps_hub {
    void *context;
    const char *address;
    ps_credentials credentials;
    ps_authenticator *authenticator;
    ps_bytes sender; /* the public key that a client's inbox admits */
    uint32_t own_host;
    ps_span frame_pool;
    ps_socket sockets[MAX_SOCKETS];
    int count;
};

static int fail_with_cause(ps_error *error, const char *action)
{
    return PS_FAIL(error, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

int ps_hub_create(ps_hub **out, const ps_endpoint *endpoint, ps_span frame_pool, ps_error *error)
{
    ps_hub *hub = ps_alloc(1, sizeof *hub);
    if (!hub || !(hub->context = zmq_ctx_new())) {
        free(hub);
        return fail_with_cause(error, "start ZeroMQ");
    }
    hub->address = endpoint->address;
    hub->frame_pool = frame_pool;
    int status = ps_endpoint_open(endpoint, &hub->credentials, error);
    if (!status && endpoint->serving && ps_address_is_tcp(hub->address))
        status = ps_authenticator_start(&hub->authenticator, hub->context, &hub->credentials.peers,
                                        hub->credentials.own_user_port, error);
    if (!status && !endpoint->serving && hub->credentials.encrypted)
        hub->own_host = ps_address_own_host(hub->address);
    if (status)
        ps_hub_destroy(hub, false);
    *out = status ? NULL : hub;
    return status;
}

static void stop_monitoring(ps_socket *socket)
{
    if (!socket->monitor)
        return;
    zmq_socket_monitor(socket->handle, NULL, 0);
    zmq_close(socket->monitor);
    socket->monitor = NULL;
}

void ps_hub_destroy(ps_hub *hub, bool flush)
{
    ps_hub_destroy_within(hub, flush ? FLUSH_MS / 1000.0 : 0);
}

void ps_hub_destroy_within(ps_hub *hub, double seconds)
{
    if (!hub)
        return;
    const int linger = (int)(1000 * seconds);
    for (ps_socket *socket = hub->sockets; socket < hub->sockets + hub->count; socket++) {
        stop_monitoring(socket);
        zmq_setsockopt(socket->handle, ZMQ_LINGER, &linger, sizeof linger);
        zmq_close(socket->handle);
        if (*socket->file)
            unlink(socket->file);
    }
    zmq_ctx_shutdown(hub->context);
    ps_authenticator_stop(hub->authenticator);
    while (zmq_ctx_term(hub->context) && zmq_errno() == EINTR)
        continue;
    ps_bytes_free(&hub->credentials.peers);
    ps_bytes_free(&hub->sender);
    free(hub);
}

/* ZeroMQ keeps identities that start with a zero byte for itself. */
static void identity_of(int32_t client, uint8_t identity[IDENTITY_SIZE])
{
    identity[0] = 'c';
    memcpy(identity + 1, &client, sizeof client);
}

static bool set(const ps_socket *socket, int option, int value)
{
    return !zmq_setsockopt(socket->handle, option, &value, sizeof value);
}

static bool set_key(const ps_socket *socket, int option, const uint8_t *key)
{
    return !zmq_setsockopt(socket->handle, option, key, PS_KEY_BYTES);
}

/* The authenticator is then asked about each client. */
static bool name_domain(const ps_socket *socket)
{
    return !zmq_setsockopt(socket->handle, ZMQ_ZAP_DOMAIN, PS_ZAP_DOMAIN, strlen(PS_ZAP_DOMAIN));
}

/* Without a `server_key`, the socket is the server. */
static bool secure(const ps_socket *socket, const ps_key_pair *own, const uint8_t *server_key)
{
    if (!set_key(socket, ZMQ_CURVE_SECRETKEY, own->secret_key))
        return false;
    if (server_key)
        return set_key(socket, ZMQ_CURVE_PUBLICKEY, own->public_key) &&
               set_key(socket, ZMQ_CURVE_SERVERKEY, server_key);
    return set(socket, ZMQ_CURVE_SERVER, 1) && name_domain(socket);
}

static bool monitor(ps_socket *socket)
{
    char url[32];
    (void)snprintf(url, sizeof url, "inproc://monitor%d", socket->hub->count);
    return !zmq_socket_monitor(socket->handle, url,
                               ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                                   ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                                   ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL) &&
           (socket->monitor = zmq_socket(socket->hub->context, ZMQ_PAIR)) &&
           !zmq_connect(socket->monitor, url);
}

static bool configure(ps_socket *socket, int client)
{
    /* Stages start together, so a peer is often a few milliseconds from being there. A host that
     * has gone is found by TCP: ZeroMQ's own heartbeats drop links that are only held back. */
    static const int options[][2] = {{ZMQ_SNDHWM, 0},
                                     {ZMQ_RCVHWM, 0},
                                     {ZMQ_RECONNECT_IVL, 2},
                                     {ZMQ_RECONNECT_IVL_MAX, 100},
                                     {ZMQ_SNDBUF, 4 << 20},
                                     {ZMQ_TCP_KEEPALIVE, 1},
                                     {ZMQ_TCP_KEEPALIVE_IDLE, 5},
                                     {ZMQ_TCP_KEEPALIVE_INTVL, 2},
                                     {ZMQ_TCP_KEEPALIVE_CNT, 3},
                                     {ZMQ_TCP_MAXRT, 15000}};
    for (int i = 0; i < PS_COUNT(options); i++)
        if (!set(socket, options[i][0], options[i][1]))
            return false;
    if (zmq_setsockopt(socket->handle, ZMQ_MAXMSGSIZE, &(int64_t){PS_MAX_MESSAGE_BYTES},
                       sizeof(int64_t)))
        return false;
    if (socket->role == PS_PUBLISHER)
        return set(socket, ZMQ_SNDHWM, MAX_UNREAD_RECORDS);
    if (socket->role == PS_SERVER)
        return set(socket, ZMQ_ROUTER_HANDOVER, 1) && set(socket, ZMQ_ROUTER_MANDATORY, 1);
    uint8_t identity[IDENTITY_SIZE];
    identity_of(client, identity);
    return socket->role != PS_CLIENT ||
           (!zmq_setsockopt(socket->handle, ZMQ_ROUTING_ID, identity, sizeof identity) &&
            (!ps_address_is_tcp(socket->hub->address) || monitor(socket)));
}

/* Makes a socket, or makes `*socket` anew. */
static int make(ps_socket **socket, ps_hub *hub, ps_socket_role role, int client, ps_error *error)
{
    static const int types[] = {ZMQ_PULL, ZMQ_PUSH, ZMQ_ROUTER, ZMQ_DEALER, ZMQ_XPUB};
    if (!*socket && hub->count == MAX_SOCKETS)
        return PS_FAIL(error, "too many sockets");
    void *handle = zmq_socket(hub->context, types[role]);
    if (!handle)
        return fail_with_cause(error, "make a socket");
    if (*socket) {
        (void)set(*socket, ZMQ_LINGER, 0);
        zmq_close((*socket)->handle);
    } else {
        *socket = &hub->sockets[hub->count++];
    }
    **socket = (ps_socket){.handle = handle, .hub = hub, .role = role};
    return configure(*socket, client) ? PS_OK : fail_with_cause(error, "set up a socket");
}

static int fail_to_open(const char *url, ps_error *error)
{
    return PS_FAIL(error, "cannot open %s: %s", url, zmq_strerror(zmq_errno()));
}

int ps_socket_open(ps_socket **out, ps_hub *hub, ps_socket_role role, int inbox, int client,
                   ps_error *error)
{
    const bool binds = role == PS_INBOX || role == PS_SERVER || role == PS_PUBLISHER;
    char url[PS_URL_SIZE];
    PS_TRY(binds ? ps_address_to_bind(hub->address, role == PS_PUBLISHER ? -1 : inbox, url, error)
                 : ps_address_url(hub->address, inbox, false, url, error));
    const char *file = binds && !ps_address_is_tcp(url) ? url + strlen("ipc://") : NULL;
    struct stat about;
    if (file && !lstat(file, &about) && !S_ISSOCK(about.st_mode))
        return PS_FAIL(error, "cannot bind %s: that would delete the file there", url);
    ps_socket *socket = NULL;
    PS_TRY(make(&socket, hub, role, client, error));
    const ps_credentials *keys = &hub->credentials;
    if ((keys->encrypted && !secure(socket, &keys->own, binds ? NULL : keys->peers.data)) ||
        (keys->own_user_port && !name_domain(socket)) ||
        (binds ? zmq_bind : zmq_connect)(socket->handle, url))
        return fail_to_open(url, error);
    if (file)
        (void)snprintf(socket->file, sizeof socket->file, "%s", file);
    *out = socket;
    return PS_OK;
}

int ps_socket_listen(ps_socket **inbox, ps_route *route, ps_hub *hub, ps_error *error)
{
    if (!hub->own_host)
        return PS_OK;
    ps_key_pair own;
    PS_TRY(ps_keys_generate(&own, error));
    PS_TRY(ps_keys_generate(&route->sender, error));
    ps_bytes_append(&hub->sender, route->sender.public_key, PS_KEY_BYTES);
    PS_TRY(ps_bytes_status(&hub->sender, error));
    PS_TRY(ps_authenticator_start(&hub->authenticator, hub->context, &hub->sender, 0, error));
    PS_TRY(make(inbox, hub, PS_INBOX, 0, error));
    char url[PS_URL_SIZE];
    ps_host_url(hub->own_host, 0, url);
    long long port;
    if (!secure(*inbox, &own, NULL) || zmq_bind((*inbox)->handle, url) ||
        zmq_getsockopt((*inbox)->handle, ZMQ_LAST_ENDPOINT, url, &(size_t){sizeof url}) ||
        !ps_parse_integer(strrchr(url, ':') + 1, 1, 65535, &port))
        return fail_to_open(url, error);
    route->host = hub->own_host;
    route->port = (uint32_t)port;
    memcpy(route->public_key, own.public_key, PS_KEY_BYTES);
    return PS_OK;
}

int ps_socket_follow(ps_socket **outbox, const ps_route *route, ps_hub *hub, ps_error *error)
{
    if (*outbox && !memcmp(&(*outbox)->route, route, sizeof *route))
        return PS_OK;
    PS_TRY(make(outbox, hub, PS_OUTBOX, 0, error));
    (*outbox)->route = *route;
    /* The server's host has a loopback of its own. */
    if (!route->port || (ps_host_is_loopback(route->host) && !ps_host_is_loopback(hub->own_host)))
        return PS_OK;
    char url[PS_URL_SIZE];
    ps_host_url(route->host, route->port, url);
    /* Nothing is queued for a link that is down, and one that a firewall refuses is seldom tried.
     */
    return set(*outbox, ZMQ_IMMEDIATE, 1) && set(*outbox, ZMQ_RECONNECT_IVL, 100) &&
                   set(*outbox, ZMQ_RECONNECT_IVL_MAX, 5000) &&
                   secure(*outbox, &route->sender, route->public_key) &&
                   !zmq_connect((*outbox)->handle, url)
               ? PS_OK
               : fail_to_open(url, error);
}

int ps_socket_send(ps_socket *socket, int client, const ps_packet *packet, unsigned mask,
                   ps_error *error)
{
    zmq_msg_t message;
    PS_TRY(ps_packet_encode(packet, mask, socket->hub->frame_pool, &message, error));
    uint8_t identity[IDENTITY_SIZE];
    identity_of(client, identity);
    int status = PS_OK;
    if ((socket->role == PS_SERVER &&
         zmq_send(socket->handle, identity, sizeof identity, ZMQ_SNDMORE | ZMQ_DONTWAIT) < 0) ||
        zmq_msg_send(&message, socket->handle, ZMQ_DONTWAIT) < 0)
        status = zmq_errno() == EHOSTUNREACH || zmq_errno() == EAGAIN
                     ? (ps_error_set(error, "the peer is not connected"), PS_UNREACHABLE)
                     : fail_with_cause(error, "send");
    zmq_msg_close(&message);
    return status;
}

int ps_socket_say(ps_socket *socket, int client, int kind, int64_t number,
                  const ps_span sections[PS_SECTIONS], ps_error *error)
{
    PS_SCOPED(ps_packet) *packet = NULL;
    PS_TRY(ps_packet_create(&packet, kind, number, error));
    for (int i = 0; sections && i < PS_SECTIONS; i++)
        ps_packet_refer(packet, i, sections[i]);
    return ps_socket_send(socket, client, packet, PS_ALL_SECTIONS, error);
}

bool ps_socket_may_have_dropped(ps_socket *socket)
{
    /* ZeroMQ tells of a topic's first subscriber with a 1, and of its last leaving with a 0. */
    for (uint8_t news = UINT8_MAX; zmq_recv(socket->handle, &news, 1, ZMQ_DONTWAIT) >= 0;
         news = UINT8_MAX)
        socket->topics += (news == 1) - (news == 0);
    return socket->dropped &= socket->topics > 0;
}

int ps_socket_publish(ps_socket *socket, ps_span text, ps_error *error)
{
    /* The first try fails if some queue is full, and the second leaves that one out. */
    if (!ps_socket_may_have_dropped(socket) && set(socket, ZMQ_XPUB_NODROP, 1) &&
        zmq_send(socket->handle, text.data, text.size, ZMQ_DONTWAIT) >= 0)
        return PS_OK;
    socket->dropped = true;
    return set(socket, ZMQ_XPUB_NODROP, 0) &&
                   zmq_send(socket->handle, text.data, text.size, ZMQ_DONTWAIT) >= 0
               ? PS_OK
               : fail_with_cause(error, "publish");
}

static int check_admission(ps_socket *socket, ps_error *error)
{
    const char *address = socket->hub->address;
    uint16_t event; /* the start of the first of two parts */
    while (socket->monitor && zmq_recv(socket->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0 &&
           zmq_recv(socket->monitor, NULL, 0, ZMQ_DONTWAIT) >= 0) {
        if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
            stop_monitoring(socket);
        else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
            return PS_FAIL(error,
                           "%s refused this host's key, which is not among its pipeline.clients",
                           address);
        else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL ||
                 ++socket->failed_handshakes == MAX_FAILED_HANDSHAKES)
            return PS_FAIL(error,
                           "the handshake with %s failed: is pipeline.server_key its public key?",
                           address);
    }
    return PS_OK;
}

static void state_version(ps_socket *socket, zmq_msg_t *sender)
{
    const ps_wire_header header = {PS_WIRE_MAGIC, PS_WIRE_VERSION, UINT16_MAX, 0, 0, 0, {0}};
    if (zmq_msg_send(sender, socket->handle, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0)
        zmq_send(socket->handle, &header, sizeof header, ZMQ_DONTWAIT);
}

int ps_socket_receive(ps_socket *socket, ps_packet **packet, int *client, ps_error *error)
{
    *packet = NULL;
    PS_TRY(check_admission(socket, error));
    const bool serving = socket->role == PS_SERVER;
    zmq_msg_t sender, message;
    zmq_msg_init(&sender);
    zmq_msg_init(&message);
    int status;
    if ((serving && zmq_msg_recv(&sender, socket->handle, ZMQ_DONTWAIT) < 0) ||
        zmq_msg_recv(&message, socket->handle, ZMQ_DONTWAIT) < 0)
        status =
            zmq_errno() == EAGAIN || zmq_errno() == EINTR ? 0 : fail_with_cause(error, "receive");
    else if (zmq_msg_more(&message))
        status = (ps_error_set(error, "a message of several parts did not come from patchstream"),
                  PS_MALFORMED);
    else
        status =
            ps_packet_decode(packet, &message, socket->hub->frame_pool, error) ? PS_MALFORMED : 1;
    while (zmq_msg_more(&message) && zmq_msg_recv(&message, socket->handle, ZMQ_DONTWAIT) >= 0)
        continue;
    int32_t number = 0;
    if (zmq_msg_size(&sender) == IDENTITY_SIZE)
        memcpy(&number, (const uint8_t *)zmq_msg_data(&sender) + 1, sizeof number);
    if (client)
        *client = number;
    if (serving && status == PS_MALFORMED)
        state_version(socket, &sender);
    zmq_msg_close(&sender);
    zmq_msg_close(&message);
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
