#include "media/playlist.h"

#include <errno.h>
#include <libavcodec/codec_desc.h>
#include <libavutil/parseutils.h>
#include <libavutil/pixdesc.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    ps_reader *reader;
    int input;
    int64_t clip, seen; /* frames of the clip */
    int64_t to_skip;    /* before the next that is taken; -1 until the start is reached */
    int64_t lost;       /* of the reader's, already counted */
} lane;

struct ps_playlist {
    ps_playlist_setup setup;
    double start_frame, start_time;
    lane lanes[PS_MAX_LANES];
    int turn, next_input;
    int still_lane; /* the lane of the last input opened, if that was a still image; or -1 */
    int64_t clips, damaged, dropped;
    bool any_taken;
};

static int parse_start(const char *text, double *frame, double *time, ps_error *error)
{
    char *unit;
    const double value = strtod(text, &unit);
    const bool seconds = !strcasecmp(unit, "s");
    if (unit == text || !(value >= 0 && value < 1e15) ||
        (!seconds && (*unit || value != floor(value))))
        return PS_REFUSE(error, "--start takes a frame's number, or a time such as 2.5s, not '%s'",
                         text);
    *frame = seconds ? 0 : value;
    *time = seconds ? value : 0;
    return PS_OK;
}

static int check_settings(const ps_source_config *config, ps_error *error)
{
    int width, height;
    if (*config->certificate && access(config->certificate, R_OK))
        return PS_FAIL(error, "cannot read source.certificate, %s: %s", config->certificate,
                       strerror(errno));
    if (*config->size &&
        (av_parse_video_size(&width, &height, config->size) < 0 || width > PS_MAX_SIDE ||
         height > PS_MAX_SIDE || width * height > PS_MAX_PIXELS))
        return PS_REFUSE(error, "--size takes WIDTHxHEIGHT, of at most %d pixels, not '%s'",
                         PS_MAX_PIXELS, config->size);
    if (*config->format && av_get_pix_fmt(config->format) == AV_PIX_FMT_NONE &&
        !avcodec_descriptor_get_by_name(config->format))
        return PS_REFUSE(error,
                         "--format takes a name from `ffmpeg -pix_fmts`, or a camera's "
                         "codec, not '%s'",
                         config->format);
    return parse_start(config->start, &(double){0}, &(double){0}, error);
}

int ps_inputs_check(const ps_path_list *inputs, const ps_source_config *config, ps_warner *warn,
                    ps_error *error)
{
    PS_TRY(check_settings(config, error));
    const char *example = NULL;
    int paged = 0;
    for (int i = 0; i < inputs->count; i++) {
        const char *path = inputs->paths[i];
        const ps_input_kind kind = ps_input_kind_of(path);
        if (kind <= PS_INPUT_PIPE && strcmp(path, "-") != 0 && access(path, R_OK))
            return PS_FAIL(error, "cannot read %s: %s", path, strerror(errno));
        if (kind != PS_INPUT_FILE)
            continue;
        PS_SCOPED(ps_reader) *reader = NULL;
        PS_TRY(ps_reader_open(&reader, path, &(ps_reading){.config = config}, error));
        const ps_reader_position position = ps_reader_tell(reader);
        if (!position.photo)
            PS_TRY(ps_reader_next(reader, error));
        example = position.pages_left_out ? path : example;
        paged += position.pages_left_out > 0;
    }
    if (paged)
        ps_tell(warn,
                "pages that are not frames of one series are left out of %d file%s, such as %s",
                paged, paged > 1 ? "s" : "", example);
    return PS_OK;
}

int ps_playlist_open(ps_playlist **out, const ps_playlist_setup *setup, ps_error *error)
{
    ps_playlist playlist = {*setup, .still_lane = -1};
    playlist.setup.lanes = ps_clamp(setup->lanes, 1, PS_MAX_LANES);
    PS_TRY(
        parse_start(setup->how.config->start, &playlist.start_frame, &playlist.start_time, error));
    if (!(*out = ps_alloc(1, sizeof playlist)))
        return PS_NO_MEMORY(error);
    **out = playlist;
    return PS_OK;
}

void ps_playlist_close(ps_playlist *playlist)
{
    for (int i = 0; playlist && i < playlist->setup.lanes; i++)
        ps_reader_close(playlist->lanes[i].reader);
    free(playlist);
}

static int open_next_input(ps_playlist *playlist, int index, ps_error *error)
{
    const ps_playlist_setup *setup = &playlist->setup;
    lane *own = &playlist->lanes[index];
    ps_reading how = setup->how;
    how.input = own->input = playlist->next_input++;
    how.pipe = setup->pipes ? setup->pipes[own->input] : 0;
    how.spool = setup->lanes == 1 ? how.spool : NULL;
    PS_TRY(ps_reader_open(&own->reader, setup->inputs->paths[own->input], &how, error));
    const bool still = ps_reader_tell(own->reader).still;
    own->lost = 0;
    if (!still || playlist->still_lane != index) {
        own->clip = playlist->clips++;
        own->seen = 0;
        own->to_skip = -1;
    }
    playlist->still_lane = still ? index : -1;
    return PS_OK;
}

