/* Jansson escapes the text. The numbers, thousands in each frame, are written directly: through
 * a tree of objects or printf they would cost as much as detection does. */
#include "stages/outputs/jsonl.h"

#include <inttypes.h>
#include <string.h>

#include "core/text.h"

enum { RECORD_VERSION = 1, NUMBER_BYTES = 32 };

static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

/* Returns its end. With constant decimals the divisions become multiplications. */
static inline __attribute__((always_inline)) char *write_scaled(char *at, int64_t value,
                                                                int decimals, char after)
{
    const uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    uint64_t whole = size / powers[decimals];
    const uint32_t part = (uint32_t)(size % powers[decimals]);
    *at = '-';
    at += value < 0;
    int length = 1 + (whole >= 10) + (whole >= 100) + (whole >= 1000);
    for (uint64_t rest = whole; rest >= 10000; rest /= 10)
        length++;
    for (int k = length; k--; whole /= 10)
        at[k] = (char)('0' + whole % 10);
    at += length;
    *at = '.';
    length = 0;
#pragma GCC unroll 6
    for (int k = 1; k <= decimals; k++) {
        at[k] = (char)('0' + part / powers[decimals - k] % 10);
        length = at[k] != '0' ? k + 1 : length;
    }
    at[length] = after;
    return at + length + 1;
}

static inline __attribute__((always_inline)) char *write_real(char *at, float value, int decimals,
                                                              char after)
{
    return write_scaled(at, llrint(ps_clampf(value, -1e12f, 1e12f) * (double)powers[decimals]),
                        decimals, after);
}

/* Room for so many numbers, or NULL. `keep` then gives back what was not used. */
static char *reserve(ps_bytes *line, int numbers)
{
    return ps_bytes_extend(line, (size_t)numbers * NUMBER_BYTES);
}

static void keep(ps_bytes *line, char *end)
{
    if (!end)
        return;
    line->size = (size_t)(end - (char *)line->data);
    *end = 0;
}

void ps_put_integer(ps_bytes *line, int64_t value, char after)
{
    char *at = reserve(line, 1);
    keep(line, at ? write_scaled(at, value, 0, after) : NULL);
}

void ps_put_real(ps_bytes *line, float value, int decimals, char after)
{
    char *at = reserve(line, 1);
    keep(line, at ? write_real(at, value, decimals, after) : NULL);
}

/* Replaces the comma after an array's last item, if it has one. */
static void close_array(ps_bytes *line, const char *closing)
{
    if (!line->failed && line->data[line->size - 1] == ',')
        line->size--;
    ps_bytes_puts(line, closing);
}

void ps_jsonl_header(ps_bytes *line, const ps_run *run)
{
    static const char *const modes[] = {"previous", "first", "image"};
    const ps_config *config = &run->config;
    ps_bytes_printf(line, "{\"type\":\"header\",\"version\":%d,\"patchstream\":\"%s\",\"inputs\":[",
                    RECORD_VERSION, PS_VERSION);
    for (int i = 0; i < run->inputs.count; i++) {
        char *name = ps_input_public_name(run->inputs.paths[i]);
        line->failed |= !name;
        if (name)
            ps_put_json_string(line, name, strlen(name));
        free(name);
        ps_bytes_puts(line, ",");
    }
    close_array(line, "],\"model\":");
    ps_put_json_string(line, config->describer.model, strlen(config->describer.model));
    const ps_descriptor_type type = ps_model_descriptor_type(run->models.model);
    ps_bytes_printf(line,
                    ",\"dimension\":%d,\"metric\":\"%s\",\"keypoints\":%d,\"geometry\":\"%s\","
                    "\"reference\":\"%s\",\"learning\":%s,\"seed\":%d}\n",
                    type.length, ps_metric_name(type.metric), config->detector.keypoints,
                    ps_geometry_name(config->matcher.geometry), modes[run->reference],
                    ps_run_learns(run) ? "true" : "false", config->pipeline.seed);
}

