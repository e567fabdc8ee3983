/* Where stages meet, and with which keys. */
#pragma once

#include "transport/keys.h"

enum { PS_URL_SIZE = 320 };

/* The address is ipc://FOLDER, where inbox n is a socket file named n; or tcp://HOST:PORT, which
 * has only inbox 0, a server. The paths of keys may be empty, and matter only over TCP. */
typedef struct {
    const char *address;
    const char *key, *server_key, *clients;
    bool serving;
    bool publishing; /* records, to programs that may know nothing of keys */
} ps_endpoint;

bool ps_address_is_tcp(const char *address);

/* Inbox -1 is the address as it is. */
int ps_address_url(const char *address, int inbox, bool binding, char url[PS_URL_SIZE],
                   ps_error *error);

/* The URL at which to bind an inbox. ZeroMQ binds no host name, so this looks it up. */
int ps_address_to_bind(const char *address, int inbox, char url[PS_URL_SIZE], ps_error *error);

/* This host's IPv4 address on the way to a tcp:// address, or 0 if it knows no way there. */
uint32_t ps_address_own_host(const char *address);

static inline bool ps_host_is_loopback(uint32_t host)
{
    return host >> 24 == 127;
}

/* Port 0 is any that is free. */
void ps_host_url(uint32_t host, uint32_t port, char url[PS_URL_SIZE]);

typedef struct {
    bool encrypted;
    int own_user_port; /* of loopback without keys, where only this user is admitted; or 0 */
    ps_key_pair own;
    ps_bytes peers; /* the server's public key, or those of the clients that it admits */
} ps_credentials;

/* Checks the address, and reads the keys. TCP is refused without them, but for publishing on
 * loopback. Release `peers` in any case. */
int ps_endpoint_open(const ps_endpoint *endpoint, ps_credentials *credentials, ps_error *error);

/* The same, keeping nothing. */
int ps_endpoint_check(const ps_endpoint *endpoint, ps_error *error);
