/* What the library's files share. */
#pragma once

#include <locale.h>
#include <unistd.h>

#include "api/models.h"
#include "api/patchstream.h"

/* One call from outside. Numbers in settings and files have a point, whatever the caller's locale.
 */
typedef struct {
    ps_error error;
    locale_t theirs;
} ps_call;

ps_call ps_call_begin(void);
int ps_call_end(ps_call *call, int status, ps_message *why);

/* The whole body of a public function, in which `work` reports to `&call.error`. */
#define PS_RETURN_CALL(why, work)                                                                  \
    do {                                                                                           \
        ps_call call = ps_call_begin();                                                            \
        return ps_call_end(&call, work, why);                                                      \
    } while (0)

/* Returns a failure if the caller has passed NULL. */
#define PS_NEED(pointer, error)                                                                    \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return PS_FAIL(error, "`%s` is NULL", #pointer);                                       \
    } while (0)

/* Likewise for the place of a result, which is NULL until it has been made. */
#define PS_NEED_PLACE(pointer, error)                                                              \
    do {                                                                                           \
        PS_NEED(pointer, error);                                                                   \
        *(pointer) = NULL;                                                                         \
    } while (0)

/* An index or a learner belongs to the process that opened it, which has its locks, its threads and
 * its unsaved work. A forked child may not use it, and closes it by leaving it alone. */
int ps_call_check_owner(pid_t owner, const char *object, ps_error *error);

/* For a function that closes, and so has no `why` of its own. */
ps_message *ps_call_close_message(void);

/* Reads the caller's settings. */
int ps_call_configure(ps_config *config, const char *model, const char *settings, ps_error *error);

/* Checks the caller's picture. */
int ps_call_picture(const ps_grey_image *image, ps_image *picture, ps_error *error);

/* Room for a colour frame as the tracker takes it. Zero-initialise it. */
typedef struct {
    ps_bytes grey, packed;
} ps_call_pictures;

void ps_call_pictures_free(ps_call_pictures *pictures);

/* Checks the caller's picture, and sets the frame's grey and, if they are wanted, its colours. */
int ps_call_colour(ps_call_pictures *pictures, const ps_colour_image *image, bool with_colours,
                   ps_frame *frame, ps_error *error);

/* Replaces a mask with the caller's, which may be NULL. It stays as it was after a failure. */
int ps_call_mask(ps_mask **mask, const ps_grey_image *image, ps_error *error);

const ps_model *ps_learner_model(const ps_learner *learner);
const ps_dense_model *ps_learner_dense(const ps_learner *learner); /* or NULL */
