/* Chains, the dense net's learner and the verdict, on generated video whose motion is known. */
#include "api/models.h"
#include "learners/adaptation/adapter.h"
#include "learners/adaptation/jump.h"
#include "learners/adaptation/labels.h"
#include "learners/adaptation/learner.h"
#include "learners/verdict/assessor.h"
#include "tests/support/moving.h"

static ps_size reduced(void)
{
    return ps_dense_size(CLIP_WIDTH, CLIP_HEIGHT);
}

static ps_point in_full(ps_point place)
{
    return ps_point_resized(place, reduced(), (ps_size){CLIP_WIDTH, CLIP_HEIGHT});
}

static ps_image camera_frame(int frame)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 1);
    const view camera = clip_view(frame);
    return render(&scene, &camera, CLIP_WIDTH, CLIP_HEIGHT);
}

TEST(chains_are_true_on_the_scene_and_on_what_moves_in_it)
{
    enum { LAST = 8 };
    ps_stretch *stretch;
    OK(ps_stretch_create(&stretch, LAST + 1, 8, PS_ISA_AUTO, &problem));
    for (int frame = 0; frame <= LAST; frame++) {
        const ps_image picture = moving_frame(frame);
        OK(ps_stretch_add(stretch, &picture, 1, reduced(), NULL, &problem));
    }
    CHECK(!ps_stretch_takes(stretch, reduced()));
    OK(ps_stretch_close(stretch, &problem));
    const ps_frame_pair pair = ps_stretch_pair(stretch, 0, LAST);
    const view first = card_view(0), last = card_view(LAST);
    int on_scene = 0, on_card = 0;
    for (int i = 0; i < pair.count; i++) {
        const ps_point from = in_full(pair.matches[i].places[0]),
                       to = in_full(pair.matches[i].places[1]);
        on_scene += ps_apart(scene_point(from, 0, LAST), to) < 1.5f;
        on_card += ps_apart(view_apply(&last, view_undo(&first, from)), to) < 1.5f;
    }
    print_message("# %d chains: %d on the scene, %d on the card\n", pair.count, on_scene, on_card);
    AT_LEAST(on_scene, 250);
    AT_LEAST(on_card, 10);
    AT_LEAST(on_scene + on_card, 0.95 * pair.count);
    ps_stretch_destroy(stretch);
}

TEST(labels_are_true_on_both_sides_of_their_seeds_and_never_on_what_covers_them)
{
    enum { FIRST = 14, LENGTH = 24, MIDDLE = 8, COLUMNS = 8, TRACKS = 5 * COLUMNS };
    const ps_size size = reduced();
    ps_reduced_frames frames = {LENGTH, .isa = PS_ISA_AUTO};
    for (int frame = 0; frame < LENGTH; frame++) {
        const ps_image picture = moving_frame(FIRST + frame);
        OK(ps_reduced_frames_add(&frames, &picture, 1, size, &problem));
    }
    ps_seed seeds[TRACKS];
    int count = 0;
    for (int i = 0; i < TRACKS; i++) {
        const int column = 1 + i % COLUMNS, row = 1 + i / COLUMNS;
        seeds[count] = (ps_seed){
            {(float)(column * size.width) / (COLUMNS + 1), (float)(row * size.height) / 6}, MIDDLE};
        const ps_point at = in_full(seeds[count].place);
        count += screen_distance(at, FIRST + MIDDLE) > 8 &&
                 ps_apart(at, card_view(FIRST + MIDDLE).to) > CARD_SIDE;
    }
    PS_SCOPED(ps_dense_model) *model = NULL;
    OK(ps_dense_model_open(&model, "dense", &problem));
    ps_labels labels = {0};
    OK(ps_labels_make(&labels, &frames, model, seeds, count, &problem));
    int right[2] = {0}, confirmed = 0, covered = 0, deceived = 0;
    for (int i = 0; i < count * LENGTH; i++) {
        const int frame = i / count;
        const ps_label label = ps_label_at(&labels, i % count, frame);
        const ps_point truth =
            scene_point(in_full(seeds[i % count].place), FIRST + MIDDLE, FIRST + frame);
        const bool hidden = screen_distance(truth, FIRST + frame) < -8;
        confirmed += label.confirmed;
        right[frame > MIDDLE] += label.confirmed && ps_apart(in_full(label.place), truth) < 2;
        covered += hidden;
        deceived += hidden && label.confirmed;
    }
    print_message("# %d and %d right of %d; %d covered\n", right[0], right[1], confirmed, covered);
    AT_LEAST(PS_MIN(right[0], right[1]), 3 * count);
    AT_LEAST(right[0] + right[1], 0.97 * confirmed);
    CHECK(covered > count && !deceived);
    ps_labels_free(&labels);
    ps_reduced_frames_free(&frames);
}

/* The packed pairs of a clip's first frames, which are for training, the verdict and the
 * gate. */
