/* ZeroMQ sockets that carry packets. Queues are unbounded: credits (window.h) bound them. */
#ifndef PS_TRANSPORT_SOCKET_H
#define PS_TRANSPORT_SOCKET_H

#include "transport/packet.h"

typedef struct ps_hub ps_hub;
typedef struct ps_socket ps_socket;

typedef enum {
    PS_INBOX,  /* bound; takes from every sender */
    PS_OUTBOX, /* connected to an inbox */
    PS_DEALER, /* bound; deals packets among its takers */
    PS_TAKER,
    PS_SERVER, /* bound; talks with numbered clients */
    PS_CLIENT,
} ps_socket_role;

/* An address is ipc://FOLDER, where endpoint n is a socket file named n, or tcp://127.0.0.1:PORT,
 * where it is port PORT + n. Nothing is encrypted, so other hosts are refused. */
int ps_address_check(const char *address, ps_error *error);

/* One for each process, made after any fork. The address is borrowed. */
int ps_hub_create(ps_hub **hub, const char *address, ps_error *error);

/* Closes its sockets and removes their files. With `flush`, unsent packets get a moment first. */
void ps_hub_destroy(ps_hub *hub, bool flush);

/* The hub owns the socket. `client` is the number of a PS_CLIENT, below 65536. */
int ps_socket_open(ps_socket **socket, ps_hub *hub, ps_socket_role role, int endpoint, int client,
                   ps_error *error);

/* Sends the sections in `mask`, and keeps the packet. Never waits: returns 1, or 0 if a dealer has
 * no taker. A server sends to `client`, and drops the packet if that one is gone. */
int ps_socket_send(ps_socket *socket, int client, const ps_packet *packet, unsigned mask,
                   ps_error *error);

/* Sends a packet with no sections. */
int ps_socket_signal(ps_socket *socket, int client, int kind, int64_t number, ps_error *error);

/* Never waits: returns 1 with a packet for the caller to destroy, 0 if there is none, or a failure
 * if it is malformed. A server also learns its sender; for others `client` may be NULL. */
int ps_socket_receive(ps_socket *socket, ps_packet **packet, int *client, ps_error *error);

/* Sleeps until a socket or file is readable, or for `timeout_ms` if that is not negative. NULL
 * sockets and negative files are passed over. */
int ps_wait(ps_socket *const sockets[2], const int files[2], int timeout_ms, ps_error *error);

#endif
