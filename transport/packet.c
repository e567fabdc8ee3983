#include "transport/packet.h"

#include <string.h>

#include "transport/wire.h"

struct ps_packet {
    int kind;
    int64_t number;
    zmq_msg_t received;
    ps_span sections[PS_SECTIONS]; /* each in `received`, or in its own memory */
    void *owned[PS_SECTIONS];
};

int ps_packet_create(ps_packet **out, int kind, int64_t number, ps_error *error)
{
    ps_packet *packet = ps_alloc(1, sizeof *packet);
    if (!packet)
        return PS_NO_MEMORY(error);
    packet->kind = kind;
    packet->number = number;
    zmq_msg_init(&packet->received);
    *out = packet;
    return PS_OK;
}

void ps_packet_destroy(ps_packet *packet)
{
    if (!packet)
        return;
    for (int i = 0; i < PS_SECTIONS; i++)
        free(packet->owned[i]);
    zmq_msg_close(&packet->received);
    free(packet);
}

int ps_packet_kind(const ps_packet *packet)
{
    return packet->kind;
}

int64_t ps_packet_number(const ps_packet *packet)
{
    return packet->number;
}

int ps_packet_reserve(ps_packet *packet, int section, size_t size, void **room, ps_error *error)
{
    if (!(*room = malloc(size + 1)))
        return PS_NO_MEMORY(error);
    free(packet->owned[section]);
    packet->owned[section] = *room;
    packet->sections[section] = (ps_span){*room, size};
    return PS_OK;
}

int ps_packet_put(ps_packet *packet, int section, const void *data, size_t size, ps_error *error)
{
    void *room;
    PS_TRY(ps_packet_reserve(packet, section, size, &room, error));
    if (size)
        memcpy(room, data, size);
    return PS_OK;
}

ps_span ps_packet_section(const ps_packet *packet, int section)
{
    return packet->sections[section];
}

int ps_packet_view(const ps_packet *packet, int section, size_t size, const uint8_t **data,
                   ps_error *error)
{
    const ps_span span = ps_packet_section(packet, section);
    if (span.size != size)
        return PS_FAIL(
            error,
            "section %d of a message has %zu bytes, not %zu; do all stages have the same options?",
            section, span.size, size);
    *data = span.data;
    return PS_OK;
}

int ps_packet_copy(const ps_packet *packet, int section, size_t size, ps_bytes *bytes,
                   ps_error *error)
{
    const uint8_t *data;
    PS_TRY(ps_packet_view(packet, section, size, &data, error));
    bytes->size = 0;
    ps_bytes_append(bytes, data, size);
    return ps_bytes_status(bytes, error);
}

int ps_packet_encode(const ps_packet *packet, unsigned mask, zmq_msg_t *message, ps_error *error)
{
    ps_wire_header header = {
        PS_WIRE_MAGIC, PS_WIRE_VERSION, (uint16_t)packet->kind, packet->number, {0}};
    size_t size = sizeof header;
    for (int i = 0; i < PS_SECTIONS; i++)
        if (mask >> i & 1) {
            header.lengths[i] = (uint32_t)packet->sections[i].size;
            size += packet->sections[i].size;
        }
    /* The receiver would drop the link, and the sender would not be told. */
    if (size > PS_MAX_MESSAGE_BYTES)
        return PS_FAIL(error, "a message of %zu bytes passes the limit of %d", size,
                       PS_MAX_MESSAGE_BYTES);
    if (zmq_msg_init_size(message, size))
        return PS_NO_MEMORY(error);
    void *end = mempcpy(zmq_msg_data(message), &header, sizeof header);
    for (int i = 0; i < PS_SECTIONS; i++)
        if (header.lengths[i])
            end = mempcpy(end, packet->sections[i].data, header.lengths[i]);
    return PS_OK;
}

int ps_packet_decode(ps_packet **packet, zmq_msg_t *message, ps_error *error)
{
    const size_t size = zmq_msg_size(message);
    ps_wire_header header = {0};
    memcpy(&header, zmq_msg_data(message), size < sizeof header ? size : sizeof header);
    if (memcmp(header.magic, PS_WIRE_MAGIC, sizeof header.magic) != 0)
        return PS_FAIL(error, "a message did not come from patchstream");
    if (header.version != PS_WIRE_VERSION)
        return PS_FAIL(error, "a peer speaks protocol version %d, and this program %d",
                       header.version, PS_WIRE_VERSION);
    if (size < sizeof header || header.number < 0)
        return PS_FAIL(error, "a message has a damaged header");
    uint64_t stated = sizeof header;
    for (int i = 0; i < PS_SECTIONS; i++)
        stated += header.lengths[i];
    if (stated != size)
        return PS_FAIL(error, "a message does not have the lengths that its header states");
    PS_TRY(ps_packet_create(packet, header.kind, header.number, error));
    zmq_msg_move(&(*packet)->received, message);
    const uint8_t *next = (const uint8_t *)zmq_msg_data(&(*packet)->received) + sizeof header;
    for (int i = 0; i < PS_SECTIONS; next += header.lengths[i++])
        (*packet)->sections[i] = (ps_span){next, header.lengths[i]};
    return PS_OK;
}
