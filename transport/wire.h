/* A packet as it travels. */
#pragma once

#include <stdint.h>

enum { PS_WIRE_VERSION = 11, PS_SECTIONS = 32, PS_MAX_MESSAGE_BYTES = 1 << 30 };

#define PS_WIRE_MAGIC "PSTR"

/* Little-endian, with no padding. */
typedef struct {
    char magic[4];
    uint16_t version, kind;
    int64_t number;
    uint32_t addressee, pooled; /* the sections, as bits, whose body is a ps_wire_place */
    uint32_t lengths[PS_SECTIONS];
} ps_wire_header;

typedef struct {
    uint64_t offset, size;
} ps_wire_place;
