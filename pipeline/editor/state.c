#include "pipeline/editor/state.h"

#include <inttypes.h>

#include "core/text.h"
#include "matchers/targets/passes.h"

void ps_job_result_free(ps_job_result *copy)
{
    if (copy->result.run)
        ps_track_result_close(&copy->result);
    ps_targets_free(&copy->run.targets);
}

bool ps_job_is_whole(const ps_editor_state *s)
{
    return s->job.state != PS_JOB_NONE && s->job.moves == s->moves && !s->job.excerpt.frames;
}

int ps_job_result_copy(const ps_editor_state *s, ps_job_result *copy, ps_error *error)
{
    const ps_excerpt *excerpt = &s->job.excerpt;
    copy->run = *s->run;
    copy->run.targets = (ps_target_list){0};
    copy->run.quiet = true;
    PS_TRY(ps_clicks_to_list(s->clicks, excerpt->first, excerpt->frames, NULL, &copy->run.targets,
                             error));
    return ps_track_result_copy(&copy->result, &copy->run, error);
}

int ps_job_put_paths(const ps_editor_state *s, ps_bytes *out, ps_error *error)
{
    PS_SCOPED(ps_job_result) copy = {0};
    PS_TRY(ps_job_result_copy(s, &copy, error));
    const ps_track_result *r = &copy.result;
    const ps_target_list *list = &copy.run.targets;
    ps_bytes_printf(out,
                    "{\"moves\":%" PRId64 ",\"first\":%" PRId64 ",\"frames\":%" PRId64
                    ",\"returned\":%" PRId64 ",\"names\":[",
                    s->moves, s->job.excerpt.first, r->frames, r->totals.returned);
    for (int id = 0; id < list->count; id++) {
        ps_bytes_puts(out, id ? "," : "");
        ps_put_json_string(out, list->targets[id].name, strlen(list->targets[id].name));
    }
    ps_bytes_puts(out, "]}\n");
    if (r->frames)
        ps_bytes_append(out, r->rows, r->frames * ps_target_row_size(list) * sizeof *r->rows);
    return ps_bytes_status(out, error);
}
