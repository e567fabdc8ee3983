/* Reads and writes settings by a table of keys. Each module defines the struct of its own settings,
 * in which a choice is an int that holds an enum; api/config.c has the table. */
#pragma once

#include "core/memory.h"

enum { PS_TEXT_SIZE = 2048, PS_MAX_CONFIG_BYTES = 1 << 20 };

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
    size_t offset; /* in the struct of values */
    ps_key_type type;
    double low, high;
    const char *choices; /* separated by '|', in the order of their enum */
    const char *initial, *help;
} ps_key;

/* The keys are grouped by section, and end with a NULL name. */
typedef struct {
    const ps_key *keys;
    void *values;
} ps_settings;

void ps_settings_reset(ps_settings settings);

/* Sets "section.key". Names and choices may be in any letter case. */
int ps_settings_set(ps_settings settings, const char *name, const char *value, ps_error *error);

/* Applies INI text, in which a first `preset = NAME` applies that preset. `origin` names the text
 * in errors, with the line. */
int ps_settings_parse(ps_settings settings, const char *text, size_t size, const char *origin,
                      ps_error *error);

/* Applies the preset of that name, or else the file. */
int ps_settings_load(ps_settings settings, const char *file_or_preset, ps_error *error);

/* Appends INI text that sets every key to just what it is, each under its description. */
void ps_settings_write(ps_settings settings, ps_bytes *text);

/* Whole-string conversions that refuse what is outside [low, high]. */
bool ps_parse_integer(const char *text, long long low, long long high, long long *value);
bool ps_parse_real(const char *text, double low, double high, double *value);
