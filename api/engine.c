/* Features and matches of single pictures. */
#include "api/sets.h"
#include "detectors/angles.h"
#include "detectors/extractor.h"

#define MIN_SIGMA 0.1f
#define MAX_SIGMA (PS_MAX_SIDE / 8.f)

/* All that is made from one model. */
typedef struct {
    ps_model *model;
    ps_describer *describer;
    ps_matcher *matcher;
    ps_tracker *tracker; /* for two photographs; made when it is first needed */
    ps_engine_model public;
} engine_weights;

struct ps_engine {
    ps_config config;
    ps_extractor extractor;
    ps_mask *mask;
    engine_weights weights;
    ps_model *rbm; /* with matcher.rbm_veto or matcher.rbm_score */
    ps_scorer *scorer;
};

static void release(engine_weights *w)
{
    ps_tracker_destroy(w->tracker);
    ps_describer_destroy(w->describer);
    ps_matcher_destroy(w->matcher);
    ps_model_destroy(w->model);
}

/* Takes the model, and leaves the engine as it was after a failure. */
static int use_model(ps_engine *engine, ps_model *model, ps_error *error)
{
    const ps_matcher_setup setup = ps_matcher_setup_for(&engine->config, model, true);
    engine_weights w = {model, .public = {setup.patch_side, setup.type.length,
                                          setup.type.metric == PS_METRIC_HAMMING, 0}};
    const int status =
        engine->rbm && ps_model_patch_side(engine->rbm) > setup.patch_side
            ? PS_FAIL(error, "the RBM cannot score patches that are smaller than its own")
            : ps_model_fingerprint(model, &w.public.weights, error);
    const bool failed = status ||
                        ps_describer_create(&w.describer, model, setup.arithmetic, error) ||
                        ps_matcher_create(&w.matcher, &setup, error);
    release(failed ? &w : &engine->weights);
    if (failed)
        return PS_FAILED;
    engine->weights = w;
    return PS_OK;
}

static int open_engine(ps_engine *engine, const char *name, const char *settings, ps_error *error)
{
    ps_config *config = &engine->config;
    ps_models models;
    PS_TRY(ps_call_configure(config, name, settings, error));
    PS_TRY(
        ps_extractor_open(&engine->extractor, &config->detector, (ps_isa)config->cpu.isa, error));
    const ps_model_use use = {.scoring = config->matcher.rbm_veto || config->matcher.rbm_score};
    if (ps_models_open(&models, config, use, error) ||
        (models.rbm && ps_scorer_create(&engine->scorer, ps_model_rbm(models.rbm),
                                        (ps_isa)config->cpu.isa, error))) {
        ps_models_close(&models);
        return PS_FAILED;
    }
    engine->rbm = models.rbm;
    return use_model(engine, models.model, error);
}

static int create(ps_engine **engine, const char *model, const char *settings, ps_error *error)
{
    PS_NEED_PLACE(engine, error);
    ps_engine *made = ps_alloc(1, sizeof *made);
    if (!made)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(engine, made, ps_engine_close, open_engine(made, model, settings, error));
}

int ps_engine_open(ps_engine **engine, const char *model, const char *settings, ps_message *why)
{
    PS_RETURN_CALL(why, create(engine, model, settings, &call.error));
}

void ps_engine_close(ps_engine *engine)
{
    if (!engine)
        return;
    release(&engine->weights);
    ps_extractor_close(&engine->extractor);
    ps_mask_destroy(engine->mask);
    ps_scorer_destroy(engine->scorer);
    ps_model_destroy(engine->rbm);
    free(engine);
}

static int adopt(ps_engine *engine, const ps_learner *learner, ps_error *error)
{
    PS_NEED(engine, error);
    PS_NEED(learner, error);
    ps_model *model;
    PS_TRY(ps_model_clone(&model, ps_learner_model(learner), error));
    return use_model(engine, model, error);
}

int ps_engine_adopt(ps_engine *engine, const ps_learner *learner, ps_message *why)
{
    PS_RETURN_CALL(why, adopt(engine, learner, &call.error));
}

static int set_mask(ps_engine *engine, const ps_grey_image *mask, ps_error *error)
{
    PS_NEED(engine, error);
    return ps_call_mask(&engine->mask, mask, error);
}

int ps_engine_mask(ps_engine *engine, const ps_grey_image *mask, ps_message *why)
{
    PS_RETURN_CALL(why, set_mask(engine, mask, &call.error));
}

static int get_model(const ps_engine *engine, const ps_engine_model **model, ps_error *error)
{
    PS_NEED_PLACE(model, error);
    PS_NEED(engine, error);
    *model = &engine->weights.public;
    return PS_OK;
}

