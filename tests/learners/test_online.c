/* The gate and the learner's state, on pairs of generated patches. */
#include <unistd.h>

#include "descriptors/describer.h"
#include "learners/online/gate.h"
#include "learners/online/journal.h"
#include "learners/online/online.h"
#include "learners/pairs/lookalikes.h"
#include "learners/start.h"
#include "tests/support/pictures.h"

enum { WIDE = 56, AREA = WIDE * WIDE, PAIRS = 600 };

static const uint8_t *generated_pairs(void)
{
    const ps_image world = dead_leaves(WORLD, WORLD, 5);
    uint8_t *patches = scratch(PAIRS, (size_t)2 * AREA);
    ps_random random = {1};
    ps_point centre = {0};
    for (int i = 0; i < 2 * PAIRS; i++) {
        const float *r = random_floats(5, 1, &random);
        centre = i % 2 ? centre : (ps_point){350 + 300 * r[0], 350 + 300 * r[1]};
        memcpy(patches + i * AREA,
               render(&world, &(view){centre, {28 + 3 * r[2], 28 + 3 * r[3]}, 1, 0.4f * r[4]}, WIDE,
                      WIDE)
                   .pixels,
               AREA);
    }
    return patches;
}

/* The middles of the first patches, as a network takes them. */
static const uint8_t *patches_of_pairs(int count)
{
    const uint8_t *pairs = generated_pairs();
    uint8_t *patches = scratch((size_t)count, 32 * 32);
    for (int row = 0; row < count * 32; row++)
        memcpy(patches + row * 32, pairs + row / 32 * 2 * AREA + (12 + row % 32) * WIDE + 12, 32);
    return patches;
}

typedef struct {
    ps_model *model, *rbm;
    ps_online *learner;
    const char *folder;
} trial;

static trial begin_with(const char *folder, const char *model, const char *rbm, int pairs,
                        const char *first, const char *second)
{
    const ps_config *config =
        config_with("train.batch=24", "learn.replay=600", "learn.held_out=128", "rbm.factors=16",
                    "rbm.hidden=8", "cpu.threads=1", first, second, NULL);
    trial t = {.folder = folder};
    OK(ps_model_start(&t.model, model, ps_config_start(config), true, &problem));
    OK(ps_model_start(&t.rbm, rbm, ps_config_start(config), true, &problem));
    OK(ps_online_open(&t.learner, t.model, t.rbm, ps_config_online(config), folder, &problem));
    const uint8_t *patches = generated_pairs();
    for (int i = 0; i < pairs; i++)
        ps_online_add(t.learner, &(ps_pair_origin){.track = i}, patches + 2 * AREA * i);
    return t;
}

static trial begin(const char *folder, const char *model, int pairs, const char *first,
                   const char *second)
{
    return begin_with(folder, model, "random-rbm", pairs, first, second);
}

static void end(trial *t)
{
    ps_online_destroy(t->learner);
    ps_model_destroy(t->model);
    ps_model_destroy(t->rbm);
}

static ps_verdict verdict_after(trial *t, int updates)
{
    for (int i = 0; i < updates; i++)
        OK(ps_online_update(t->learner, (ps_pace){.reproducible = true}, &problem));
    OK(ps_online_publish(t->learner, &problem));
    ps_bytes log = {0};
    OK(ps_journal_read(text("%s/" PS_JOURNAL_FILE, t->folder), &log, &problem));
    CHECK(log.size);
    const ps_verdict verdict =
        ((const ps_journal_entry *)(const void *)(log.data + log.size))[-1].verdict;
    ps_bytes_free(&log);
    return verdict;
}

