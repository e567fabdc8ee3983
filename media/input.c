#include "media/input.h"

#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/basics.h"
#include "media/ffmpeg.h"

enum { VIDEO_DEVICE_MAJOR = 81 };

static const char picture_endings[] =
    "png,jpg,jpeg,bmp,pgm,ppm,pbm,pnm,tif,tiff,webp,gif,jp2,tga,exr,"
    "mp4,m4v,mov,mkv,webm,avi,mjpeg,mjpg,mpg,mpeg,ts,mts,m2ts,h264,264,hevc,h265,y4m,flv,wmv,ogv,"
    "3gp";

ps_input_kind ps_input_kind_of(const char *name)
{
    static const struct {
        const char *prefix;
        ps_input_kind kind;
    } kinds[] = {
        {"/dev/video", PS_INPUT_CAMERA}, {"v4l2:", PS_INPUT_CAMERA},   {"lavfi:", PS_INPUT_GRAPH},
        {"http://", PS_INPUT_WEB},       {"https://", PS_INPUT_WEB},   {"rtsp://", PS_INPUT_STREAM},
        {"rtsps://", PS_INPUT_STREAM},   {"udp://", PS_INPUT_STREAM},  {"rtp://", PS_INPUT_STREAM},
        {"tcp://", PS_INPUT_STREAM},     {"rtmp://", PS_INPUT_STREAM}, {"srt://", PS_INPUT_STREAM},
    };
    struct stat about;
    if (!strcmp(name, "-"))
        return PS_INPUT_PIPE;
    if (!stat(name, &about)) {
        if (S_ISCHR(about.st_mode) && major(about.st_rdev) == VIDEO_DEVICE_MAJOR)
            return PS_INPUT_CAMERA;
        return S_ISREG(about.st_mode) || S_ISDIR(about.st_mode) ? PS_INPUT_FILE : PS_INPUT_PIPE;
    }
    for (int i = 0; i < PS_COUNT(kinds); i++)
        if (av_stristart(name, kinds[i].prefix, NULL))
            return kinds[i].kind;
    return PS_INPUT_FILE;
}

bool ps_input_is_live(const char *name, const ps_source_config *config)
{
    const ps_input_kind kind = ps_input_kind_of(name);
    return config->live || kind == PS_INPUT_CAMERA || kind == PS_INPUT_GRAPH ||
           kind == PS_INPUT_STREAM;
}

char *ps_input_public_name(const char *name)
{
    char *copy = strdup(name);
    if (!copy || ps_input_kind_of(name) < PS_INPUT_WEB)
        return copy;
    char *host = strstr(copy, "://") + 3, *at = memrchr(host, '@', strcspn(host, "/?#"));
    char *colon = at ? memchr(host, ':', (size_t)(at - host)) : NULL;
    if (colon)
        memmove(colon, at, strlen(at) + 1);
    return copy;
}

static int add_folder(ps_path_list *inputs, const char *path, ps_error *error)
{
    ps_path_list entries = {0};
    const int before = inputs->count;
    int status = ps_path_list_add_folder(&entries, path, error);
    for (int i = 0; i < entries.count && !status; i++)
        if (av_match_ext(entries.paths[i], picture_endings) && !ps_is_folder(entries.paths[i]))
            status = ps_path_list_add(inputs, entries.paths[i], error);
    ps_path_list_free(&entries);
    return status || inputs->count > before ? status
                                            : PS_FAIL(error, "%s holds no videos or images", path);
}

static int add_glob(ps_path_list *inputs, const char *pattern, ps_error *error)
{
    glob_t found = {0};
    const int before = inputs->count;
    int status =
        glob(pattern, GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE ? PS_NO_MEMORY(error) : PS_OK;
    for (size_t i = 0; i < found.gl_pathc && !status; i++)
        if (!ps_is_folder(found.gl_pathv[i]))
            status = ps_path_list_add(inputs, found.gl_pathv[i], error);
    globfree(&found);
    ps_path_list_sort(inputs, before);
    return status;
}

/* Where a name has its %d or %04d, or NULL; `*after` is what follows that. */
static const char *find_number(const char *name, const char **after)
{
    for (const char *at = name; (at = strchr(at, '%')); at++) {
        *after = at + 1 + strspn(at + 1, "0123456789");
        if (*(*after)++ == 'd')
            return at;
    }
    return NULL;
}

/* FFmpeg's own reading of a pattern looks for a first number under 5, and stops at the first gap.
 */
static int add_numbered(ps_path_list *inputs, const char *pattern, int64_t *missing,
                        ps_error *error)
{
    const char *name = ps_path_name(pattern), *ending = "", *number = find_number(name, &ending);
    char *folder = name > pattern ? strndup(pattern, (size_t)(name - pattern)) : strdup(".");
    ps_path_list entries = {0};
    int status = folder ? ps_path_list_add_folder(&entries, folder, error) : PS_NO_MEMORY(error);
    long long last = -1;
    for (int i = 0; i < entries.count && !status; i++) {
        const char *entry = ps_path_name(entries.paths[i]);
        if (strncmp(entry, name, (size_t)(number - name)) != 0)
            continue;
        const char *digits = entry + (number - name);
        const size_t length = strspn(digits, "0123456789");
        if (!length || length > 18 || strcmp(digits + length, ending) != 0)
            continue;
        const long long now = strtoll(digits, NULL, 10);
        if (missing && last >= 0)
            *missing += PS_MAX(now - last - 1, 0);
        last = now;
        status = ps_path_list_add(inputs, name > pattern ? entries.paths[i] : entry, error);
    }
    ps_path_list_free(&entries);
    free(folder);
    return status;
}

int ps_inputs_add(ps_path_list *inputs, const char *name, int64_t *missing, ps_error *error)
{
    if (ps_is_folder(name))
        return add_folder(inputs, name, error);
    const char *ending;
    const bool numbered = find_number(ps_path_name(name), &ending);
    if (ps_file_exists(name) || ps_input_kind_of(name) != PS_INPUT_FILE ||
        (!numbered && !strpbrk(name, "*?[")))
        return ps_path_list_add(inputs, name, error);
    const int before = inputs->count;
    PS_TRY(numbered ? add_numbered(inputs, name, missing, error) : add_glob(inputs, name, error));
    return inputs->count > before ? PS_OK : PS_FAIL(error, "no file matches %s", name);
}