static void put_features(ps_bytes *line, const ps_output_frame *frame)
{
    ps_bytes_puts(line, ",\"keypoints\":[");
    const int count = frame->info->keypoints;
    char *at = reserve(line, 5 * count);
    for (const ps_keypoint *key = frame->keypoints; at && key < frame->keypoints + count; key++) {
        *at++ = '[';
        at = write_real(at, key->x, 3, ',');
        at = write_real(at, key->y, 3, ',');
        at = write_real(at, key->sigma, 3, ',');
        at = write_real(at, key->angle, 4, ',');
        at = write_real(at, key->response, 6, ']');
        *at++ = ',';
    }
    keep(line, at);
    close_array(line, "],\"tracks\":[");
    at = reserve(line, count);
    for (int j = 0; at && j < count; j++)
        at = write_scaled(at, frame->tracks[j], 0, ',');
    keep(line, at);
    close_array(line, "]");
}

static void put_matches(ps_bytes *line, const ps_match *matches, int count, bool scored)
{
    ps_bytes_puts(line, ",\"matches\":[");
    char *at = reserve(line, 4 * count);
    for (const ps_match *match = matches; at && match < matches + count; match++) {
        *at++ = '[';
        at = write_scaled(at, match->i, 0, ',');
        at = write_scaled(at, match->j, 0, ',');
        at = write_real(at, match->distance, 4, scored ? ',' : ']');
        if (scored)
            at = write_real(at, match->score, 3, ']');
        *at++ = ',';
    }
    keep(line, at);
    close_array(line, "]");
}

static void put_moving(ps_bytes *line, const ps_output_frame *frame)
{
    ps_bytes_puts(line, ",\"moving\":[");
    for (int j = 0; j < frame->info->keypoints; j++)
        if (frame->how_found[j] == PS_MOVING)
            ps_put_integer(line, j, ',');
    close_array(line, "]");
}

void ps_jsonl_followed(ps_bytes *line, const ps_target_list *list, const ps_followed *targets)
{
    ps_bytes_puts(line, ",\"followed\":[");
    for (int i = 0; i < (list ? list->count : 1); i++) {
        const ps_followed *target = &targets[i];
        const char *name = list ? list->targets[i].name : NULL;
        ps_bytes_puts(line, "{\"id\":");
        ps_put_integer(line, i, ',');
        if (name) {
            ps_bytes_puts(line, "\"name\":");
            ps_put_json_string(line, name, strlen(name));
            ps_bytes_puts(line, ",");
        }
        ps_bytes_puts(line, ps_is_visible(target) ? "\"visible\":true" : "\"visible\":false");
        ps_bytes_puts(line, ",\"confidence\":");
        ps_put_real(line, target->confidence, 3, ',');
        ps_bytes_puts(line, "\"x\":");
        ps_put_real(line, target->centre.x, 3, ',');
        ps_bytes_puts(line, "\"y\":");
        ps_put_real(line, target->centre.y, 3, ',');
        if (target->kind != PS_POINT) {
            ps_bytes_puts(line, "\"corners\":[");
            for (int k = 0; k < 4; k++) {
                ps_put_real(line, target->corners[k].x, 3, ',');
                ps_put_real(line, target->corners[k].y, 3, k < 3 ? ',' : ']');
            }
        }
        close_array(line, "},");
    }
    close_array(line, "]");
}

static void put_doubles(ps_bytes *line, const char *name, const double *values, int count)
{
    ps_bytes_printf(line, ",\"%s\":[", name);
    for (int i = 0; i < count; i++)
        ps_bytes_printf(line, "%.9g,", values[i]);
    close_array(line, "]");
}

static void put_pose(ps_bytes *line, const double rotation[9], const double translation[3])
{
    put_doubles(line, "rotation", rotation, 9);
    if (translation[0] == 0 && translation[1] == 0 && translation[2] == 0)
        ps_bytes_puts(line, ",\"translation\":null");
    else
        put_doubles(line, "translation", translation, 3);
}

static void put_geometry(ps_bytes *line, const ps_geometry *geometry)
{
    if (geometry->kind == PS_GEOMETRY_NONE) {
        ps_bytes_puts(line, ",\"geometry\":null");
        return;
    }
    ps_bytes_printf(line, ",\"geometry\":{\"kind\":\"%s\"", ps_geometry_name(geometry->kind));
    put_doubles(line, "matrix", geometry->matrix, PS_COUNT(geometry->matrix));
    if (geometry->kind == PS_GEOMETRY_ESSENTIAL)
        put_pose(line, geometry->rotation, geometry->translation);
    ps_bytes_puts(line, "}");
}

