#include "media/clip.h"

struct ps_clip {
    ps_playlist *playlist;
    ps_bookmark *marks;
    size_t capacity;
    int64_t known, limit;
    int64_t next; /* the frame that the playlist would give, or -1 */
};

int ps_clip_open(ps_clip **out, const ps_playlist_setup *setup, int64_t limit, ps_error *error)
{
    ps_clip *clip = ps_alloc(1, sizeof *clip);
    if (!clip)
        return PS_NO_MEMORY(error);
    clip->limit = limit ? limit : INT64_MAX;
    ps_playlist_setup own = *setup;
    own.how.trusts_stamps = !limit; /* past a limit, it would not see them repeat */
    PS_RETURN_NEW(out, clip, ps_clip_close, ps_playlist_open(&clip->playlist, &own, error));
}

void ps_clip_close(ps_clip *clip)
{
    if (!clip)
        return;
    ps_playlist_close(clip->playlist);
    free(clip->marks);
    free(clip);
}

static void add_mark(ps_clip *clip, const ps_bookmark *mark)
{
    /* Once a file's stamps have gone backward, an earlier one might lead to a later frame. */
    for (int64_t n = clip->known - 1;
         mark->at.stamp == INT64_MIN && n >= 0 && clip->marks[n].input == mark->input &&
         clip->marks[n].at.stamp != INT64_MIN;
         n--)
        clip->marks[n].at.stamp = INT64_MIN;
    clip->marks[clip->known++] = *mark;
}

static bool is_same_frame(const ps_bookmark *a, const ps_bookmark *b)
{
    return a->input == b->input && a->at.index == b->at.index &&
           (a->at.stamp == b->at.stamp || a->at.stamp == INT64_MIN || b->at.stamp == INT64_MIN);
}

static int take_next(ps_clip *clip, ps_playlist_frame *frame, ps_error *error)
{
    const int64_t number = clip->next;
    clip->next = -1;
    const int got = ps_playlist_next(clip->playlist, frame, error);
    if (got <= 0)
        return got;
    if (number < clip->known && !is_same_frame(&frame->mark, &clip->marks[number]))
        return PS_FAIL(error, "%s has changed since it was first read",
                       ps_reader_name(frame->reader));
    PS_GROW(clip->marks, clip->capacity, number + 1, error);
    if (number == clip->known)
        add_mark(clip, &frame->mark);
    frame->mark = clip->marks[number];
    clip->next = number + 1;
    return 1;
}

int ps_clip_frame(ps_clip *clip, int64_t number, ps_playlist_frame *frame, ps_error *error)
{
    enum { NEAR = 32 }; /* frames that are cheaper to decode than to seek past */
    const int64_t wanted = PS_MIN(number, clip->limit - 1),
                  nearest = PS_MIN(wanted, clip->known - 1);
    if (number >= clip->limit && clip->known == clip->limit) {
        frame->mark = clip->marks[nearest];
        return 0;
    }
    if (nearest >= 0 && (clip->next < 0 || clip->next > wanted || clip->next + NEAR < nearest)) {
        clip->next = -1;
        PS_TRY(ps_playlist_return(clip->playlist, &clip->marks[nearest], error));
        clip->next = nearest;
    }
    int got = 0;
    while (clip->next >= 0 && clip->next <= wanted)
        got = take_next(clip, frame, error);
    return got > 0 ? wanted == number : got;
}

int ps_clip_start_at(ps_clip *clip, const ps_bookmark *mark, ps_error *error)
{
    PS_GROW(clip->marks, clip->capacity, 1, error);
    clip->marks[0] = *mark;
    clip->known = 1;
    clip->next = -1;
    return PS_OK;
}

const ps_bookmark *ps_clip_mark(const ps_clip *clip, int64_t number)
{
    return &clip->marks[number];
}

int64_t ps_clip_known(const ps_clip *clip)
{
    return clip->known;
}
