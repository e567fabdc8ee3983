#include "api/call.h"
#include "api/learning.h"

struct ps_learner {
    pid_t owner;
    bool unsaved;  /* pairs or updates */
    bool diverged; /* in the last update, so that its weights must not be saved unasked */
    ps_config config;
    ps_mask *mask;
    ps_models models;
    ps_learning loop;
    ps_miner *miner; /* of the video under way */
    int64_t videos;
    ps_call_pictures pictures;
};

static int check(const ps_learner *learner, ps_error *error)
{
    PS_NEED(learner, error);
    return ps_call_check_owner(learner->owner, "learner", error);
}

static int open_learner(ps_learner *s, const char *folder, const char *model, const char *settings,
                        ps_error *error)
{
    if (!folder)
        return PS_FAIL(error, "a learner needs a folder");
    /* The caller may have another working folder by the time that it saves. */
    char here[PS_PATH_SIZE], absolute[PS_PATH_SIZE];
    if (*folder && *folder != '/' && getcwd(here, sizeof here)) {
        PS_TRY(ps_path_join(absolute, here, folder, error));
        folder = absolute;
    }
    PS_TRY(ps_call_configure(&s->config, model, settings, error));
    PS_TRY(ps_models_open(&s->models, &s->config, (ps_model_use){folder, .named = model}, error));
    return ps_learning_open(&s->loop, folder, &s->models, &s->config,
                            (ps_budget){.endless = true, .reproducible = true}, error);
}

static void destroy(ps_learner *s)
{
    ps_miner_destroy(s->miner);
    (void)ps_learning_close(&s->loop, false, NULL);
    ps_models_close(&s->models);
    ps_mask_destroy(s->mask);
    ps_call_pictures_free(&s->pictures);
    free(s);
}

static int create(ps_learner **learner, const char *folder, const char *model, const char *settings,
                  ps_error *error)
{
    PS_NEED_PLACE(learner, error);
    ps_learner *made = ps_alloc(1, sizeof *made);
    if (!made)
        return PS_NO_MEMORY(error);
    made->owner = getpid();
    PS_RETURN_NEW(learner, made, destroy, open_learner(made, folder, model, settings, error));
}

int ps_learner_open(ps_learner **learner, const char *folder, const char *model,
                    const char *settings, ps_message *why)
{
    PS_RETURN_CALL(why, create(learner, folder, model, settings, &call.error));
}

int ps_learner_mask(ps_learner *learner, const ps_grey_image *mask, ps_message *why)
{
    PS_RETURN_CALL(why, check(learner, &call.error)
                            ? PS_FAILED
                            : ps_call_mask(&learner->mask, mask, &call.error));
}

/* With neither picture, it ends the video. */
static int feed(ps_learner *s, const ps_grey_image *grey, const ps_colour_image *colour,
                ps_error *error)
{
    PS_TRY(check(s, error));
    const bool frame = grey || colour;
    ps_tracker_setup user = ps_tracker_setup_for(&s->config, s->models.model, NULL);
    user.dense = ps_learning_dense(&s->loop);
    ps_mined_pairs pairs;
    if (!s->miner)
        PS_TRY(ps_miner_create(&s->miner, &s->config.mining, &user, s->videos++, error));
    if (frame) {
        ps_frame next = {.mask = s->mask};
        PS_TRY(colour ? ps_call_colour(&s->pictures, colour, true, &next, error)
                      : ps_call_picture(grey, &next.picture, error));
        PS_TRY(ps_miner_push(s->miner, &next, &pairs, error));
    } else {
        PS_TRY(ps_miner_flush(s->miner, &pairs, error));
    }
    PS_TRY(ps_learning_add(&s->loop, &pairs, -1, error));
    s->unsaved |= pairs.count || pairs.frames.size;
    if (!frame) {
        ps_miner_destroy(s->miner);
        s->miner = NULL;
    }
    return PS_OK;
}

int ps_learner_feed(ps_learner *learner, const ps_grey_image *frame, ps_message *why)
{
    PS_RETURN_CALL(why, feed(learner, frame, NULL, &call.error));
}

int ps_learner_feed_colour(ps_learner *learner, const ps_colour_image *frame, ps_message *why)
{
    PS_RETURN_CALL(why, feed(learner, NULL, frame, &call.error));
}

int ps_learner_pairs(const ps_learner *learner)
{
    return learner ? ps_learning_pairs(&learner->loop) : -1;
}

static int train(ps_learner *s, int updates, ps_error *error)
{
    PS_TRY(check(s, error));
    const ps_config *config = &s->config;
    if (!ps_learner_pairs(s))
        return PS_FAIL(error,
                       "there are no pairs to train on; feed it frames with texture and motion");
    if (!ps_online_is_warm(s->loop.learner, 1))
        return PS_FAIL(error, "there are %d pairs, and learn.warm_up asks for %d",
                       ps_learner_pairs(s), config->learn.warm_up);
    for (int i = 0; i < updates; i++) {
        const int status = ps_learning_update(&s->loop, error);
        s->unsaved = true;
        s->diverged = status && !s->loop.unsaved;
        PS_TRY(status);
    }
    return PS_OK;
}

int ps_learner_train(ps_learner *learner, int updates, ps_message *why)
{
    PS_RETURN_CALL(why, train(learner, updates, &call.error));
}

static int save(ps_learner *s, ps_error *error)
{
    PS_TRY(check(s, error));
    PS_TRY(ps_learning_save(&s->loop, error));
    s->unsaved = false;
    return PS_OK;
}

int ps_learner_save(ps_learner *learner, ps_message *why)
{
    PS_RETURN_CALL(why, save(learner, &call.error));
}

static int save_and_destroy(ps_learner *s, ps_error *error)
{
    const int fed = s->miner ? feed(s, NULL, NULL, error) : PS_OK,
              saved = s->unsaved && !s->diverged ? save(s, error) : PS_OK;
    destroy(s);
    return saved ? saved : fed;
}

int ps_learner_close(ps_learner *learner)
{
    if (!learner || learner->owner != getpid())
        return 0;
    PS_RETURN_CALL(ps_call_close_message(), save_and_destroy(learner, &call.error));
}

const ps_model *ps_learner_model(const ps_learner *learner)
{
    return ps_online_published(learner->loop.learner);
}

const ps_dense_model *ps_learner_dense(const ps_learner *learner)
{
    return ps_learning_dense(&learner->loop);
}
