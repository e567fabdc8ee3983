/* Servers call their secrets by any name, so it is the harmless values that are listed:
 *
 *     rtsp://me:pass@camera/live?channel=2&auth=abc    rtsp://me@camera/live?channel=2&auth=*
 *     rtsp://camera/user=me_password=pass.sdp          rtsp://camera/user=*
 *     https://token@host/clip.mp4?token                https://host/clip.mp4?*
 *     rtmp://host/live/key                             rtmp://host/live/ and a star
 *
 * A token that looks like any other folder of a path cannot be told from one. */
#include "core/secrets.h"

#include <stdbool.h>
#include <string.h>

#include "core/basics.h"

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* Returns what follows the star. */
static char *hide(char *secret, size_t length)
{
    if (!length)
        return secret;
    *secret = '*';
    cut(secret + 1, secret + length);
    return secret + 1;
}

/* These tell one picture of a server from another. */
static bool is_harmless(const char *name, size_t length)
{
    static const char *const names[] = {"action", "camera",  "channel", "fps",
                                        "mode",   "profile", "subtype", "resolution"};
    const char *value = name + length + 1;
    for (int i = 0; i < PS_COUNT(names); i++)
        if (strlen(names[i]) == length && !strncasecmp(name, names[i], length))
            return strcspn(value, "=?;#") >= strcspn(value, "&");
    return false;
}

/* A user's name with no password is itself the secret. */
static void remove_password(char *host)
{
    size_t length = strcspn(host, "/?#");
    char *colon = memchr(host, ':', length);
    /* What is no port is a password, in which a slash or the like was not escaped. */
    if (colon && *host != '[' && !memchr(host, '@', length) &&
        colon + 1 + strspn(colon + 1, "0123456789") < host + length)
        length = strlen(host);
    const char *at = memrchr(host, '@', length);
    if (at && colon && colon + 1 < at)
        cut(colon, at);
    else if (at)
        cut(host, at + 1);
}

void ps_url_hide_secrets(char *url)
{
    char *host = strstr(url, "://");
    if (!host)
        return;
    remove_password(host += 3);
    char *at = host + strcspn(host, "/?#");
    char *key = *at == '/' ? memchr(at + 1, '/', strcspn(at + 1, "?#")) : NULL;
    if (key && !strncasecmp(url, "rtmp", 4))
        hide(key + 1, strcspn(key + 1, "?#"));
    for (bool in_query = false; *at;) {
        in_query |= *at == '?' || *at == '#';
        char *name = at + 1;
        const size_t length = strcspn(name, in_query ? "&" : "&/?#");
        char *equals = memchr(name, '=', length);
        const size_t name_length = equals ? (size_t)(equals - name) : 0;
        /* Base 64 ends in equals signs. */
        if (!equals || name_length + strspn(equals, "=") == length)
            at = in_query ? hide(name, length) : name + length;
        else if (is_harmless(name, name_length))
            at = name + length;
        else
            at = hide(equals + 1, length - name_length - 1);
    }
}

void ps_text_hide_secrets(char *text)
{
    while (*text) {
        char *end = text + strcspn(text, " ");
        while (end > text && strchr(":;,')", end[-1]))
            end--;
        const char after = *end;
        *end = 0;
        ps_url_hide_secrets(text);
        text += strlen(text);
        *end = after;
        cut(text, end);
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
}