static ps_span mine(void)
{
    ps_frame_miner *miner;
    OK(ps_frame_miner_create(&miner, 0, true, PS_ISA_AUTO, &problem));
    ps_bytes all = {0};
    for (int frame = 0; frame < 4 * PS_STRETCH_FRAMES; frame++) {
        const ps_image picture = camera_frame(frame);
        ps_span packed;
        OK(ps_frame_miner_push(miner, &picture, &(ps_image){0}, NULL, &packed, &problem));
        ps_bytes_append(&all, packed.data, packed.size);
    }
    ps_frame_miner_destroy(miner);
    const ps_span copy = {memcpy(scratch(all.size, 1), all.data, all.size), all.size};
    ps_bytes_free(&all);
    return copy;
}

static void feed(ps_span packed, ps_dense_learner *learner, ps_assessor *assessor)
{
    PS_SCOPED(ps_bytes) room = {0};
    for (ps_mined_frames mined; packed.size;) {
        OK(ps_mined_frames_next(&packed, &mined, &room, &problem));
        if (mined.use == PS_FOR_VERDICT ? !assessor : !learner)
            continue;
        OK(mined.use == PS_FOR_VERDICT ? ps_assessor_add(assessor, &mined, &problem)
                                       : ps_dense_learner_add(learner, &mined, &problem));
    }
}

TEST(crops_keep_their_matches_and_damaged_pairs_are_refused)
{
    const ps_span packed = mine();
    PS_SCOPED(ps_bytes) room = {0};
    ps_mined_frames mined;
    OK(ps_mined_frames_next(&(ps_span){packed.data, packed.size}, &mined, &room, &problem));
    CHECK(mined.use == PS_FOR_TRAINING && mined.gap == 2 * PS_STRETCH_FRAMES - 1);
    ps_dense_pair *pair = scratch(1, sizeof *pair);
    ps_random random = {1};
    double differences[2] = {0}, counts[2] = {0};
    for (int cut = 0; cut < 40; cut++) {
        ps_frame_pair_cut(&mined.frames, cut, pair, &random);
        for (const ps_dense_match *m = pair->matches; m < pair->matches + pair->count; m++) {
            int greys[2];
            for (int v = 0; v < 2; v++)
                greys[v] = pair->views[v][3 * (lrintf(m->places[v].y) * PS_DENSE_CROP +
                                               lrintf(m->places[v].x))];
            differences[m->hidden[1]] += abs(greys[0] - greys[1]);
            counts[m->hidden[1]]++;
        }
    }
    BETWEEN(differences[0] / counts[0], 0, 15);
    AT_LEAST(differences[1] / counts[1], 40);

    const size_t size = mined.packed.size;
    CHECK(ps_mined_frames_next(&(ps_span){packed.data, size - 1}, &mined, &room, &problem) < 0);
    for (size_t word = 8; word < 48; word += word == 24 ? 8 : 4) {
        uint8_t *copy = memcpy(scratch(size, 1), packed.data, size);
        memset(copy + word, 0xff, 4);
        CHECK(ps_mined_frames_next(&(ps_span){copy, size}, &mined, &room, &problem) < 0);
    }
}

/* The shipped model, with noise in its weights, so that there is something to learn. */
static ps_dense_model *open_dense(float noise)
{
    ps_dense_model *model;
    OK(ps_dense_model_open(&model, "dense", &problem));
    ps_random random = {1};
    for (int i = 0; i < model->net.architecture.parameter_count; i++)
        model->net.parameters[i] *= 1 + noise * ps_random_normal(&random);
    return model;
}

static ps_dense_learner *open_learner(const ps_dense_model *model, ps_thread_pool *pool,
                                      const char *setting)
{
    const ps_online_config config =
        ps_config_online(config_with("learn.dense_replay=64", setting, NULL));
    ps_dense_learner *learner;
    OK(ps_dense_learner_open(&learner, model, &config, pool, ".", &problem));
    return learner;
}

static int publish_after(ps_dense_learner *learner, int updates)
{
    for (int i = 0; i < updates; i++)
        OK(ps_dense_learner_update(learner, 1, &problem));
    const int published = ps_dense_learner_publish(learner, 1, &problem);
    CHECK(published >= 0);
    return published;
}

TEST(the_gate_keeps_what_helps_and_the_folder_resumes)
{
    PS_SCOPED(ps_dense_model) *first = open_dense(0.5f), *other = open_dense(0);
    ps_thread_pool *pool;
    OK(ps_thread_pool_create(&pool, 1, &problem));
    /* Steps so long can only harm a good net, though they may help a noisy one. */
    ps_dense_learner *learner = open_learner(other, pool, "learn.dense_rate=1");
    feed(mine(), learner, NULL);
    CHECK(!publish_after(learner, 2) &&
          ps_dense_model_equals(ps_dense_learner_published(learner), other));
    OK(ps_dense_learner_save(learner, &problem));
    CHECK(!ps_file_exists(PS_DENSE_FILE));
    ps_dense_learner_destroy(learner);

    learner = open_learner(first, pool, NULL); /* its pairs are the stored ones */
    CHECK(publish_after(learner, 10));
    OK(ps_dense_learner_save(learner, &problem));
    ps_dense_learner *resumed = open_learner(other, pool, NULL);
    CHECK(ps_dense_model_equals(ps_dense_learner_published(resumed),
                                ps_dense_learner_published(learner)));
    assert_int_equal(ps_dense_learner_published(resumed)->version, first->version + 1);
    assert_int_equal(ps_dense_learner_started_from(".", first, &problem), 1);
    assert_int_equal(ps_dense_learner_started_from(".", other, &problem), 0);
    ps_dense_learner_destroy(resumed);
    ps_dense_learner_destroy(learner);
    ps_thread_pool_destroy(pool);
}

