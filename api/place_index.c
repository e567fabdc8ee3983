/* The index of `patchstream index` and `locate`, behind the public header. */
#include <string.h>

#include "api/call.h"
#include "api/index.h"

struct ps_place_index {
    ps_index *index;
    pid_t owner;
    ps_mask *mask;
    bool adding, failed;
    ps_place_answer answers[PS_MAX_ANSWERS];
};

static int open_index(ps_place_index *index, const char *path, const char *model,
                      const char *settings, ps_error *error)
{
    ps_config config;
    PS_NEED(path, error);
    PS_TRY(ps_call_configure(&config, model, settings, error));
    if (!model && !strcmp(config.describer.model, "default"))
        *config.describer.model = 0; /* the index's own */
    return ps_index_open(&index->index, path, &config, index->adding, error);
}

static void destroy(ps_place_index *index)
{
    ps_index_close(index->index);
    ps_mask_destroy(index->mask);
    free(index);
}

static int create(ps_place_index **index, const char *path, const char *model, const char *settings,
                  bool adding, ps_error *error)
{
    PS_NEED_PLACE(index, error);
    ps_place_index *made = ps_alloc(1, sizeof *made);
    if (!made)
        return PS_NO_MEMORY(error);
    made->owner = getpid();
    made->adding = adding;
    PS_RETURN_NEW(index, made, destroy, open_index(made, path, model, settings, error));
}

int ps_place_index_open(ps_place_index **index, const char *path, const char *model,
                        const char *settings, int adding, ps_message *why)
{
    PS_RETURN_CALL(why, create(index, path, model, settings, adding, &call.error));
}

static int check(const ps_place_index *index, ps_error *error)
{
    PS_NEED(index, error);
    PS_TRY(ps_call_check_owner(index->owner, "index", error));
    return index->failed ? PS_FAIL(error, "writing the index has failed, and all since its last "
                                          "commit is lost; open it again")
                         : PS_OK;
}

static int commit(ps_place_index *index, ps_error *error)
{
    PS_TRY(check(index, error));
    index->failed = ps_index_commit(index->index, error) < 0;
    return index->failed ? PS_FAILED : PS_OK;
}

int ps_place_index_commit(ps_place_index *index, ps_message *why)
{
    PS_RETURN_CALL(why, commit(index, &call.error));
}

int ps_place_index_close(ps_place_index *index)
{
    if (!index || index->owner != getpid())
        return 0;
    const int status = ps_place_index_commit(index, ps_call_close_message());
    destroy(index);
    return status;
}

static int set_mask(ps_place_index *index, const ps_grey_image *mask, ps_error *error)
{
    PS_TRY(check(index, error));
    return ps_call_mask(&index->mask, mask, error);
}

int ps_place_index_mask(ps_place_index *index, const ps_grey_image *mask, ps_message *why)
{
    PS_RETURN_CALL(why, set_mask(index, mask, &call.error));
}

static int add(ps_place_index *index, const ps_grey_image *image, const char *source,
               int64_t source_frame, ps_error *error)
{
    ps_image picture;
    PS_TRY(check(index, error));
    PS_NEED(source, error);
    PS_TRY(ps_call_picture(image, &picture, error));
    if (!index->adding)
        return PS_FAIL(error, "the index was not opened for adding");
    if (!*source || source_frame < 0)
        return PS_FAIL(error, "a frame needs the name of its source, and a number from 0");
    const ps_frame_origin origin = {source, source, PS_REPLACE_FRAME, .number = source_frame};
    index->failed = ps_index_add(index->index, origin, &picture, index->mask, error) < 0;
    return index->failed ? PS_FAILED : PS_OK;
}

int ps_place_index_add(ps_place_index *index, const ps_grey_image *image, const char *source,
                       int64_t source_frame, ps_message *why)
{
    PS_RETURN_CALL(why, add(index, image, source, source_frame, &call.error));
}

static int locate(ps_place_index *index, const ps_grey_image *image, int wanted,
                  const ps_place_answer **answers, int *count, ps_error *error)
{
    ps_image picture;
    const ps_answer *found;
    PS_NEED_PLACE(answers, error);
    PS_NEED(count, error);
    *count = 0;
    PS_TRY(commit(index, error));
    PS_TRY(ps_call_picture(image, &picture, error));
    const int given = ps_index_locate(index->index, &picture, index->mask, wanted, &found, error);
    PS_TRY(given);
    for (int i = 0; i < given; i++)
        index->answers[i] = (ps_place_answer){found[i].source, found[i].source_frame,
                                              found[i].matches, found[i].verified};
    *answers = index->answers;
    *count = given;
    return PS_OK;
}

int ps_place_index_locate(ps_place_index *index, const ps_grey_image *image, int wanted,
                          const ps_place_answer **answers, int *count, ps_message *why)
{
    PS_RETURN_CALL(why, locate(index, image, wanted, answers, count, &call.error));
}
