#include "core/settings.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <ini.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/assets.h"
#include "core/basics.h"
#include "core/file.h"

enum { NAME_SIZE = 96 };

bool ps_parse_integer(const char *text, long long low, long long high, long long *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return !errno && end != text && !*end && *value >= low && *value <= high;
}

bool ps_parse_real(const char *text, double low, double high, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && *value >= low && *value <= high;
}

/* Levenshtein's distance, over the first NAME_SIZE letters of `b`. */
static int edit_distance(const char *a, const char *b)
{
    const int length = (int)strnlen(b, NAME_SIZE);
    int row[NAME_SIZE + 1] = {0};
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            const int replaced = diagonal + (*a != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = PS_MIN(replaced, PS_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static int find_key(ps_settings settings, const char *name, const ps_key **found, ps_error *error)
{
    const ps_key *nearest = settings.keys;
    for (const ps_key *key = settings.keys; key->name; key++)
        if (!strcasecmp(key->name, name)) {
            *found = key;
            return PS_OK;
        }
    for (const ps_key *key = settings.keys; key->name; key++)
        if (edit_distance(key->name, name) < edit_distance(nearest->name, name))
            nearest = key;
    return PS_REFUSE(error, "unknown config key '%s' (the nearest is '%s')", name, nearest->name);
}

/* The start of choice `index`, or NULL past the last. */
static const char *choice_at(const char *choices, int index, int *length)
{
    for (; index > 0; index--) {
        if (!(choices = strchr(choices, '|')))
            return NULL;
        choices++;
    }
    *length = (int)strcspn(choices, "|");
    return choices;
}

static int set_choice(void *member, const ps_key *key, const char *value, ps_error *error)
{
    const char *choice;
    for (int index = 0, length; (choice = choice_at(key->choices, index, &length)); index++) {
        if (strncasecmp(choice, value, (size_t)length) != 0 || value[length])
            continue;
        if (key->type == PS_KEY_SWITCH)
            *(bool *)member = index % 2;
        else
            *(int *)member = index;
        return PS_OK;
    }
    return PS_REFUSE(error, "%s must be one of %s, not '%s'", key->name, key->choices, value);
}

static int set_value(ps_settings settings, const ps_key *key, const char *value, bool append,
                     ps_error *error)
{
    void *member = (char *)settings.values + key->offset;
    long long integer;
    double real;
    switch (key->type) {
    case PS_KEY_INTEGER:
        if (!ps_parse_integer(value, (long long)key->low, (long long)key->high, &integer))
            return PS_REFUSE(error, "%s must be a whole number from %.0f to %.0f, not '%s'",
                             key->name, key->low, key->high, value);
        *(int *)member = (int)integer;
        return PS_OK;
    case PS_KEY_REAL:
        if (!ps_parse_real(value, key->low, key->high, &real))
            return PS_REFUSE(error, "%s must be a number from %g to %g, not '%s'", key->name,
                             key->low, key->high, value);
        *(float *)member = (float)real;
        return PS_OK;
    case PS_KEY_SWITCH:
    case PS_KEY_CHOICE:
        return set_choice(member, key, value, error);
    default: {
        const size_t used = append ? strlen(member) : 0;
        if (used + strlen(value) + sizeof ", " > PS_TEXT_SIZE)
            return PS_REFUSE(error, "%s is longer than %d bytes", key->name, PS_TEXT_SIZE - 3);
        (void)snprintf((char *)member + used, PS_TEXT_SIZE - used, "%s%s", used ? ", " : "", value);
        return PS_OK;
    }
    }
}

void ps_settings_reset(ps_settings settings)
{
    for (const ps_key *key = settings.keys; key->name; key++) {
        ps_error error;
        const int status = set_value(settings, key, key->initial, false, &error);
        assert(status == PS_OK);
        (void)status;
    }
}

int ps_settings_set(ps_settings settings, const char *name, const char *value, ps_error *error)
{
    const ps_key *key;
    PS_TRY(find_key(settings, name, &key, error));
    return set_value(settings, key, value, false, error);
}

typedef struct {
    ps_settings settings;
    const char *next, *end;
    int line, status;
    char
        value[PS_TEXT_SIZE + 1]; /* of the current line, cut off where it is too long for any key */
    uint64_t lists_begun;        /* a bit for each list, as list_bit gives it */
    ps_error *error;
} ini_reading;

/* 0 for a key that is no list. */
static uint64_t list_bit(const ps_key *keys, const ps_key *key)
{
    uint64_t bit = key->type == PS_KEY_LIST;
    for (; keys < key; keys++)
        bit <<= keys->type == PS_KEY_LIST;
    return bit;
}

/* A no-break space, as pasting from a web page leaves, is a blank too. */
static const char *skip_blanks(const char *c, const char *end)
{
    while (c < end && (isblank((unsigned char)*c) || (end - c >= 2 && !memcmp(c, "\xc2\xa0", 2))))
        c += *c == '\xc2' ? 2 : 1;
    return c;
}

static bool is_blank_or_comment(const char *c, const char *end)
{
    const char *next = skip_blanks(c, end);
    return next == end || (next > c && (*next == '#' || *next == ';'));
}

/* Copies as much as fits up to a comment, with one space for each run of blanks. */
static void copy_words(const char *c, const char *end, char *words, size_t size)
{
    size_t length = 0;
    while (!is_blank_or_comment(c, end) && length + 1 < size) {
        const char *next = skip_blanks(c, end);
        if (next == c)
            words[length++] = *c++;
        else if ((c = next, length))
            words[length++] = ' ';
    }
    words[length] = 0;
}

/* Between quotes all is taken as it stands, but for the \xHH of $'...'. */
static void read_value(const char *from, const char *end, char *value, size_t size)
{
    const char *c = skip_blanks(from, end);
    const bool escapes = end - c >= 2 && !memcmp(c, "$'", 2);
    const char *open = c + escapes,
               *close = open < end && (*open == '"' || *open == '\'') ? open + 1 : end;
    while (close < end && !(*close == *open && is_blank_or_comment(close + 1, end)))
        close++;
    if (close == end) {
        copy_words(from, end, value, size);
        return;
    }
    size_t length = 0;
    for (c = open + 1; c < close && length + 1 < size;) {
        const bool escaped = escapes && close - c >= 4 && !memcmp(c, "\\x", 2) &&
                             isxdigit((unsigned char)c[2]) && isxdigit((unsigned char)c[3]);
        value[length++] = (char)(escaped ? strtol((char[]){c[2], c[3], 0}, NULL, 16) : *c);
        c += escaped ? 4 : 1;
    }
    value[length] = 0;
}

/* Hands inih each line without its indentation, which it would take for a continued value, and
 * without its value, since it knows no quotes and no line of over 200 bytes. */
static char *next_line(char *line, int size, void *context)
{
    ini_reading *reading = context;
    if (reading->status || reading->next == reading->end)
        return NULL;
    reading->line++;
    const char *end = reading->next;
    while (end < reading->end && *end != '\n' && *end != '\r')
        end++;
    const char *start = skip_blanks(reading->next, end), *value = start;
    while (value < end && *value != '=' && *value != ':')
        value++;
    value += value < end;
    copy_words(start, value, line, (size_t)size - 1);
    read_value(value, end, reading->value, sizeof reading->value);
    end += end < reading->end && *end == '\r';
    reading->next = end + (end < reading->end && *end == '\n');
    return line;
}

static int take_entry(void *context, const char *section, const char *name, const char *nothing)
{
    (void)nothing;
    ini_reading *reading = context;
    const char *value = reading->value;
    char full_name[NAME_SIZE];
    section += strspn(section, " \t");
    (void)snprintf(full_name, sizeof full_name, "%.*s%s%s", (int)strcspn(section, " \t"), section,
                   *section ? "." : "", name);
    const ps_key *key;
    if (!strcasecmp(full_name, "preset")) {
        /* Only presets, which we wrote, can be named: so there is no cycle. */
        const ps_asset *preset = ps_asset_find(ps_presets, value);
        reading->status = preset ? ps_settings_parse(reading->settings, preset->data, preset->size,
                                                     value, reading->error)
                                 : PS_REFUSE(reading->error, "there is no preset '%s'", value);
    } else if (!(reading->status = find_key(reading->settings, full_name, &key, reading->error))) {
        const uint64_t bit = list_bit(reading->settings.keys, key);
        reading->status =
            set_value(reading->settings, key, value, reading->lists_begun & bit, reading->error);
        reading->lists_begun |= bit;
    }
    return !reading->status;
}

int ps_settings_parse(ps_settings settings, const char *text, size_t size, const char *origin,
                      ps_error *error)
{
    if (memchr(text, 0, size))
        return PS_REFUSE(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", origin);
    const size_t mark = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
    ini_reading reading = {settings, text + mark, text + size, .error = error};
    const int bad_line = ini_parse_stream(next_line, &reading, take_entry, &reading);
    if (bad_line < 0)
        return PS_NO_MEMORY(error);
    if (bad_line && (!reading.status || bad_line < reading.line))
        return PS_REFUSE(error, "%s:%d: expected [section] or key = value", origin, bad_line);
    if (reading.status)
        ps_error_prefix(error, "%s:%d", origin, reading.line);
    return reading.status;
}

int ps_settings_load(ps_settings settings, const char *name, ps_error *error)
{
    const ps_asset *preset = ps_asset_find(ps_presets, name);
    if (preset)
        return ps_settings_parse(settings, preset->data, preset->size, name, error);
    if (!ps_file_exists(name))
        return PS_REFUSE(error, "there is no config file or preset '%s'", name);
    PS_SCOPED(ps_bytes) text = {0};
    PS_TRY(ps_file_read(name, PS_MAX_CONFIG_BYTES, &text, error));
    return ps_settings_parse(settings, (const char *)text.data, text.size, name, error);
}

static bool is_control(char c)
{
    return iscntrl((unsigned char)c);
}

/* In the plainest form that reads back the same. */
static void write_text(const char *name, const char *value, size_t length, ps_bytes *text)
{
    bool plain = !length || (!strchr("\"'$ ", *value) && value[length - 1] != ' '), quotable = true;
    for (const char *c = value; c < value + length; c++) {
        plain &= !is_control(*c) && !strchr("#;", *c) &&
                 skip_blanks(c, value + length) == c + (*c == ' ');
        quotable &= !is_control(*c) && *c != '"';
    }
    ps_bytes_printf(text, "%s = %s", name, plain ? "" : quotable ? "\"" : "$'");
    for (const char *c = value; c < value + length; c++)
        if (!plain && !quotable && (is_control(*c) || strchr("'\\", *c)))
            ps_bytes_printf(text, "\\x%02x", (unsigned char)*c);
        else
            ps_bytes_append(text, c, 1);
    ps_bytes_printf(text, "%s\n", plain ? "" : quotable ? "\"" : "'");
}

/* With no more digits than it takes to read back the same. */
static void write_real(const char *name, float value, const ps_key *key, ps_bytes *text)
{
    /* A limit may lie between two floats, and the nearer of them outside it. */
    const double legal = fmin(fmax(value, key->low), key->high);
    char digits[32];
    double read;
    for (int precision = FLT_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, legal);
        if (ps_parse_real(digits, key->low, key->high, &read) && (float)read == value)
            break;
    }
    ps_bytes_printf(text, "%s = %s\n", name, digits);
}

static void write_entry(const void *member, const ps_key *key, const char *name, ps_bytes *text)
{
    ps_bytes_printf(text, "# %s\n", key->help);
    if (key->type == PS_KEY_INTEGER) {
        ps_bytes_printf(text, "%s = %d\n", name, *(const int *)member);
    } else if (key->type == PS_KEY_REAL) {
        write_real(name, *(const float *)member, key, text);
    } else if (key->type == PS_KEY_SWITCH) {
        ps_bytes_printf(text, "%s = %s\n", name, *(const bool *)member ? "yes" : "no");
    } else if (key->type == PS_KEY_CHOICE) {
        int length = 0;
        const char *choice = choice_at(key->choices, *(const int *)member, &length);
        ps_bytes_printf(text, "%s = %.*s  # %s\n", name, length, choice, key->choices);
    } else {
        const char *item = member;
        for (const char *comma;
             key->type == PS_KEY_LIST && *item && (comma = strstr(item + 1, ", "));
             item = comma + 2)
            write_text(name, item, (size_t)(comma - item), text);
        write_text(name, item, strlen(item), text);
    }
}

void ps_settings_write(ps_settings settings, ps_bytes *text)
{
    for (const ps_key *key = settings.keys; key->name; key++) {
        const size_t length = strcspn(key->name, ".");
        const bool first = key == settings.keys;
        if (first || strncmp(key->name, key[-1].name, length + 1) != 0)
            ps_bytes_printf(text, "%s[%.*s]\n", first ? "" : "\n", (int)length, key->name);
        write_entry((const char *)settings.values + key->offset, key, key->name + length + 1, text);
    }
}
