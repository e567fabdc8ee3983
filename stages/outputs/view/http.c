#include "stages/outputs/view/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/assets.h"
#include "core/basics.h"
#include "core/settings.h"

enum { MAX_CONNECTIONS = 32, IDLE_SECONDS = 20, NICENESS = 10, MAX_BODY_BYTES = 16 << 20 };

/* A browser opens only six connections to a server, for all its windows. */
enum { MAX_WAITING = 4 };

struct ps_http {
    struct MHD_Daemon *daemon;
    ps_http_handler *handle;
    void *context;
    ps_http_address address;
    ps_http_mode mode;
    pthread_mutex_t lock;                        /* of the rest */
    struct MHD_Connection *waiting[MAX_WAITING]; /* a ring */
    unsigned waits;                              /* so far */
    int unanswered;                              /* requests that wait, or have waited */
    bool released;
};

/* What is kept while a request is under way. */
typedef struct {
    ps_bytes body;
    bool waited;
} exchange;

static void resume(struct MHD_Connection **connection)
{
    if (*connection)
        MHD_resume_connection(*connection);
    *connection = NULL;
}

/* Returns whether the request now waits. One whose client has left cannot be told from the others,
 * so the oldest makes room. */
static bool suspend(ps_http *server, struct MHD_Connection *connection)
{
    pthread_mutex_lock(&server->lock);
    const bool waits = !server->released;
    if (waits) {
        struct MHD_Connection **place = &server->waiting[server->waits++ % MAX_WAITING];
        resume(place);
        MHD_suspend_connection(*place = connection);
        server->unanswered++;
    }
    pthread_mutex_unlock(&server->lock);
    return waits;
}

bool ps_http_release(ps_http *server)
{
    pthread_mutex_lock(&server->lock);
    server->released = true;
    for (int i = 0; i < MAX_WAITING; i++)
        resume(&server->waiting[i]);
    const bool sent = !server->unanswered;
    pthread_mutex_unlock(&server->lock);
    return sent;
}

