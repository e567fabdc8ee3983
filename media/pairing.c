/* Two frames are a pair if they are less than half a frame apart in time. What the time is depends
 * on the inputs.
 *
 *     still images    the number in the file's name: an index, or a timestamp. If those do not
 *                     agree, and the two sides have as many images, they are paired in order.
 *     files, pipes    the timestamp. Clocks that start over a second apart are taken to be
 *                     unrelated, and each then counts from its first frame.
 *     live sources    when it arrived, since each connection has a clock of its own. The least
 *                     delay so far is added to the timestamp, which takes out the network's jitter.
 *
 * A video is read by a thread, so that a right camera that is lost does not hold the left one up.
 */
#include "media/pairing.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "core/clock.h"

enum { QUEUE = 8, MAX_UNPAIRED_START = 250 };

#define SAME_CLOCK_SECONDS 1.0
#define CLOCK_DRIFT 0.01    /* the share of the time by which the least delay may rise */
#define LATE_SECONDS 0.25   /* a live frame is waited for until it is this late */
#define RATE_TOLERANCE 0.02 /* so that 29.97 passes for 30 */
#define MAX_RATE 500        /* over this, a file's rate is only the step of its timestamps */

typedef struct {
    double delay, last_time;
    int64_t lost;
    bool started;
} arrival_clock;

typedef struct {
    ps_reader_position position;
    double time;
    int width, height;
    ps_bytes pixels;
} right_frame;

struct ps_pairing {
    const ps_path_list *left, *right;
    ps_reading how;
    int64_t asked, found;

    int *partners; /* of still images: for each on the left, one on the right or -1 */
    ps_reader *still;

    pthread_t thread;
    bool started;
    atomic_bool stop;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    right_frame queue[QUEUE], lent; /* frame n is at n % QUEUE */
    int64_t oldest, end;
    double last_arrival; /* 0 at first, so that a live left camera does not wait for an opening */
    int outcome;         /* 1 while more may come, and then as ps_reader_next has returned */
    ps_error failure;

    arrival_clock left_clock;
    bool compared;
    double shift; /* from the left file's times to the right one's */
};

static bool is_still(const char *path)
{
    ps_reader *reader;
    ps_error unheeded;
    if (ps_input_kind_of(path) != PS_INPUT_FILE || ps_reader_open(&reader, path, NULL, &unheeded))
        return false;
    const bool still = ps_reader_tell(reader).still;
    ps_reader_close(reader);
    return still;
}

/* Reads the first number in which the names differ. Returns the least step, or 0 unless all rise.
 */
static double read_numbers(const ps_path_list *list, double *numbers)
{
    const char *first = ps_path_name(list->paths[0]),
               *last = ps_path_name(list->paths[list->count - 1]);
    size_t at = 0;
    while (first[at] && first[at] == last[at])
        at++;
    while (at && (isdigit((uint8_t)first[at - 1]) ||
                  (first[at - 1] == '.' && at > 1 && isdigit((uint8_t)first[at - 2]))))
        at--;
    double step = INFINITY;
    for (int i = 0; i < list->count; i++) {
        const char *name = ps_path_name(list->paths[i]);
        if (strncmp(name, first, at) != 0 || !isdigit((uint8_t)name[at]))
            return 0;
        numbers[i] = strtod(name + at, NULL);
        step = i ? fmin(step, numbers[i] - numbers[i - 1]) : step;
    }
    return list->count > 1 ? fmax(step, 0) : 0;
}

static int pair_stills(ps_pairing *p, ps_error *error)
{
    const int count = p->left->count, others = p->right->count;
    PS_ALLOC(p->partners, count, error);
    PS_SCRATCH(double, left, count + others, error);
    double *right = left + count;
    const double tolerance = fmin(read_numbers(p->left, left), read_numbers(p->right, right)) / 2;
    int paired = 0;
    for (int i = 0, j = 0; i < count; i++) {
        while (j < others - 1 && right[j] <= left[i] - tolerance)
            j++;
        p->partners[i] = fabs(right[j] - left[i]) < tolerance ? j : -1;
        paired += p->partners[i] >= 0;
    }
    if (2 * paired > PS_MIN(count, others))
        return PS_OK;
    if (count != others)
        return PS_FAIL(error,
                       "cannot pair %d left images with %d right ones, since the numbers in their "
                       "names do not agree",
                       count, others);
    for (int i = 0; i < count; i++)
        p->partners[i] = i;
    return PS_OK;
}

static bool has_own_pace(const ps_reader_position *position)
{
    return position->live && !position->paced;
}

