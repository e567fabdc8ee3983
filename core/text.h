/* Users' text, such as file names, kept as text inside other formats. */
#ifndef PS_CORE_TEXT_H
#define PS_CORE_TEXT_H

#include "core/memory.h"

/* Appends a quoted JSON string. If the text is not UTF-8, its bytes above ASCII become '?'. */
void ps_put_json_string(ps_bytes *out, const char *text, size_t size);

#endif
