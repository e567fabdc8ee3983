#include "descriptors/normalise.h"
#include "descriptors/rbm/scorer.h"
#include "learners/rbm/gibbs.h"
#include "learners/start.h"
#include "learners/trainer.h"
#include "learners/whiten.h"
#include "tests/support/gradient.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"

enum { VISIBLE = 5, FACTORS = 7, HIDDEN = 4, SIDE = 8, AREA = SIDE * SIDE };

static ps_rbm *tiny(bool tied)
{
    ps_rbm *rbm;
    ps_random random = {tied};
    OK(ps_rbm_create(&rbm, &(ps_rbm_shape){SIDE, VISIBLE, FACTORS, HIDDEN, tied, false}, 1,
                     &problem));
    for (int i = 0; i < rbm->parameter_count + AREA * (VISIBLE + 1); i++) /* the whitening too */
        rbm->parameters[i] = ps_random_within(&random, 0.7f);
    return rbm;
}

/* Straight from the definition; `state` has a bit for each hidden unit. */
static double energy(const ps_rbm *rbm, const float *x, const float *y, int state)
{
    const ps_rbm_parts *p = &rbm->parts;
    double sum = 0;
    for (int i = 0; i < VISIBLE; i++)
        sum += (pow(x[i] - p->a[i], 2) + pow(y[i] - p->b[i], 2)) / 2;
    for (int k = 0; k < HIDDEN; k++) {
        if (!(state >> k & 1))
            continue;
        sum -= p->c[k];
        for (int f = 0; f < FACTORS; f++)
            for (int i = 0; i < VISIBLE; i++)
                for (int j = 0; j < VISIBLE; j++)
                    sum -= (double)p->v[f * VISIBLE + i] * x[i] * p->w[f * VISIBLE + j] * y[j] *
                           p->u[f * HIDDEN + k];
    }
    return sum;
}

/* Over the hidden states that have all the bits of `on`. */
static double free_energy(const ps_rbm *rbm, const float *x, const float *y, int on)
{
    double sum = 0;
    for (int state = 0; state < 1 << HIDDEN; state++)
        sum += (state & on) == on ? exp(-energy(rbm, x, y, state)) : 0;
    return -log(sum);
}

static double total_free_energy(void *context)
{
    const ps_chain *chain = context;
    double sum = 0;
    for (int i = 0; i < chain->count; i++)
        sum += free_energy(chain->rbm, chain->visible[0] + i * VISIBLE,
                           chain->visible[1] + i * VISIBLE, 0);
    return sum;
}

static void load_random(ps_chain *chain, const ps_rbm *rbm, int count)
{
    OK(ps_chain_init(chain, rbm, count, &problem));
    for (int v = 0; v < 2; v++) {
        memcpy(chain->visible[v],
               random_floats((size_t)count * VISIBLE, 1.5f, &(ps_random){(uint64_t)v}),
               sizeof(float) * count * VISIBLE);
        ps_chain_filter(chain, v);
    }
}

TEST(free_energy_and_its_gradient_agree_with_brute_force)
{
    for (int tied = 0; tied < 2; tied++) {
        ps_rbm *rbm = tiny(tied);
        ps_chain chain;
        load_random(&chain, rbm, 3);
        NEAR(ps_chain_infer(&chain), total_free_energy(&chain), 1e-4);
        float *gradient = scratch((size_t)rbm->parameter_count, sizeof *gradient);
        ps_chain_add_gradient(&chain, 1, gradient);
        check_gradient(tied ? "tied" : "untied", total_free_energy, &chain, rbm->parameters,
                       gradient, rbm->parameter_count, 1);
        ps_chain_free(&chain);
        free(rbm);
    }
}

typedef struct {
    ps_chain chain;
    const float *clean[2];
} noisy_pairs;

/* A patch is rebuilt as itself less the slope of the free energy, which is found here by brute
 * force. */
static double gated_cost(void *context)
{
    const noisy_pairs *pairs = context;
    double sum = 0;
    for (int i = 0; i < 2 * pairs->chain.count * VISIBLE; i++) {
        const int which = i % 2, at = i / 2, k = at % VISIBLE;
        float rows[2][VISIBLE];
        double ends[2];
        for (int end = 0; end < 2; end++) {
            for (int v = 0; v < 2; v++)
                memcpy(rows[v], pairs->chain.visible[v] + at - k, sizeof *rows);
            rows[which][k] += end ? 0x1p-6f : -0x1p-6f;
            ends[end] = free_energy(pairs->chain.rbm, rows[0], rows[1], 0);
        }
        sum += pow(pairs->chain.visible[which][at] - (ends[1] - ends[0]) / 0x1p-5 -
                       pairs->clean[which][at],
                   2) /
               2;
    }
    return sum;
}

