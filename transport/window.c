#include "transport/window.h"

int ps_window_put(ps_window *window, ps_packet *packet, ps_error *error)
{
    const int64_t number = ps_packet_number(packet), ahead = number - window->oldest;
    if (ahead >= 0 && ahead < PS_MAX_WINDOW && !ps_window_peek(window, number))
        window->slots[number % PS_MAX_WINDOW] = packet;
    else
        ps_packet_destroy(packet);
    if (ahead >= PS_MAX_WINDOW)
        return PS_FAIL(error, "frame %lld came while frame %lld was awaited", (long long)number,
                       (long long)window->oldest);
    return PS_OK;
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
