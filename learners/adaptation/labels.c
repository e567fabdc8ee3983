/* The search joins flow, alignment and a point's neighbours over many small steps, so it holds much
 * that the features would miss in one jump, and that flow alone would lose. But it also slides onto
 * what covers a point, and a net that is trained on that learns to do so with confidence.
 *
 * So each track is followed from its seed both ways, and then a new point follows it back from each
 * end. That point knows nothing of the seed's look, and stays on the cover. Where it leaves the
 * track, all that lies beyond is given up, and another starts. */
#include "learners/adaptation/labels.h"

#include "matchers/dense/search.h"

#define MIN_CONFIDENCE 0.6f
#define MAX_GAP 3.f /* between the way out and the way back, in pixels */

/* One pass of a search through the frames. */
typedef struct {
    ps_labels *labels;
    ps_reduced_frames *frames;
    int way; /* 1 or -1 */
    ps_dense_search *search;
    ps_dense_point **points; /* by track; NULL where there is none */
} pass;

typedef int track_step(pass *p, int track, int frame, ps_error *error);

void ps_labels_free(ps_labels *l)
{
    ps_bytes_free(&l->seeds);
    ps_bytes_free(&l->labels);
    ps_bytes_free(&l->matches);
    ps_bytes_free(&l->tracks);
}

ps_seed ps_labels_seed(const ps_labels *l, int track)
{
    return ((const ps_seed *)(const void *)l->seeds.data)[track];
}

static ps_label *label_at(const ps_labels *l, int track, int frame)
{
    return (ps_label *)(void *)l->labels.data + (size_t)frame * l->count + track;
}

ps_label ps_label_at(const ps_labels *l, int track, int frame)
{
    return *label_at(l, track, frame);
}

static int go_out(pass *p, int track, int frame, ps_error *error)
{
    const ps_seed seed = ps_labels_seed(p->labels, track);
    if (seed.frame == frame)
        PS_TRY(ps_dense_search_add(p->search, seed.place, &p->points[track], error));
    const ps_dense_point *point = p->points[track];
    /* On a blank, any guess would be confirmed. */
    if (point)
        *label_at(p->labels, track, frame) = (ps_label){
            point->position, point->precision,
            point->confidence >= MIN_CONFIDENCE && point->patches[1].contrast > 0 &&
                ps_pyramid_holds(ps_reduced_pyramid(p->frames, frame), point->position, 1)};
    return PS_OK;
}

static int come_back(pass *p, int track, int frame, ps_error *error)
{
    const ps_label *label = label_at(p->labels, track, frame);
    const int left = (ps_labels_seed(p->labels, track).frame - frame) * p->way;
    ps_dense_point **point = &p->points[track];
    if (left < 0 || !label->confirmed)
        return PS_OK;
    const bool strays = *point && (ps_apart((*point)->position, label->place) > MAX_GAP ||
                                   (!left && (*point)->confidence < PS_DENSE_VISIBLE));
    for (int beyond = frame - p->way; strays && beyond >= 0 && beyond < p->frames->count;
         beyond -= p->way)
        label_at(p->labels, track, beyond)->confirmed = false;
    if (*point && (strays || !left)) {
        ps_dense_search_remove(*point);
        *point = NULL;
    }
    return *point || !left ? PS_OK
                           : ps_dense_search_add_helper(p->search, label->place, point, error);
}

static int go_through(pass *p, track_step *step, ps_error *error)
{
    const int count = p->frames->count;
    for (int done = 0; done < count; done++) {
        const int frame = p->way > 0 ? done : count - 1 - done;
        PS_TRY(ps_reduced_frames_build(p->frames, frame, error));
        const ps_dense_frame next = {ps_reduced_frame(p->frames, frame), 3,
                                     ps_reduced_pyramid(p->frames, frame),
                                     done ? ps_reduced_pyramid(p->frames, frame - p->way) : NULL};
        PS_TRY(ps_dense_search_step(p->search, &next, error));
        for (int track = 0; track < p->labels->count; track++)
            PS_TRY(step(p, track, frame, error));
    }
    return PS_OK;
}

static int run_pass(pass p, const ps_dense_model *model, track_step *step, ps_error *error)
{
    p.points = ps_alloc((size_t)p.labels->count, sizeof(ps_dense_point *));
    int status = p.points ? ps_dense_search_create(&p.search, model, p.frames->isa, error)
                          : PS_NO_MEMORY(error);
    if (!status)
        status = go_through(&p, step, error);
    ps_dense_search_destroy(p.search);
    free(p.points);
    return status;
}

int ps_labels_make(ps_labels *l, ps_reduced_frames *frames, const ps_dense_model *model,
                   const ps_seed *seeds, int count, ps_error *error)
{
    l->seeds.size = l->labels.size = l->matches.size = l->tracks.size = 0;
    l->count = 0;
    ps_bytes_append(&l->seeds, seeds, sizeof *seeds * count);
    if (l->seeds.failed || !ps_bytes_extend(&l->labels, sizeof(ps_label) * count * frames->count) ||
        !ps_bytes_extend(&l->matches, sizeof(ps_dense_match) * count) ||
        !ps_bytes_extend(&l->tracks, sizeof(int) * count))
        return PS_NO_MEMORY(error);
    l->count = count;
    for (int i = 0; i < 4; i++)
        PS_TRY(run_pass((pass){l, frames, .way = i % 2 ? -1 : 1}, model, i < 2 ? go_out : come_back,
                        error));
    return PS_OK;
}

void ps_labels_cut(ps_labels *l, const ps_reduced_frames *frames, int track, const int times[2],
                   ps_dense_pair *pair, ps_cut *cut, ps_random *random)
{
    ps_dense_match *matches = (void *)l->matches.data;
    int *tracks = (void *)l->tracks.data, middle = 0;
    ps_frame_pair both = {{ps_reduced_frame(frames, times[0]), ps_reduced_frame(frames, times[1])},
                          .matches = matches};
    for (int i = 0; i < l->count; i++) {
        const ps_label *one = label_at(l, i, times[0]), *other = label_at(l, i, times[1]);
        if (!one->confirmed || !other->confirmed)
            continue;
        middle = i == track ? both.count : middle;
        tracks[both.count] = i;
        matches[both.count++] = (ps_dense_match){.places = {one->place, other->place}};
    }
    *cut = ps_frame_pair_cut(&both, middle, pair, random);
    for (int i = 0; i < pair->count; i++)
        cut->sources[i] = tracks[cut->sources[i]];
}