static void put_stereo(ps_bytes *line, const ps_stereo_result *stereo, bool has_rig)
{
    ps_bytes_puts(line, ",\"stereo\":[");
    for (const ps_stereo_point *p = stereo->points; p < stereo->points + stereo->count; p++) {
        ps_bytes_puts(line, "[");
        ps_put_integer(line, p->index, ',');
        ps_put_real(line, p->right.x, 3, ',');
        ps_put_real(line, p->right.y, 3, ',');
        for (int k = 0; k < 3 && !isnan(p->position[0]); k++)
            ps_put_real(line, p->position[k], 6, ',');
        close_array(line, "],");
    }
    close_array(line, "]");
    if (has_rig)
        ps_bytes_puts(line, stereo->has_motion ? ",\"motion\":" : ",\"motion\":null");
    if (!has_rig || !stereo->has_motion)
        return;
    const size_t start = line->size;
    put_doubles(line, "rotation", stereo->motion.rotation.m, 9);
    put_doubles(line, "translation", stereo->motion.translation, 3);
    ps_bytes_puts(line, "}");
    if (!line->failed)
        line->data[start] = '{'; /* in place of the first comma */
}

static void put_loop(ps_bytes *line, const ps_loop *loop)
{
    if (!loop->count) {
        ps_bytes_puts(line, ",\"loop\":null");
        return;
    }
    ps_bytes_printf(line, ",\"loop\":{\"frame\":%" PRId64, loop->frame);
    put_matches(line, loop->matches, loop->count, false);
    put_geometry(line, &loop->geometry);
    ps_bytes_puts(line, "}");
}

void ps_jsonl_begin_frame(ps_bytes *line, int64_t number, ps_span source,
                          const ps_clip_frame_info *frame)
{
    ps_bytes_printf(line, "{\"type\":\"frame\",\"frame\":%" PRId64 ",\"source\":", number);
    ps_put_json_string(line, source.data, source.size);
    ps_bytes_printf(line, ",\"source_frame\":%" PRId64 ",\"time\":%.6f,\"width\":%d,\"height\":%d",
                    frame->source_frame, frame->time, frame->width, frame->height);
}

void ps_jsonl_frame(ps_bytes *line, const ps_output_frame *frame)
{
    const ps_frame_info *info = frame->info;
    const ps_clip_frame_info about = ps_clip_frame_info_of(info);
    ps_jsonl_begin_frame(line, frame->number, frame->source, &about);
    ps_bytes_printf(line, ",\"model\":%" PRId64 ",\"reference\":", info->model);
    if (info->reference < 0)
        ps_bytes_puts(line, "null");
    else
        ps_bytes_printf(line, "%" PRId64, info->reference);
    if (info->live)
        ps_bytes_printf(line, ",\"clock\":%.6f,\"dropped\":%" PRId64, info->mark.at.clock,
                        info->mark.dropped);
    put_features(line, frame);
    put_matches(line, frame->matches, info->matches, frame->scored);
    if (frame->lists_moving)
        put_moving(line, frame);
    if (frame->targets->count)
        ps_jsonl_followed(line, frame->targets, frame->followed);
    if (frame->stereo)
        put_stereo(line, frame->stereo, frame->has_rig);
    if (frame->loop)
        put_loop(line, frame->loop);
    ps_geometry geometry = {.kind = info->geometry};
    PS_COPY_MATRICES(&geometry, info);
    put_geometry(line, &geometry);
    ps_bytes_puts(line, "}\n");
}

/* No times but a live source's, so that a run's records are the same every time. */
void ps_jsonl_end(ps_bytes *line, const ps_totals *totals)
{
    ps_bytes_printf(line,
                    "{\"type\":\"end\",\"frames\":%" PRId64 ",\"keypoints\":%" PRId64
                    ",\"matches\":%" PRId64 ",\"damaged\":%" PRId64 ",\"pairs\":%" PRId64
                    ",\"updates\":%" PRId64 ",\"dropped\":%" PRId64,
                    totals->frames, totals->keypoints, totals->matches, totals->damaged,
                    totals->learner.pairs, totals->learner.learned.updates, totals->dropped);
    if (totals->live_frames)
        ps_bytes_printf(line, ",\"latency_ms\":{\"median\":%d,\"p99\":%d}",
                        ps_latency_within(totals, 0.5), ps_latency_within(totals, 0.99));
    ps_bytes_puts(line, "}\n");
}
