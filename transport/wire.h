/* A packet as ZeroMQ sees it; private to this folder. */
#ifndef PS_TRANSPORT_WIRE_H
#define PS_TRANSPORT_WIRE_H

#include <zmq.h>

#include "transport/packet.h"

#define PS_WIRE_MAGIC "PSTR"

/* Little-endian, with no padding. */
typedef struct {
    char magic[4];
    uint16_t version, kind;
    int64_t number;
    uint32_t lengths[PS_SECTIONS];
} ps_wire_header;

struct ps_packet {
    int kind;
    int64_t number;
    zmq_msg_t sections[PS_SECTIONS];
};

#endif
