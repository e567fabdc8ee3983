#include "media/playlist.h"

#include <unistd.h>

#include "media/ffmpeg.h"

/* Beyond these, the check of a long list of images would be a wait that users notice. */
enum { MAX_TRIAL_DECODES = 64 };

static const char picture_endings[] =
    "png,jpg,jpeg,bmp,pgm,ppm,pbm,pnm,tif,tiff,webp,gif,jp2,tga,exr,"
    "mp4,m4v,mov,mkv,webm,avi,mjpeg,mjpg,mpg,mpeg,ts,mts,m2ts,h264,264,hevc,h265,y4m,flv,wmv,ogv,"
    "3gp";

typedef struct {
    ps_reader *reader;
    const char *path;
    int64_t clip;
} lane;

struct ps_playlist {
    const ps_path_list *inputs;
    const atomic_bool *stop;
    lane lanes[PS_MAX_LANES];
    int lane_count, turn, next_input;
    int still_lane; /* the lane of the last input opened, if that was a still image; or -1 */
    int64_t clips, damaged;
};

int ps_inputs_add(ps_path_list *inputs, const char *path, ps_error *error)
{
    if (!ps_is_folder(path))
        return ps_path_list_add(inputs, path, error);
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

int ps_inputs_check(const ps_path_list *inputs, ps_error *error)
{
    for (int i = 0; i < inputs->count; i++) {
        const char *path = inputs->paths[i];
        if (strcmp(path, "-") != 0 && access(path, R_OK))
            return PS_FAIL(error, "cannot read %s: %s", path, strerror(errno));
        if (i >= MAX_TRIAL_DECODES || ps_is_stream(path))
            continue;
        ps_reader *reader;
        PS_TRY(ps_reader_open(&reader, path, NULL, error));
        const int status = ps_reader_next(reader, error);
        ps_reader_close(reader);
        PS_TRY(status);
    }
    return PS_OK;
}

int ps_playlist_open(ps_playlist **playlist, const ps_path_list *inputs, int lanes,
                     const atomic_bool *stop, ps_error *error)
{
    if (!(*playlist = ps_alloc(1, sizeof **playlist)))
        return PS_NO_MEMORY(error);
    **playlist = (ps_playlist){inputs, stop, .lane_count = ps_clamp(lanes, 1, PS_MAX_LANES),
                               .still_lane = -1};
    return PS_OK;
}

void ps_playlist_close(ps_playlist *playlist)
{
    for (int i = 0; playlist && i < playlist->lane_count; i++)
        ps_reader_close(playlist->lanes[i].reader);
    free(playlist);
}

static int open_next_input(ps_playlist *playlist, int index, ps_error *error)
{
    lane *own = &playlist->lanes[index];
    own->path = playlist->inputs->paths[playlist->next_input++];
    PS_TRY(ps_reader_open(&own->reader, own->path, playlist->stop, error));
    const bool still = ps_reader_tell(own->reader).still;
    if (!still || playlist->still_lane != index)
        own->clip = playlist->clips++;
    playlist->still_lane = still ? index : -1;
    return PS_OK;
}

static int advance_lane(ps_playlist *playlist, int index, ps_error *error)
{
    lane *own = &playlist->lanes[index];
    for (;;) {
        if (!own->reader) {
            /* While a run of stills may go on, the next input is that lane's to open. */
            if (playlist->next_input == playlist->inputs->count ||
                (playlist->still_lane >= 0 && playlist->still_lane != index))
                return 0;
            PS_TRY(open_next_input(playlist, index, error));
        }
        const int64_t damaged = ps_reader_tell(own->reader).damaged;
        const int status = ps_reader_next(own->reader, error);
        playlist->damaged += ps_reader_tell(own->reader).damaged - damaged;
        if (status)
            return status;
        ps_reader_close(own->reader);
        own->reader = NULL;
    }
}

int ps_playlist_next(ps_playlist *playlist, ps_playlist_frame *frame, ps_error *error)
{
    int status = 0;
    for (int tried = 0; !status && tried < playlist->lane_count; tried++) {
        const int index = playlist->turn;
        const lane *own = &playlist->lanes[index];
        playlist->turn = (index + 1) % playlist->lane_count;
        status = advance_lane(playlist, index, error);
        *frame = (ps_playlist_frame){own->path, own->reader, own->clip, index, playlist->damaged};
    }
    return status;
}
