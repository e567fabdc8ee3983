/* Packets held by their numbers, from the oldest that is still needed.
 *
 * At the source these are the frames not yet acknowledged, and the free slots are its credits. At
 * a stage that needs order, they are the frames that overtook an earlier one. */
#ifndef PS_TRANSPORT_WINDOW_H
#define PS_TRANSPORT_WINDOW_H

#include "transport/packet.h"

enum { PS_MAX_WINDOW = 512 };

/* Zero-initialise it. */
typedef struct {
    int64_t oldest;
    ps_packet *slots[PS_MAX_WINDOW];
} ps_window;

/* Takes the packet, even on failure. One that was seen before, having been sent again, is dropped.
 */
int ps_window_put(ps_window *window, ps_packet *packet, ps_error *error);

/* Lends a packet; NULL if it is not held. */
ps_packet *ps_window_peek(const ps_window *window, int64_t number);

/* Gives up the oldest packet and moves on; NULL if it has not come. */
ps_packet *ps_window_take(ps_window *window);
void ps_window_clear(ps_window *window);

#endif