static void on_completion(void *context, struct MHD_Connection *connection, void **mark,
                          enum MHD_RequestTerminationCode why)
{
    (void)connection, (void)why;
    ps_http *server = context;
    exchange *own = *mark;
    if (!own)
        return;
    pthread_mutex_lock(&server->lock);
    server->unanswered -= own->waited;
    pthread_mutex_unlock(&server->lock);
    ps_bytes_free(&own->body);
    free(own);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Any web page can send requests to loopback, and under a name of its own that it has pointed there
 * can read the answers. The port is not checked, so that a tunnel may change it. */
static bool is_from_here(struct MHD_Connection *connection, const char *path)
{
    const char *host = header(connection, "Host"), *origin = header(connection, "Origin"),
               *site = header(connection, "Sec-Fetch-Site"),
               *destination = header(connection, "Sec-Fetch-Dest");
    if (!host || strcspn(host, ":") != strlen("localhost") ||
        (strncasecmp(host, "localhost", strlen("localhost")) != 0 &&
         strncmp(host, "127.0.0.1", strlen("127.0.0.1")) != 0))
        return false;
    if (origin && (strncmp(origin, "http://", strlen("http://")) != 0 ||
                   strcasecmp(origin + strlen("http://"), host) != 0))
        return false;
    const bool followed_a_link =
        !strcmp(path, "/") && destination && !strcmp(destination, "document");
    return !site || !strcmp(site, "same-origin") || !strcmp(site, "none") || followed_a_link;
}

/* The path after the secret, or NULL. The time taken does not tell how much of a guess was right.
 */
static const char *after_secret(const ps_http *server, const char *path)
{
    if (strnlen(path, PS_HTTP_SECRET_LENGTH + 2) < PS_HTTP_SECRET_LENGTH + 2)
        return NULL;
    const char *rest = path + 1 + PS_HTTP_SECRET_LENGTH;
    int differs = *path != '/' || *rest != '/';
    for (int i = 0; i < PS_HTTP_SECRET_LENGTH; i++)
        differs |= path[1 + i] ^ server->address.secret[i];
    return differs ? NULL : rest;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, unsigned status,
                                  ps_http_reply *reply)
{
    char disposition[128];
    (void)snprintf(disposition, sizeof disposition, "attachment; filename=\"%s\"",
                   reply->file_name ? reply->file_name : "");
    const char *const headers[][2] = {
        {"Content-Type", reply->type},
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy",
         "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'"},
        {"Content-Disposition", reply->file_name ? disposition : "inline"},
    };
    struct MHD_Response *response =
        reply->file
            ? MHD_create_response_from_fd64((uint64_t)lseek(reply->file, 0, SEEK_END), reply->file)
            : MHD_create_response_from_buffer(reply->body.size, reply->body.data,
                                              MHD_RESPMEM_MUST_COPY);
    ps_bytes_free(&reply->body);
    if (!response && reply->file)
        close(reply->file);
    if (!response)
        return MHD_NO;
    bool ready = true;
    for (int i = 0; i < PS_COUNT(headers); i++)
        ready &= MHD_add_response_header(response, headers[i][0], headers[i][1]) == MHD_YES;
    const enum MHD_Result result =
        ready ? MHD_queue_response(connection, status, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static unsigned handle(ps_http *server, const ps_http_request *request, ps_http_reply *reply,
                       ps_error *error)
{
    if (server->mode == PS_HTTP_IN_BACKGROUND)
        (void)setpriority(PRIO_PROCESS, 0, NICENESS); /* of this thread alone */
    int status = server->handle(server->context, request, reply, error);
    if (!status)
        status = ps_bytes_status(&reply->body, error);
    if (!status && !reply->type)
        ps_error_set(error, "there is no such page");
    return status == PS_USAGE ? MHD_HTTP_BAD_REQUEST
           : status           ? MHD_HTTP_INTERNAL_SERVER_ERROR
           : reply->type      ? MHD_HTTP_OK
                              : MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **mark)
{
    (void)version;
    ps_http *server = context;
    exchange *own = *mark;
    /* An answer before the whole request is in would close the connection. */
    if (!own)
        return (*mark = ps_alloc(1, sizeof *own)) ? MHD_YES : MHD_NO;
    path = after_secret(server, path);
    const bool allowed = path && is_from_here(connection, path), posted = !strcmp(method, "POST");
    if (*upload_size) {
        own->body.failed |= !allowed || own->body.size + *upload_size > MAX_BODY_BYTES;
        ps_bytes_append(&own->body, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    ps_http_reply reply = {0};
    ps_error error = {0};
    const ps_http_request request = {posted, path, {own->body.data, own->body.size}};
    const unsigned status = !allowed ? MHD_HTTP_FORBIDDEN
                            : !posted && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0
                                ? MHD_HTTP_METHOD_NOT_ALLOWED
                            : own->body.failed ? MHD_HTTP_CONTENT_TOO_LARGE
                                               : handle(server, &request, &reply, &error);
    if (reply.waits && !own->waited && (own->waited = suspend(server, connection))) {
        ps_bytes_free(&reply.body);
        return MHD_YES;
    }
    if (status != MHD_HTTP_OK) {
        ps_bytes_free(&reply.body);
        reply = (ps_http_reply){.type = "text/plain; charset=utf-8"};
        ps_bytes_printf(&reply.body, "%s%s\n",
                        *error.message ? error.message : MHD_get_reason_phrase_for(status),
                        path ? ""
                             : ": open the whole address that patchstream printed when it started");
    }
    return send_reply(connection, status, &reply);
}

int ps_http_put_json(ps_http_reply *reply, json_t *value, ps_error *error)
{
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(value);
    if (!text)
        return PS_NO_MEMORY(error);
    reply->type = PS_HTTP_JSON;
    ps_bytes_puts(&reply->body, text);
    free(text);
    return PS_OK;
}

int ps_http_put_asset(ps_http_reply *reply, const char *path, const char *page)
{
    const bool is_page = !strcmp(path, "/");
    const char *type = is_page                        ? PS_HTTP_HTML
                       : ps_path_ends_in(path, "js")  ? "text/javascript"
                       : ps_path_ends_in(path, "css") ? "text/css"
                                                      : NULL;
    char name[32];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(path + 1, "."), path + 1);
    const ps_asset *asset = type ? ps_asset_find(ps_view_assets, is_page ? page : name) : NULL;
    if (asset) {
        reply->type = type;
        ps_bytes_append(&reply->body, asset->data, asset->size);
    }
    return PS_OK;
}

int ps_http_parse_port(const char *text, int *port, ps_error *error)
{
    long long number = 0;
    if (*text && !ps_parse_integer(text, 0, 65535, &number))
        return PS_REFUSE(error, "--view takes a port, not '%s'", text);
    *port = (int)number;
    return PS_OK;
}

static int make_secret(char secret[PS_HTTP_SECRET_LENGTH + 1], ps_error *error)
{
    uint8_t bytes[PS_HTTP_SECRET_LENGTH / 2];
    if (getentropy(bytes, sizeof bytes))
        return PS_FAIL(error, "cannot make a secret for the page: %s", strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        (void)snprintf(secret + 2 * i, 3, "%02x", bytes[i]);
    return PS_OK;
}

int ps_http_start(ps_http **out, ps_http_address *page, ps_http_mode mode, ps_http_handler *handler,
                  void *context, ps_error *error)
{
    if (!*page->secret)
        PS_TRY(make_secret(page->secret, error));
    struct sockaddr_in address = {
        .sin_family = AF_INET, htons((uint16_t)page->port), {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    ps_http *server = ps_alloc(1, sizeof *server);
    if (server)
        *server = (ps_http){NULL, handler, context, *page, mode, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!server || listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (void *)&address, sizeof address) || listen(listener, MAX_CONNECTIONS) ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) ||
        !(server->daemon = MHD_start_daemon(
              MHD_USE_AUTO_INTERNAL_THREAD |
                  (mode == PS_HTTP_CONCURRENT ? MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC
                                              : MHD_ALLOW_SUSPEND_RESUME),
              0, NULL, NULL, on_request, server, MHD_OPTION_NOTIFY_COMPLETED, on_completion, server,
              MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
              (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
              MHD_OPTION_END))) {
        ps_error_set(error, "cannot serve the page on port %d: %s", page->port, strerror(errno));
        if (listener >= 0)
            close(listener);
        free(server);
        return PS_FAILED;
    }
    page->port = ntohs(address.sin_port);
    *out = server;
    return PS_OK;
}

void ps_http_stop(ps_http *server)
{
    if (!server)
        return;
    (void)ps_http_release(server);
    MHD_stop_daemon(server->daemon);
    free(server);
}