TEST(the_first_format_still_resumes)
{
    const char *stored = source_path("tests/data/dense-learner-1");
    PS_SCOPED(ps_bytes) file = {0};
    OK(ps_file_read(text("%s/" PS_DENSE_STATE_FILE, stored), 1 << 20, &file, &problem));
    OK(ps_file_save(PS_DENSE_STATE_FILE, &file, &problem));
    PS_SCOPED(ps_dense_model) *shipped = open_dense(0);
    ps_dense_learner *learner = open_learner(shipped, NULL, NULL);
    OK(ps_dense_learner_save(learner, &problem));
    ps_dense_learner_destroy(learner);
    PS_SCOPED(ps_tensors) *tensors = NULL;
    OK(ps_tensors_load(&tensors, PS_DENSE_STATE_FILE, 1 << 24, "patchstream-dense-learner",
                       INT32_MAX, &problem));
    assert_string_equal(ps_tensors_text(tensors, "replay.count"), "1");
}

TEST(the_verdict_says_which_measure_has_moved)
{
    PS_SCOPED(ps_dense_model) *good = open_dense(0), *bad = open_dense(2);
    const ps_config *config = config_with("detector.keypoints=200", NULL);
    PS_SCOPED(ps_model) *model = NULL;
    OK(ps_model_open(&model, "fast", &problem));
    const ps_judge_setup setup = {config->detector, ps_matcher_setup_for(config, model, false),
                                  NULL};
    const ps_span packed = mine();
    const struct {
        const ps_dense_model *before, *after;
        ps_learning_outcome outcome;
    } cases[] = {{good, good, PS_NO_CHANGE}, {bad, good, PS_HELPED}, {good, bad, PS_HARMED}};
    for (int i = 0; i < PS_COUNT(cases); i++) {
        ps_assessor *assessor;
        ps_learning_verdict verdict;
        OK(ps_assessor_create(&assessor, &setup, model, cases[i].before, &problem));
        OK(ps_assessor_judge(assessor, model, cases[i].after, &verdict, &problem));
        assert_int_equal(verdict.outcome, PS_NOT_KNOWN);
        feed(packed, NULL, assessor);
        OK(ps_assessor_judge(assessor, model, cases[i].after, &verdict, &problem));
        assert_int_equal(verdict.outcome, cases[i].outcome);
        CHECK(verdict.frame_pairs == 1 && verdict.correct.low < 0 && verdict.correct.high > 0);
        AT_LEAST(verdict.correct.first, 40);
        AT_LEAST(fmax(verdict.held.first, verdict.held.second), 0.5);
        ps_assessor_destroy(assessor);
    }
}

TEST(adapting_reads_a_bounded_part_of_a_long_clip)
{
    PS_SCOPED(ps_dense_model) *model = open_dense(0);
    ps_target_list targets = {0};
    for (int frame = 100; frame <= 5000; frame += 100)
        OK(ps_targets_add_text(&targets, text("a=8,8@%d", frame), 0, &problem));
    const ps_adapter_setup setup =
        ps_adapter_setup_for(config_with("adapt.updates=1", NULL), model, &targets);
    PS_SCOPED(ps_adapter) *adapter = NULL;
    OK(ps_adapter_create(&adapter, &setup, &problem));
    const ps_image picture = dead_leaves(32, 32, 1);
    int count = 0;
    int64_t last = -1;
    for (int64_t next; (next = ps_adapter_next(adapter)) >= 0; last = next, count++) {
        CHECK(next > last);
        OK(ps_adapter_push(adapter, &picture, 1, &problem));
    }
    BETWEEN(count, 4 * 48, 4 * 48 + 32);
    AT_LEAST((double)last, 3800);
    assert_int_equal(ps_adapter_update(adapter, &problem), 1);
    assert_int_equal(ps_adapter_update(adapter, &problem), 0);
    ps_targets_free(&targets);
}

TEST_MAIN(CASE(chains_are_true_on_the_scene_and_on_what_moves_in_it),
          CASE(labels_are_true_on_both_sides_of_their_seeds_and_never_on_what_covers_them),
          CASE(crops_keep_their_matches_and_damaged_pairs_are_refused),
          CASE(the_gate_keeps_what_helps_and_the_folder_resumes),
          CASE(the_first_format_still_resumes), CASE(the_verdict_says_which_measure_has_moved),
          CASE(adapting_reads_a_bounded_part_of_a_long_clip))
