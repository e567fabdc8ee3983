#include "pipeline/cli/inputs.h"

#include <signal.h>

#include "media/mask_image.h"
#include "stages/runtime/terminal.h"

atomic_bool ps_interrupted;

static void note_interruption(int number)
{
    (void)number;
    ps_interrupted = true;
}

int ps_watch_for_interruption(ps_error *error)
{
    const struct sigaction action = {.sa_handler = note_interruption,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    if (sigaction(SIGINT, &action, NULL) || sigaction(SIGTERM, &action, NULL))
        return PS_FAIL(error, "cannot watch for signals");
    return PS_OK;
}

int ps_command_inputs_open(ps_command_inputs *in, const ps_options *options, ps_error *error)
{
    const ps_source_config *source = &options->config.source;
    *in = (ps_command_inputs){.options = options};
    if (!options->arguments.count)
        return PS_REFUSE(error,
                         "no input given; name a video, images, a folder, or - for standard input");
    for (int i = 0; i < options->arguments.count; i++)
        PS_TRY(ps_inputs_add(&in->list, options->arguments.paths[i], ps_warn, error));
    ps_paths_read_inputs(options->paths, &in->list);
    PS_TRY(ps_paths_claim(options->paths, error));
    PS_TRY(ps_inputs_check(&in->list, source, ps_warn, error));
    if (*source->mask)
        PS_TRY(ps_load_mask(&in->mask, source->mask, error));
    const ps_playlist_setup setup = {
        &in->list, {.config = source, &ps_interrupted, ps_warn}, .lanes = 1};
    return ps_playlist_open(&in->playlist, &setup, error);
}

void ps_command_inputs_close(ps_command_inputs *in)
{
    if (in->frame.mark.damaged)
        ps_tell(ps_warn, "%lld damaged packets or frames in the input",
                (long long)in->frame.mark.damaged);
    ps_playlist_close(in->playlist);
    ps_mask_destroy(in->mask);
    ps_path_list_free(&in->list);
}

int ps_command_inputs_next(ps_command_inputs *in, ps_error *error)
{
    if (in->options->frames && in->taken == in->options->frames)
        return 0;
    const int status = ps_playlist_next(in->playlist, &in->frame, error);
    in->taken += status > 0;
    return status;
}

int ps_load_mask(ps_mask **mask, const char *path, ps_error *error)
{
    ps_image image = {0};
    if (ps_input_kind_of(path) != PS_INPUT_FILE)
        return PS_REFUSE(error, "--mask takes an image file, not %s", path);
    const bool failed =
        ps_mask_image_read(&image, path, error) || ps_mask_create(mask, &image, error);
    ps_mask_image_free(&image);
    if (failed)
        ps_error_prefix(error, "mask %s", path);
    return failed ? PS_FAILED : PS_OK;
}
