#include "descriptors/normalise.h"
#include "tests/support/gradient.h"
#include "tests/support/models.h"

enum { SIDE = 8, PIXELS = SIDE * SIDE, LATENTS = 3, PATCHES = 512 };

static uint8_t patches[PATCHES][PIXELS];

/* Each patch is noise added to a mixture of LATENTS fixed pictures, or else to one of them. */
static void make_patches(bool mixed)
{
    ps_random random = {5};
    float pictures[LATENTS][PIXELS];
    for (int i = 0; i < LATENTS * PIXELS; i++)
        pictures[i / PIXELS][i % PIXELS] = ps_random_normal(&random);
    for (int n = 0; n < PATCHES; n++) {
        float amounts[LATENTS];
        for (int k = 0; k < LATENTS; k++)
            amounts[k] =
                mixed ? (float)(4 + 3 * k) * ps_random_normal(&random) : 15.0f * (k == n % LATENTS);
        for (int i = 0; i < PIXELS; i++) {
            float value = 128 + 15 * ps_random_normal(&random);
            for (int k = 0; k < LATENTS; k++)
                value += amounts[k] * pictures[k][i];
            patches[n][i] = (uint8_t)ps_clampf(value, 0, 255);
        }
    }
}

static void draw_first(const void *context, int count, ps_random *random, ps_batch *batch)
{
    (void)context, (void)random;
    for (int i = 0; i < count; i++)
        batch->pairs[i] = (ps_pair){{patches[2 * i], patches[2 * i + 1]}, i};
    *batch = (ps_batch){batch->pairs, count, SIDE, 1};
}

/* A preset on small patches that are not augmented, changed by lines of settings. */
static ps_config *configure(const char *preset, const char *settings)
{
    ps_config *config = preset_with(preset, text("variational.input=8\n%s", settings));
    config->augment = (ps_augment_config){0};
    return config;
}

static training begin(const ps_config *config, int threads)
{
    return begin_training("random-variational", config, (ps_pair_source){draw_first, NULL},
                          threads);
}

static ps_variational *weights_of(const training *t)
{
    return t->model->weights;
}

static double cost_of(void *t)
{
    return train_once(t, 0, 1);
}

/* One step of plain descent at a rate of 1 moves the weights by minus the gradient. */
static void check_objective(const char *name, const char *preset, const char *settings)
{
    make_patches(true);
    training t =
        begin(configure(preset,
                        text("optimizer.kind=sgd\noptimizer.rate=1\ntrain.batch=3\n%s", settings)),
              1);
    weights_of(&t)->variance = 0.6f;
    ps_model *before;
    OK(ps_model_clone(&before, t.model, &problem));
    const ps_variational *kept = before->weights;
    train_once(&t, 1, 1);
    float *gradient = scratch(kept->floats, sizeof(float)),
          *values = weights_of(&t)->encoder.parameters;
    for (size_t i = 0; i < kept->floats; i++)
        gradient[i] = kept->encoder.parameters[i] - values[i];
    ps_model_assign(t.model, before);
    const ps_convnet *nets[] = {&weights_of(&t)->encoder, &weights_of(&t)->decoder};
    for (int i = 0; i < (kept->shape.latents ? 2 : 1); i++) {
        const int count = nets[i]->architecture.parameter_count;
        check_gradient(text("%s, %s", name, i ? "decoder" : "encoder"), cost_of, &t,
                       nets[i]->parameters, gradient + (nets[i]->parameters - values), count,
                       1 + count / 400 * 2);
    }
    ps_model_destroy(before);
    end_training(&t);
}

#define SMALL "[variational]\nlatents=4\nencoder=conv 2 size=3, avgpool 2, tanh\n"
#define DENSE SMALL "decoder=dense 3, tanh, dense 64\n"

