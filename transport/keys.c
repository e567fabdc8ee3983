/* A key file has lines of `public = KEY` or `secret = KEY`, each key being 40 characters of Z85. */
#include "transport/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "transport/loopback.h"

enum { TEXT_LENGTH = 40, MAX_KEY_FILE_BYTES = 1 << 20 };

static int create(const char *path, mode_t mode, const char *text, ps_error *error)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return PS_FAIL(error, "cannot create %s: %s", path, strerror(errno));
    const bool written = ps_write_all(file, text, strlen(text));
    if (!close(file) && written)
        return PS_OK;
    ps_error_set(error, "cannot write %s: %s", path, strerror(errno));
    unlink(path);
    return PS_FAILED;
}

int ps_keys_generate(ps_key_pair *pair, ps_error *error)
{
    char public_key[TEXT_LENGTH + 1], secret_key[TEXT_LENGTH + 1];
    return zmq_curve_keypair(public_key, secret_key) ||
                   !zmq_z85_decode(pair->public_key, public_key) ||
                   !zmq_z85_decode(pair->secret_key, secret_key)
               ? PS_FAIL(error, "this ZeroMQ was built without CURVE")
               : PS_OK;
}

int ps_keys_make(const char *name, ps_error *error)
{
    char public_key[TEXT_LENGTH + 1], secret_key[TEXT_LENGTH + 1], text[256];
    char secret_path[PS_PATH_SIZE], public_path[PS_PATH_SIZE];
    PS_TRY(ps_path_format(secret_path, error, "%s.key", name));
    PS_TRY(ps_path_format(public_path, error, "%s.pub", name));
    ps_key_pair pair;
    PS_TRY(ps_keys_generate(&pair, error));
    zmq_z85_encode(public_key, pair.public_key, PS_KEY_BYTES);
    zmq_z85_encode(secret_key, pair.secret_key, PS_KEY_BYTES);
    (void)snprintf(text, sizeof text,
                   "# patchstream key, version 1. Keep it on one host.\npublic = %s\nsecret = %s\n",
                   public_key, secret_key);
    PS_TRY(create(secret_path, 0600, text, error));
    (void)snprintf(text, sizeof text, "public = %s\n", public_key);
    const int status = create(public_path, 0666, text, error);
    if (status)
        unlink(secret_path);
    return status;
}

static int parse_keys(char *text, const char *path, const char *label, ps_bytes *keys,
                      ps_error *error)
{
    char *rest;
    text += strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        char name[16], value[TEXT_LENGTH + 2];
        uint8_t key[PS_KEY_BYTES];
        line += strspn(line, " \t");
        if (!*line || *line == '#')
            continue;
        if (sscanf(line, "%15[a-zA-Z] = %41s", name, value) != 2 || strlen(value) != TEXT_LENGTH ||
            !zmq_z85_decode(key, value))
            return PS_FAIL(error, "%s is not a file of keys from `patchstream keys`", path);
        if (!strcasecmp(name, label))
            ps_bytes_append(keys, key, sizeof key);
    }
    return ps_bytes_status(keys, error);
}

static int read_keys(const char *path, const char *label, ps_bytes *keys, ps_error *error)
{
    PS_SCOPED(ps_bytes) text = {0};
    const size_t before = keys->size;
    PS_TRY(ps_file_read(path, MAX_KEY_FILE_BYTES, &text, error));
    PS_TRY(parse_keys((char *)text.data, path, label, keys, error));
    return keys->size > before ? PS_OK : PS_FAIL(error, "%s holds no %s key", path, label);
}

int ps_keys_read_pair(const char *path, ps_key_pair *pair, ps_error *error)
{
    PS_SCOPED(ps_bytes) keys = {0};
    PS_TRY(read_keys(path, "public", &keys, error));
    PS_TRY(read_keys(path, "secret", &keys, error));
    if (keys.size != sizeof *pair)
        return PS_FAIL(error, "%s holds more than one pair of keys", path);
    memcpy(pair, keys.data, sizeof *pair);
    return PS_OK;
}