int ps_engine_get_model(const ps_engine *engine, const ps_engine_model **model, ps_message *why)
{
    PS_RETURN_CALL(why, get_model(engine, model, &call.error));
}

/* The extractor has the picture's scale space. */
static int describe_keypoints(ps_engine *engine, const ps_image *picture, const void *keypoints,
                              int count, ps_feature_set **out, ps_error *error)
{
    const ps_engine_model *model = &engine->weights.public;
    const int side = model->patch_side;
    const ps_feature_arrays arrays = {count,
                                      keypoints,
                                      model->dimension,
                                      model->binary,
                                      .width = picture->width,
                                      .height = picture->height,
                                      .weights = model->weights,
                                      .patch_side = side};
    ps_owned_features *set;
    PS_TRY(ps_owned_features_create(&set, &arrays, error));
    ps_fill_angles(engine->extractor.space, set->keypoints, count);
    ps_cut_patches(engine->extractor.space, set->keypoints, count, side, set->patches);
    ps_describe(engine->weights.describer, set->patches, count, set->descriptors);
    /* A caller may keep thousands of sets. */
    if (!engine->scorer) {
        free(set->patches);
        set->public.patches = set->patches = NULL;
        set->public.patch_side = 0;
    }
    *out = &set->public;
    return PS_OK;
}

static int extract(ps_engine *engine, const ps_grey_image *image, ps_feature_set **set,
                   ps_error *error)
{
    ps_image picture;
    PS_NEED_PLACE(set, error);
    PS_NEED(engine, error);
    PS_TRY(ps_call_picture(image, &picture, error));
    const ps_keypoint *keypoints;
    const int count = ps_extractor_detect(&engine->extractor, &picture, engine->mask,
                                          &engine->weights.model->ranking, &keypoints, error);
    PS_TRY(count);
    return describe_keypoints(engine, &picture, keypoints, count, set, error);
}

int ps_engine_extract(ps_engine *engine, const ps_grey_image *image, ps_feature_set **set,
                      ps_message *why)
{
    PS_RETURN_CALL(why, extract(engine, image, set, &call.error));
}

static int check_keypoint(const ps_feature *f, int index, const ps_image *picture, ps_error *error)
{
    if (!(f->x >= -1 && f->x <= (float)picture->width && f->y >= -1 &&
          f->y <= (float)picture->height))
        return PS_FAIL(error, "keypoint %d, at %g,%g, is outside the picture, which is %dx%d",
                       index, f->x, f->y, picture->width, picture->height);
    if (!(f->sigma >= MIN_SIGMA && f->sigma <= MAX_SIGMA))
        return PS_FAIL(error, "keypoint %d has a sigma of %g, which must be from %g to %g", index,
                       f->sigma, MIN_SIGMA, MAX_SIGMA);
    return isinf(f->angle) ? PS_FAIL(error, "keypoint %d has an infinite angle", index) : PS_OK;
}

static int describe(ps_engine *engine, const ps_grey_image *image, const ps_feature *features,
                    int count, ps_feature_set **set, ps_error *error)
{
    ps_image picture;
    PS_NEED_PLACE(set, error);
    PS_NEED(engine, error);
    PS_TRY(ps_call_picture(image, &picture, error));
    PS_TRY(ps_call_check_count(features, count, error));
    for (int i = 0; i < count; i++)
        PS_TRY(check_keypoint(&features[i], i, &picture, error));
    PS_TRY(ps_scale_space_build(engine->extractor.space, &picture, error));
    if (count && !ps_scale_space_layout(engine->extractor.space).octaves)
        return PS_FAIL(error, "a picture of %dx%d is too small to cut patches from", picture.width,
                       picture.height);
    return describe_keypoints(engine, &picture, features, count, set, error);
}

int ps_engine_describe(ps_engine *engine, const ps_grey_image *image, const ps_feature *features,
                       int count, ps_feature_set **set, ps_message *why)
{
    PS_RETURN_CALL(why, describe(engine, image, features, count, set, &call.error));
}

static int describe_patches(ps_engine *engine, const uint8_t *patches, int count, void *descriptors,
                            ps_error *error)
{
    PS_NEED(engine, error);
    if (count <= 0)
        return count ? PS_FAIL(error, "there cannot be %d patches", count) : PS_OK;
    PS_NEED(patches, error);
    PS_NEED(descriptors, error);
    ps_describe(engine->weights.describer, patches, count, descriptors);
    return PS_OK;
}

int ps_engine_describe_patches(ps_engine *engine, const uint8_t *patches, int count,
                               void *descriptors, ps_message *why)
{
    PS_RETURN_CALL(why, describe_patches(engine, patches, count, descriptors, &call.error));
}

