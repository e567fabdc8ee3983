#include "media/reader.h"

#include <libavcodec/avcodec.h>

#include "core/clock.h"
#include "core/cpu.h"
#include "media/convert.h"
#include "media/demuxer.h"
#include "media/photo.h"

enum {
    USUAL_RATE = 25,
    MID_GREY = 128,
    DISPLAY_MATRIX_BYTES = 36,
    MAX_BAD_READS = 1000,
    MAX_KEY_SECONDS = 60, /* between two key frames */
    FILE_RETRIES = 20,
    MAX_GRAPH_REPLAY = 10000
};

#define FIRST_RETRY_SECONDS 0.25
#define LAST_RETRY_SECONDS 2.0

struct ps_reader {
    char *path, *name;
    ps_reading how;
    ps_photo *photo; /* in place of the demuxer and the decoder */
    int missing_pages;
    ps_demuxer demuxer;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *frame;
    ps_reader_position position;
    double time_offset;
    bool irregular;      /* a timestamp has been missing, or out of order */
    bool rejoining;      /* the next frame does not follow on from the last */
    bool held;           /* the current frame is yet to be returned */
    bool damaged_header; /* or the packets that were read with it */
    int bad_reads, broken_by;
    const int64_t *sought; /* the stamp that a seek is decoding its way to, or NULL */
    struct {
        int32_t matrix[9];
        int width, height; /* of the frames that it holds for */
    } turn;                /* the last that a frame came with */
    ps_converter grey, rgb;
    ps_levels levels; /* after the last frame that was converted */
};

static int open_decoder(ps_reader *reader)
{
    const AVCodecParameters *parameters = reader->demuxer.stream->codecpar;
    const AVCodec *codec = avcodec_find_decoder(parameters->codec_id);
    if (!codec)
        return AVERROR_DECODER_NOT_FOUND;
    if (!(reader->decoder = avcodec_alloc_context3(codec)))
        return AVERROR(ENOMEM);
    const int code = avcodec_parameters_to_context(reader->decoder, parameters);
    reader->decoder->max_pixels = PS_MAX_PIXELS;
    reader->decoder->thread_count = reader->position.still ? 1
                                    : reader->how.hurries  ? PS_MIN(ps_cpu_cores(), 8)
                                                           : ps_clamp(ps_cpu_cores() / 4, 1, 4);
    if (reader->position.live) /* each thread of frames would hold one back */
        reader->decoder->thread_type = FF_THREAD_SLICE;
    return code < 0 ? code : avcodec_open2(reader->decoder, codec, NULL);
}

static int connect_input(ps_reader *reader, ps_error *error)
{
    ps_demuxer *d = &reader->demuxer;
    avcodec_free_context(&reader->decoder);
    if (d->name)
        ps_demuxer_close(d);
    reader->broken_by = reader->bad_reads = 0;
    const int64_t complaints = ps_av_log_so_far().demuxer_errors;
    PS_TRY(ps_demuxer_open(d, reader->path, reader->name, &reader->how, error));
    reader->damaged_header =
        d->kind == PS_INPUT_FILE && ps_av_log_so_far().demuxer_errors > complaints;
    ps_reader_position *position = &reader->position;
    const bool own_pace =
        d->kind == PS_INPUT_CAMERA || d->kind == PS_INPUT_STREAM || ps_demuxer_needs_clock(d);
    const AVRational guess = av_guess_frame_rate(d->format, d->stream, NULL);
    const AVRational rate = guess.num > 0 && guess.den > 0 ? guess : d->stream->avg_frame_rate;
    position->rate = rate.num > 0 && rate.den > 0   ? av_q2d(rate)
                     : reader->how.config->rate > 0 ? reader->how.config->rate
                     : d->kind == PS_INPUT_GRAPH    ? 1 / av_q2d(d->stream->time_base)
                                                    : USUAL_RATE;
    position->still = d->still;
    position->live = own_pace || ps_input_is_live(reader->path, reader->how.config);
    position->paced = position->live && !own_pace;
    position->expected = d->still ? 1 : PS_MAX(d->stream->nb_frames, 0);
    const int code = open_decoder(reader);
    return code < 0 ? ps_av_fail(error, "decode", reader->name, code) : PS_OK;
}