TEST(what_is_refused_is_rolled_back_and_logged)
{
    const struct {
        const char *first, *second;
        int pairs;
        ps_verdict verdict;
    } cases[] = {
        {"learn.max_drift=0.0001", NULL, PAIRS, PS_REFUSED_DRIFTED},
        {"learn.max_drift=100", "optimizer.rate=100", PAIRS, PS_REFUSED_WORSE},
        {"loss.kind=drlim", "loss.push=1000", 40, PS_UNJUDGED},
    };
    ps_model *shipped;
    OK(ps_model_open(&shipped, "default", &problem));
    for (int i = 0; i < PS_COUNT(cases); i++) {
        trial t =
            begin(text("run%d", i), "default", cases[i].pairs, cases[i].first, cases[i].second);
        assert_int_equal(verdict_after(&t, 4), cases[i].verdict);
        CHECK(t.model->version == shipped->version && ps_online_totals_of(t.learner).refused == 1);
        assert_memory_equal(
            ps_model_convnet(t.model)->parameters, ps_model_convnet(shipped)->parameters,
            sizeof(float) * ps_model_convnet(shipped)->architecture.parameter_count);
        end(&t);
    }
    trial t = begin("broken", "default", PAIRS, NULL, NULL);
    ps_model_convnet(t.model)
        ->parameters[ps_model_convnet(shipped)->architecture.parameter_count - 1] = NAN;
    assert_int_equal(verdict_after(&t, 1), PS_REFUSED_DIVERGED);
    CHECK(isfinite(ps_model_convnet(t.model)
                       ->parameters[ps_model_convnet(shipped)->architecture.parameter_count - 1]));
    end(&t);
    ps_model_destroy(shipped);
}

TEST(what_helps_is_published)
{
    trial t = begin("helped", "default", PAIRS, "augment.lighting=0", "learn.max_drift=0.5");
    for (int round = 0; round < 6; round++)
        verdict_after(&t, 8);
    const ps_online_totals totals = ps_online_totals_of(t.learner);
    AT_LEAST((double)totals.published, 2);
    CHECK(totals.error < totals.origin_error);
    end(&t);
}

static ps_paired_result assess(trial *t)
{
    OK(ps_online_assess(t->learner, &problem));
    const ps_online_totals totals = ps_online_totals_of(t->learner);
    AT_LEAST((double)totals.rbm_pairs, 50);
    end(t);
    return totals.rbm_errors;
}

TEST(the_verdict_on_an_rbm_is_of_this_run_alone)
{
    trial t = begin("alone", "default", PAIRS, "rbm_training.share=1", "learn.gate=no");
    verdict_after(&t, 60);
    OK(ps_online_save(t.learner, &problem));
    CHECK(assess(&t).high < 0);
    t = begin_with("alone", "default", "alone/" PS_RBM_FILE, 0, "rbm_training.share=1",
                   "rbm_training.rate=0");
    verdict_after(&t, 1);
    const ps_paired_result idle = assess(&t);
    CHECK(idle.low < 0 && idle.high > 0);
}

TEST(a_trained_rbm_passes_through_the_gate)
{
    const char *const rates[] = {"rbm_training.rate=3", "rbm_training.rate=0.003"};
    ps_model *shipped;
    OK(ps_model_open(&shipped, "rbm", &problem));
    for (int sane = 0; sane < 2; sane++) {
        trial t = begin_with(text("rbm%d", sane), "fast", "rbm", PAIRS, "rbm_training.share=1",
                             rates[sane]);
        for (int round = 0; round < 3; round++)
            verdict_after(&t, 3);
        const bool changed = memcmp((const char *)ps_model_rbm(t.rbm)->parameters,
                                    (const char *)ps_model_rbm(shipped)->parameters, 256) != 0;
        CHECK(changed == sane && (ps_online_totals_of(t.learner).rbm_published > 0) == sane);
        end(&t);
    }
    ps_model_destroy(shipped);
}

static double distance_from_default(const ps_model *model)
{
    enum { COUNT = 32, LENGTH = 128 };
    const uint8_t *patches = patches_of_pairs(COUNT);
    float outputs[2][COUNT * LENGTH];
    ps_model *teacher;
    OK(ps_model_open(&teacher, "default", &problem));
    for (int i = 0; i < 2; i++) {
        ps_describer *describer;
        OK(ps_describer_create(&describer, i ? teacher : model,
                               (ps_arithmetic){PS_ISA_AUTO, PS_PRECISION_FLOAT}, &problem));
        ps_describe(describer, patches, COUNT, outputs[i]);
        ps_describer_destroy(describer);
    }
    ps_model_destroy(teacher);
    return 2 - 2 * ps_dot(outputs[0], outputs[1], COUNT * LENGTH) / COUNT;
}

