/* A frame is decoded from the key frame before it, which can take long. So a thread reads the clip
 * once, and keeps a draft of each frame in a file that has no name. Until it has come to a frame,
 * the stamps of an MP4's or a Matroska file's packets say where that frame is. */
#include "media/frame_store.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "media/clip.h"
#include "media/demuxer.h"
#include "media/still.h"

enum { DRAFT_SIDE = 960, MAX_DRAFT_BYTES = 1 << 30, NICENESS = 10 };
enum { NEAR = 32 }; /* frames that are cheaper to decode than to seek past */

typedef struct {
    ps_stored_frame frame;
    int64_t draft_at, draft_size;
} entry;

struct ps_frame_store {
    ps_playlist_setup setup;
    int64_t limit;
    atomic_bool stop;
    ps_clip *in_order; /* the thread's */
    FILE *drafts;
    int64_t draft_bytes;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* of the state and the entries */
    ps_frame_store_state state;
    entry *entries;
    size_t capacity;

    pthread_mutex_t decoding; /* of the rest */
    ps_clip *at_will;
    int64_t first, last; /* the frame at which that was started, and the last that it gave */
};

/* Without room on the disk, a frame is merely slower to show. */
static void keep_draft(ps_frame_store *s, const ps_image *rgb, entry *kept)
{
    PS_SCOPED(ps_bytes) jpeg = {0};
    if (s->draft_bytes > MAX_DRAFT_BYTES)
        return;
    ps_put_draft_jpeg(&jpeg, rgb, DRAFT_SIDE);
    if (jpeg.failed ||
        pwrite(fileno(s->drafts), jpeg.data, jpeg.size, s->draft_bytes) != (ssize_t)jpeg.size)
        return;
    kept->draft_at = s->draft_bytes;
    s->draft_bytes += kept->draft_size = (int64_t)jpeg.size;
}

/* Returns 1 for a frame, 0 at the end, or a failure. */
static int read_next(ps_frame_store *s, ps_error *error)
{
    ps_frame_store_state *state = &s->state;
    const int64_t number = state->read;
    ps_playlist_frame frame;
    ps_image rgb = {0};
    const int got = ps_clip_frame(s->in_order, number, &frame, error);
    PS_TRY(got);
    if (got)
        PS_TRY(ps_reader_rgb(frame.reader, &rgb, error));
    entry added = {.frame = {frame.mark, rgb.width, rgb.height}};
    if (!number && got) {
        state->width = rgb.width;
        state->height = rgb.height;
        state->rate = ps_reader_tell(frame.reader).rate / s->setup.how.config->every;
    }
    if (got && rgb.width == state->width && rgb.height == state->height)
        keep_draft(s, &rgb, &added);
    pthread_mutex_lock(&s->lock);
    state->damaged = frame.mark.damaged;
    const bool fits = ps_grow(&s->entries, &s->capacity, (size_t)number + 1, sizeof added);
    if (fits && got) {
        s->entries[state->read++] = added;
        state->frames = PS_MAX(state->frames, state->read);
        for (int64_t n = number - 1;
             n >= 0 && s->entries[n].frame.mark.at.stamp != ps_clip_mark(s->in_order, n)->at.stamp;
             n--)
            s->entries[n].frame.mark = *ps_clip_mark(s->in_order, n);
    }
    pthread_mutex_unlock(&s->lock);
    return fits ? got : PS_NO_MEMORY(error);
}

