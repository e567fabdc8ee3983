#include "media/input.h"

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/basics.h"
#include "core/secrets.h"
#include "media/ffmpeg.h"
#include "media/photo.h"
#include "media/raw.h"

enum { VIDEO_DEVICE_MAJOR = 81 };

#define STILL_ENDINGS                                                                              \
    "png,jpg,jpeg,jpe,jfif,bmp,pgm,ppm,pbm,pnm,tif,tiff,webp,heic,heif,hif,avif,jxl,jp2,tga,"      \
    "exr," PS_RAW_ENDINGS
#define VIDEO_ENDINGS                                                                              \
    "gif,mp4,m4v,mov,mkv,webm,avi,mjpeg,mjpg,mpg,mpeg,ts,mts,m2ts,h264,264,hevc,h265,y4m,flv,wmv," \
    "ogv,3gp"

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
    if (copy && !ps_file_exists(name))
        ps_url_hide_secrets(copy);
    return copy;
}

enum { NO_PICTURE, HIDDEN, PROJECT, LOOP, FOLDER, ENDLESS, DEVELOPED, REASONS };

/* What was left out, with the first example of each reason. */
typedef struct {
    int counts[REASONS];
    char examples[REASONS][NAME_MAX + 1];
} omissions;

static void omit(omissions *left_out, int reason, const char *path)
{
    if (!left_out->counts[reason]++)
        av_strlcpy(left_out->examples[reason], ps_path_name(path), NAME_MAX + 1);
}

static void warn_of_omissions(const omissions *left_out, const char *name, ps_warner *warn)
{
    static const char *const reasons[REASONS] = {"not named as a video or an image",
                                                 "hidden",
                                                 "a COLMAP project",
                                                 "a link to a folder that is read already",
                                                 "a folder, which a pattern does not enter",
                                                 "a pipe or a device, which is read only by name",
                                                 "a raw file beside its JPEG"};
    for (int i = 0; i < REASONS; i++)
        if (left_out->counts[i])
            ps_tell(warn, "%s: %d skipped as %s (%s%s)", name, left_out->counts[i], reasons[i],
                    left_out->examples[i], left_out->counts[i] > 1 ? " and others" : "");
}

/* A camera may save each photograph twice, and it is to be read once. */
static bool is_raw_beside_jpeg(const char *path)
{
    static const char *const endings[] = {"jpg", "JPG", "jpeg", "JPEG"};
    for (int i = 0; i < PS_COUNT(endings) && av_match_ext(path, PS_RAW_ENDINGS); i++) {
        char twin[PS_PATH_SIZE + 8];
        (void)snprintf(twin, sizeof twin, "%.*s.%s", (int)(strrchr(path, '.') - path), path,
                       endings[i]);
        if (ps_file_exists(twin))
            return true;
    }
    return false;
}

/* Adds a file to the inputs, or a folder to those that are to be read. */
static int add_entry(ps_path_list *inputs, ps_path_list *folders, const char *path,
                     omissions *left_out, ps_error *error)
{
    const bool is_folder = ps_is_folder(path);
    char database[PS_PATH_SIZE];
    PS_TRY(ps_path_join(database, path, "database.db", error));
    int reason = *ps_path_name(path) == '.'    ? HIDDEN
                 : is_folder                   ? ps_file_exists(database) ? PROJECT : REASONS
                 : ps_file_may_never_end(path) ? ENDLESS
                 : is_raw_beside_jpeg(path)    ? DEVELOPED
                 : av_match_ext(path, STILL_ENDINGS "," VIDEO_ENDINGS) ? REASONS
                                                                       : NO_PICTURE;
    struct stat about;
    const bool is_link = is_folder && !lstat(path, &about) && S_ISLNK(about.st_mode);
    for (int i = 0; is_link && i < folders->count; i++)
        reason = ps_file_same(path, folders->paths[i]) ? LOOP : reason;
    if (reason == REASONS)
        return ps_path_list_add(is_folder ? folders : inputs, path, error);
    omit(left_out, reason, path);
    return PS_OK;
}

