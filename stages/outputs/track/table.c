/* track --csv: a row for each target in each frame. It begins with the columns of match --csv. */
#include "stages/outputs/track/table.h"

#include <inttypes.h>
#include <stdio.h>

#include "stages/outputs/jsonl.h"
#include "stages/outputs/track/result.h"
#include "stages/outputs/track/target_file.h"

void ps_put_track_rows(ps_bytes *text, int64_t frame, const ps_clip_frame_info *about,
                       const ps_target_list *list, const ps_followed *followed)
{
    char start[80], room[16]; /* a time is under 1e30 */
    (void)snprintf(start, sizeof start, "%" PRId64 ",%.6f,", frame, about->time);
    for (int id = 0; id < list->count; id++) {
        const ps_followed *f = &followed[id];
        ps_bytes_puts(text, start);
        ps_put_integer(text, id, ',');
        ps_put_real(text, f->centre.x, 3, ',');
        ps_put_real(text, f->centre.y, 3, ',');
        ps_put_csv_name(text, ps_target_label(list, id, room));
        ps_bytes_puts(text, ",");
        ps_put_integer(text, about->source_frame, ',');
        ps_put_integer(text, ps_is_visible(f), ',');
        ps_put_real(text, f->confidence, 3, ',');
        for (int k = 0; f->kind != PS_POINT && k < 4; k++) {
            ps_put_real(text, f->corners[k].x, 3, ',');
            ps_put_real(text, f->corners[k].y, 3, k < 3 ? ',' : '\n');
        }
        ps_bytes_puts(text, f->kind == PS_POINT ? ",,,,,,,\n" : "");
    }
}

static void put_rows(ps_bytes *text, const ps_track_result *r, int64_t frame)
{
    if (frame < 0)
        ps_bytes_puts(text, PS_TRACK_CSV_HEADER);
    else if (frame < r->frames)
        ps_put_track_rows(text, frame, &r->about[frame], &r->run->targets,
                          ps_track_result_frame(r, frame));
}

int ps_track_write_csv(const ps_track_result *result, const char *path, ps_error *error)
{
    return ps_track_write_text(result, path, put_rows, error);
}
