#include "transport/packet.h"

#include <string.h>
#include <zmq.h>

struct ps_packet {
    int kind, addressee;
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

void ps_packet_refer(ps_packet *packet, int section, ps_span bytes)
{
    packet->sections[section] = bytes;
}

int ps_packet_addressee(const ps_packet *packet)
{
    return packet->addressee;
}

void ps_packet_address(ps_packet *packet, int client)
{
    packet->addressee = client;
}

void ps_packet_renumber(ps_packet *packet, int64_t number)
{
    packet->number = number;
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

int ps_packet_encode(const ps_packet *packet, unsigned mask, ps_span frame_pool, zmq_msg_t *message,
                     ps_error *error)
{
    ps_wire_header header = {PS_WIRE_MAGIC,
                             PS_WIRE_VERSION,
                             (uint16_t)packet->kind,
                             packet->number,
                             (uint32_t)packet->addressee,
                             0,
                             {0}};
    ps_wire_place places[PS_SECTIONS] = {0};
    size_t size = sizeof header;
    for (int i = 0; i < PS_SECTIONS; i++) {
        const ps_span section = mask >> i & 1 ? packet->sections[i] : (ps_span){0};
        places[i] =
            (ps_wire_place){(uintptr_t)section.data - (uintptr_t)frame_pool.data, section.size};
        const bool pooled = section.size && places[i].offset < frame_pool.size;
        header.pooled |= (uint32_t)pooled << i;
        header.lengths[i] = (uint32_t)(pooled ? sizeof *places : section.size);
        size += pooled ? sizeof *places : section.size;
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
            end = mempcpy(end, header.pooled >> i & 1 ? &places[i] : packet->sections[i].data,
                          header.lengths[i]);
    return PS_OK;
}

int ps_packet_decode(ps_packet **packet, zmq_msg_t *message, ps_span frame_pool, ps_error *error)
{
    const size_t size = zmq_msg_size(message);
    ps_wire_header header = {0};
    memcpy(&header, zmq_msg_data(message), size < sizeof header ? size : sizeof header);
    if (memcmp(header.magic, PS_WIRE_MAGIC, sizeof header.magic) != 0)
        return PS_FAIL(error, "a message did not come from patchstream");
    if (header.version != PS_WIRE_VERSION)
        return PS_FAIL(error, "a peer speaks protocol version %d, and this program %d",
                       header.version, PS_WIRE_VERSION);
    if (size < sizeof header || header.number < 0 || header.addressee > INT32_MAX)
        return PS_FAIL(error, "a message has a damaged header");
    uint64_t stated = sizeof header;
    for (int i = 0; i < PS_SECTIONS; i++)
        stated += header.lengths[i];
    if (stated != size)
        return PS_FAIL(error, "a message does not have the lengths that its header states");
    ps_wire_place places[PS_SECTIONS] = {0};
    const uint8_t *next = (const uint8_t *)zmq_msg_data(message) + sizeof header;
    for (int i = 0; i < PS_SECTIONS; next += header.lengths[i++]) {
        if (!(header.pooled >> i & 1))
            continue;
        if (header.lengths[i] == sizeof *places)
            memcpy(&places[i], next, sizeof *places);
        if (!places[i].size || places[i].offset >= frame_pool.size ||
            places[i].size > frame_pool.size - places[i].offset)
            return PS_FAIL(error, "a message refers to memory that is not shared");
    }
    PS_TRY(ps_packet_create(packet, header.kind, header.number, error));
    (*packet)->addressee = (int)header.addressee;
    zmq_msg_move(&(*packet)->received, message);
    next = (const uint8_t *)zmq_msg_data(&(*packet)->received) + sizeof header;
    for (int i = 0; i < PS_SECTIONS; next += header.lengths[i++])
        (*packet)->sections[i] =
            places[i].size
                ? (ps_span){(const uint8_t *)frame_pool.data + places[i].offset, places[i].size}
                : (ps_span){next, header.lengths[i]};
    return PS_OK;
}
