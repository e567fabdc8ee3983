/* Ways of classifying pictures by their descriptors (the thesis's sections 4.5 and 2.7.4).
 *
 *     neighbours=K   the commonest class of the K nearest training pictures; of equals, the one
 *                    with the nearest picture
 *     words=N        see words.c
 *     kmeans=K       the cluster is the nearest of the K centres of the training pictures
 *     largest        the cluster is the place of the descriptor's largest value
 *
 * A cluster answers with the commonest class of its training pictures; of equals, the first. The
 * interval of an accuracy p on n pictures is Wilson's, with z = 1.96:
 *
 *     (p + z^2 / 2n +- z sqrt(p (1 - p) / n + z^2 / 4n^2)) / (1 + z^2 / n) */
#include "evaluation/transfer/transfer.h"

#include <stdio.h>
#include <string.h>

#include "core/blas.h"
#include "core/settings.h"
#include "evaluation/transfer/neighbours.h"
#include "matchers/search/centres.h"

enum { TRAINING, TEST, ITERATIONS = 50 };

static int describe_both(ps_transfer *t, ps_error *error)
{
    if (t->tables[TEST].data)
        return PS_OK;
    PS_TRY(ps_describe_pictures(&t->how, t->training, &t->tables[TRAINING], error));
    return ps_describe_pictures(&t->how, t->test, &t->tables[TEST], error);
}

static int check_enough(const ps_transfer *t, const ps_transfer_result *r, ps_error *error)
{
    return r->method.number <= t->training->count
               ? PS_OK
               : PS_REFUSE(error, "%s has only %d pictures", t->training->name, t->training->count);
}

static int vote(const int *labels, const int *neighbours, int k)
{
    int winner = 0, most = 0;
    for (int i = 0; i < k; i++) {
        int votes = 0;
        for (int j = i; j < k; j++)
            votes += labels[neighbours[j]] == labels[neighbours[i]];
        winner = votes > most ? labels[neighbours[i]] : winner;
        most = PS_MAX(most, votes);
    }
    return winner;
}

static int by_neighbours(ps_transfer *t, ps_transfer_result *r, ps_error *error)
{
    const int k = r->method.number;
    PS_TRY(check_enough(t, r, error));
    PS_TRY(describe_both(t, error));
    PS_SCRATCH(int, found, t->test->count *k, error);
    PS_TRY(ps_find_neighbours(&t->tables[TRAINING], &t->tables[TEST], k, found, error));
    for (int i = 0; i < t->test->count; i++)
        r->answers[i] = vote(t->training->labels, found + (size_t)i * k, k);
    return PS_OK;
}

static int by_words(ps_transfer *t, ps_transfer_result *r, ps_error *error)
{
    return ps_classify_by_words(&t->how, t->words, r->method.number, t->training, t->test,
                                r->answers, error);
}

static int name_clusters(const ps_transfer *t, const int *clusters, ps_transfer_result *r,
                         ps_error *error)
{
    const int classes = t->training->classes.count;
    PS_SCRATCH(int, votes, r->cluster_count *classes, error);
    PS_SCRATCH(int, names, r->cluster_count, error);
    for (int i = 0; i < t->training->count; i++)
        votes[clusters[i] * classes + t->training->labels[i]]++;
    for (int c = 0; c < r->cluster_count; c++) {
        names[c] = -1;
        for (int label = 0, most = 0; label < classes; label++)
            if (votes[c * classes + label] > most)
                most = votes[c * classes + (names[c] = label)];
        r->used_clusters += names[c] >= 0;
    }
    for (int i = 0; i < t->test->count; i++)
        r->answers[i] = names[r->clusters[i] = clusters[t->training->count + i]];
    return PS_OK;
}

static int find_centres(const ps_transfer *t, const ps_descriptor_table *points, int count,
                        int *clusters, ps_error *error)
{
    const int length = points->type.length;
    PS_SCRATCH(float, centres, count *length, error);
    PS_TRY(ps_kmeans_find((ps_rows){(const void *)points->data, t->training->count, (size_t)length},
                          (ps_kmeans_config){count, ITERATIONS, true}, t->how.config.seed, centres,
                          error));
    const ps_descriptor_table gallery = ps_points_table(centres, count, length);
    return ps_find_neighbours(&gallery, points, 1, clusters, error);
}

static void find_largest(const float *values, int rows, int length, int *clusters)
{
    for (int i = 0; i < rows; i++, values += length)
        for (int k = 1; k < length; k++)
            clusters[i] = values[k] > values[clusters[i]] ? k : clusters[i];
}