static bool is_chosen(ps_playlist *playlist, lane *own, const ps_reader_position *position)
{
    if (playlist->setup.reference_first && !own->input)
        return true;
    const int64_t number = position->still ? own->seen++ : position->at.index;
    const double time = position->still ? (double)number / position->rate : position->at.time;
    if (own->to_skip < 0 &&
        ((double)number < playlist->start_frame || time < playlist->start_time - 1e-6))
        return false;
    if (own->to_skip > 0) {
        own->to_skip--;
        return false;
    }
    own->to_skip = playlist->setup.how.config->every - 1;
    return playlist->any_taken = true;
}

static int advance_lane(ps_playlist *playlist, int index, ps_error *error)
{
    lane *own = &playlist->lanes[index];
    while (!ps_reading_is_stopped(&playlist->setup.how)) {
        if (!own->reader) {
            /* While a run of stills may go on, the next input is that lane's to open. */
            if (playlist->next_input == playlist->setup.inputs->count ||
                (playlist->still_lane >= 0 && playlist->still_lane != index))
                return 0;
            PS_TRY(open_next_input(playlist, index, error));
        }
        const int64_t damaged = ps_reader_tell(own->reader).damaged;
        int status = ps_reader_next(own->reader, error);
        const ps_reader_position position = ps_reader_tell(own->reader);
        if (status < 0 && position.still && playlist->any_taken) {
            ps_tell(playlist->setup.how.warn, "an image is left out: %s", error->message);
            playlist->damaged++;
            status = 0;
        }
        playlist->damaged += position.damaged - damaged;
        playlist->dropped += position.lost - own->lost;
        own->lost = position.lost;
        if (status < 0 || (status && is_chosen(playlist, own, &position)))
            return status;
        if (!status) {
            ps_reader_close(own->reader);
            own->reader = NULL;
        }
    }
    return 0;
}

int ps_playlist_next(ps_playlist *playlist, ps_playlist_frame *frame, ps_error *error)
{
    const ps_playlist_setup *setup = &playlist->setup;
    int status = 0;
    for (int tried = 0; !status && tried < setup->lanes; tried++) {
        const int index = playlist->turn;
        const lane *own = &playlist->lanes[index];
        playlist->turn = (index + 1) % setup->lanes;
        status = advance_lane(playlist, index, error);
        *frame = (ps_playlist_frame){
            {.input = own->input, own->clip, playlist->damaged, playlist->dropped},
            own->reader,
            index};
    }
    if (status > 0)
        frame->mark.at = ps_reader_tell(frame->reader).at;
    if (!status && !playlist->any_taken && !ps_reading_is_stopped(&setup->how))
        return PS_FAIL(error, "--start %s is past the last frame", setup->how.config->start);
    return status;
}

int ps_playlist_leave_clip(ps_playlist *playlist, ps_error *error)
{
    lane *own = playlist->lanes;
    for (const int64_t clip = own->clip; own->reader && own->clip == clip;) {
        ps_reader_close(own->reader);
        own->reader = NULL;
        if (playlist->still_lane >= 0 && playlist->next_input < playlist->setup.inputs->count)
            PS_TRY(open_next_input(playlist, 0, error));
    }
    return PS_OK;
}

int ps_playlist_return(ps_playlist *playlist, const ps_bookmark *mark, ps_error *error)
{
    const ps_playlist_setup *setup = &playlist->setup;
    if (mark->input < 0 || mark->input >= setup->inputs->count)
        return PS_FAIL(error, "the sink has frames of an input that this stage was not given");
    lane *own = playlist->lanes;
    ps_reader_close(own->reader);
    own->reader = NULL;
    playlist->next_input = (int)mark->input;
    playlist->still_lane = -1;
    playlist->clips = mark->clip;
    playlist->damaged = mark->damaged;
    playlist->dropped = mark->dropped;
    playlist->any_taken = true;
    if (ps_input_kind_of(setup->inputs->paths[mark->input]) == PS_INPUT_PIPE && setup->how.spool &&
        ps_spool_input(setup->how.spool) > mark->input) { /* it had ended */
        playlist->next_input++;
        playlist->clips++;
        return 0;
    }
    PS_TRY(open_next_input(playlist, 0, error));
    const int found = ps_reader_return(own->reader, mark->at, error);
    if (!found)
        own->clip = playlist->clips++;
    if (mark->input || !setup->reference_first)
        own->to_skip = 0;
    return found;
}
