/* The header of a NumPy array's file. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { PS_NPY_HEADER_SIZE = 320 };

/* `type` is as Python writes it. The shape is `rows`, and then the text of any further lengths. */
static inline void ps_npy_header(char header[PS_NPY_HEADER_SIZE], const char *type, int64_t rows,
                                 const char *further)
{
    enum { PREAMBLE = 10, ROOM = PS_NPY_HEADER_SIZE - PREAMBLE };
    memcpy(mempcpy(header, "\x93NUMPY\1\0", 8), &(uint16_t){ROOM}, 2);
    const int length = snprintf(header + PREAMBLE, ROOM,
                                "{'descr': %s, 'fortran_order': False, 'shape': (%lld,%s), }", type,
                                (long long)rows, further);
    memset(header + PREAMBLE + length, ' ', (size_t)(ROOM - length));
    header[PS_NPY_HEADER_SIZE - 1] = '\n';
}
