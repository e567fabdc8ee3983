#include "core/text.h"

#include <ctype.h>
#include <string.h>

#include "core/basics.h"

json_t *ps_json_string(const char *text, size_t size)
{
    json_t *string = json_stringn(text, size);
    if (!string) {
        ps_bytes ascii = {0};
        for (size_t i = 0; i < size; i++)
            ps_bytes_append(&ascii, text[i] & 0x80 ? "?" : text + i, 1);
        string = ascii.failed ? NULL : json_stringn((const char *)ascii.data, ascii.size);
        ps_bytes_free(&ascii);
    }
    return string;
}

void ps_put_json_string(ps_bytes *out, const char *text, size_t size)
{
    json_t *string = ps_json_string(text, size);
    char *dumped = json_dumps(string, JSON_ENCODE_ANY);
    out->failed |= !dumped;
    ps_bytes_puts(out, dumped ? dumped : "");
    free(dumped);
    json_decref(string);
}

void ps_put_json_path(ps_bytes *out, const char *path)
{
    ps_bytes_puts(out, "\"");
    for (size_t length; *path; path += length) {
        const unsigned char lead = (unsigned char)*path;
        length = strnlen(path, lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4);
        json_t *valid = json_stringn(path, length);
        if (!valid || lead < ' ') {
            ps_bytes_printf(out, "\\u%04x", lead + (lead & 0x80 ? 0xdc00 : 0));
            length = 1;
        } else {
            ps_bytes_printf(out, "%s%.*s", strchr("\"\\", lead) ? "\\" : "", (int)length, path);
        }
        json_decref(valid);
    }
    ps_bytes_puts(out, "\"");
}

void ps_put_html_text(ps_bytes *out, const char *text)
{
    json_t *valid = ps_json_string(text, strlen(text));
    out->failed |= !valid;
    for (text = valid ? json_string_value(valid) : ""; *text; text++)
        if (strchr("&<>\"'", *text))
            ps_bytes_printf(out, "&#%d;", *text);
        else
            ps_bytes_append(out, text, 1);
    json_decref(valid);
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* The digits after the point that `at` is on. A date or a version, with more points, has none. */
static size_t fraction_length(const char *name, const char *number, const char *at)
{
    const size_t length = *at == '.' ? count_digits(at + 1) : 0;
    const bool continues = length && at[1 + length] == '.' && count_digits(at + 2 + length),
               continued = number - name >= 2 && number[-1] == '.' && count_digits(number - 2);
    return continues || continued ? 0 : length;
}

bool ps_names_have_fractions(char *const *names, int count)
{
    bool leading = false, trailing = false;
    for (int i = 0; i < count; i++) {
        const char *slash = strrchr(names[i], '/'), *name = slash ? slash + 1 : names[i];
        for (const char *c = name; *c; c += PS_MAX(count_digits(c), 1)) {
            const char *end = c + count_digits(c);
            const size_t length = end > c ? fraction_length(name, c, end) : 0;
            leading |= length > 1 && end[1] == '0';
            trailing |= length > 1 && end[length] == '0';
        }
    }
    return leading || !trailing;
}

/* Compares two numbers, and moves past them. */
static int compare_numbers(const char *const names[2], const char *at[2], bool fractions)
{
    const char *digits[2], *point[2];
    size_t whole[2], after[2];
    for (int i = 0; i < 2; i++) {
        digits[i] = at[i] + strspn(at[i], "0");
        point[i] = digits[i] + (whole[i] = count_digits(digits[i]));
        after[i] = fractions ? fraction_length(names[i], at[i], point[i]) : 0;
        at[i] = point[i] + (after[i] ? 1 + after[i] : 0);
    }
    if (whole[0] != whole[1])
        return whole[0] < whole[1] ? -1 : 1;
    int order = strncmp(digits[0], digits[1], whole[0]);
    for (size_t k = 1; !order && k <= PS_MAX(after[0], after[1]); k++)
        order = (k <= after[0] ? point[0][k] : '0') - (k <= after[1] ? point[1][k] : '0');
    return order;
}

int ps_natural_order(const char *a, const char *b, bool fractions)
{
    const char *const names[] = {a, b}, *at[] = {a, b};
    while (*at[0] && *at[1]) {
        const int order = isdigit((unsigned char)*at[0]) && isdigit((unsigned char)*at[1])
                              ? compare_numbers(names, at, fractions)
                              : strncasecmp(at[0]++, at[1]++, 1);
        if (order)
            return order;
    }
    return *at[0] || *at[1] ? !*at[1] - !*at[0] : strcmp(a, b);
}

void ps_put_shell_word(ps_bytes *out, const char *text)
{
    bool plain = *text;
    for (const char *c = text; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr("/._-+,:", *c);
    ps_bytes_puts(out, plain ? "" : "'");
    for (const char *c = text; *c; c++)
        if (*c == '\'')
            ps_bytes_puts(out, "'\\''");
        else
            ps_bytes_append(out, c, 1);
    ps_bytes_puts(out, plain ? "" : "'");
}
