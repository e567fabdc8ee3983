/* How every fallible function reports: a status, and one line for the user. */
#pragma once

enum {
    PS_OK = 0,
    PS_FAILED = -1,      /* the work could not be done */
    PS_USAGE = -2,       /* the request itself is wrong: an option, a key, a value */
    PS_DIVERGED = -3,    /* training gave NaN or infinity */
    PS_MALFORMED = -4,   /* a peer sent a bad message, which is dropped */
    PS_UNREACHABLE = -5, /* a peer is not connected, so nothing was sent */
};

typedef struct {
    char message[768];
} ps_error;

#define PS_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* Is told of what has been left out or is in doubt, while the work goes on. */
typedef void ps_warner(const char *message);

/* Tells a warner, unless it is NULL. */
void ps_tell(ps_warner *warn, const char *format, ...) PS_PRINTF(2, 3);

/* Control characters become '?', so that a message is one line whatever it quotes. URLs lose
 * their secrets. */
void ps_error_set(ps_error *error, const char *format, ...) PS_PRINTF(2, 3);

/* Turns the message into "<context>: <message>". */
void ps_error_prefix(ps_error *error, const char *format, ...) PS_PRINTF(2, 3);

/* Macros, so that the compiler and the analyser see which status comes back. */
#define PS_FAIL(error, ...) (ps_error_set(error, __VA_ARGS__), PS_FAILED)
#define PS_REFUSE(error, ...) (ps_error_set(error, __VA_ARGS__), PS_USAGE)
#define PS_NO_MEMORY(error) PS_FAIL(error, "out of memory")

/* Returns a failure to the caller. What must be released by then is PS_SCOPED (core/memory.h). */
#define PS_TRY(call)                                                                               \
    do {                                                                                           \
        const int try_status = (call);                                                             \
        if (try_status < 0)                                                                        \
            return try_status;                                                                     \
    } while (0)

/* Likewise, with a context before the message. */
#define PS_TRY_IN(call, error, ...)                                                                \
    do {                                                                                           \
        const int context_status = (call);                                                         \
        if (context_status < 0)                                                                    \
            return ps_error_prefix(error, __VA_ARGS__), context_status;                            \
    } while (0)

/* Ends a constructor: returns the status of `call`, after giving the object to `*out` or, on a
 * failure, destroying it. */
#define PS_RETURN_NEW(out, object, destroy, call)                                                  \
    do {                                                                                           \
        const int new_status = (call);                                                             \
        if (new_status)                                                                            \
            destroy(object);                                                                       \
        else                                                                                       \
            *(out) = (object);                                                                     \
        return new_status;                                                                         \
    } while (0)
