/* track --blender: blender.py, and then a call of it with the results. A JSON string is one of
 * Python too, so names and paths stay text. */
#include "core/assets.h"
#include "core/text.h"
#include "stages/outputs/jsonl.h"
#include "stages/outputs/track/result.h"

static void put_head(ps_bytes *text, const ps_track_result *r)
{
    static const char *const kinds[PS_TARGET_KINDS] = {"point", "box", "plane"};
    const ps_target_list *list = &r->run->targets;
    ps_bytes_append(text, ps_scripts->data, ps_scripts->size);
    ps_bytes_puts(text, "\n\nload(");
    char *path = realpath(r->run->inputs.paths[0], NULL);
    ps_put_json_path(text, path ? path : r->run->inputs.paths[0]);
    free(path);
    ps_bytes_printf(text, ", %d, [\n", r->frames ? r->about->turns : 0);
    for (int id = 0; id < list->count; id++) {
        char room[16];
        const char *name = ps_target_label(list, id, room);
        ps_bytes_puts(text, "    (");
        ps_put_json_string(text, name, strlen(name));
        ps_bytes_printf(text, ", \"%s\"),\n", kinds[list->targets[id].first.kind]);
    }
    ps_bytes_puts(text, "], \"\"\"\n");
}

static void put_point(ps_bytes *text, ps_point point)
{
    ps_put_real(text, point.x, 3, ' ');
    ps_put_real(text, point.y, 3, ' ');
}

static void put_part(ps_bytes *text, const ps_track_result *r, int64_t frame)
{
    if (frame < 0) {
        put_head(text, r);
        return;
    }
    if (frame == r->frames) {
        ps_bytes_puts(text, "\"\"\")\n");
        return;
    }
    const ps_clip_frame_info *about = &r->about[frame];
    const ps_followed *followed = ps_track_result_frame(r, frame);
    ps_put_integer(text, 1 + (about->still ? about->input : about->source_frame), ' ');
    ps_bytes_printf(text, "%d %d ", about->width, about->height);
    for (const ps_followed *f = followed; f < followed + r->run->targets.count; f++) {
        ps_put_integer(text, ps_is_visible(f), ' ');
        put_point(text, f->centre);
        for (int k = 0; f->kind != PS_POINT && k < 4; k++)
            put_point(text, f->corners[k]);
    }
    ps_bytes_puts(text, "\n");
}

int ps_track_write_blender(const ps_track_result *result, const char *path, ps_error *error)
{
    return ps_track_write_text(result, path, put_part, error);
}

/* Blender finds the pictures of a sequence by their numbers. */
int ps_track_check_blender(const ps_run *run, ps_error *error)
{
    const ps_path_list *inputs = &run->inputs;
    ps_reader *reader;
    PS_TRY(ps_reader_open(&reader, inputs->paths[0], NULL, error));
    const bool is_still = ps_reader_tell(reader).still;
    ps_reader_close(reader);
    for (int i = 1; i < inputs->count; i++) {
        long long numbers[2];
        for (int k = 0; k < 2; k++) {
            const char *name = ps_path_name(inputs->paths[i - k]), *digits = strrchr(name, '.');
            for (digits = digits ? digits : name;
                 digits > name && !strchr("0123456789", digits[-1]);)
                digits--;
            while (digits > name && strchr("0123456789", digits[-1]))
                digits--;
            numbers[k] = strtoll(digits, NULL, 10);
        }
        if (numbers[0] != numbers[1] + 1 || !is_still)
            return PS_REFUSE(
                error,
                "--blender needs one video, or pictures that are numbered one after the "
                "other, and %s does not follow %s",
                inputs->paths[i], inputs->paths[i - 1]);
    }
    return PS_OK;
}
