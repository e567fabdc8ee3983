/* A radix sort, a byte at a time. */
#include "core/sort.h"

#include <string.h>

/* The bits of a positive float rise with its value, and those of a negative one fall. */
static unsigned falling_digit(float merit, int shift)
{
    uint32_t bits;
    memcpy(&bits, &merit, sizeof bits);
    return (bits >> 31 ? bits : bits ^ INT32_MAX) >> shift & 255;
}

void ps_sort_by_merit(ps_ranked *items, size_t count)
{
    ps_ranked *from = items, *to = items + count;
    for (int shift = 0; shift < 32; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[falling_digit(from[i].merit, shift) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[falling_digit(from[i].merit, shift)]++] = from[i];
        ps_ranked *sorted = to;
        to = from;
        from = sorted;
    }
}
