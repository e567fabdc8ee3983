/* Keeps the machine's other users away from a TCP port on loopback. */
#pragma once

#include <stdbool.h>

/* Ends each connection that this process has accepted on the port, unless its other end is known
 * to be this user's or root's. Returns whether it could look at them all. */
bool ps_loopback_drop_others(int port);
