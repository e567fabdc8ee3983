#include "stages/coordinator/feed.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "matchers/targets/passes.h"
#include "media/clip.h"
#include "media/pairing.h"
#include "stages/runtime/stereo_messages.h"

enum { READ_AHEAD = 2 };

/* Video decodes only forward, so the way back is read in stretches, each from its key frame. */
enum { STRETCH_FRAMES = 48, STRETCH_BYTES = 128 << 20 };

#define NAP_SECONDS 0.05
#define MAX_LAG_SECONDS 0.5 /* a paced source that is later does not hurry to catch up */

struct ps_feed {
    ps_feed_setup setup;
    ps_playlist *playlist; /* or, for both ways, the clip */
    ps_clip *clip;
    ps_pairing *pairing; /* NULL unless a second camera has inputs of its own */
    int64_t frame_bytes; /* of its last grey picture */
    pthread_t thread;
    bool started;
    atomic_bool stop;
    int ready; /* counts what is in the queue */

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    ps_source_frame queue[READ_AHEAD]; /* one with no frame reports `error` */
    int queued;
    bool abandoned;
    int64_t dropped;
    ps_error error;

    int64_t paced_clip;
    double paced_from, last_due;
};

static int put_source_name(ps_packet *packet, const char *path, ps_error *error)
{
    char *name = ps_input_public_name(path);
    const int status = name ? ps_packet_put(packet, PS_SECTION_SOURCE, name, strlen(name), error)
                            : PS_NO_MEMORY(error);
    free(name);
    return status;
}

static bool has_both_views(const ps_feed *feed)
{
    return feed->setup.rig && !feed->pairing;
}

/* If the picture has both views, it becomes the left one. */
static int pack_right(const ps_feed *feed, const ps_playlist_frame *source, ps_image *picture,
                      ps_packet *packet, ps_error *error)
{
    ps_image right = {0};
    if (has_both_views(feed)) {
        if (picture->width % 2)
            return PS_FAIL(error, "%s is %d pixels wide, which cannot be two views side by side",
                           ps_reader_name(source->reader), picture->width);
        picture->width /= 2;
        right = *picture;
        right.pixels += picture->width;
    } else {
        const int found = ps_pairing_find(feed->pairing, source, &right, error);
        PS_TRY(found);
        right.pixels = found ? right.pixels : NULL;
    }
    PS_TRY(ps_stereo_check(feed->setup.rig, picture, &right, error));
    return right.pixels ? ps_put_right_picture(packet, &right, error) : PS_OK;
}

static int pack_frame(const ps_feed *feed, const ps_playlist_frame *source,
                      ps_source_frame *decoded, ps_error *error)
{
    const ps_feed_setup *setup = &feed->setup;
    const ps_path_list *inputs = setup->playlist.inputs;
    ps_image image;
    PS_TRY(ps_reader_grey(source->reader, &image, error));
    if (image.width > PS_MAX_SIDE || image.height > PS_MAX_SIDE)
        return PS_FAIL(error, "%s: a picture of %dx%d is over the limit of %d on a side",
                       ps_reader_name(source->reader), image.width, image.height, PS_MAX_SIDE);
    PS_TRY(ps_packet_create(&decoded->frame, PS_FRAME, 0, error));
    if (setup->rig)
        PS_TRY(pack_right(feed, source, &image, decoded->frame, error));
    const ps_reader_position position = ps_reader_tell(source->reader);
    const int64_t in_inputs = position.still       ? inputs->count
                              : inputs->count == 1 ? position.expected
                                                   : 0;
    const int64_t expected = in_inputs / setup->playlist.how.config->every;
    ps_frame_info *info = &decoded->info;
    info->reference = -1;
    info->expected = setup->frames && setup->frames < expected ? setup->frames : expected;
    info->rate = position.rate;
    info->width = image.width;
    info->height = image.height;
    info->provenance = ps_reader_provenance(source->reader);
    info->lane = source->lane;
    info->still = position.still;
    info->live = position.live && (!setup->playlist.reference_first || source->mark.input);
    PS_TRY(put_source_name(decoded->frame, inputs->paths[source->mark.input], error));
    PS_TRY(ps_put_pixels(decoded->frame, &image, 1, error));
    if (setup->colour || setup->reduced_colour)
        PS_TRY(ps_reader_rgb(source->reader, &image, error));
    image.width = info->width; /* the left view, if there are two */
    if (setup->reduced_colour) {
        const ps_size size = ps_dense_size(image.width, image.height);
        void *room;
        PS_TRY(ps_packet_reserve(decoded->frame, PS_SECTION_REDUCED,
                                 (size_t)3 * size.width * size.height, &room, error));
        PS_TRY(ps_dense_reduce(&image, 3, size, room, error));
    }
    if (!setup->colour)
        return PS_OK;
    PS_TRY(ps_packet_create(&decoded->colour, PS_COLOUR, 0, error));
    const ps_span exif = ps_reader_exif(source->reader);
    if (exif.size)
        PS_TRY(ps_packet_put(decoded->colour, PS_SECTION_EXIF, exif.data, exif.size, error));
    return ps_put_pixels(decoded->colour, &image, 3, error);
}

