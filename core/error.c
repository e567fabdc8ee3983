#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/secrets.h"

static void PS_PRINTF(2, 0) compose(ps_error *error, const char *format, va_list arguments)
{
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    for (char *c = error->message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    ps_text_hide_secrets(error->message);
}

void ps_error_set(ps_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments);
    va_end(arguments);
}

void ps_tell(ps_warner *warn, const char *format, ...)
{
    ps_error news;
    va_list arguments;
    va_start(arguments, format);
    compose(&news, format, arguments);
    va_end(arguments);
    if (warn)
        warn(news.message);
}

void ps_error_prefix(ps_error *error, const char *format, ...)
{
    const ps_error cause = *error;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    ps_error_set(error, "%s: %s", context, cause.message);
}
