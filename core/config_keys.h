/* The table of keys, private to the config module. */
#ifndef PS_CORE_CONFIG_KEYS_H
#define PS_CORE_CONFIG_KEYS_H

#include <stddef.h>

typedef enum {
    PS_KEY_INTEGER,
    PS_KEY_REAL,
    PS_KEY_SWITCH,
    PS_KEY_CHOICE,
    PS_KEY_TEXT,
    PS_KEY_LIST, /* text with commas, to which further lines of one file add */
} ps_key_type;

typedef struct {
    const char *name;
    size_t offset; /* in ps_config */
    ps_key_type type;
    double low, high;
    const char *choices; /* separated by '|', in the order of their enum */
    const char *initial, *help;
} ps_config_key;

/* Grouped by section; ends with a NULL name. */
extern const ps_config_key ps_config_keys[];

#endif
