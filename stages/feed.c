#include "stages/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "media/playlist.h"

enum { READ_AHEAD = 2 };

/* The thread passes these through a pipe; one with no frame reports `error`. */
_Static_assert(sizeof(ps_fed_frame) <= 512, "a write to a pipe must be atomic");

struct ps_feed {
    const ps_run *run;
    ps_playlist *playlist;
    pthread_t thread;
    bool started;
    atomic_bool stop;
    sem_t room;
    int pipe[2];
    ps_error error;
};

static void release(ps_fed_frame *fed)
{
    ps_packet_destroy(fed->frame);
    ps_packet_destroy(fed->colour);
    fed->frame = fed->colour = NULL;
}

static int pack_frame(const ps_run *run, const ps_playlist_frame *source, int64_t number,
                      ps_fed_frame *fed, ps_error *error)
{
    ps_image image;
    PS_TRY(ps_reader_grey(source->reader, &image, error));
    if (image.width > PS_MAX_SIDE || image.height > PS_MAX_SIDE)
        return PS_FAIL(error, "%s has a side over the limit of %d pixels", source->path,
                       PS_MAX_SIDE);
    const ps_reader_position position = ps_reader_tell(source->reader);
    const int64_t expected = position.still           ? run->inputs.count
                             : run->inputs.count == 1 ? position.expected
                                                      : 0;
    fed->info =
        (ps_frame_info){.source_frame = position.index,
                        .clip = source->clip,
                        .reference = -1,
                        .expected = run->frames && run->frames < expected ? run->frames : expected,
                        .damaged = source->damaged,
                        .time = position.time,
                        .rate = position.rate,
                        .width = image.width,
                        .height = image.height,
                        .lane = source->lane,
                        .still = position.still};
    PS_TRY(ps_packet_create(&fed->frame, PS_FRAME, number, error));
    PS_TRY(ps_packet_put(fed->frame, PS_SECTION_SOURCE, source->path, strlen(source->path), error));
    PS_TRY(ps_put_pixels(fed->frame, &image, 1, error));
    if (!run->video)
        return PS_OK;
    PS_TRY(ps_reader_rgb(source->reader, &image, error));
    PS_TRY(ps_packet_create(&fed->colour, PS_COLOUR, number, error));
    return ps_put_pixels(fed->colour, &image, 3, error);
}

/* Returns whether more may follow. */
static bool produce(ps_feed *feed, int64_t number, ps_playlist_frame *source, ps_fed_frame *fed)
{
    const ps_run *run = feed->run;
    const bool enough =
        run->frames && number >= run->frames + (run->reference == PS_REFERENCE_FIXED);
    const int got =
        feed->stop || enough ? 0 : ps_playlist_next(feed->playlist, source, &feed->error);
    int status = got;
    fed->info.damaged = source->damaged;
    if (got > 0)
        status = pack_frame(run, source, number, fed, &feed->error);
    else if (!got || feed->stop) /* an input that is cut off while it opens has not failed */
        status = ps_packet_create(&fed->frame, PS_END, number, &feed->error);
    if (status)
        release(fed);
    return got > 0 && !status;
}

static void *decode_all(void *context)
{
    ps_feed *feed = context;
    ps_playlist_frame source = {0};
    bool more = true;
    for (int64_t number = 0; more; number++) {
        while (sem_wait(&feed->room))
            continue;
        ps_fed_frame fed = {0};
        more = produce(feed, number, &source, &fed);
        /* The pipe has room for far more than is ever in it. */
        if (write(feed->pipe[1], &fed, sizeof fed) != sizeof fed)
            release(&fed);
    }
    return NULL;
}

int ps_feed_start(ps_feed **out, const ps_run *run, ps_error *error)
{
    ps_feed *feed = ps_alloc(1, sizeof *feed);
    if (!feed)
        return PS_NO_MEMORY(error);
    if (sem_init(&feed->room, 0, READ_AHEAD) || pipe2(feed->pipe, O_NONBLOCK | O_CLOEXEC)) {
        free(feed);
        return PS_FAIL(error, "cannot make a pipe: %s", strerror(errno));
    }
    feed->run = run;
    int status = ps_playlist_open(&feed->playlist, &run->inputs, run->matching ? 1 : PS_MAX_LANES,
                                  &feed->stop, error);
    if (!status && pthread_create(&feed->thread, NULL, decode_all, feed))
        status = PS_FAIL(error, "cannot start a thread");
    feed->started = !status;
    if (status)
        ps_feed_destroy(feed);
    else
        *out = feed;
    return status;
}

void ps_feed_destroy(ps_feed *feed)
{
    if (!feed)
        return;
    if (feed->started) {
        ps_feed_stop(feed);
        sem_post(&feed->room);
        pthread_join(feed->thread, NULL);
    }
    for (ps_fed_frame fed; read(feed->pipe[0], &fed, sizeof fed) == sizeof fed;)
        release(&fed);
    ps_playlist_close(feed->playlist);
    close(feed->pipe[0]);
    close(feed->pipe[1]);
    sem_destroy(&feed->room);
    free(feed);
}

int ps_feed_file(const ps_feed *feed)
{
    return feed->pipe[0];
}

int ps_feed_take(ps_feed *feed, ps_fed_frame *fed, ps_error *error)
{
    if (read(feed->pipe[0], fed, sizeof *fed) != sizeof *fed)
        return 0;
    if (!fed->frame) {
        *error = feed->error;
        return PS_FAILED;
    }
    sem_post(&feed->room);
    return 1;
}

void ps_feed_stop(ps_feed *feed)
{
    feed->stop = true;
}