static int open_photo(ps_reader *reader, ps_error *error)
{
    const ps_source_config *config = reader->how.config;
    ps_reader_position *position = &reader->position;
    ps_photo_pages pages;
    PS_TRY(ps_photo_open(&reader->photo, reader->path, &pages, error));
    position->rate = config->rate > 0 ? config->rate : USUAL_RATE;
    position->photo = true;
    position->still = pages.frames == 1;
    position->live = position->paced = config->live;
    position->expected = pages.frames;
    position->pages_left_out = pages.left_out;
    reader->missing_pages = pages.missing;
    return PS_OK;
}

int ps_reader_open(ps_reader **out, const char *path, const ps_reading *how, ps_error *error)
{
    static const ps_source_config plain = {
        .deinterlace = true, .verify = true, .stream = -1, .timeout = 10};
    ps_reader *reader = ps_alloc(1, sizeof *reader);
    if (!reader)
        return PS_NO_MEMORY(error);
    *reader = (ps_reader){.path = strdup(path),
                          .name = ps_input_public_name(strcmp(path, "-") ? path : "standard input"),
                          .how = how ? *how : (ps_reading){.config = &plain},
                          .packet = av_packet_alloc(),
                          .frame = av_frame_alloc(),
                          .position.at.index = -1,
                          .grey.channels = 1,
                          .rgb.channels = 3};
    ps_av_silence();
    const bool is_photo = ps_input_kind_of(path) == PS_INPUT_FILE && ps_is_photo(path);
    const int status = reader->path && reader->name && reader->packet && reader->frame
                           ? (is_photo ? open_photo : connect_input)(reader, error)
                           : PS_NO_MEMORY(error);
    reader->rejoining = reader->demuxer.resumed.frame > 0;
    PS_RETURN_NEW(out, reader, ps_reader_close, status);
}

void ps_reader_close(ps_reader *reader)
{
    if (!reader)
        return;
    ps_photo_close(reader->photo);
    ps_converter_free(&reader->grey);
    ps_converter_free(&reader->rgb);
    av_frame_free(&reader->frame);
    av_packet_free(&reader->packet);
    avcodec_free_context(&reader->decoder);
    if (reader->demuxer.name)
        ps_demuxer_close(&reader->demuxer);
    free(reader->path);
    free(reader->name);
    free(reader);
}

/* Gives the decoder its next packet, or the end of the stream so that it yields its last frames. */
static int feed(ps_reader *reader)
{
    const int64_t complaints = ps_av_log_so_far().demuxer_errors;
    const int code = ps_demuxer_read(&reader->demuxer, reader->packet);
    reader->position.damaged +=
        code != AVERROR_INVALIDDATA && ps_av_log_so_far().demuxer_errors > complaints;
    if (code == AVERROR_INVALIDDATA && reader->bad_reads++ < MAX_BAD_READS) {
        reader->position.damaged += reader->bad_reads == 1;
        return 0;
    }
    if (code < 0 && code != AVERROR_EOF && code != AVERROR_INVALIDDATA)
        reader->broken_by = code;
    if (code >= 0)
        reader->bad_reads = 0;
    const bool passed_by = reader->sought && reader->packet->pts != AV_NOPTS_VALUE &&
                           reader->packet->pts < *reader->sought;
    reader->decoder->skip_frame = passed_by ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    const int sent = avcodec_send_packet(reader->decoder, code < 0 ? NULL : reader->packet);
    /* A stream that is joined halfway starts with pieces. */
    if (code >= 0 && (sent < 0 || reader->packet->flags & AV_PKT_FLAG_CORRUPT) &&
        !reader->rejoining)
        reader->position.damaged++;
    return sent == AVERROR(ENOMEM) || sent == AVERROR_EOF ? sent : 0;
}

/* In H.264 and HEVC a turn comes with one frame, and holds for those after it. */
static void note_turn(ps_reader *reader)
{
    const AVFrame *frame = reader->frame;
    const AVFrameSideData *own = av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (own && own->size >= DISPLAY_MATRIX_BYTES) {
        memcpy(reader->turn.matrix, own->data, DISPLAY_MATRIX_BYTES);
        reader->turn.width = frame->width;
        reader->turn.height = frame->height;
    } else if (frame->width != reader->turn.width || frame->height != reader->turn.height ||
               !reader->decoder || reader->decoder->codec_id == AV_CODEC_ID_MJPEG) {
        reader->turn.width = 0;
    }
}