/* With a number, the method is kmeans, and without one it is largest. */
static int by_clusters(ps_transfer *t, ps_transfer_result *r, ps_error *error)
{
    const ps_descriptor_type type = ps_described_type(&t->how);
    const int length = ps_point_length(type), count = t->training->count + t->test->count,
              centres = r->method.number;
    if (!centres && type.metric == PS_METRIC_HAMMING)
        return PS_REFUSE(error, "a binary code has no largest value");
    PS_TRY(check_enough(t, r, error));
    PS_TRY(ps_check_rows((size_t)count, sizeof(float) * length, error));
    PS_TRY(describe_both(t, error));
    PS_SCRATCH(float, points, (size_t)count *length, error);
    PS_SCRATCH(int, clusters, count, error);
    ps_table_points(&t->tables[TRAINING], points);
    ps_table_points(&t->tables[TEST], points + (size_t)t->training->count * length);
    const ps_descriptor_table table = ps_points_table(points, count, length);
    if (centres)
        PS_TRY(find_centres(t, &table, centres, clusters, error));
    else
        find_largest(points, count, length, clusters);
    r->cluster_count = centres ? centres : length;
    return name_clusters(t, clusters, r, error);
}

static const struct ps_classifier {
    const char *name;
    int usual, most; /* of its number; 0 if it takes none */
    int (*classify)(ps_transfer *t, ps_transfer_result *r, ps_error *error);
} classifiers[] = {
    {"neighbours", 5, PS_MAX_NEIGHBOURS, by_neighbours},
    {"words", 256, 4096, by_words},
    {"kmeans", 50, 4096, by_clusters},
    {"largest", 0, 0, by_clusters},
};

int ps_transfer_parse(ps_transfer_method *method, const char *text, ps_error *error)
{
    const size_t length = strcspn(text, "=");
    const struct ps_classifier *c = classifiers;
    while (strlen(c->name) != length || strncasecmp(c->name, text, length) != 0)
        if (++c == classifiers + PS_COUNT(classifiers))
            return PS_REFUSE(
                error, "a method is neighbours=K, words=N, kmeans=K or largest, not '%s'", text);
    long long number = c->usual;
    if (text[length] && !ps_parse_integer(text + length + 1, 1, c->most, &number))
        return c->most ? PS_REFUSE(error, "%s takes a whole number from 1 to %d, not '%s'", c->name,
                                   c->most, text + length + 1)
                       : PS_REFUSE(error, "%s takes no number", c->name);
    *method = (ps_transfer_method){.classifier = c, .number = (int)number};
    (void)snprintf(method->name, sizeof method->name, number ? "%s=%d" : "%s", c->name,
                   method->number);
    return PS_OK;
}

/* By its name as it is, or else in any letter case; -1 if there is none. */
static int find_class(const ps_path_list *classes, const char *name)
{
    int found = -1;
    for (int c = 0; c < classes->count; c++)
        if (!strcmp(classes->paths[c], name) || (found < 0 && !strcasecmp(classes->paths[c], name)))
            found = c;
    return found;
}

static int find_truths(const ps_transfer *t, int *truths, ps_error *error)
{
    int known[PS_MAX_CLASSES];
    for (int c = 0; c < t->test->classes.count; c++)
        if ((known[c] = find_class(&t->training->classes, t->test->classes.paths[c])) < 0)
            return PS_FAIL(error, "%s has pictures of class %s, and %s has none", t->test->name,
                           t->test->classes.paths[c], t->training->name);
    for (int i = 0; i < t->test->count; i++)
        truths[i] = known[t->test->labels[i]];
    return PS_OK;
}

static void count_right(ps_transfer_result *r, int count)
{
    int right = 0;
    for (int i = 0; i < count; i++)
        right += r->answers[i] == r->truths[i];
    const double p = (double)right / count, share = 1.96 * 1.96 / count;
    const double reach = sqrt(share * p * (1 - p) + share * share / 4);
    r->accuracy = 100 * p;
    r->low = 100 * fmax((p + share / 2 - reach) / (1 + share), 0);
    r->high = 100 * fmin((p + share / 2 + reach) / (1 + share), 1);
}

int ps_transfer_score(ps_transfer *t, ps_transfer_result *r, ps_error *error)
{
    const int count = t->test->count;
    PS_ALLOC(r->truths, (size_t)3 * count, error);
    r->test = t->test;
    r->answers = r->truths + count;
    r->clusters = r->answers + count;
    PS_TRY(find_truths(t, r->truths, error));
    PS_TRY(ps_blas_prepare(ps_thread_pool_size(t->how.pool), error));
    PS_TRY_IN(r->method.classifier->classify(t, r, error), error, "%s by %s", r->name,
              r->method.name);
    count_right(r, count);
    return PS_OK;
}

void ps_transfer_free(ps_transfer *t)
{
    ps_table_free(&t->tables[TRAINING]);
    ps_table_free(&t->tables[TEST]);
}
