/* CURVE keys in files, and the check of a client's key. */
#pragma once

#include "core/file.h"

enum { PS_KEY_BYTES = 32 };

typedef struct {
    uint8_t public_key[PS_KEY_BYTES], secret_key[PS_KEY_BYTES];
} ps_key_pair;

/* Unless a server names a domain, ZeroMQ need not have its clients' keys checked. */
#define PS_ZAP_DOMAIN "patchstream"

int ps_keys_generate(ps_key_pair *pair, ps_error *error);

/* Writes NAME.key, which only its owner may read, and NAME.pub. Neither may exist. */
int ps_keys_make(const char *name, ps_error *error);

int ps_keys_read_pair(const char *path, ps_key_pair *pair, ps_error *error);

/* Appends the public keys of a file, or of a folder's .pub files. There must be one. */
int ps_keys_read_public(const char *path, ps_bytes *keys, ps_error *error);

/* Answers a ZeroMQ context's requests for authentication, without which it admits any key. The keys
 * are borrowed. Stop it after the context has been shut down, and before that is ended. */
typedef struct ps_authenticator ps_authenticator;

/* With an `own_user_port` there are no keys, and it admits this user's programs to that port. */
int ps_authenticator_start(ps_authenticator **authenticator, void *context, const ps_bytes *keys,
                           int own_user_port, ps_error *error);
void ps_authenticator_stop(ps_authenticator *authenticator);
