/* Jansson escapes the text. The numbers, thousands in each frame, are written directly: through
 * a tree of objects or printf they would cost as much as detection does. */
#include "stages/outputs/jsonl.h"

#include <inttypes.h>
#include <string.h>

#include "core/text.h"

enum { RECORD_VERSION = 1 };

void ps_put_scaled(ps_bytes *line, int64_t value, int decimals, char after)
{
    char digits[32], *start = digits + sizeof digits;
    *--start = after;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; decimals && rest % 10 == 0; decimals--)
        rest /= 10;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
        if (--decimals == 0)
            *--start = '.';
    } while (rest || decimals >= 0);
    if (value < 0)
        *--start = '-';
    ps_bytes_append(line, start, (size_t)(digits + sizeof digits - start));
}

void ps_put_real(ps_bytes *line, float value, int decimals, char after)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    ps_put_scaled(line, llrint(ps_clampf(value, -1e12f, 1e12f) * powers[decimals]), decimals,
                  after);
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
    for (const ps_keypoint *key = frame->keypoints; key < frame->keypoints + frame->info->keypoints;
         key++) {
        ps_bytes_puts(line, "[");
        ps_put_real(line, key->x, 3, ',');
        ps_put_real(line, key->y, 3, ',');
        ps_put_real(line, key->sigma, 3, ',');
        ps_put_real(line, key->angle, 4, ',');
        ps_put_real(line, key->response, 6, ']');
        ps_bytes_puts(line, ",");
    }
    close_array(line, "],\"tracks\":[");
    for (int j = 0; j < frame->info->keypoints; j++)
        ps_put_scaled(line, frame->tracks[j], 0, ',');
    close_array(line, "]");
}

static void put_matches(ps_bytes *line, const ps_match *matches, int count, bool scored)
{
    ps_bytes_puts(line, ",\"matches\":[");
    for (const ps_match *match = matches; match < matches + count; match++) {
        ps_bytes_puts(line, "[");
        ps_put_scaled(line, match->i, 0, ',');
        ps_put_scaled(line, match->j, 0, ',');
        ps_put_real(line, match->distance, 4, scored ? ',' : ']');
        if (scored)
            ps_put_real(line, match->score, 3, ']');
        ps_bytes_puts(line, ",");
    }
    close_array(line, "]");
}

static void put_moving(ps_bytes *line, const ps_output_frame *frame)
{
    ps_bytes_puts(line, ",\"moving\":[");
    for (int j = 0; j < frame->info->keypoints; j++)
        if (frame->how_found[j] == PS_MOVING)
            ps_put_scaled(line, j, 0, ',');
    close_array(line, "]");
}

void ps_jsonl_followed(ps_bytes *line, const ps_target_list *list, const ps_followed *targets)
{
    ps_bytes_puts(line, ",\"followed\":[");
    for (int i = 0; i < (list ? list->count : 1); i++) {
        const ps_followed *target = &targets[i];
        const char *name = list ? list->targets[i].name : NULL;
        ps_bytes_puts(line, "{\"id\":");
        ps_put_scaled(line, i, 0, ',');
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
        ps_put_scaled(line, p->index, 0, ',');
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