TEST(the_bound_has_the_gradient_of_finite_differences)
{
    check_objective("Gaussian", "vae", DENSE);
    check_objective("Bernoulli", "vae", DENSE "likelihood=bernoulli");
    check_objective("convolutional", "vae",
                    SMALL
                    "decoder=dense 32, batchnorm, reshape 4, upsample 2, conv 1 size=3 pad=1");
    check_objective("multiscale", "vae",
                    SMALL "decoder=dense 3, hidden: tanh, dense 16, reshape 4, upsample 2\n"
                          "decoder=coarse: blur, dense 64 from=hidden, reshape 8, add coarse");
    check_objective("factorised", "vae",
                    SMALL "decoder=slice 2, dense 3, first: tanh, slice 2 first=2 from=input\n"
                          "decoder=dense 3, tanh, multiply first, dense 64");
}

TEST(rim_and_vaerim_have_the_gradients_of_finite_differences)
{
    check_objective("information", "rim",
                    SMALL "latents=0\nclusters=5\n[variational_training]\npenalty=0");
    check_objective("RIM", "rim",
                    SMALL "latents=0\nclusters=5\n[variational_training]\npenalty=0.05");
    check_objective("vaeRIM", "vaerim",
                    DENSE "clusters=5\n[variational_training]\ninformation=30\npenalty=0.05");
}

TEST(information_is_that_of_known_clusterings)
{
    const ps_variational_shape shape = {.clusters = 2};
    const float halves[] = {200, 0, 0, 200}, all_in_one[] = {200, 0, 200, 0}, unsure[4] = {0},
                leaning[] = {logf(3), 0, 0, logf(3)};
    float gradient[4];
    NEAR(ps_information_cost(&shape, 1, halves, 2, gradient), -log(2), 1e-6);
    NEAR(ps_information_cost(&shape, 1, all_in_one, 2, gradient), 0, 1e-6);
    CHECK(ps_dot(gradient, gradient, 4) == 0); /* and no NaN from the empty cluster */
    NEAR(ps_information_cost(&shape, 1, unsure, 2, gradient), 0, 1e-6);
    NEAR(ps_information_cost(&shape, 2, leaning, 2, gradient),
         -2 * (0.75 * log(1.5) + 0.25 * log(0.5)), 1e-6);
}

TEST(vaerim_penalises_only_the_weights_of_its_logits)
{
    training t = begin(configure("vaerim", DENSE "clusters=5"), 1);
    const ps_architecture *net = &weights_of(&t)->encoder.architecture;
    float *gradient = scratch((size_t)net->parameter_count, sizeof(float));
    ps_clustering_penalty(weights_of(&t), 1, gradient);
    const int biases = net->parameter_count - (2 * 4 + 5), first = biases - 5 * (3 * 3 * 2);
    for (int i = 0; i < net->parameter_count; i++)
        CHECK(gradient[i] ==
              (i >= first && i < biases ? weights_of(&t)->encoder.parameters[i] : 0));
    end_training(&t);
}

/* The mean of log N(x; b, W W' + v I), by Cholesky's factor L of the covariance. */
static double log_likelihood(const ps_variational *model, const float *x)
{
    static double factor[PIXELS][PIXELS];
    const float *w = model->decoder.parameters, *b = w + PIXELS * LATENTS;
    double total = 0;
    for (int i = 0; i < PIXELS; i++) {
        for (int j = 0; j <= i; j++) {
            double rest =
                ps_dot(w + i * LATENTS, w + j * LATENTS, LATENTS) + (i == j) * model->variance;
            for (int k = 0; k < j; k++)
                rest -= factor[i][k] * factor[j][k];
            factor[i][j] = i == j ? sqrt(rest) : rest / factor[j][j];
        }
        total -= log(factor[i][i] * sqrt(2.0 * PS_PI));
    }
    for (int n = 0; n < PATCHES; n++, x += PIXELS) {
        double white[PIXELS];
        for (int i = 0; i < PIXELS; i++) {
            white[i] = x[i] - b[i];
            for (int k = 0; k < i; k++)
                white[i] -= factor[i][k] * white[k];
            white[i] /= factor[i][i];
            total -= white[i] * white[i] / (2 * PATCHES);
        }
    }
    return total;
}

