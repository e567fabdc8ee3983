/* A bag of words (the thesis's section 4.5.1). The words are the k-means centres of the descriptors
 * of windows drawn from the training pictures, and each window of a grid counts for its nearest
 * word. A picture is then the vector x, scaled to unit length, of
 *
 *     x_w = count_w (1 + log((1 + n) / (1 + n_w))),
 *
 * where n_w of the n training pictures have word w. The added ones keep a word that every picture
 * has, as is usual in large ones. Each class has an SVM against the rest, which minimises
 *
 *     (|v|^2 + b^2) / 2 + cost sum of max(0, 1 - y (v'x + b)),   y = 1 or -1,
 *
 * by VLFeat's dual coordinate ascent, and the class with the greatest v'x + b is the answer. */
#include "evaluation/transfer/words.h"

#include <vl/svm.h>

#include "descriptors/normalise.h"
#include "evaluation/transfer/neighbours.h"
#include "matchers/search/centres.h"

enum { SAMPLES_A_WORD = 50, ITERATIONS = 20, MAX_EPOCHS = 200 };

typedef struct {
    int words, length, drawn;
    float *sample, *centres;
    float *bags, *filling; /* the training pictures', then the test's; and those being counted */
    double *signs, *best;
} state;

static int keep_sample(void *context, int picture, int first, const ps_descriptor_table *table,
                       ps_error *error)
{
    (void)error;
    const state *s = context;
    ps_table_points(table, s->sample + ((size_t)picture * s->drawn + first) * s->length);
    return PS_OK;
}

static int find_words(state *s, const ps_describing *how, ps_windows windows,
                      const ps_pictures *training, ps_error *error)
{
    const int count = ps_round_up(SAMPLES_A_WORD * s->words, training->count);
    windows.drawn = s->drawn = count / training->count;
    PS_TRY(ps_check_rows((size_t)count, sizeof(float) * s->length, error));
    PS_SCRATCH(float, sample, (size_t)count * s->length, error);
    s->sample = sample;
    PS_TRY(ps_describe_windows(how, training, windows, keep_sample, s, error));
    return ps_kmeans_find((ps_rows){s->sample, count, (size_t)s->length},
                          (ps_kmeans_config){s->words, ITERATIONS, true}, how->config.seed,
                          s->centres, error);
}

static int count_words(void *context, int picture, int first, const ps_descriptor_table *table,
                       ps_error *error)
{
    (void)first;
    const state *s = context;
    PS_SCRATCH(float, points, table->rows * s->length, error);
    ps_table_points(table, points);
    const ps_descriptor_table centres = ps_points_table(s->centres, s->words, s->length),
                              queries = ps_points_table(points, table->rows, s->length);
    int nearest[PS_WINDOW_BATCH];
    PS_TRY(ps_find_neighbours(&centres, &queries, 1, nearest, error));
    for (int i = 0; i < table->rows; i++)
        s->filling[(size_t)picture * s->words + nearest[i]]++;
    return PS_OK;
}

static void weigh(const state *s, size_t trained, size_t all)
{
    for (int w = 0; w < s->words; w++) {
        int having = 0;
        for (size_t i = 0; i < trained; i++)
            having += s->bags[i * s->words + w] > 0;
        const float rarity = 1 + logf((float)(1 + trained) / (float)(1 + having));
        for (size_t i = 0; i < all; i++)
            s->bags[i * s->words + w] *= rarity;
    }
    for (size_t i = 0; i < all; i++)
        ps_scale_to_unit(s->bags + i * s->words, s->words, PS_NORMALISE_L2);
}

/* Makes `label` the answer wherever its SVM scores higher than those before it. */
static int try_class(const state *s, float cost, const ps_pictures *training, int label, int tested,
                     int *answers, ps_error *error)
{
    const size_t count = (size_t)training->count;
    for (size_t i = 0; i < count; i++)
        s->signs[i] = training->labels[i] == label ? 1 : -1;
    VlSvmDataset *data = vl_svmdataset_new(VL_TYPE_FLOAT, s->bags, (vl_size)s->words, count);
    VlSvm *svm = data ? vl_svm_new_with_dataset(VlSvmSolverSdca, data, s->signs,
                                                1 / ((double)cost * (double)count))
                      : NULL;
    const int status = svm ? PS_OK : PS_NO_MEMORY(error);
    if (svm) {
        /* The default tolerance is more than the whole loss of a class that is easy, or rare. */
        vl_svm_set_epsilon(svm, 1e-3 / training->classes.count);
        vl_svm_set_max_num_iterations(svm, MAX_EPOCHS * count);
        vl_svm_train(svm);
        const double *weights = vl_svm_get_model(svm);
        for (int i = 0; i < tested; i++) {
            double score = vl_svm_get_bias(svm);
            for (int w = 0; w < s->words; w++)
                score += weights[w] * s->bags[(count + i) * s->words + w];
            if (!label || score > s->best[i]) {
                s->best[i] = score;
                answers[i] = label;
            }
        }
        vl_free((void *)vl_svm_get_scores(svm)); /* vl_svm_delete leaves them */
        vl_svm_delete(svm);
    }
    if (data)
        vl_svmdataset_delete(data);
    return status;
}

int ps_classify_by_words(const ps_describing *how, ps_words_config config, int words,
                         const ps_pictures *training, const ps_pictures *test, int *answers,
                         ps_error *error)
{
    const size_t trained = (size_t)training->count, all = trained + test->count;
    const ps_windows windows = {config.window, config.stride, 0};
    const int length = ps_point_length(ps_described_type(how));
    PS_TRY(ps_check_rows(all, sizeof(float) * words, error));
    PS_SCRATCH(float, centres, words *length, error);
    PS_SCRATCH(float, bags, all *words, error);
    PS_SCRATCH(double, signs, trained, error);
    PS_SCRATCH(double, best, test->count, error);
    state *s = &(state){words, length, .centres = centres, bags, bags, signs, best};
    PS_TRY(find_words(s, how, windows, training, error));
    PS_TRY(ps_describe_windows(how, training, windows, count_words, s, error));
    s->filling += trained * s->words;
    PS_TRY(ps_describe_windows(how, test, windows, count_words, s, error));
    weigh(s, trained, all);
    vl_rand_seed(vl_get_rand(), (vl_uint32)how->config.seed);
    for (int label = 0; label < training->classes.count; label++)
        PS_TRY(try_class(s, config.cost, training, label, test->count, answers, error));
    return PS_OK;
}
