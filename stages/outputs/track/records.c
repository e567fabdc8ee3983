/* track --jsonl */
#include "stages/outputs/jsonl.h"
#include "stages/outputs/track/result.h"

static void put_record(ps_bytes *text, const ps_track_result *r, int64_t frame)
{
    if (frame < 0) {
        ps_jsonl_header(text, r->run);
        return;
    }
    if (frame == r->frames) {
        ps_totals totals = r->totals;
        totals.frames = r->frames;
        ps_jsonl_end(text, &totals);
        return;
    }
    char *source = ps_input_public_name(r->run->inputs.paths[r->about[frame].input]);
    text->failed |= !source;
    ps_jsonl_begin_frame(text, frame, (ps_span){source, source ? strlen(source) : 0},
                         &r->about[frame]);
    free(source);
    ps_jsonl_followed(text, &r->run->targets, ps_track_result_frame(r, frame));
    ps_bytes_puts(text, "}\n");
}

int ps_track_write_jsonl(const ps_track_result *result, const char *path, ps_error *error)
{
    return ps_track_write_text(result, path, put_record, error);
}
