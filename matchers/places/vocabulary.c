/* Each half of a descriptor goes to the nearest of 128 centres, and the two centres together are
 * its word (the inverted multi-index of Babenko and Lempitsky, 2012). So 16,384 words cost as much
 * to learn and to search as 128 would. The signature has a bit for every other number of the
 * descriptor, which says whether it is above the centre's (the Hamming embedding of Jegou, Douze
 * and Schmid, 2008). It tells apart the descriptors of one word, which makes up for words that were
 * learned from other scenes. */
#include "matchers/places/vocabulary.h"

#include <string.h>

#include "matchers/search/centres.h"

enum { LENGTH = PS_PLACE_LENGTH, HALF = LENGTH / 2, BLOCK = 48 };
enum { MAX_SAMPLES = 8192, MAX_SAMPLED_PLACES = 512, SAMPLES_A_CENTRE = 16, ITERATIONS = 6 };

#define LARGEST 1e14f

struct ps_vocabulary {
    /* As they are stored: row c has centre c of the first half, and then that of the second. */
    float centres[PS_CENTRES][LENGTH];
    int count;
    ps_centres *halves[2];
    ps_word *words;
    size_t capacity;
};

static int set_up(ps_vocabulary *v, ps_isa isa, ps_error *error)
{
    for (int half = 0; half < 2; half++) {
        PS_TRY(ps_centres_create(&v->halves[half], PS_CENTRES, HALF, isa, error));
        ps_centres_set(v->halves[half], (ps_rows){*v->centres, v->count = 1, LENGTH});
    }
    return PS_OK;
}

int ps_vocabulary_create(ps_vocabulary **out, ps_isa isa, ps_error *error)
{
    ps_vocabulary *v = ps_alloc(1, sizeof *v);
    if (!v)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, v, ps_vocabulary_destroy, set_up(v, isa, error));
}

void ps_vocabulary_destroy(ps_vocabulary *v)
{
    if (!v)
        return;
    free(v->halves[0]);
    free(v->halves[1]);
    free(v->words);
    free(v);
}

ps_span ps_vocabulary_bytes(const ps_vocabulary *v)
{
    return (ps_span){v->centres, v->count * sizeof *v->centres};
}

bool ps_vocabulary_restore(ps_vocabulary *v, ps_span bytes)
{
    if (!bytes.size || bytes.size > sizeof v->centres || bytes.size % sizeof *v->centres)
        return false;
    memcpy(v->centres, bytes.data, bytes.size);
    v->count = (int)(bytes.size / sizeof *v->centres);
    bool sound = true;
    for (int c = 0; c < v->count; c++)
        for (int k = 0; k < LENGTH; k++)
            sound &= fabsf(v->centres[c][k]) <= LARGEST;
    for (int half = 0; half < 2; half++)
        ps_centres_set(v->halves[half], (ps_rows){*v->centres + half * HALF, v->count, LENGTH});
    return sound;
}

/* Takes points evenly from places that are evenly spaced, and returns their number. */
static int draw_samples(ps_place_reader *read, void *context, int64_t count, float *samples,
                        ps_error *error)
{
    const int places = (int)PS_MIN(count, MAX_SAMPLED_PLACES);
    int drawn = 0;
    for (int p = 0; p < places; p++) {
        const ps_place *place;
        PS_TRY(read(context, p * count / places, &place, error));
        const int wanted = place ? PS_MIN(place->count, (MAX_SAMPLES - drawn) / (places - p)) : 0;
        for (int k = 0; k < wanted; k++)
            ps_place_descriptor(place, k * place->count / wanted,
                                samples + (size_t)drawn++ * LENGTH);
    }
    return drawn;
}

static int fit(ps_vocabulary *v, const float *samples, int count, uint64_t seed, ps_error *error)
{
    v->count = ps_clamp(count / SAMPLES_A_CENTRE, 1, PS_CENTRES);
    for (int half = 0; half < 2; half++) {
        PS_TRY(ps_centres_fit(v->halves[half], (ps_rows){samples + half * HALF, count, LENGTH},
                              (ps_kmeans_config){v->count, ITERATIONS, false}, &(ps_random){seed},
                              error));
        const float *found = ps_centres_get(v->halves[half]).values;
        for (int c = 0; c < v->count; c++)
            memcpy(v->centres[c] + half * HALF, found + c * HALF, sizeof(float[HALF]));
    }
    return PS_OK;
}

int ps_vocabulary_learn(ps_vocabulary *v, ps_place_reader *read, void *context, int64_t count,
                        uint64_t seed, ps_error *error)
{
    float *samples = ps_alloc(MAX_SAMPLES, sizeof(float[LENGTH]));
    const int drawn =
        samples ? draw_samples(read, context, count, samples, error) : PS_NO_MEMORY(error);
    const int status = drawn > 0 ? fit(v, samples, drawn, seed, error) : drawn;
    free(samples);
    return status;
}

static uint64_t sign_half(const ps_vocabulary *v, const float *descriptor, int half, int centre)
{
    uint64_t bits = 0;
    for (int k = half * HALF; k < (half + 1) * HALF; k += 2)
        bits |= (uint64_t)(descriptor[k] > v->centres[centre][k]) << k / 2;
    return bits;
}

/* Of one half, for a block of descriptors. */
typedef struct {
    int centres[BLOCK * PS_MAX_PROBES];
    float distances[BLOCK * PS_MAX_PROBES];
} neighbours;

/* Merges the two halves' lists of centres by the sum of their distances. `next[a]` is the centre of
 * the second half that centre a of the first is to be paired with next. */
static void choose_words(const ps_vocabulary *v, const float *descriptor, const neighbours near[2],
                         int row, int probes, ps_word *words)
{
    const float *firsts = near[0].distances + row * probes,
                *seconds = near[1].distances + row * probes;
    int next[PS_MAX_PROBES] = {0};
    for (int p = 0; p < probes; p++) {
        int a = 0;
        for (int k = 1; k <= p; k++)
            if (firsts[k] + seconds[next[k]] < firsts[a] + seconds[next[a]])
                a = k;
        const int first = near[0].centres[row * probes + a],
                  second = near[1].centres[row * probes + next[a]++];
        words[p] =
            (ps_word){sign_half(v, descriptor, 0, first) | sign_half(v, descriptor, 1, second),
                      first * PS_CENTRES + second};
    }
}

int ps_vocabulary_quantise(ps_vocabulary *v, const ps_place *place, int probes,
                           const ps_word **words, ps_error *error)
{
    if (!ps_grow(&v->words, &v->capacity, (size_t)place->count * probes + 1, sizeof *v->words))
        return PS_NO_MEMORY(error);
    for (int start = 0; start < place->count; start += BLOCK) {
        float descriptors[BLOCK * LENGTH];
        const int count = PS_MIN(BLOCK, place->count - start);
        for (int r = 0; r < count; r++)
            ps_place_descriptor(place, start + r, descriptors + r * LENGTH);
        neighbours near[2];
        for (int half = 0; half < 2; half++)
            ps_centres_nearest(v->halves[half], (ps_rows){descriptors + half * HALF, count, LENGTH},
                               probes, near[half].centres, near[half].distances);
        for (int r = 0; r < count; r++)
            choose_words(v, descriptors + r * LENGTH, near, r, probes,
                         v->words + (size_t)(start + r) * probes);
    }
    *words = v->words;
    return PS_OK;
}