/* Waits until a camera would have given this frame. */
static void pace(ps_feed *feed, ps_frame_info *info)
{
    const double now = ps_wall_seconds(), time = info->mark.at.time;
    if (info->still) /* each has the time 0 */
        feed->paced_from = feed->last_due + feed->setup.playlist.how.config->every / info->rate;
    if (info->mark.clip != feed->paced_clip || now - (feed->paced_from + time) > MAX_LAG_SECONDS)
        feed->paced_from = now - time;
    feed->paced_clip = info->mark.clip;
    feed->last_due = feed->paced_from + time;
    for (double left; !feed->stop && (left = feed->last_due - ps_wall_seconds()) > 0;)
        ps_sleep(fmin(left, NAP_SECONDS));
    info->mark.at.clock = ps_unix_seconds();
}

static void enqueue(ps_feed *feed, ps_source_frame *decoded)
{
    pthread_mutex_lock(&feed->lock);
    ps_source_frame *last = &feed->queue[PS_MAX(feed->queued - 1, 0)];
    const bool replaces =
        feed->queued && decoded->info.live && last->info.live && !last->info.restores;
    if (replaces) {
        ps_source_frame_free(last);
        feed->queued--;
        feed->dropped++;
    }
    while (feed->queued == READ_AHEAD && !feed->abandoned)
        pthread_cond_wait(&feed->has_room, &feed->lock);
    decoded->info.mark.dropped += feed->dropped;
    if (feed->abandoned || (!replaces && eventfd_write(feed->ready, 1)))
        ps_source_frame_free(decoded);
    else
        feed->queue[feed->queued++] = *decoded;
    pthread_mutex_unlock(&feed->lock);
}

/* Returns 1 if more may follow. A failure is left for the caller to report. */
static int produce(ps_feed *feed, int restores)
{
    ps_playlist_frame source = {0};
    const int got = ps_playlist_next(feed->playlist, &source, &feed->error);
    ps_source_frame decoded = {.info = {.mark = source.mark, .restores = got > 0 ? restores : 0}};
    int status = got;
    if (got > 0)
        status = pack_frame(feed, &source, &decoded, &feed->error);
    else if (!got || feed->stop) /* an input that is cut off while it opens has not failed */
        status = ps_packet_create(&decoded.frame, PS_END, 0, &feed->error);
    if (!got && !status && feed->pairing && !feed->stop)
        status = ps_pairing_finish(feed->pairing, &feed->error);
    if (status) {
        ps_source_frame_free(&decoded);
        return PS_FAILED;
    }
    if (decoded.info.live && !restores && ps_reader_tell(source.reader).paced)
        pace(feed, &decoded.info);
    enqueue(feed, &decoded);
    return got > 0;
}

/* Returns as `produce` does. */
static int resume(ps_feed *feed)
{
    const ps_position *start = &feed->setup.start;
    const bool anchor_is_last = start->anchor_frame == start->frames - 1;
    const bool anchor_is_file =
        start->anchor_frame >= 0 && start->anchor.input < feed->setup.playlist.inputs->count &&
        ps_input_kind_of(feed->setup.playlist.inputs->paths[start->anchor.input]) == PS_INPUT_FILE;
    int status = 1;
    if (anchor_is_file && !anchor_is_last &&
        (status = ps_playlist_return(feed->playlist, &start->anchor, &feed->error)) > 0)
        status = produce(feed, PS_RESTORES_ANCHOR);
    if (status < 0 || (!status && feed->stop))
        return status < 0 ? status : produce(feed, PS_RESTORES_NOTHING);
    status = ps_playlist_return(feed->playlist, &start->last, &feed->error);
    return status > 0   ? produce(feed, anchor_is_last ? PS_RESTORES_ANCHOR : PS_RESTORES_PREVIOUS)
           : status < 0 ? status
                        : 1;
}

/* Reads the frames from `first` to `last`, and queues them from the back. Returns 1 if all came. */
static int produce_stretch(ps_feed *feed, int64_t first, int64_t last, bool returning,
                           int *restores, ps_playlist_frame *source)
{
    ps_source_frame stretch[STRETCH_FRAMES] = {0};
    int count = 0, status = 1;
    for (; status > 0 && count <= last - first; count++) {
        status = ps_clip_frame(feed->clip, first + count, source, &feed->error);
        stretch[count].info =
            (ps_frame_info){source->mark, .repeats = returning ? first + count + 1 : 0};
        if (status > 0 && pack_frame(feed, source, &stretch[count], &feed->error))
            status = PS_FAILED;
    }
    while (count--) {
        if (status <= 0 || (returning && feed->stop)) {
            ps_source_frame_free(&stretch[count]);
            continue;
        }
        feed->frame_bytes = (int64_t)stretch[count].info.width * stretch[count].info.height;
        stretch[count].info.restores = *restores;
        *restores = PS_RESTORES_NOTHING;
        enqueue(feed, &stretch[count]);
    }
    return status;
}

