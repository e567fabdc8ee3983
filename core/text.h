/* Users' text, such as file names, kept as text inside other formats. */
#pragma once

#include <jansson.h>

#include "core/memory.h"

/* A JSON string, new or appended. If the text is not UTF-8, its bytes above ASCII become '?'. */
json_t *ps_json_string(const char *text, size_t size);
void ps_put_json_string(ps_bytes *out, const char *text, size_t size);

/* Likewise for a path that must still open. A byte that is no part of UTF-8 becomes the escape of
 * U+DC00 plus its value, as in Python's os.fsdecode. */
void ps_put_json_path(ps_bytes *out, const char *path);

/* Appends text that is safe in an HTML element or a quoted attribute, and is UTF-8 as above. */
void ps_put_html_text(ps_bytes *out, const char *text);

/* Appends text as one word of a shell's command, in quotation marks if it needs them. */
void ps_put_shell_word(ps_bytes *out, const char *text);

/* Like strcmp, but runs of digits compare as numbers, and letter case only breaks ties. With
 * `fractions`, 17.15 is one number, and comes before 17.2. */
int ps_natural_order(const char *a, const char *b, bool fractions);

/* Whether what follows the points in these names are fractions, as in 17.05 and 17.1, and not
 * counts, as in 1.9 and 1.10. A count has no leading zero, and a fraction of free length no
 * trailing one. */
bool ps_names_have_fractions(char *const *names, int count);