/* Returns 0, or AVERROR_EOF with any other cause in `broken_by`. */
static int decode(ps_reader *reader)
{
    const int64_t damaged = reader->position.damaged,
                  complaints = ps_av_log_so_far().decoder_errors;
    int code;
    while ((code = avcodec_receive_frame(reader->decoder, reader->frame)) < 0 &&
           code != AVERROR_EOF) {
        reader->position.damaged += code != AVERROR(EAGAIN);
        if ((code = feed(reader)) < 0) {
            reader->broken_by = code == AVERROR_EOF ? reader->broken_by : code;
            return AVERROR_EOF;
        }
    }
    if (code)
        return code;
    /* These decoders flag nothing. */
    const enum AVCodecID codec = reader->decoder->codec_id;
    const bool complained = (codec == AV_CODEC_ID_MJPEG || codec == AV_CODEC_ID_GIF) &&
                            ps_av_log_so_far().decoder_errors > complaints;
    reader->position.damaged +=
        reader->frame->decode_error_flags || (complained && reader->position.damaged == damaged);
    note_turn(reader);
    return 0;
}

/* The number of the first frame after a break: by the clock, or by what the spool noted. */
static int64_t index_on_rejoining(const ps_reader *reader)
{
    const ps_demuxer *d = &reader->demuxer;
    const ps_reader_position *position = &reader->position;
    if (d->kind != PS_INPUT_PIPE)
        return position->at.index +
               llrint(fmax((ps_unix_seconds() - position->at.clock) * position->rate, 1));
    const int64_t stamp = reader->frame->best_effort_timestamp;
    if (stamp == AV_NOPTS_VALUE || d->resumed.stamp == AV_NOPTS_VALUE ||
        !ps_demuxer_is(d, "matroska,mpegts,nut,flv,mp4"))
        return d->resumed.frame;
    const double seconds =
        ((double)stamp - (double)d->resumed.stamp) * av_q2d(d->stream->time_base);
    return d->resumed.frame + llrint(fmin(fmax(seconds * position->rate, 0), 1e9));
}

/* Where timestamps are missing or run backward, time goes on at the frame rate. */
static void advance(ps_reader *reader, int64_t index)
{
    ps_reader_position *position = &reader->position;
    const ps_reader_place last = position->at;
    const double steady = last.index < 0
                              ? (double)index / position->rate
                              : last.time + (double)(index - last.index) / position->rate;
    const int64_t stamp = reader->frame->best_effort_timestamp;
    const bool clocked = ps_demuxer_needs_clock(&reader->demuxer);
    const double stated =
        clocked ? ps_wall_seconds() : (double)stamp * av_q2d(reader->demuxer.stream->time_base);
    const bool first = last.index < 0 || reader->rejoining,
               missing = stamp == AV_NOPTS_VALUE && !clocked,
               backward = !first && stated + reader->time_offset <= last.time;
    if (!missing && (first || backward))
        reader->time_offset = steady - stated;
    reader->irregular |= missing || backward;
    reader->rejoining = false;
    position->lost += index - last.index - 1;
    position->at = (ps_reader_place){index, reader->irregular ? INT64_MIN : stamp,
                                     missing ? steady : stated + reader->time_offset,
                                     ps_unix_seconds(), reader->levels};
    if (clocked && position->at.time > 1)
        position->rate = (double)index / position->at.time;
}

