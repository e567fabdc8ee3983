#include "transport/packet.h"

#include <string.h>

#include "transport/wire.h"

int ps_packet_create(ps_packet **out, int kind, int64_t number, ps_error *error)
{
    ps_packet *packet = ps_alloc(1, sizeof *packet);
    if (!packet)
        return PS_NO_MEMORY(error);
    packet->kind = kind;
    packet->number = number;
    for (int i = 0; i < PS_SECTIONS; i++)
        zmq_msg_init(&packet->sections[i]);
    *out = packet;
    return PS_OK;
}

void ps_packet_destroy(ps_packet *packet)
{
    for (int i = 0; packet && i < PS_SECTIONS; i++)
        zmq_msg_close(&packet->sections[i]);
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
    /* The receiver would drop the link, and the sender would not be told. */
    if (size > PS_MAX_SECTION_BYTES)
        return PS_FAIL(error, "a message of %zu bytes passes the limit of %d", size,
                       PS_MAX_SECTION_BYTES);
    zmq_msg_t *part = &packet->sections[section];
    zmq_msg_close(part);
    if (zmq_msg_init_size(part, size)) {
        zmq_msg_init(part);
        return PS_NO_MEMORY(error);
    }
    *room = zmq_msg_data(part);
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
    zmq_msg_t *part = (zmq_msg_t *)&packet->sections[section]; /* zmq_msg_data changes nothing */
    return (ps_span){zmq_msg_data(part), zmq_msg_size(part)};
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