/* The most that any such model reaches (Tipping and Bishop, 1999). Along each of the first
 * principal components its variance is that of the data, and along the others it is the mean of the
 * rest. */
static double best_log_likelihood(float *x)
{
    for (int i = 0; i < PIXELS; i++) {
        float mean = 0;
        for (int n = 0; n < PATCHES; n++)
            mean += x[n * PIXELS + i] / PATCHES;
        for (int n = 0; n < PATCHES; n++)
            x[n * PIXELS + i] -= mean;
    }
    double log_determinant = 0;
    for (int k = 0; k < LATENTS; k++) {
        float axis[PIXELS] = {1}, variance = 0;
        for (int round = 0; round < 40; round++) { /* of the power method */
            float next[PIXELS] = {0};
            for (const float *row = x; row < x + PATCHES * PIXELS; row += PIXELS) {
                const float along = ps_dot(row, axis, PIXELS);
                for (int i = 0; i < PIXELS; i++)
                    next[i] += along * row[i] / PATCHES;
            }
            variance = sqrtf(ps_dot(next, next, PIXELS));
            for (int i = 0; i < PIXELS; i++)
                axis[i] = next[i] / variance;
        }
        log_determinant += logf(variance);
        for (float *row = x; row < x + PATCHES * PIXELS; row += PIXELS) {
            const float along = ps_dot(row, axis, PIXELS);
            for (int i = 0; i < PIXELS; i++)
                row[i] -= along * axis[i];
        }
    }
    const double rest = ps_dot(x, x, (size_t)PATCHES * PIXELS) / (PATCHES * (PIXELS - LATENTS));
    return -(log_determinant + (PIXELS - LATENTS) * log(rest) + PIXELS * (1 + log(2.0 * PS_PI))) /
           2;
}

TEST(on_a_linear_gaussian_model_the_bound_approaches_the_likelihood_from_below)
{
    enum { STEPS = 2000, ESTIMATES = 40 };
    make_patches(true);
    training t = begin(configure("vae", "optimizer.rate=0.03\ntrain.batch=256\n[variational]\n"
                                        "latents=3\nencoder=\ndecoder=dense 64"),
                       1);
    static float x[PATCHES * PIXELS];
    for (int n = 0; n < PATCHES; n++)
        ps_patch_normalise(patches[n], PIXELS, x + n * PIXELS);
    double gap = INFINITY, exact = 0;
    for (int done = 0; done <= STEPS; done++) {
        if (done == 0 || done == 20 || done == 100 || done == STEPS) {
            double bound = 0;
            for (int k = 0; k < ESTIMATES; k++)
                bound -= train_once(&t, 0, STEPS + k) / ESTIMATES;
            exact = log_likelihood(weights_of(&t), x);
            printf("# after %d updates the bound is %.3f, and the likelihood %.3f\n", done, bound,
                   exact);
            /* Sampling leaves the estimate uncertain by about 0.01. */
            BETWEEN(exact - bound, done < STEPS ? 0.1 : -0.03, gap);
            gap = exact - bound;
        }
        train_once(&t, 1 - (float)done / STEPS, done);
    }
    BETWEEN(gap, -0.03, 0.1);
    const double best = best_log_likelihood(x);
    printf("# the greatest likelihood is %.3f\n", best);
    BETWEEN(exact, best - 0.1, best + 1e-3);
    end_training(&t);
}

