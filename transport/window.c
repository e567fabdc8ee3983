#include "transport/window.h"

void ps_window_put(ps_window *window, int64_t number, ps_packet *packet)
{
    if (number >= window->oldest && number - window->oldest < PS_MAX_WINDOW &&
        !ps_window_peek(window, number))
        window->slots[number % PS_MAX_WINDOW] = packet;
    else
        ps_packet_destroy(packet);
}

ps_packet *ps_window_peek(const ps_window *window, int64_t number)
{
    const bool inside = number >= window->oldest && number - window->oldest < PS_MAX_WINDOW;
    return inside ? window->slots[number % PS_MAX_WINDOW] : NULL;
}

ps_packet *ps_window_take(ps_window *window)
{
    ps_packet *packet = ps_window_peek(window, window->oldest);
    if (packet)
        window->slots[window->oldest++ % PS_MAX_WINDOW] = NULL;
    return packet;
}

void ps_window_clear(ps_window *window)
{
    for (int i = 0; i < PS_MAX_WINDOW; i++) {
        ps_packet_destroy(window->slots[i]);
        window->slots[i] = NULL;
    }
}
