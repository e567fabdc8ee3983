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

enum { PS_HTTP_SECRET_LENGTH = 32 };

/* The page is at http://127.0.0.1:PORT/SECRET/, and the handler's paths are what follows the
 * secret. A cookie would not do, since a browser sends it to every port of the host. */
typedef struct {
    int port;
    char secret[PS_HTTP_SECRET_LENGTH + 1];
} ps_http_address;

/* Listens on loopback. Chooses a free port if the address has 0, and a secret if it has none.
 * Requests that lack the secret, name another host or come from another origin are refused. */
int ps_http_start(ps_http **server, ps_http_address *address, ps_http_handler *handle,
                  void *context, ps_error *error);

/* Lets the requests that wait be answered, and lets none wait from now on. Returns whether all of
 * those answers have been sent. */
bool ps_http_release(ps_http *server);
void ps_http_stop(ps_http *server);