static int add_folder(ps_path_list *inputs, const char *path, omissions *left_out, ps_error *error)
{
    PS_SCOPED(ps_path_list) folders = {0};
    PS_TRY(ps_path_list_add(&folders, path, error));
    for (int f = 0; f < folders.count; f++) {
        const int before = inputs->count;
        PS_SCOPED(ps_path_list) entries = {0};
        PS_TRY(ps_path_list_add_entries(&entries, folders.paths[f], true, error));
        for (int i = 0; i < entries.count; i++)
            PS_TRY(add_entry(inputs, &folders, entries.paths[i], left_out, error));
        ps_path_list_sort(inputs, before);
    }
    return PS_OK;
}

/* A video among still images would split their sequence, and a phone saves one with each. */
static void gather_stills(ps_path_list *inputs, int first)
{
    for (int i = first, next = -1; i < inputs->count; i++) {
        char *path = inputs->paths[i];
        if (!av_match_ext(path, STILL_ENDINGS) ||
            (av_match_ext(path, "tif,tiff") && ps_is_photo_series(path)))
            continue;
        next = next < 0 ? i : next;
        memmove(inputs->paths + next + 1, inputs->paths + next, (size_t)(i - next) * sizeof path);
        inputs->paths[next++] = path;
    }
}

static int add_glob(ps_path_list *inputs, const char *pattern, omissions *left_out, ps_error *error)
{
    glob_t found = {0};
    const int before = inputs->count;
    int status =
        glob(pattern, GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE ? PS_NO_MEMORY(error) : PS_OK;
    for (size_t i = 0; i < found.gl_pathc && !status; i++)
        if (ps_is_folder(found.gl_pathv[i]))
            omit(left_out, FOLDER, found.gl_pathv[i]);
        else if (ps_input_kind_of(found.gl_pathv[i]) == PS_INPUT_PIPE)
            omit(left_out, ENDLESS, found.gl_pathv[i]);
        else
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
    char folder[PS_PATH_SIZE];
    PS_SCOPED(ps_path_list) entries = {0};
    ps_path_split(pattern, folder);
    PS_TRY(ps_path_list_add_folder(&entries, folder, error));
    long long last = -1;
    for (int i = 0; i < entries.count; i++) {
        const char *entry = ps_path_name(entries.paths[i]);
        if (strncmp(entry, name, (size_t)(number - name)) != 0)
            continue;
        const char *digits = entry + (number - name);
        const size_t length = strspn(digits, "0123456789");
        if (!length || length > 18 || strcmp(digits + length, ending) != 0)
            continue;
        const long long now = strtoll(digits, NULL, 10);
        if (last >= 0)
            *missing += PS_MAX(now - last - 1, 0);
        last = now;
        PS_TRY(ps_path_list_add(inputs, name > pattern ? entries.paths[i] : entry, error));
    }
    return PS_OK;
}

int ps_inputs_add(ps_path_list *inputs, const char *name, ps_warner *warn, ps_error *error)
{
    const char *ending;
    const bool folder = ps_is_folder(name), numbered = find_number(ps_path_name(name), &ending);
    if (!folder && (ps_file_exists(name) || ps_input_kind_of(name) != PS_INPUT_FILE ||
                    (!numbered && !strpbrk(name, "*?["))))
        return ps_path_list_add(inputs, name, error);
    const int before = inputs->count;
    omissions left_out = {0};
    int64_t missing = 0;
    PS_TRY(folder     ? add_folder(inputs, name, &left_out, error)
           : numbered ? add_numbered(inputs, name, &missing, error)
                      : add_glob(inputs, name, &left_out, error));
    if (inputs->count == before)
        return folder ? PS_FAIL(error, "%s holds no videos or images", name)
                      : PS_FAIL(error, "no file matches %s", name);
    gather_stills(inputs, before);
    warn_of_omissions(&left_out, name, warn);
    if (missing)
        ps_tell(warn, "the numbered images have gaps, where %lld are missing", (long long)missing);
    return PS_OK;
}
