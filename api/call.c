#include "api/call.h"

#include "core/luma.h"

#include <stdio.h>
#include <string.h>

const char *ps_version(void)
{
    return PS_VERSION;
}

ps_call ps_call_begin(void)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (ps_call){.theirs = plain ? uselocale(plain) : (locale_t)0};
}

int ps_call_end(ps_call *call, int status, ps_message *why)
{
    if (call->theirs)
        freelocale(uselocale(call->theirs));
    if (why)
        (void)snprintf(why->text, sizeof why->text, "%s", status < 0 ? call->error.message : "");
    return status < 0 ? -1 : 0;
}

int ps_call_check_owner(pid_t owner, const char *object, ps_error *error)
{
    return owner == getpid() ? PS_OK
                             : PS_FAIL(error,
                                       "this %s was opened before a fork, and only the "
                                       "process that opened it can use it",
                                       object);
}

ps_message *ps_call_close_message(void)
{
    static _Thread_local ps_message message;
    return &message;
}

const char *ps_close_failure(void)
{
    return ps_call_close_message()->text;
}

/* Whether a key says what the command reads, writes or connects to. Those that only tune its stages
 * change no result, so one file of settings can have them and serve the library too. */
static bool is_for_the_command(const char *name)
{
    static const char *const starts[] = {"source.",
                                         "colmap.",
                                         "view.",
                                         "pipeline.address",
                                         "pipeline.remote",
                                         "pipeline.key",
                                         "pipeline.server_key",
                                         "pipeline.clients"};
    for (int i = 0; i < PS_COUNT(starts); i++)
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return true;
    return false;
}

static bool is_same(const ps_key *key, const void *values, const void *others)
{
    const char *a = (const char *)values + key->offset, *b = (const char *)others + key->offset;
    if (key->type == PS_KEY_TEXT || key->type == PS_KEY_LIST)
        return !strcmp(a, b);
    return !memcmp(a, b, key->type == PS_KEY_SWITCH ? sizeof(bool) : sizeof(int));
}

/* Defaults pass, since `patchstream config` prints every key. */
static int refuse_command_keys(ps_config *config, ps_error *error)
{
    ps_config defaults;
    ps_config_defaults(&defaults);
    for (const ps_key *key = ps_config_settings(config).keys; key->name; key++)
        if (is_for_the_command(key->name) && !is_same(key, config, &defaults))
            return PS_REFUSE(
                error, "%s is a setting of the command, and cannot apply in the library%s",
                key->name, strcmp(key->name, "source.mask") ? "" : "; pass the mask as an image");
    return PS_OK;
}

int ps_call_configure(ps_config *config, const char *model, const char *settings, ps_error *error)
{
    ps_config_defaults(config);
    if (settings)
        PS_TRY(ps_settings_parse(ps_config_settings(config), settings, strlen(settings), "settings",
                                 error));
    if (model)
        PS_TRY(ps_settings_set(ps_config_settings(config), "describer.model", model, error));
    PS_TRY(refuse_command_keys(config, error));
    PS_TRY(ps_models_name_folder(config, error));
    return ps_config_read_camera(config, error);
}

static int check_size(int width, int height, ps_error *error)
{
    if (width < 1 || height < 1 || width > PS_MAX_SIDE || height > PS_MAX_SIDE ||
        width * height > PS_MAX_PIXELS)
        return PS_FAIL(error,
                       "a picture of %dx%d is outside the limits, which are from 1 to %d pixels "
                       "on a side, and %d in all",
                       width, height, PS_MAX_SIDE, PS_MAX_PIXELS);
    return PS_OK;
}

int ps_call_picture(const ps_grey_image *image, ps_image *picture, ps_error *error)
{
    if (!image || !image->pixels ||
        (image->stride < image->width && image->stride > -(ptrdiff_t)image->width))
        return PS_FAIL(error, "the image has no pixels, or a stride shorter than its width");
    *picture = (ps_image){image->pixels, image->width, image->height, image->stride};
    return check_size(image->width, image->height, error);
}

int ps_call_mask(ps_mask **mask, const ps_grey_image *image, ps_error *error)
{
    ps_mask *made = NULL;
    ps_image picture;
    if (image &&
        (ps_call_picture(image, &picture, error) || ps_mask_create(&made, &picture, error))) {
        ps_error_prefix(error, "the mask");
        return PS_FAILED;
    }
    ps_mask_destroy(*mask);
    *mask = made;
    return PS_OK;
}

static int to_grey(const ps_colour_image *image, uint8_t *restrict grey, ps_error *error)
{
    PS_NEED(image, error);
    PS_NEED(image->red, error);
    PS_NEED(grey, error);
    PS_TRY(check_size(image->width, image->height, error));
    for (int y = 0; y < image->height; y++, grey += image->width)
        ps_luma_row(grey, image->red + y * image->row_step, image->width, image->pixel_step,
                    image->channel_step);
    return PS_OK;
}

int ps_colour_to_grey(const ps_colour_image *image, uint8_t *grey, ps_message *why)
{
    PS_RETURN_CALL(why, to_grey(image, grey, &call.error));
}

void ps_call_pictures_free(ps_call_pictures *pictures)
{
    ps_bytes_free(&pictures->grey);
    ps_bytes_free(&pictures->packed);
}

int ps_call_colour(ps_call_pictures *pictures, const ps_colour_image *image, bool with_colours,
                   ps_frame *frame, ps_error *error)
{
    PS_NEED(image, error);
    PS_TRY(check_size(image->width, image->height, error));
    const int width = image->width, height = image->height;
    const size_t area = (size_t)width * height;
    pictures->grey.size = pictures->packed.size = 0;
    uint8_t *grey = ps_bytes_extend(&pictures->grey, area),
            *rgb = ps_bytes_extend(&pictures->packed, with_colours ? 3 * area : 0);
    if (!grey || !rgb)
        return PS_NO_MEMORY(error);
    PS_TRY(to_grey(image, grey, error));
    frame->picture = (ps_image){grey, width, height, width};
    if (!with_colours)
        return PS_OK;
    frame->colour = (ps_image){rgb, width, height, 3 * (ptrdiff_t)width};
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int channel = 0; channel < 3; channel++)
                *rgb++ = image->red[y * image->row_step + x * image->pixel_step +
                                    channel * image->channel_step];
    return PS_OK;
}