/* It is NaN for a live frame that has come in a burst, as those do that were held up by opening. */
static double time_of(const ps_reader_position *position, arrival_clock *clock)
{
    const ps_reader_place *at = &position->at;
    if (!has_own_pace(position))
        return at->time;
    const bool goes_on = clock->started && clock->lost == position->lost;
    const double delay = at->clock - at->time,
                 least = goes_on ? clock->delay + CLOCK_DRIFT * (at->time - clock->last_time)
                                 : INFINITY;
    const bool in_burst =
        least - delay > 0.5 / position->rate || at->time - clock->last_time < 0.25 / position->rate;
    *clock = (arrival_clock){fmin(delay, least), at->time, position->lost, true};
    return in_burst ? NAN : at->time + clock->delay;
}

/* Returns as ps_reader_next does. */
static int read_frame(ps_reader *reader, arrival_clock *clock, right_frame *frame, ps_error *error)
{
    const int got = ps_reader_next(reader, error);
    ps_image picture;
    if (got <= 0)
        return got;
    PS_TRY(ps_reader_grey(reader, &picture, error));
    frame->position = ps_reader_tell(reader);
    frame->time = time_of(&frame->position, clock);
    frame->width = picture.width;
    frame->height = picture.height;
    frame->pixels.size = 0;
    for (int y = 0; y < picture.height; y++)
        ps_bytes_append(&frame->pixels, picture.pixels + y * picture.stride, (size_t)picture.width);
    return frame->pixels.failed ? PS_NO_MEMORY(error) : 1;
}

static void exchange(right_frame *a, right_frame *b)
{
    const right_frame held = *a;
    *a = *b;
    *b = held;
}

static void *read_video(void *context)
{
    ps_pairing *p = context;
    ps_reading how = p->how;
    how.stop = &p->stop;
    ps_reader *reader = NULL;
    arrival_clock clock = {0};
    right_frame frame = {0};
    int status = ps_reader_open(&reader, p->right->paths[0], &how, &p->failure) ? PS_FAILED : 1;
    do {
        if (status > 0)
            status = p->stop ? 0 : read_frame(reader, &clock, &frame, &p->failure);
        pthread_mutex_lock(&p->lock);
        while (status > 0 && p->end - p->oldest == QUEUE && !has_own_pace(&frame.position) &&
               !p->stop)
            pthread_cond_wait(&p->changed, &p->lock);
        if (status > 0) {
            p->oldest = PS_MAX(p->oldest, p->end + 1 - QUEUE);
            exchange(&p->queue[p->end++ % QUEUE], &frame);
            p->last_arrival = ps_wall_seconds();
        }
        p->outcome = status;
        pthread_cond_broadcast(&p->changed);
        pthread_mutex_unlock(&p->lock);
    } while (status > 0);
    ps_bytes_free(&frame.pixels);
    ps_reader_close(reader);
    return NULL;
}

static int start(ps_pairing *p, ps_error *error)
{
    const bool stills = is_still(p->left->paths[0]);
    if (stills != is_still(p->right->paths[0]))
        return PS_FAIL(error, "still images cannot be paired with a video");
    if (stills)
        return pair_stills(p, error);
    if (p->left->count > 1 || p->right->count > 1)
        return PS_FAIL(error, "each camera must have one video, but the %s one has %d inputs",
                       p->left->count > 1 ? "left" : "right",
                       p->left->count > 1 ? p->left->count : p->right->count);
    p->started = !pthread_create(&p->thread, NULL, read_video, p);
    return p->started ? PS_OK : PS_FAIL(error, "cannot start a thread");
}

int ps_pairing_open(ps_pairing **out, const ps_path_list *left, const ps_path_list *right,
                    const ps_reading *how, ps_error *error)
{
    ps_pairing *p;
    PS_ALLOC(p, 1, error);
    *p = (ps_pairing){left,
                      right,
                      {how->config, how->stop, how->warn, .away = how->away},
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .outcome = 1};
    PS_RETURN_NEW(out, p, ps_pairing_close, start(p, error));
}

void ps_pairing_close(ps_pairing *p)
{
    if (!p)
        return;
    pthread_mutex_lock(&p->lock);
    p->stop = true;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    if (p->started)
        pthread_join(p->thread, NULL);
    for (int i = 0; i < QUEUE; i++)
        ps_bytes_free(&p->queue[i].pixels);
    ps_bytes_free(&p->lent.pixels);
    ps_reader_close(p->still);
    free(p->partners);
    free(p);
}

