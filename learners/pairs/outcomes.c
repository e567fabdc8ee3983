/* A sample of one frame's detections is watched together, until the view has changed so much that
 * few of them are detected any more. A keypoint's outcome is the share of those frames in which its
 * track was in view and a detection agreed with it, less the mean of the sample. Later frames weigh
 * more. So an outcome says how a keypoint compares with its rivals in one picture, and nothing of
 * how hard the footage is. */
#include "learners/pairs/outcomes.h"

enum { SAMPLE = 400, MIN_SAMPLE = 16, MAX_FRAMES = 30 };

#define END_SHARE 0.3f
#define MIN_MEAN 0.05f /* under it, there was a cut */
#define MAX_MEAN 0.95f /* over it, a frozen picture */
#define MAX_LOG_SCALE 0.35f
#define MAX_TURN 0.5f

typedef struct {
    int64_t track;
    float log_scale, turn; /* from the track to its detection, at first */
} watched;

struct ps_outcomes {
    ps_ring_table table;
    int64_t source;
    int count, frames;
    watched points[SAMPLE];
    ps_outcome items[SAMPLE];
};

int ps_outcomes_create(ps_outcomes **outcomes, int64_t source, ps_error *error)
{
    PS_ALLOC(*outcomes, 1, error);
    ps_ring_table_init(&(*outcomes)->table);
    (*outcomes)->source = source;
    return PS_OK;
}

static watched watch(const ps_sighting *seen)
{
    return (watched){seen->track, logf(seen->detected->sigma / seen->aligned.sigma),
                     seen->detected->angle - seen->aligned.angle};
}

static void start(ps_outcomes *o, const ps_sighted_frame *frame)
{
    int detected = 0;
    for (int i = 0; i < frame->count; i++)
        detected += frame->sightings[i].detected != NULL;
    o->frames = 0;
    for (int i = 0, seen = 0; detected >= MIN_SAMPLE && i < frame->count; i++) {
        const ps_sighting *s = &frame->sightings[i];
        if (!s->detected || (int64_t)seen++ * SAMPLE < (int64_t)o->count * detected ||
            o->count == SAMPLE)
            continue;
        o->points[o->count] = watch(s);
        ps_outcome *item = &o->items[o->count++];
        *item = (ps_outcome){.track = s->point, .source = o->source};
        ps_ranking_inputs(&o->table, frame->space, s->detected, item->inputs);
    }
}

/* Returns how many were detected again. */
static int count_hits(ps_outcomes *o, const ps_sighted_frame *frame)
{
    const ps_sighting *s = frame->sightings, *end = s + frame->count;
    int hits = 0;
    o->frames++;
    for (int i = 0; i < o->count; i++) {
        const watched *then = &o->points[i];
        while (s < end && s->track < then->track)
            s++;
        if (s == end || s->track != then->track || !s->detected)
            continue;
        const watched now = watch(s);
        if (fabsf(now.log_scale - then->log_scale) < MAX_LOG_SCALE &&
            fabsf(ps_angle_difference(now.turn, then->turn)) < MAX_TURN) {
            o->items[i].value += (float)o->frames;
            hits++;
        }
    }
    return hits;
}

void ps_outcomes_push(ps_outcomes *o, const ps_sighted_frame *frame, ps_mined_pairs *mined)
{
    mined->outcomes = o->items;
    mined->outcome_count = 0;
    if (!o->count) {
        if (frame->refilled)
            start(o, frame);
        return;
    }
    if ((float)count_hits(o, frame) > END_SHARE * (float)o->count && o->frames < MAX_FRAMES)
        return;
    const float most = (float)(o->frames * (o->frames + 1)) / 2;
    float mean = 0;
    for (int i = 0; i < o->count; i++)
        mean += (o->items[i].value /= most) / (float)o->count;
    for (int i = 0; i < o->count; i++)
        o->items[i].value -= mean;
    mined->outcome_count = mean > MIN_MEAN && mean < MAX_MEAN ? o->count : 0;
    o->count = 0;
}
