/* The editor's routes (docs/reference/formats.md). Each request has a thread of its own. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/interrupts.h"
#include "core/text.h"
#include "pipeline/editor/state.h"
#include "stages/runtime/shared.h"

static const char binary[] = "application/octet-stream";

static json_t *text_of(const char *text)
{
    return *text ? ps_json_string(text, strlen(text)) : json_null();
}

/* The functions down to `under_lock` are called under it. */
typedef int route(ps_editor_state *s, const ps_http_request *request, ps_http_reply *reply,
                  ps_error *error);

static int put_state(ps_editor_state *s, const ps_http_request *request, ps_http_reply *reply,
                     ps_error *error)
{
    (void)request;
    const ps_frame_store_state clip = ps_frame_store_tell(s->store);
    ps_stored_frame first;
    PS_TRY(ps_frame_store_find(s->store, 0, &first, error));
    const bool whole = ps_job_is_whole(s), failed = whole && s->job.state == PS_JOB_FAILED;
    const json_int_t steps =
        whole ? ps_progress_current(&s->run->shared->progress)->totals.frames : 0;
    return ps_http_put_json(
        reply,
        json_pack("{ss so so si sI sI sb sI sf si si sI si sI sI sb sI}", "state",
                  !json_array_size(s->clicks)            ? "ready"
                  : failed                               ? "failed"
                  : whole && s->job.state == PS_JOB_DONE ? "finished"
                                                         : "tracking",
                  "reason", text_of(failed ? s->job.failure.message : clip.failure.message),
                  "source", text_of(s->run->inputs.paths[0]), "inputs", s->run->inputs.count,
                  "frames", (json_int_t)clip.frames, "read", (json_int_t)clip.read, "complete",
                  clip.complete, "damaged", (json_int_t)clip.damaged, "rate", clip.rate, "width",
                  clip.width, "height", clip.height, "start", (json_int_t)first.mark.at.index,
                  "every", s->run->config.source.every, "revision", (json_int_t)s->revision,
                  "moves", (json_int_t)s->moves, "preview", s->preview.size > 0, "steps", steps),
        error);
}

static int put_clicks(ps_editor_state *s, const ps_http_request *request, ps_http_reply *reply,
                      ps_error *error)
{
    (void)request;
    return ps_http_put_json(reply,
                            json_pack("{sI sI sO}", "revision", (json_int_t)s->revision, "moves",
                                      (json_int_t)s->moves, "targets", s->clicks),
                            error);
}

/* They are on the disk before the page hears that they are taken. */
static int take_clicks(ps_editor_state *s, const ps_http_request *request, ps_http_reply *reply,
                       ps_error *error)
{
    json_auto_t *body = json_loadb(request->body.data, request->body.size, 0, NULL);
    json_t *clicks;
    json_int_t revision, near = -1;
    if (!body ||
        json_unpack(body, "{sI so s?I}", "revision", &revision, "targets", &clicks, "near",
                    &near) ||
        !json_is_array(clicks))
        return PS_REFUSE(error, "expected JSON with a revision and a list of targets");
    if (revision != s->revision)
        return PS_REFUSE(error, "the targets have been changed in another window");
    PS_SCOPED(ps_target_list) list = {0};
    PS_TRY(ps_clicks_to_list(clicks, 0, 0, s->store, &list, error));
    PS_TRY(ps_clicks_save(clicks, s->path, error));
    if (!ps_clicks_have_same_places(clicks, s->clicks) || s->job.state == PS_JOB_FAILED) {
        s->moves++;
        s->near = near;
    }
    ps_bytes_free(&s->preview); /* it has the old names */
    json_decref(s->clicks);
    s->clicks = json_incref(clicks);
    s->revision++;
    return put_clicks(s, request, reply, error);
}

static int put_paths(ps_editor_state *s, const ps_http_request *request, ps_http_reply *reply,
                     ps_error *error)
{
    reply->type = binary;
    if (!strcmp(request->path, "/paths"))
        return ps_job_is_whole(s) ? ps_job_put_paths(s, &reply->body, error) : PS_OK;
    ps_bytes_append(&reply->body, s->preview.data, s->preview.size);
    return PS_OK;
}

static int put_target_file(ps_editor_state *s, const ps_http_request *request, ps_http_reply *reply,
                           ps_error *error)
{
    (void)request, (void)error;
    *reply = (ps_http_reply){binary, .file_name = "targets.csv"};
    ps_clicks_put_csv(&reply->body, s->clicks);
    return PS_OK;
}

static int under_lock(route *answer, ps_editor_state *s, const ps_http_request *request,
                      ps_http_reply *reply, ps_error *error)
{
    pthread_mutex_lock(&s->lock);
    const int status = answer(s, request, reply, error);
    pthread_mutex_unlock(&s->lock);
    return status;
}

/* The writers take names, so the file has one, in a private folder, until it is open. */
static int put_output(ps_editor_state *s, const ps_track_output *output, ps_http_reply *reply,
                      ps_error *error)
{
    PS_SCOPED(ps_job_result) copy = {0};
    pthread_mutex_lock(&s->lock);
    int status = ps_job_is_whole(s) && s->job.state == PS_JOB_DONE
                     ? ps_job_result_copy(s, &copy, error)
                     : PS_REFUSE(error, "the targets have not been tracked to the end");
    pthread_mutex_unlock(&s->lock);
    PS_TRY(status);
    if (output->write == ps_track_write_blender)
        PS_TRY(ps_track_check_blender(s->run, error));
    char folder[] = P_tmpdir "/patchstream-XXXXXX", path[PS_PATH_SIZE];
    if (!mkdtemp(folder))
        return PS_FAIL(error, "cannot make a temporary folder: %s", strerror(errno));
    (void)snprintf(path, sizeof path, "%s/%s", folder, output->usual_name);
    status = output->write(&copy.result, path, error);
    if (!status && ps_is_interrupted()) /* so a video is cut short */
        status = PS_FAIL(error, "the program is ending");
    const int file = status ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (!status && file < 0)
        status = PS_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    unlink(path);
    rmdir(folder);
    if (!status)
        *reply = (ps_http_reply){binary, output->usual_name, .file = file};
    return status;
}

int ps_editor_answer(void *context, const ps_http_request *request, ps_http_reply *reply,
                     ps_error *error)
{
    static const struct {
        bool posted;
        const char *path;
        route *answer;
    } routes[] = {{false, "/state", put_state},    {false, "/targets", put_clicks},
                  {true, "/targets", take_clicks}, {false, "/paths", put_paths},
                  {false, "/preview", put_paths},  {false, "/targets.csv", put_target_file}};
    ps_editor_state *s = context;
    const char *path = request->path;
    for (int i = 0; i < PS_COUNT(routes); i++)
        if (routes[i].posted == request->posted && !strcmp(routes[i].path, path))
            return under_lock(routes[i].answer, s, request, reply, error);
    if (request->posted)
        return PS_OK;
    for (int i = 0; i < PS_TRACK_OUTPUTS; i++)
        if (!strcmp(path + 1, ps_track_outputs[i].usual_name))
            return put_output(s, &ps_track_outputs[i], reply, error);
    const char *whole = ps_http_after(path, "/frame/"), *draft = ps_http_after(path, "/draft/");
    long long number;
    if ((!whole && !draft) || !ps_parse_integer(whole ? whole : draft, 0, INT64_MAX, &number))
        return ps_http_put_asset(reply, path, "editor");
    reply->type = "image/jpeg";
    return (whole ? ps_frame_store_picture : ps_frame_store_draft)(s->store, number, &reply->body,
                                                                   error);
}