int ps_keys_read_public(const char *path, ps_bytes *keys, ps_error *error)
{
    if (!ps_is_folder(path))
        return read_keys(path, "public", keys, error);
    PS_SCOPED(ps_path_list) files = {0};
    const size_t before = keys->size;
    PS_TRY(ps_path_list_add_folder(&files, path, error));
    for (int i = 0; i < files.count; i++)
        if (ps_path_ends_in(files.paths[i], "pub"))
            PS_TRY(read_keys(files.paths[i], "public", keys, error));
    return keys->size > before ? PS_OK : PS_FAIL(error, "%s holds no .pub files", path);
}

struct ps_authenticator {
    void *socket;
    const ps_bytes *keys;
    int own_user_port;
    pthread_t thread;
};

/* A request of ZeroMQ's RFC 27 is: version, number, domain, address, identity, mechanism, key. */
static bool answer_request(const ps_authenticator *authenticator)
{
    enum { NUMBER = 1, DOMAIN = 2, KEY = 6, PARTS = 7, PART_SIZE = 64 };
    uint8_t parts[PARTS + 1][PART_SIZE];
    int sizes[PARTS + 1] = {0}, more = 1;
    for (int i = 0; more; i += i < PARTS)
        if ((sizes[i] = zmq_recv(authenticator->socket, parts[i], PART_SIZE, 0)) < 0 ||
            zmq_getsockopt(authenticator->socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more}))
            return false;
    /* The request does not say which connection it is of, so all are looked at. */
    bool known =
        authenticator->own_user_port && ps_loopback_drop_others(authenticator->own_user_port);
    for (size_t at = 0; sizes[KEY] == PS_KEY_BYTES && at < authenticator->keys->size;
         at += PS_KEY_BYTES)
        known |= !memcmp(authenticator->keys->data + at, parts[KEY], PS_KEY_BYTES);
    known &= sizes[DOMAIN] == (int)strlen(PS_ZAP_DOMAIN) &&
             !memcmp(parts[DOMAIN], PS_ZAP_DOMAIN, strlen(PS_ZAP_DOMAIN));
    const ps_span reply[] = {
        {"1.0", 3},
        {parts[NUMBER], sizes[NUMBER] < PART_SIZE ? (size_t)sizes[NUMBER] : PART_SIZE},
        {known ? "200" : "400", 3},
        {"", 0},
        {"", 0},
        {"", 0}};
    for (int i = 0; i < 6; i++)
        if (zmq_send(authenticator->socket, reply[i].data, reply[i].size, i < 5 ? ZMQ_SNDMORE : 0) <
            0)
            return false;
    return true;
}

static void *answer_requests(void *context)
{
    while (answer_request(context) || zmq_errno() == EINTR)
        continue;
    return NULL;
}

int ps_authenticator_start(ps_authenticator **out, void *context, const ps_bytes *keys,
                           int own_user_port, ps_error *error)
{
    ps_authenticator *authenticator = ps_alloc(1, sizeof *authenticator);
    if (!authenticator)
        return PS_NO_MEMORY(error);
    authenticator->keys = keys;
    authenticator->own_user_port = own_user_port;
    if (!(authenticator->socket = zmq_socket(context, ZMQ_REP)) ||
        zmq_bind(authenticator->socket, "inproc://zeromq.zap.01") ||
        pthread_create(&authenticator->thread, NULL, answer_requests, authenticator)) {
        zmq_close(authenticator->socket);
        free(authenticator);
        return PS_FAIL(error, "cannot start to check clients' keys");
    }
    *out = authenticator;
    return PS_OK;
}

void ps_authenticator_stop(ps_authenticator *authenticator)
{
    if (!authenticator)
        return;
    pthread_join(authenticator->thread, NULL);
    zmq_close(authenticator->socket);
    free(authenticator);
}