static int produce_both_ways(ps_feed *feed)
{
    ps_playlist_frame source = {0};
    int64_t step = PS_MAX(feed->setup.start.frames - 1, 0);
    int restores = feed->setup.start.frames ? PS_RESTORES_PREVIOUS : PS_RESTORES_NOTHING, status;
    while ((status = produce_stretch(feed, step, step, false, &restores, &source)) > 0)
        step++;
    ps_source_frame end = {.info.mark = source.mark}; /* which has all the damage */
    for (int64_t last = ps_frame_of_step(step, ps_clip_known(feed->clip)), first;
         status >= 0 && !feed->stop && last >= 0; last = first - 1) {
        const int64_t fitting = feed->frame_bytes ? STRETCH_BYTES / feed->frame_bytes : 1;
        first = PS_MAX(last + 1 - PS_MAX(PS_MIN(fitting, STRETCH_FRAMES), 1), 0);
        status = produce_stretch(feed, first, last, true, &restores, &source);
        if (!status && !feed->stop)
            status = PS_FAIL(&feed->error, "the input has changed since it was first read");
    }
    PS_TRY(status);
    PS_TRY(ps_packet_create(&end.frame, PS_END, 0, &feed->error));
    enqueue(feed, &end);
    return 0;
}

static void *decode_all(void *context)
{
    ps_feed *feed = context;
    int status = feed->clip ? produce_both_ways(feed) : feed->setup.start.frames ? resume(feed) : 1;
    while (status > 0)
        status = produce(feed, PS_RESTORES_NOTHING);
    if (status < 0)
        enqueue(feed, &(ps_source_frame){0});
    return NULL;
}

static int open_right_camera(ps_feed *feed, ps_error *error)
{
    const ps_feed_setup *setup = &feed->setup;
    if (setup->start.frames && ps_input_kind_of(setup->right_inputs->paths[0]) == PS_INPUT_PIPE)
        return PS_FAIL(error, "the right camera is a pipe, which cannot be taken up again");
    return ps_pairing_open(&feed->pairing, setup->playlist.inputs, setup->right_inputs,
                           &setup->playlist.how, error);
}

int ps_feed_start(ps_feed **out, const ps_feed_setup *setup, ps_error *error)
{
    ps_feed *feed = ps_alloc(1, sizeof *feed);
    if (!feed)
        return PS_NO_MEMORY(error);
    *feed = (ps_feed){.setup = *setup,
                      .ready = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .has_room = PTHREAD_COND_INITIALIZER,
                      .paced_clip = -1};
    feed->setup.playlist.how.stop = &feed->stop;
    int status = feed->ready < 0 ? PS_FAIL(error, "cannot make an event: %s", strerror(errno))
                 : setup->both_ways
                     ? ps_clip_open(&feed->clip, &feed->setup.playlist, setup->frames, error)
                     : ps_playlist_open(&feed->playlist, &feed->setup.playlist, error);
    if (!status && setup->first)
        status = ps_clip_start_at(feed->clip, setup->first, error);
    if (!status && setup->rig && setup->right_inputs->count)
        status = open_right_camera(feed, error);
    if (!status && pthread_create(&feed->thread, NULL, decode_all, feed))
        status = PS_FAIL(error, "cannot start a thread");
    feed->started = !status;
    PS_RETURN_NEW(out, feed, ps_feed_destroy, status);
}

void ps_feed_destroy(ps_feed *feed)
{
    if (!feed)
        return;
    ps_feed_stop(feed);
    pthread_mutex_lock(&feed->lock);
    feed->abandoned = true;
    pthread_cond_signal(&feed->has_room);
    pthread_mutex_unlock(&feed->lock);
    if (feed->started)
        pthread_join(feed->thread, NULL);
    while (feed->queued)
        ps_source_frame_free(&feed->queue[--feed->queued]);
    ps_playlist_close(feed->playlist);
    ps_clip_close(feed->clip);
    ps_pairing_close(feed->pairing);
    if (feed->ready >= 0)
        close(feed->ready);
    free(feed);
}

int ps_feed_file(const ps_feed *feed)
{
    return feed->ready;
}

int ps_feed_take(ps_feed *feed, ps_source_frame *decoded, ps_error *error)
{
    pthread_mutex_lock(&feed->lock);
    const bool any = feed->queued && !eventfd_read(feed->ready, &(eventfd_t){0});
    if (any) {
        *decoded = feed->queue[0];
        memmove(feed->queue, feed->queue + 1, --feed->queued * sizeof *feed->queue);
        pthread_cond_signal(&feed->has_room);
    }
    pthread_mutex_unlock(&feed->lock);
    if (any && !decoded->frame) {
        *error = feed->error;
        return PS_FAILED;
    }
    return any;
}

void ps_feed_stop(ps_feed *feed)
{
    feed->stop = true;
}
