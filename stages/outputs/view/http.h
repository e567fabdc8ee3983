/* A web server for this host's own browser; the only place that uses libmicrohttpd. */
#pragma once

#include "core/memory.h"

typedef struct ps_http ps_http;

typedef struct {
    const char *type;      /* NULL if there is no such page */
    const char *file_name; /* to save it under, or NULL */
    ps_bytes body;
    bool waits; /* the handler would rather be asked again after ps_http_release */
} ps_http_reply;

/* Called on the server's thread, one request at a time. */
typedef void ps_http_handler(void *context, bool posted, const char *path, ps_http_reply *reply);

/* Listens on loopback, at any free port if `*port` is 0, and sets that. Requests that name another
 * host or come from another origin are refused. */
int ps_http_start(ps_http **server, int *port, ps_http_handler *handle, void *context,
                  ps_error *error);

/* Lets the requests that wait be answered, and lets none wait from now on. Returns whether all of
 * those answers have been sent. */
bool ps_http_release(ps_http *server);
void ps_http_stop(ps_http *server);