TEST(rim_and_vaerim_find_clusters_that_are_plain)
{
    enum { CLUSTERS = 6, COUNT = 150 };
    make_patches(false);
    for (int latents = 0; latents <= 2; latents += 2) {
        training t =
            begin(configure("vaerim",
                            text("optimizer.rate=0.02\ntrain.batch=32\n[variational]\nlatents=%d\n"
                                 "clusters=6\nencoder=dense 8, tanh\ndecoder=dense 64",
                                 latents)),
                  1);
        for (int i = 0; i < 150; i++)
            train_once(&t, 1, i);
        const float(*p)[CLUSTERS] = (const void *)descriptors_of(t.model, *patches, COUNT);
        int counts[CLUSTERS][LATENTS] = {0}, right = 0;
        for (int n = 0; n < COUNT; n++) {
            int best = 0;
            float sum = 0;
            for (int k = 0; k < CLUSTERS; k++) {
                sum += p[n][k];
                best = p[n][k] > p[n][best] ? k : best;
            }
            NEAR(sum, 1, 1e-5);
            counts[best][n % LATENTS]++;
        }
        for (int k = 0; k < CLUSTERS; k++)
            right += PS_MAX(counts[k][0], PS_MAX(counts[k][1], counts[k][2]));
        AT_LEAST(right, 0.95 * COUNT);
        end_training(&t);
    }
}

TEST(threads_change_nothing_and_a_file_keeps_everything)
{
    make_patches(true);
    const ps_config *config = configure(
        "vae", "train.batch=9\n" SMALL "decoder=dense 5, batchnorm, relu, dense 64\nclusters=3");
    training one = begin(config, 1), three = begin(config, 3);
    for (int i = 0; i < 3; i++)
        CHECK(train_once(&one, 1, i) == train_once(&three, 1, i));
    ps_model *copy;
    OK(ps_model_clone(&copy, three.model, &problem));
    const ps_variational *again = copy->weights;
    CHECK(ps_model_same_shape(copy, one.model));
    CHECK(again->variance == weights_of(&one)->variance && again->variance != 1);
    assert_memory_equal(again->encoder.parameters, weights_of(&one)->encoder.parameters,
                        sizeof(float) * again->floats);
    ps_model_destroy(copy);
    end_training(&one);
    end_training(&three);
}

TEST(a_diverging_step_leaves_the_weights_as_they_were)
{
    make_patches(true);
    training t = begin(configure("vae", "train.batch=2\n" DENSE), 1);
    float *values = weights_of(&t)->encoder.parameters;
    values[weights_of(&t)->encoder.architecture.parameter_count - 1] = 1000; /* a log variance */
    const size_t size = sizeof(float) * weights_of(&t)->floats;
    const void *before = memcpy(scratch(size, 1), values, size);
    FAILS(ps_trainer_step(t.trainer, 1, 0, &(double){0}, &problem), "diverged");
    assert_memory_equal(values, before, size);
    CHECK(weights_of(&t)->variance == 1 && !t.model->updates);
    end_training(&t);
}

TEST(wrong_shapes_are_explained)
{
    const char *cases[][2] = {
        {"latents=0", "variational.clusters must be at least 2"},
        {"clusters=1", "variational.clusters must be at least 2"},
        {"latents=2048\nclusters=2", "limit of 4096"},
        {"input=28", "variational.input"},
        {"encoder=dense 8, rleu", "variational.encoder, layer 2"},
        {"decoder=", "variational.decoder"},
        {"decoder=dense 63", "must end in 8x8x1 or in 64 units"},
        {"decoder=dense 64, reshape 4", "ends in a 4x4x4 map"},
    };
    for (int i = 0; i < PS_COUNT(cases); i++) {
        ps_model *model;
        FAILS(ps_model_start(
                  &model, "random-variational",
                  ps_config_start(configure("vae", text("[variational]\n%s", cases[i][0]))), false,
                  &problem),
              cases[i][1]);
    }
}

TEST_MAIN(CASE(the_bound_has_the_gradient_of_finite_differences),
          CASE(rim_and_vaerim_have_the_gradients_of_finite_differences),
          CASE(information_is_that_of_known_clusterings),
          CASE(vaerim_penalises_only_the_weights_of_its_logits),
          CASE(on_a_linear_gaussian_model_the_bound_approaches_the_likelihood_from_below),
          CASE(rim_and_vaerim_find_clusters_that_are_plain),
          CASE(threads_change_nothing_and_a_file_keeps_everything),
          CASE(a_diverging_step_leaves_the_weights_as_they_were), CASE(wrong_shapes_are_explained))