TEST(a_new_network_copies_its_teacher)
{
    trial t = begin("taught", "random", PAIRS, "train.teacher=default", NULL);
    AT_LEAST(distance_from_default(t.model), 1.7);
    verdict_after(&t, 40);
    BETWEEN(distance_from_default(t.model), 0, 1.3);
    end(&t);
}

TEST(a_crash_between_the_files_of_a_save_loses_nothing)
{
    trial whole = begin("whole", "default", PAIRS, "learn.gate=no", NULL),
          broken = begin("broken2", "default", PAIRS, "learn.gate=no", NULL);
    for (trial *t = &whole; t; t = t == &whole ? &broken : NULL) {
        verdict_after(t, 1);
        OK(ps_online_save(t->learner, &problem));
    }
    verdict_after(&broken, 2); /* never saved */
    end(&broken);
    CHECK(!unlink("broken2/" PS_RBM_FILE));
    /* As if the models had not been written: only the state is of the last save. */
    broken = begin("broken2", "default", 0, "learn.gate=no", NULL);
    for (trial *t = &whole; t; t = t == &whole ? &broken : NULL) {
        CHECK(t->rbm->updates > 0);
        OK(ps_online_save(t->learner, &problem));
        end(t);
    }
    CHECK(same_contents("whole/" PS_STATE_FILE, "broken2/" PS_STATE_FILE) &&
          same_contents("whole/" PS_CONVNET_FILE, "broken2/" PS_CONVNET_FILE));
    CHECK(same_contents("whole/" PS_JOURNAL_FILE, "broken2/" PS_JOURNAL_FILE));
}

TEST(a_collapsed_model_has_the_worst_error)
{
    ps_model *model;
    ps_gate *gate;
    OK(ps_model_open(&model, "default", &problem));
    OK(ps_gate_create(&gate, model, 64, 0.8f, PS_ISA_AUTO, &problem));
    ps_pair pairs[64];
    const uint8_t *patches = generated_pairs();
    for (int i = 0; i < 64; i++)
        pairs[i] = (ps_pair){{patches + 2 * i * AREA, patches + (2 * i + 1) * AREA}, i};
    OK(ps_gate_hold(gate, &(ps_batch){pairs, 64, WIDE, PS_MINED_SPAN}, &problem));
    memset(ps_model_convnet(model)->parameters, 0,
           sizeof(float) * ps_model_convnet(model)->architecture.parameter_count);
    ps_held_out_error result;
    double drift;
    OK(ps_gate_error(gate, model, &result, &problem));
    OK(ps_gate_drift(gate, model, &drift, &problem));
    CHECK(result.error == 1 && result.soft == 1 && drift > 0.5);
    ps_gate_destroy(gate);
    ps_model_destroy(model);
}

TEST(a_repeated_pattern_is_no_negative)
{
    const uint8_t *patches = generated_pairs();
    uint8_t dimmer[AREA];
    for (int i = 0; i < AREA; i++)
        dimmer[i] = (uint8_t)(patches[i] / 2 + i % 3);
    ps_pair pairs[] = {
        {{patches, patches}, 0}, {{patches + 2 * AREA, patches}, 1}, {{dimmer, patches}, 2}};
    bool alike[3][3];
    OK(ps_find_lookalikes(&(ps_batch){pairs, 3, WIDE, PS_MINED_SPAN},
                          config_with(NULL)->loss.lookalike, alike[0], &problem));
    CHECK(alike[0][2] && alike[2][0] && !alike[0][1] && !alike[2][1]);
}

TEST_MAIN(CASE(what_is_refused_is_rolled_back_and_logged), CASE(what_helps_is_published),
          CASE(the_verdict_on_an_rbm_is_of_this_run_alone),
          CASE(a_trained_rbm_passes_through_the_gate), CASE(a_new_network_copies_its_teacher),
          CASE(a_crash_between_the_files_of_a_save_loses_nothing),
          CASE(a_collapsed_model_has_the_worst_error), CASE(a_repeated_pattern_is_no_negative))