TEST(the_gated_autoencoders_cost_and_gradient_agree_with_brute_force)
{
    enum { COUNT = 2 };
    for (int tied = 0; tied < 2; tied++) {
        ps_rbm *rbm = tiny(tied);
        const float *clean = random_floats((size_t)2 * COUNT * VISIBLE, 1, &(ps_random){5});
        noisy_pairs pairs = {.clean = {clean, clean + COUNT * VISIBLE}};
        load_random(&pairs.chain, rbm, COUNT);
        float *gradient = scratch((size_t)rbm->parameter_count, sizeof(float));
        const double cost =
            ps_gated_cost(&pairs.chain, pairs.clean,
                          scratch(ps_gated_room(rbm, COUNT), sizeof(float)), 1, gradient);
        NEAR(cost, gated_cost(&pairs), 1e-3 * cost);
        check_gradient("gated", gated_cost, &pairs, rbm->parameters, gradient, rbm->parameter_count,
                       1);
        ps_chain_free(&pairs.chain);
        free(rbm);
    }
}

TEST(the_conditionals_agree_with_brute_force)
{
    for (int variant = 0; variant < 4; variant++) {
        ps_rbm *rbm = tiny(variant / 2);
        ps_chain chain;
        load_random(&chain, rbm, 1);
        const float *x = chain.visible[0], *y = chain.visible[1];
        ps_chain_infer(&chain);
        for (int k = 0; k < HIDDEN; k++) {
            NEAR(chain.hidden[k], exp(free_energy(rbm, x, y, 0) - free_energy(rbm, x, y, 1 << k)),
                 1e-5);
            chain.hidden[k] = (float)(11 >> k & 1);
        }
        /* A unit Gaussian's energy rises by a half for a unit step from its mean, in any direction.
         */
        ps_chain_predict(&chain, variant % 2, chain.visible[variant % 2]);
        const double least = energy(rbm, x, y, 11);
        for (float *unit = chain.visible[variant % 2]; unit < chain.visible[variant % 2] + VISIBLE;
             unit++) {
            ++*unit;
            NEAR(energy(rbm, x, y, 11) - least, 0.5, 1e-4);
            --*unit;
        }
        ps_chain_free(&chain);
        free(rbm);
    }
}

TEST(scores_and_codes_agree_with_brute_force)
{
    enum { COUNT = 101 };
    const uint8_t *patches[COUNT + 1];
    ps_random random = {1};
    for (int i = 0; i <= COUNT; i++)
        patches[i] = random_bytes(AREA, &random);
    for (int tied = 0; tied < 2; tied++) {
        ps_rbm *rbm = tiny(tied);
        ps_scorer *scorer;
        float scores[COUNT], codes[COUNT][HIDDEN], pixels[AREA], units[COUNT + 1][VISIBLE];
        OK(ps_scorer_create(&scorer, rbm, PS_ISA_AUTO, &problem));
        ps_score_pairs(scorer, &(ps_patch_pairs){patches, patches + 1, COUNT, SIDE}, scores);
        ps_map_pairs(scorer, &(ps_patch_pairs){patches, patches + 1, COUNT, SIDE}, codes[0]);
        for (int i = 0; i <= COUNT; i++) {
            ps_patch_normalise(patches[i], AREA, pixels);
            ps_rbm_see(rbm, pixels, AREA, 1, units[i]);
        }
        for (int i = 0; i < COUNT; i++) {
            const float *x = units[i], *y = units[i + 1];
            NEAR(scores[i],
                 free_energy(rbm, x, y, 0) + free_energy(rbm, y, x, 0) - free_energy(rbm, x, x, 0) -
                     free_energy(rbm, y, y, 0),
                 1e-4);
            NEAR(codes[i][2], exp(free_energy(rbm, x, y, 0) - free_energy(rbm, x, y, 4)), 1e-4);
        }
        ps_scorer_destroy(scorer);
        free(rbm);
    }
}

/* Random dots, and the same shifted by a pixel in one of eight directions. Pair i goes in direction
 * i % 8. */
static void draw_dots(const void *context, int count, ps_random *random, ps_batch *batch)
{
    uint8_t *patches = (uint8_t *)context;
    for (int i = 0; i < count; i++, patches += 2 * AREA) {
        uint8_t field[SIDE + 2][SIDE + 2];
        for (int k = 0; k < (SIDE + 2) * (SIDE + 2); k++)
            field[k / (SIDE + 2)][k % (SIDE + 2)] = ps_random_unit(random) < 0.25f ? 255 : 0;
        const int place = i % 8 + (i % 8 >= 4);
        for (int y = 0; y < SIDE; y++) {
            memcpy(patches + y * SIDE, &field[y + 1][1], SIDE);
            memcpy(patches + AREA + y * SIDE, &field[y + place / 3][place % 3], SIDE);
        }
        batch->pairs[i] = (ps_pair){{patches, patches + AREA}, i};
    }
    *batch = (ps_batch){batch->pairs, count, SIDE, 1};
}

static training begin(const char *first, const char *second)
{
    ps_config *config = config_with("rbm.input=8", "rbm.components=0", "rbm.factors=144",
                                    "rbm.hidden=32", "rbm.tied=no", "rbm_training.batch=64",
                                    "rbm_training.rate=0.01", first, second, NULL);
    config->augment = (ps_augment_config){0};
    return begin_training("random-rbm", config,
                          (ps_pair_source){draw_dots, scratch(4096, (size_t)2 * AREA)}, 1);
}

