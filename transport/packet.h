/* A message between stages: a kind, a number, and numbered sections of bytes.
 *
 * On the wire it is a header (magic, version, kind, number, each section's length) and then the
 * sections, in a single ZeroMQ part: libzmq 4.3.4 aborts if a socket closes halfway through a
 * message of several parts just as its peer goes. A section that lies in the frame pool, which is
 * memory that both processes share, is sent as its place there. */
#pragma once

#include "core/file.h"
#include "transport/wire.h"

#define PS_SECTION_BIT(section) (1u << (section))
#define PS_ALL_SECTIONS (~0u)

typedef struct ps_packet ps_packet;

int ps_packet_create(ps_packet **packet, int kind, int64_t number, ps_error *error);
void ps_packet_destroy(ps_packet *packet);
PS_SCOPE_POINTER(ps_packet, ps_packet_destroy)

int ps_packet_kind(const ps_packet *packet);
int64_t ps_packet_number(const ps_packet *packet);

/* Replaces a section with room for the caller to fill, aligned for any array. */
int ps_packet_reserve(ps_packet *packet, int section, size_t size, void **room, ps_error *error);
int ps_packet_put(ps_packet *packet, int section, const void *data, size_t size, ps_error *error);

/* Makes a section of memory that outlives the packet, such as part of the frame pool. */
void ps_packet_refer(ps_packet *packet, int section, ps_span bytes);

/* The client that a server is to pass it on to, or 0 if it is for the server. */
int ps_packet_addressee(const ps_packet *packet);
void ps_packet_address(ps_packet *packet, int client);
void ps_packet_renumber(ps_packet *packet, int64_t number);

/* Lends a section, which may be empty or unaligned. */
ps_span ps_packet_section(const ps_packet *packet, int section);

/* The same, of a section that must have exactly this size. */
int ps_packet_view(const ps_packet *packet, int section, size_t size, const uint8_t **data,
                   ps_error *error);

/* The same, copied into `bytes`, which is aligned for any array. */
int ps_packet_copy(const ps_packet *packet, int section, size_t size, ps_bytes *bytes,
                   ps_error *error);

struct zmq_msg_t;

/* Fills an uninitialised message with the sections in `mask`. */
int ps_packet_encode(const ps_packet *packet, unsigned mask, ps_span frame_pool,
                     struct zmq_msg_t *message, ps_error *error);

/* Checks a message, and moves it into a new packet. */
int ps_packet_decode(ps_packet **packet, struct zmq_msg_t *message, ps_span frame_pool,
                     ps_error *error);