/* An image that gives no pixels is left out, as on the left. */
static int find_still(ps_pairing *p, const ps_playlist_frame *left, ps_image *right,
                      ps_error *error)
{
    const int partner = p->partners[left->mark.input];
    ps_reader_close(p->still);
    p->still = NULL;
    if (partner < 0)
        return 0;
    PS_TRY(ps_reader_open(&p->still, p->right->paths[partner], &p->how, error));
    if (!ps_reader_tell(p->still).still || !ps_reader_tell(left->reader).still)
        return PS_FAIL(error, "a video lies among the still images of a camera");
    if (ps_reader_next(p->still, error) > 0 && !ps_reader_grey(p->still, right, error))
        return 1;
    ps_error_prefix(error, "an image is left out");
    if (p->how.warn)
        p->how.warn(error->message);
    return 0;
}

static int compare_sources(ps_pairing *p, const ps_reader_position *left,
                           const ps_reader_position *right, ps_error *error)
{
    if (has_own_pace(left) != has_own_pace(right))
        return PS_FAIL(error, "a live source cannot be paired with a recording");
    const double faster = fmax(left->rate, right->rate),
                 ratio = faster / fmin(left->rate, right->rate),
                 shift = left->origin - right->origin;
    if (has_own_pace(left))
        return PS_OK;
    if (faster < MAX_RATE && fabs(ratio / round(ratio) - 1) > RATE_TOLERANCE)
        return PS_FAIL(error, "the left camera takes %.4g frames a second and the right one %.4g",
                       left->rate, right->rate);
    p->shift = fabs(shift) <= SAME_CLOCK_SECONDS ? shift : 0;
    return PS_OK;
}

/* With the lock held. It wakes in time to notice a stop, or a live frame that is too late. */
static bool await_frame(ps_pairing *p, const ps_reader_position *left)
{
    const double patience = has_own_pace(left) ? LATE_SECONDS + 1 / left->rate : INFINITY;
    while (p->oldest == p->end && p->outcome > 0 && !ps_reading_is_stopped(&p->how) &&
           ps_wall_seconds() < p->last_arrival + patience) {
        const double until = ps_unix_seconds() + LATE_SECONDS / 5;
        pthread_cond_timedwait(&p->changed, &p->lock,
                               &(struct timespec){(time_t)until, (long)(1e9 * fmod(until, 1))});
    }
    return p->oldest < p->end;
}

/* Likewise. Returns as ps_pairing_find does, with the frame in `lent`. */
static int take_frame(ps_pairing *p, const ps_reader_position *left, ps_error *error)
{
    const double time = time_of(left, &p->left_clock);
    while (await_frame(p, left)) {
        right_frame *next = &p->queue[p->oldest % QUEUE];
        if (!p->compared)
            PS_TRY(compare_sources(p, left, &next->position, error));
        p->compared = true;
        const double faster = fmax(left->rate, next->position.rate),
                     slower = fmin(left->rate, next->position.rate),
                     tolerance = 0.5 / (faster < MAX_RATE ? faster : fmin(slower, MAX_RATE)),
                     ahead = next->time - (time + p->shift);
        if (isnan(time) || ahead >= tolerance)
            return 0;
        exchange(next, &p->lent);
        p->oldest++;
        pthread_cond_broadcast(&p->changed);
        if (ahead > -tolerance)
            return 1;
    }
    if (p->outcome >= 0 || ps_reading_is_stopped(&p->how))
        return 0;
    *error = p->failure;
    return PS_FAILED;
}

static int fail_to_pair(const ps_pairing *p, ps_error *error)
{
    return PS_FAIL(error, "the right camera has no picture at the time of any of %lld left frames",
                   (long long)p->asked);
}

int ps_pairing_find(ps_pairing *p, const ps_playlist_frame *left, ps_image *right, ps_error *error)
{
    int found;
    p->asked++;
    if (p->partners) {
        found = find_still(p, left, right, error);
    } else {
        const ps_reader_position position = ps_reader_tell(left->reader);
        pthread_mutex_lock(&p->lock);
        found = take_frame(p, &position, error);
        pthread_mutex_unlock(&p->lock);
        *right = (ps_image){p->lent.pixels.data, p->lent.width, p->lent.height, p->lent.width};
    }
    p->found += found > 0;
    return !found && !p->found && p->compared && p->asked == MAX_UNPAIRED_START
               ? fail_to_pair(p, error)
               : found;
}

int ps_pairing_finish(const ps_pairing *p, ps_error *error)
{
    if (p->asked && !p->found)
        return fail_to_pair(p, error);
    ps_error news;
    ps_error_set(&news, "the right camera has no picture for %lld of the left one's %lld frames",
                 (long long)(p->asked - p->found), (long long)p->asked);
    if (p->found < p->asked && p->how.warn)
        p->how.warn(news.message);
    return PS_OK;
}