static int check_set(const ps_engine *engine, const ps_feature_set *set, ps_error *error)
{
    if (!set->descriptors)
        return PS_FAIL(error, "the features have no descriptors; ask the tracker for them");
    if (set->weights && set->weights != engine->weights.public.weights)
        return PS_FAIL(error, "the features come from other weights; extract them again");
    if (engine->config.matcher.rbm_veto && set->patch_side != engine->weights.public.patch_side)
        return PS_FAIL(error, "matcher.rbm_veto needs features that were extracted with it");
    return PS_OK;
}

static ps_camera camera_of(const ps_engine *engine, const ps_feature_set *set)
{
    const ps_camera *camera = engine->config.matcher.cameras;
    return set->width ? ps_camera_for_picture(camera, set->width, set->height, 0) : *camera;
}

static int match_with(const ps_engine *engine, ps_matcher *matcher, const ps_feature_set *first,
                      const ps_feature_set *second, ps_match_set **set, ps_error *error)
{
    const ps_config *config = &engine->config;
    const ps_features a = ps_features_of(first), b = ps_features_of(second);
    const float pixel =
        second->width ? ps_detection_pixel(&config->detector, second->width, second->height) : 1;
    const int side = engine->weights.public.patch_side;
    ps_scorer *scorer =
        first->patch_side == side && second->patch_side == side ? engine->scorer : NULL;
    ps_two_views views;
    ps_matcher_score_with(matcher, scorer);
    ps_matcher_use_cameras(matcher,
                           (ps_camera[]){camera_of(engine, first), camera_of(engine, second)});
    PS_TRY(ps_match_views(matcher, &a, &b, pixel, (uint64_t)config->pipeline.seed, &views, error));
    return ps_match_set_create(set, a.keypoints, b.keypoints, views.matches, views.count,
                               &views.geometry, scorer && config->matcher.rbm_score, error);
}

static int match(ps_engine *engine, const ps_feature_set *first, const ps_feature_set *second,
                 ps_match_set **set, ps_error *error)
{
    PS_NEED_PLACE(set, error);
    PS_NEED(engine, error);
    PS_NEED(first, error);
    PS_NEED(second, error);
    PS_TRY(check_set(engine, first, error));
    PS_TRY(check_set(engine, second, error));
    if (first->dimension != second->dimension || first->binary != second->binary)
        return PS_FAIL(error, "descriptors of %d %s cannot be matched with those of %d %s",
                       first->dimension, first->binary ? "bits" : "floats", second->dimension,
                       second->binary ? "bits" : "floats");
    const engine_weights *w = &engine->weights;
    if (first->dimension == w->public.dimension && first->binary == w->public.binary)
        return match_with(engine, w->matcher, first, second, set, error);

    ps_matcher_setup setup = ps_matcher_setup_for(&engine->config, w->model, true);
    setup.type =
        (ps_descriptor_type){first->binary ? PS_METRIC_HAMMING : PS_METRIC_L2, first->dimension};
    ps_matcher *matcher;
    PS_TRY(ps_matcher_create(&matcher, &setup, error));
    const int status = match_with(engine, matcher, first, second, set, error);
    ps_matcher_destroy(matcher);
    return status;
}

int ps_engine_match(ps_engine *engine, const ps_feature_set *first, const ps_feature_set *second,
                    ps_match_set **set, ps_message *why)
{
    PS_RETURN_CALL(why, match(engine, first, second, set, &call.error));
}

static int match_images(ps_engine *engine, const ps_grey_image *first, const ps_grey_image *second,
                        ps_match_set **set, ps_error *error)
{
    PS_NEED_PLACE(set, error);
    PS_NEED(engine, error);
    engine_weights *w = &engine->weights;
    const ps_tracker_setup setup = ps_tracker_setup_for(&engine->config, w->model, engine->rbm);
    if (!w->tracker)
        PS_TRY(ps_tracker_create(&w->tracker, &setup, error));
    ps_tracker_restart(w->tracker);
    ps_frame_result found;
    for (int i = 0; i < 2; i++) {
        ps_frame frame = {i, .still = true, .mask = engine->mask};
        PS_TRY(ps_call_picture(i ? second : first, &frame.picture, error));
        PS_TRY(ps_tracker_push(w->tracker, &frame, &found, error));
    }
    PS_TRY(ps_match_set_create(set, found.reference_keypoints, found.features.keypoints,
                               found.matches, found.match_count, &found.geometry,
                               engine->config.matcher.rbm_score, error));
    ps_correspondence *matches = (ps_correspondence *)(*set)->matches;
    for (int k = 0; k < found.match_count; k++)
        matches[k].first = matches[k].second = k;
    return PS_OK;
}

int ps_engine_match_images(ps_engine *engine, const ps_grey_image *first,
                           const ps_grey_image *second, ps_match_set **set, ps_message *why)
{
    PS_RETURN_CALL(why, match_images(engine, first, second, set, &call.error));
}
