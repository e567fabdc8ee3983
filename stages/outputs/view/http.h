/* A web server for this host's own browser; the only place that uses libmicrohttpd. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "core/file.h"

typedef struct ps_http ps_http;

typedef struct {
    bool posted;
    const char *path;
    ps_span body;
} ps_http_request;

typedef struct {
    const char *type;      /* NULL if there is no such page */
    const char *file_name; /* to save it under, or NULL */
    ps_bytes body;
    int file;   /* if not 0, it is sent in place of the body, and closed */
    bool waits; /* the handler would rather be asked again after ps_http_release */
} ps_http_reply;

#define PS_HTTP_JSON "application/json"
#define PS_HTTP_HTML "text/html; charset=utf-8"

/* A failure's message is sent as text, for the page to show. */
typedef int ps_http_handler(void *context, const ps_http_request *request, ps_http_reply *reply,
                            ps_error *error);

/* Takes the value, which is NULL if making it failed. */
int ps_http_put_json(ps_http_reply *reply, json_t *value, ps_error *error);

/* Answers for the built-in scripts and style sheets, and for / with the page of this name. */
int ps_http_put_asset(ps_http_reply *reply, const char *path, const char *page);

/* The rest of a path that starts so, or NULL. */
static inline const char *ps_http_after(const char *path, const char *start)
{
    return strncmp(path, start, strlen(start)) ? NULL : path + strlen(start);
}

enum { PS_HTTP_SECRET_LENGTH = 32 };

/* The page is at http://127.0.0.1:PORT/SECRET/, and the handler's paths are what follows the
 * secret. A cookie would not do, since a browser sends it to every port of the host. */
typedef struct {
    int port;
    char secret[PS_HTTP_SECRET_LENGTH + 1];
} ps_http_address;

/* The value of --view, which is empty for any port. */
int ps_http_parse_port(const char *text, int *port, ps_error *error);

typedef enum {
    PS_HTTP_IN_BACKGROUND, /* one request at a time, on a thread of low priority */
    PS_HTTP_CONCURRENT     /* a thread for each connection, and no reply `waits` */
} ps_http_mode;

/* Listens on loopback. Chooses a free port if the address has 0, and a secret if it has none.
 * Requests that lack the secret, name another host or come from another origin are refused. */
int ps_http_start(ps_http **server, ps_http_address *address, ps_http_mode mode,
                  ps_http_handler *handle, void *context, ps_error *error);

/* Lets the requests that wait be answered, and lets none wait from now on. Returns whether all of
 * those answers have been sent. */
bool ps_http_release(ps_http *server);
void ps_http_stop(ps_http *server);