/* Once the waits have stopped growing, nothing more is said. */
static int try_again(ps_reader *reader, int retries, ps_error *error)
{
    double wait = 0;
    for (int left = retries; left && !ps_reading_is_stopped(&reader->how); left -= left > 0) {
        const bool grows = wait < LAST_RETRY_SECONDS;
        wait = fmin(fmax(2 * wait, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS);
        ps_error news;
        ps_error_set(&news, "%s; trying again %s %g s", error->message,
                     wait < LAST_RETRY_SECONDS ? "in" : "every", wait);
        if (grows && reader->how.warn)
            reader->how.warn(news.message);
        for (const double until = ps_wall_seconds() + wait;
             ps_wall_seconds() < until && !ps_reading_is_stopped(&reader->how);)
            ps_sleep(FIRST_RETRY_SECONDS / 5);
        if (!connect_input(reader, error) && !decode(reader))
            return 1;
        if (reader->demuxer.network.refusal)
            return ps_demuxer_fail(&reader->demuxer, reader->broken_by, error);
    }
    if (ps_reading_is_stopped(&reader->how))
        return 0;
    ps_error_prefix(error, "the source was lost, and did not come back");
    return PS_FAILED;
}

/* A file is not waited for without end, since whoever asked for it expects an end. */
static int reconnect(ps_reader *reader, bool is_file, ps_error *error)
{
    if (reader->broken_by)
        ps_demuxer_fail(&reader->demuxer, reader->broken_by, error);
    else
        ps_error_set(error, "%s has ended", reader->name);
    reader->rejoining = true;
    const ps_reading *how = &reader->how;
    const int retries = how->config->retries < 0 && is_file ? FILE_RETRIES : how->config->retries;
    if (how->away)
        ++*how->away;
    const int status = try_again(reader, retries, error);
    if (how->away)
        --*how->away;
    if (status > 0 && !is_file && how->warn) {
        const ps_reader_place *last = &reader->position.at;
        ps_error news;
        ps_error_set(&news, "%s is back after %.1f s, in which about %lld frames were dropped",
                     reader->name, ps_unix_seconds() - last->clock,
                     (long long)(index_on_rejoining(reader) - last->index - 1));
        how->warn(news.message);
    }
    return status;
}

static bool is_key_frame(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_KEY
    return frame->flags & AV_FRAME_FLAG_KEY;
#else
    return frame->key_frame;
#endif
}

/* Returns whether the frame with this stamp is then the current one. A file with no index may land
 * past the key frame that is needed, and is then tried from further back. */
static bool seek(ps_reader *reader, int64_t stamp, bool indexed)
{
    const ps_demuxer *d = &reader->demuxer;
    if (decode(reader)) /* the first frame may be the only one with the turn */
        return false;
    for (int seconds = 0; seconds < (indexed ? 1 : MAX_KEY_SECONDS); seconds = 3 * seconds + 1) {
        const int64_t earlier = av_rescale_q(seconds, (AVRational){1, 1}, d->stream->time_base);
        if (av_seek_frame(d->format, d->stream->index, stamp - earlier, AVSEEK_FLAG_BACKWARD) < 0)
            return false;
        avcodec_flush_buffers(reader->decoder);
        for (bool keyed = indexed;
             !decode(reader) && reader->frame->best_effort_timestamp <= stamp;) {
            keyed |= is_key_frame(reader->frame);
            if (reader->frame->best_effort_timestamp == stamp && keyed)
                return true;
        }
    }
    return false;
}

/* Decodes up to the frame at a place, and leaves it to be returned next. */
static int wind_to(ps_reader *reader, ps_reader_place place, ps_error *error)
{
    const ps_demuxer *d = &reader->demuxer;
    const bool indexed = ps_demuxer_is(d, "mp4,matroska");
    if (place.index > 0 && place.stamp != INT64_MIN && (indexed || reader->how.trusts_stamps)) {
        /* Only in H.264 is a frame that is marked as no reference surely needed by no other. */
        reader->sought =
            indexed && reader->decoder->codec_id == AV_CODEC_ID_H264 ? &place.stamp : NULL;
        const bool found = seek(reader, place.stamp, indexed);
        reader->sought = NULL;
        if (found) {
            reader->time_offset = place.time - (double)place.stamp * av_q2d(d->stream->time_base);
            reader->position.at = place;
            reader->irregular = false;
            reader->demuxer.packets = INT64_MAX / 2; /* so no longer a count of the file's */
            return 1;
        }
        PS_TRY(connect_input(reader, error));
    }
    reader->position.at.index = -1;
    while (reader->position.at.index < place.index && !ps_reading_is_stopped(&reader->how)) {
        if (decode(reader))
            return reader->broken_by ? ps_demuxer_fail(d, reader->broken_by, error) : 0;
        advance(reader, reader->position.at.index + 1);
    }
    return !ps_reading_is_stopped(&reader->how);
}

static bool is_file_on_the_web(const ps_reader *reader)
{
    const ps_demuxer *d = &reader->demuxer;
    return d->kind == PS_INPUT_WEB && d->format && d->format->pb && avio_size(d->format->pb) > 0;
}

/* Returns 1 if there is a frame after all. */
static int handle_end(ps_reader *reader, ps_error *error)
{
    const ps_demuxer *d = &reader->demuxer;
    ps_reader_position *position = &reader->position;
    if (ps_reading_is_stopped(&reader->how))
        return 0;
    if (d->network.refusal)
        return ps_demuxer_fail(d, reader->broken_by, error);
    if (position->at.index < 0 && !reader->rejoining) {
        if (d->kind != PS_INPUT_FILE && ps_demuxer_is(d, "mp4") && !d->timed_out)
            return PS_FAIL(
                error,
                "%s is an MP4 with its index at the end, which cannot be reached without "
                "seeking; name the file instead",
                reader->name);
        if (reader->broken_by)
            return ps_demuxer_fail(d, reader->broken_by, error);
        return PS_FAIL(error,
                       "%s has no frame that decodes: it is damaged, empty, or over %d pixels",
                       reader->name, PS_MAX_PIXELS);
    }
    if (d->kind == PS_INPUT_CAMERA || d->kind == PS_INPUT_STREAM ||
        (d->kind == PS_INPUT_WEB && (reader->broken_by || (position->live && !position->paced)))) {
        const ps_reader_place last = position->at;
        const bool whole = is_file_on_the_web(reader);
        const int status = reconnect(reader, whole, error);
        if (status <= 0 || !whole)
            return status;
        /* The server has started the file again. */
        reader->rejoining = false;
        PS_TRY(connect_input(reader, error));
        PS_TRY(wind_to(reader, last, error));
        return decode(reader) ? reader->broken_by ? ps_demuxer_fail(d, reader->broken_by, error) : 0
                              : 1;
    }
    /* FFmpeg reports some files that are cut short as it does a failing disk. */
    if (reader->broken_by && (reader->broken_by != AVERROR(EIO) || d->format->pb->error))
        return ps_demuxer_fail(d, reader->broken_by, error);
    const bool indexed = d->kind == PS_INPUT_FILE && ps_demuxer_is(d, "mp4") &&
                         d->packets < avformat_index_get_entries_count(d->stream);
    if (indexed)
        position->damaged += avformat_index_get_entries_count(d->stream) - d->packets;
    position->damaged += !position->damaged && (reader->broken_by || reader->damaged_header ||
                                                ps_demuxer_is_cut_short(d));
    return 0;
}

/* A page that gives no pixels is damage, so long as another does give some. */
static int next_page(ps_reader *reader, ps_error *error)
{
    ps_reader_position *position = &reader->position;
    for (int64_t index = position->at.index + 1; index < position->expected; index++) {
        const int status = ps_photo_decode(reader->photo, (int)index, reader->frame, error);
        if (status < 0 && position->at.index < 0 && index == position->expected - 1)
            return status;
        position->damaged += status != PS_OK;
        if (status < 0)
            continue;
        note_turn(reader);
        position->at = (ps_reader_place){index, INT64_MIN, (double)index / position->rate,
                                         ps_unix_seconds(), reader->levels};
        return 1;
    }
    position->damaged += reader->missing_pages;
    reader->missing_pages = 0;
    return 0;
}

int ps_reader_next(ps_reader *reader, ps_error *error)
{
    if (reader->held) {
        reader->held = false;
        return 1;
    }
    const int64_t last = reader->position.at.index;
    if (reader->photo)
        return next_page(reader, error);
    if (reader->position.still && last == 0)
        return 0;
    /* A pipe is taken up at a key frame, which may have been seen already. */
    for (int64_t index = -1;;) {
        const int status = decode(reader) ? handle_end(reader, error) : 1;
        if (status <= 0)
            return status;
        index = index >= 0 ? index + 1 : reader->rejoining ? index_on_rejoining(reader) : last + 1;
        if (index > last) {
            advance(reader, index);
            return 1;
        }
    }
}

static int has_changed(const ps_reader *reader, ps_error *error)
{
    return PS_FAIL(error, "%s has changed since it was first read", reader->name);
}

int ps_reader_return(ps_reader *reader, ps_reader_place place, ps_error *error)
{
    const ps_input_kind kind = reader->demuxer.kind;
    reader->levels = place.levels;
    if (reader->photo) {
        reader->position.at.index = place.index - 1;
        return place.index < reader->position.expected ? 1 : has_changed(reader, error);
    }
    if (kind == PS_INPUT_FILE || is_file_on_the_web(reader)) {
        const int found = wind_to(reader, place, error);
        PS_TRY(found);
        if (!found && !ps_reading_is_stopped(&reader->how))
            return has_changed(reader, error);
        return reader->held = found;
    }
    reader->position.at = place;
    reader->rejoining = true;
    /* A graph starts over, where a camera would have gone on. */
    for (int64_t left = kind == PS_INPUT_GRAPH ? index_on_rejoining(reader) : 0;
         left > 0 && left < MAX_GRAPH_REPLAY && !decode(reader); left--)
        continue;
    return 0;
}

ps_reader_position ps_reader_tell(const ps_reader *reader)
{
    ps_reader_position position = reader->position;
    position.origin = -reader->time_offset;
    return position;
}

/* A JPEG's turn is on the frame, and an MP4's on the stream. */
static const int32_t *display_matrix(const ps_reader *reader)
{
    if (reader->turn.width)
        return reader->turn.matrix;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
    const AVCodecParameters *codec = reader->demuxer.stream->codecpar;
    const AVPacketSideData *shared = av_packet_side_data_get(
        codec->coded_side_data, codec->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return shared && shared->size >= DISPLAY_MATRIX_BYTES ? (const void *)shared->data : NULL;
#else
    size_t size = 0;
    const void *shared =
        av_stream_get_side_data(reader->demuxer.stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
    return size >= DISPLAY_MATRIX_BYTES ? shared : NULL;
#endif
}

static int convert(ps_reader *reader, ps_converter *converter, uint8_t background, ps_image *image,
                   ps_error *error)
{
    const ps_demuxer *d = &reader->demuxer;
    /* An interlaced PNG has all its rows from one moment. */
    const bool has_fields = reader->decoder && reader->decoder->codec_id != AV_CODEC_ID_PNG &&
                            reader->decoder->codec_id != AV_CODEC_ID_APNG;
    const ps_presentation shown = {
        display_matrix(reader), av_guess_sample_aspect_ratio(d->format, d->stream, reader->frame),
        has_fields && reader->how.config->deinterlace, background};
    reader->levels = reader->position.at.levels;
    const int status = ps_convert(converter, reader->frame, &shown, &reader->levels, image, error);
    if (status)
        ps_error_prefix(error, "%s", reader->name);
    return status;
}

const char *ps_reader_name(const ps_reader *reader)
{
    return reader->name;
}

ps_provenance ps_reader_provenance(const ps_reader *reader)
{
    return ps_provenance_of(reader->frame, display_matrix(reader));
}

ps_span ps_reader_exif(const ps_reader *reader)
{
    const AVBufferRef *exif = reader->frame->opaque_ref;
    return exif ? (ps_span){exif->data, exif->size} : (ps_span){0};
}

int ps_reader_grey(ps_reader *reader, ps_image *image, ps_error *error)
{
    return convert(reader, &reader->grey, MID_GREY, image, error);
}

int ps_reader_open_grey(ps_reader **reader, const char *path, ps_image *image, ps_error *error)
{
    PS_TRY(ps_reader_open(reader, path, NULL, error));
    PS_TRY(ps_reader_next(*reader, error));
    return ps_reader_grey(*reader, image, error);
}

int ps_reader_grey_over(ps_reader *reader, uint8_t background, ps_image *image, ps_error *error)
{
    return convert(reader, &reader->grey, background, image, error);
}

int ps_reader_rgb(ps_reader *reader, ps_image *image, ps_error *error)
{
    return convert(reader, &reader->rgb, MID_GREY, image, error);
}