/* Names each unseen pair's direction by the nearest of the directions' mean codes. */
static double share_told(const ps_rbm *rbm)
{
    enum { KNOWN = 400, COUNT = 1200, UNITS = 32 };
    ps_pair pairs[COUNT];
    draw_dots(scratch(COUNT, (size_t)2 * AREA), COUNT, &(ps_random){999},
              &(ps_batch){.pairs = pairs});
    ps_scorer *scorer;
    OK(ps_scorer_create(&scorer, rbm, PS_ISA_AUTO, &problem));
    float means[8][UNITS] = {0};
    int right = 0;
    for (int i = 0; i < COUNT; i++) {
        float code[UNITS];
        ps_map_pairs(scorer, &(ps_patch_pairs){pairs[i].patches, pairs[i].patches + 1, 1, SIDE},
                     code);
        for (int k = 0; i < KNOWN && k < UNITS; k++)
            means[i % 8][k] += code[k] * 8 / KNOWN;
        int nearest = 0;
        const ps_descriptor_type type = {PS_METRIC_L2, UNITS};
        for (int d = 1; d < 8; d++)
            nearest = ps_distance(type, code, means[d]) < ps_distance(type, code, means[nearest])
                          ? d
                          : nearest;
        right += i >= KNOWN && nearest == i % 8;
    }
    ps_scorer_destroy(scorer);
    return (double)right / (COUNT - KNOWN);
}

TEST(mapping_units_tell_the_direction_of_a_shift)
{
    const char *methods[][2] = {{"rbm_training.negatives=0", "rbm_training.sweeps=2"},
                                {"rbm_training.negatives=0", "rbm_training.persistent=yes"},
                                {"rbm.autoencoder=yes", NULL},
                                {NULL, NULL}};
    for (int m = 0; m < PS_COUNT(methods); m++) {
        training t = begin(methods[m][0], methods[m][1]);
        BETWEEN(share_told(ps_model_rbm(t.model)), 0, 0.4);
        double loss;
        for (int step = 0; step < 1000; step++)
            assert_int_equal(
                ps_trainer_step(t.trainer, 1 - (float)step / 1000, (uint64_t)step, &loss, &problem),
                PS_OK);
        const double share = share_told(ps_model_rbm(t.model));
        print_message("# method %d: %.1f%% of unseen shifts told\n", m, 100 * share);
        AT_LEAST(share, 0.9);
        end_training(&t);
    }
}

TEST(a_nan_or_a_runaway_is_rolled_back)
{
    training t = begin(NULL, NULL);
    ps_rbm *rbm = ps_model_rbm(t.model);
    const size_t size = sizeof(float) * rbm->parameter_count;
    const void *sound = memcpy(scratch(size, 1), rbm->parameters, size);
    const float faults[] = {NAN, 1e4f};
    double loss;
    for (int i = 0; i < PS_COUNT(faults); i++) {
        rbm->parts.u[5] = faults[i];
        assert_int_equal(ps_trainer_step(t.trainer, 1, 1, &loss, &problem), PS_ROLLED_BACK);
        assert_memory_equal(rbm->parameters, sound, size);
        assert_int_equal(ps_trainer_step(t.trainer, 1, 2, &loss, &problem), PS_OK);
    }
    end_training(&t);
}

TEST(full_whitening_makes_the_covariance_the_identity)
{
    enum { COUNT = 2000 };
    ps_rbm *rbm = tiny(true);
    float *patches = random_floats((size_t)COUNT * AREA, 3, &(ps_random){1});
    for (int i = 0; i < COUNT * AREA; i++)
        patches[i] += i % AREA ? 0.8f * patches[i - 1] : 2;
    OK(ps_whitening_fit(&rbm->whitening, patches, COUNT, 1, 1e-3f,
                        &problem)); /* which leaves them centred */
    for (int a = 0; a < VISIBLE * VISIBLE; a++) {
        double mean = 0;
        for (int i = 0; i < COUNT; i++)
            mean += ps_dot(rbm->whitening.matrix + a / VISIBLE * AREA, patches + i * AREA, AREA) *
                    ps_dot(rbm->whitening.matrix + a % VISIBLE * AREA, patches + i * AREA, AREA) /
                    COUNT;
        NEAR(mean, a / VISIBLE == a % VISIBLE, 1e-3);
    }
    free(rbm);
}

TEST_MAIN(CASE(free_energy_and_its_gradient_agree_with_brute_force),
          CASE(the_gated_autoencoders_cost_and_gradient_agree_with_brute_force),
          CASE(the_conditionals_agree_with_brute_force),
          CASE(scores_and_codes_agree_with_brute_force),
          CASE(mapping_units_tell_the_direction_of_a_shift),
          CASE(a_nan_or_a_runaway_is_rolled_back),
          CASE(full_whitening_makes_the_covariance_the_identity))