static void *read_all(void *context)
{
    ps_frame_store *s = context;
    (void)setpriority(PRIO_PROCESS, 0, NICENESS); /* of this thread alone */
    ps_error error;
    int status = 1;
    while (status > 0)
        status = read_next(s, &error);
    pthread_mutex_lock(&s->lock);
    s->state.frames = s->state.read;
    s->state.complete = true;
    if (status)
        s->state.failure = error;
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

static int by_stamp(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Adds the frames after the first from the packets' stamps, if those fit the first. */
static int add_from_stamps(ps_frame_store *s, ps_demuxer *d, AVPacket *packet, ps_error *error)
{
    PS_SCOPED(ps_bytes) bytes = {0};
    while (ps_demuxer_read(d, packet) >= 0)
        if (packet->pts != AV_NOPTS_VALUE && !(packet->flags & AV_PKT_FLAG_DISCARD))
            ps_bytes_append(&bytes, &packet->pts, sizeof packet->pts);
    PS_TRY(ps_bytes_status(&bytes, error));
    const int64_t *stamps = (const void *)bytes.data,
                  count = (int64_t)(bytes.size / sizeof *stamps);
    const ps_stored_frame first = s->entries->frame;
    if (!stamps || first.mark.at.index >= count)
        return PS_OK;
    qsort(bytes.data, (size_t)count, sizeof *stamps, by_stamp);
    if (stamps[first.mark.at.index] != first.mark.at.stamp)
        return PS_OK;
    entry next = {.frame = first};
    for (ps_reader_place *at = &next.frame.mark.at;
         (at->index += s->setup.how.config->every) < count && s->state.frames != s->limit;) {
        PS_GROW(s->entries, s->capacity, s->state.frames + 1, error);
        at->stamp = stamps[at->index];
        at->time = first.mark.at.time +
                   ((double)at->stamp - (double)first.mark.at.stamp) * av_q2d(d->stream->time_base);
        s->entries[s->state.frames++] = next;
    }
    return PS_OK;
}

static int look_ahead(ps_frame_store *s, ps_error *error)
{
    const char *path = s->setup.inputs->paths[0];
    if (s->setup.inputs->count > 1 || s->entries->frame.mark.at.stamp == INT64_MIN)
        return PS_OK;
    ps_demuxer d = {0};
    int status = ps_demuxer_open(&d, path, path, &s->setup.how, error);
    AVPacket *packet = av_packet_alloc();
    if (!status && ps_demuxer_is(&d, "mp4,matroska"))
        status = packet ? add_from_stamps(s, &d, packet, error) : PS_NO_MEMORY(error);
    av_packet_free(&packet);
    ps_demuxer_close(&d);
    return status;
}

static int start(ps_frame_store *s, ps_error *error)
{
    if (!(s->drafts = tmpfile()))
        return PS_FAIL(error, "cannot make a temporary file: %s", strerror(errno));
    PS_TRY(ps_clip_open(&s->in_order, &s->setup, s->limit, error));
    ps_playlist_setup hurried = s->setup;
    hurried.how.hurries = true;
    PS_TRY(ps_clip_open(&s->at_will, &hurried, 0, error));
    const int got = read_next(s, error);
    PS_TRY(got ? got : PS_FAIL(error, "the input has no frame"));
    PS_TRY(look_ahead(s, error));
    s->started = !pthread_create(&s->thread, NULL, read_all, s);
    return s->started ? PS_OK : PS_FAIL(error, "cannot start a thread");
}

int ps_frame_store_open(ps_frame_store **out, const ps_playlist_setup *setup, int64_t limit,
                        ps_error *error)
{
    ps_frame_store *s;
    PS_ALLOC(s, 1, error);
    *s = (ps_frame_store){*setup, limit, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .decoding = PTHREAD_MUTEX_INITIALIZER, .last = -1};
    s->setup.how.stop = &s->stop;
    PS_RETURN_NEW(out, s, ps_frame_store_close, start(s, error));
}

void ps_frame_store_close(ps_frame_store *s)
{
    if (!s)
        return;
    s->stop = true;
    if (s->started)
        pthread_join(s->thread, NULL);
    if (s->drafts)
        (void)fclose(s->drafts);
    ps_clip_close(s->in_order);
    ps_clip_close(s->at_will);
    free(s->entries);
    free(s);
}

ps_frame_store_state ps_frame_store_tell(ps_frame_store *s)
{
    pthread_mutex_lock(&s->lock);
    const ps_frame_store_state state = s->state;
    pthread_mutex_unlock(&s->lock);
    return state;
}

static int find(ps_frame_store *s, int64_t number, entry *found, ps_error *error)
{
    pthread_mutex_lock(&s->lock);
    const bool exists = number >= 0 && number < s->state.frames;
    if (exists)
        *found = s->entries[number];
    pthread_mutex_unlock(&s->lock);
    return exists ? PS_OK : PS_REFUSE(error, "the clip has no frame %" PRId64, number);
}

int ps_frame_store_find(ps_frame_store *s, int64_t number, ps_stored_frame *frame, ps_error *error)
{
    entry found;
    PS_TRY(find(s, number, &found, error));
    *frame = found.frame;
    return PS_OK;
}

static int decode(ps_frame_store *s, int64_t number, ps_bytes *jpeg, ps_error *error)
{
    entry found;
    PS_TRY(find(s, number, &found, error));
    if (s->last < 0 || number <= s->last || number > s->last + NEAR) {
        PS_TRY(ps_clip_start_at(s->at_will, &found.frame.mark, error));
        s->first = number;
    }
    s->last = -1;
    ps_playlist_frame frame;
    ps_image rgb;
    const int got = ps_clip_frame(s->at_will, number - s->first, &frame, error);
    PS_TRY(got ? got : PS_FAIL(error, "frame %" PRId64 " cannot be decoded", number));
    PS_TRY(ps_reader_rgb(frame.reader, &rgb, error));
    s->last = number;
    ps_put_jpeg(jpeg, &rgb);
    return ps_bytes_status(jpeg, error);
}

int ps_frame_store_picture(ps_frame_store *s, int64_t number, ps_bytes *jpeg, ps_error *error)
{
    pthread_mutex_lock(&s->decoding);
    const int status = decode(s, number, jpeg, error);
    pthread_mutex_unlock(&s->decoding);
    return status;
}

int ps_frame_store_draft(ps_frame_store *s, int64_t number, ps_bytes *jpeg, ps_error *error)
{
    entry found;
    PS_TRY(find(s, number, &found, error));
    const size_t size = (size_t)found.draft_size;
    void *room = ps_bytes_extend(jpeg, size);
    PS_TRY(ps_bytes_status(jpeg, error));
    return pread(fileno(s->drafts), room, size, found.draft_at) == (ssize_t)size
               ? PS_OK
               : PS_FAIL(error, "cannot read a temporary file: %s", strerror(errno));
}
