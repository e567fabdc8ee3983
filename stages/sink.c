/* The sink: writes each frame, records its progress, and acknowledges it. Files are opened at
 * the first frame, so a run that fails to start leaves them as they were. */
#include <string.h>

#include "core/clock.h"
#include "matchers/targets/passes.h"
#include "stages/outputs/console.h"
#include "stages/outputs/jsonl.h"
#include "stages/runtime/query_frames.h"
#include "stages/runtime/shared.h"
#include "stages/runtime/stereo_messages.h"

#define STILLS_PER_SECOND 2

typedef struct {
    ps_stage *stage;
    ps_progress *progress;
    ps_totals totals;
    ps_position position;
    /* A frame may be here before its colour, which takes another way. */
    ps_window frames, colours;
    bool ended, closed;
    int records;
    void *outputs[PS_MAX_OUTPUTS];
    ps_bytes line, keypoints, tracks, matches, loop_bytes, row;
    ps_loop loop;
    ps_bytes stereo_bytes;
    ps_stereo_result stereo;
    ps_bytes states; /* of the targets, after the last frame */
    int64_t query_frame_bytes;
} sink;

/* Writes the line, which makes the totals and the position that go with it final. */
static int commit(sink *s, const ps_output_frame *frame, ps_error *error)
{
    const ps_run *run = s->stage->run;
    const int64_t length = ps_progress_current(s->progress)->record_bytes;
    ps_progress_entry *draft = ps_progress_draft(s->progress);
    PS_TRY(ps_bytes_status(&s->line, error));
    draft->totals = s->totals;
    draft->position = s->position;
    draft->closed = s->closed;
    draft->record_bytes = length + (run->jsonl ? (int64_t)s->line.size : 0);
    const size_t count = frame ? (size_t)frame->info->keypoints : 0;
    draft->reported_size = count * (sizeof(int64_t) + sizeof(ps_keypoint));
    if (count)
        memcpy(mempcpy(draft->reported, frame->tracks, count * sizeof(int64_t)), frame->keypoints,
               count * sizeof(ps_keypoint));
    if (s->states.size)
        memcpy(draft->followed, s->states.data, s->states.size);
    draft->query_frame_bytes = s->query_frame_bytes;
    s->progress->drafted++;
    if (run->jsonl)
        PS_TRY(ps_records_write(s->stage, &s->records, length, &s->line, error));
    s->progress->current++;
    run->shared->written++;
    s->line.size = 0;
    return PS_OK;
}

static void count_frame(sink *s, const ps_frame_info *info)
{
    ps_totals *totals = &s->totals;
    ps_position *position = &s->position;
    const ps_reference_mode mode = s->stage->run->reference;
    if ((mode != PS_REFERENCE_PREVIOUS && position->anchor_frame < 0) ||
        (mode == PS_REFERENCE_FIRST && info->mark.clip != position->anchor.clip)) {
        position->anchor_frame = position->frames;
        position->anchor_track = position->next_track;
        position->anchor = info->mark;
    }
    position->last = info->mark;
    position->next_track = info->next_track;
    position->frames = ++totals->frames;
    totals->returned += info->repeats > 0;
    totals->expected = info->expected;
    totals->keypoints += info->keypoints;
    totals->matches += info->matches;
    totals->loops += s->loop.count > 0;
    if (info->live) {
        totals->live_frames++;
        totals->latencies[ps_latency_bin(1000 * (ps_unix_seconds() - info->mark.at.clock))]++;
    }
}

static int keep_query_frame(sink *s, const ps_packet *packet, const ps_frame_info *info,
                            ps_error *error)
{
    const ps_run *run = s->stage->run;
    ps_frame frame = {.number = ps_packet_number(packet)};
    if (!run->targets.count || !ps_packet_section(packet, PS_SECTION_REDUCED).size)
        return PS_OK;
    PS_TRY(ps_read_pictures(run, packet, info, &frame, error));
    return ps_query_frames_add(run->query_frames, &s->query_frame_bytes, &frame, error);
}

/* The outputs of `track` are written from these when the run is over. */
static int keep_step(sink *s, const ps_output_frame *frame, ps_error *error)
{
    const ps_run *run = s->stage->run;
    const ps_frame_info *info = frame->info;
    const ps_clip_frame_info kept = ps_clip_frame_info_of(info);
    const size_t size = ps_target_row_size(&run->targets) * sizeof(float);
    s->row.size = 0;
    float *row = ps_bytes_extend(&s->row, size);
    if (!row)
        return PS_NO_MEMORY(error);
    ps_target_row_write(&run->targets, frame->followed, row);
    if (!info->repeats)
        PS_TRY(ps_memory_file_write(run->clip_frames, frame->number * (int64_t)sizeof kept,
                                    (ps_span){&kept, sizeof kept}, error));
    return ps_memory_file_write(run->target_rows, frame->number * (int64_t)size,
                                (ps_span){row, size}, error);
}

static int read_frame(sink *s, const ps_packet *packet, const ps_packet *colour,
                      ps_output_frame *frame, ps_error *error)
{
    const ps_frame_info *info = frame->info;
    frame->number = ps_packet_number(packet);
    frame->scored = s->stage->run->config.matcher.rbm_score;
    frame->lists_moving = s->stage->run->config.matcher.geometry == PS_GEOMETRY_AUTO;
    frame->source = ps_packet_section(packet, PS_SECTION_SOURCE);
    frame->covariances = ps_packet_section(packet, PS_SECTION_COVARIANCES);
    frame->patches = ps_packet_section(packet, PS_SECTION_PATCHES);
    frame->descriptors = ps_packet_section(packet, PS_SECTION_DESCRIPTORS);
    PS_TRY(ps_read_keypoints(packet, info, &s->keypoints, &frame->keypoints, error));
    PS_TRY(ps_packet_copy(packet, PS_SECTION_TRACKS, info->keypoints * sizeof *frame->tracks,
                          &s->tracks, error));
    PS_TRY(ps_packet_copy(packet, PS_SECTION_MATCHES, info->matches * sizeof *frame->matches,
                          &s->matches, error));
    PS_TRY(ps_packet_view(packet, PS_SECTION_HOW_FOUND, (size_t)info->keypoints, &frame->how_found,
                          error));
    for (int j = 0; j < info->keypoints; j++)
        if (frame->how_found[j] >= PS_WAYS_FOUND)
            return PS_FAIL(error, "a keypoint was found in an unknown way");
    frame->tracks = (const void *)s->tracks.data;
    frame->matches = (const void *)s->matches.data;
    frame->targets = &s->stage->run->targets;
    PS_TRY(ps_read_followed(packet, frame->targets, &s->states, &frame->followed, error));
    PS_TRY(ps_read_loop(packet, info, s->stage->run->config.tracker.seeks_loops, &s->loop_bytes,
                        &s->loop, error));
    if (s->stage->run->stereo) {
        PS_TRY(ps_read_stereo(packet, info, &s->stereo_bytes, &s->stereo, error));
        frame->stereo = &s->stereo;
        frame->has_rig = ps_rig_is_known(&s->stage->run->config.tracker.rig);
    }
    frame->loop = s->stage->run->config.tracker.seeks_loops ? &s->loop : NULL;
    if (!colour)
        return PS_OK;
    frame->exif = ps_packet_section(colour, PS_SECTION_EXIF);
    return ps_read_pixels(colour, info, 3, &frame->colour, error);
}

static int write_frame(sink *s, const ps_packet *packet, const ps_packet *colour, ps_error *error)
{
    const ps_run *run = s->stage->run;
    ps_frame_info info;
    ps_output_frame frame = {.info = &info};
    PS_TRY(ps_read_info(packet, &info, error));
    PS_TRY(read_frame(s, packet, colour, &frame, error));
    if (frame.number == (run->reference == PS_REFERENCE_FIXED)) {
        s->totals.width = info.width;
        s->totals.height = info.height;
        s->totals.rate = info.still ? STILLS_PER_SECOND : info.rate / run->config.source.every;
    }
    for (int i = 0; ps_outputs[i]; i++)
        if (s->outputs[i])
            PS_TRY(ps_outputs[i]->write(s->outputs[i], &frame, &s->totals, error));
    PS_TRY(keep_query_frame(s, packet, &info, error));
    if (ps_run_goes_both_ways(run))
        PS_TRY(keep_step(s, &frame, error));
    if (run->jsonl)
        ps_jsonl_frame(&s->line, &frame);
    count_frame(s, &info);
    PS_TRY(commit(s, &frame, error));
    return ps_stage_tell(s->stage, PS_ACK, s->totals.frames, NULL, error);
}

static int write_ready_frames(sink *s, ps_error *error)
{
    int status = PS_OK;
    for (const ps_packet *next; !status && (next = ps_window_peek(&s->frames, s->frames.oldest));) {
        s->ended = ps_packet_kind(next) == PS_END;
        if (s->ended || (s->stage->run->needs & PS_NEEDS_COLOUR &&
                         !ps_window_peek(&s->colours, s->frames.oldest)))
            break;
        ps_packet *frame = ps_window_take(&s->frames), *colour = ps_window_take(&s->colours);
        status = write_frame(s, frame, colour, error);
        ps_packet_destroy(frame);
        ps_packet_destroy(colour);
    }
    return status;
}

static int attend(sink *s, const ps_packet *report, ps_error *error)
{
    for (int i = 0; ps_outputs[i]; i++)
        if (s->outputs[i] && ps_outputs[i]->attend)
            PS_TRY(ps_outputs[i]->attend(s->outputs[i], report, &s->totals, error));
    return PS_OK;
}

static int use_spare_time(void *context, ps_error *error)
{
    return attend(context, NULL, error);
}

static int take_report(sink *s, const ps_packet *packet, ps_error *error)
{
    ps_totals *totals = &s->totals;
    PS_TRY(ps_read_struct(packet, &totals->learner, sizeof totals->learner, error));
    const bool sees_frames = ps_graph_has(s->stage->run->graph, PS_STAGE_MATCH);
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT; kind++)
        if (!sees_frames || ps_stages[kind].when & PS_LEARNING)
            totals->seconds[kind] = totals->learner.seconds[kind];
    if (!sees_frames) {
        totals->frames = totals->learner.frames;
        totals->keypoints = totals->learner.keypoints;
        totals->damaged = totals->learner.damaged;
        s->ended = true;
    }
    return attend(s, packet, error);
}

static int close_outputs(sink *s, ps_error *error)
{
    const ps_run *run = s->stage->run;
    for (int i = 0; ps_outputs[i]; i++)
        if (s->outputs[i])
            PS_TRY(ps_outputs[i]->finish(s->outputs[i], &s->totals, error));
    s->closed = true;
    ps_jsonl_end(&s->line, &s->totals);
    PS_TRY(commit(s, NULL, error));
    PS_TRY(ps_records_close(run, &s->records, error));
    ps_stage_account(s->stage, PS_STAGE_SINK, s->totals.seconds);
    ps_console_summary(run, &s->totals);
    for (int i = 0; ps_outputs[i]; i++)
        if (s->outputs[i] && ps_outputs[i]->linger)
            ps_outputs[i]->linger(s->outputs[i]);
    return ps_stage_tell(s->stage, PS_DONE, 0, NULL, error);
}

static int start_round(sink *s, int64_t request, ps_error *error)
{
    ps_window_clear(&s->frames);
    ps_window_clear(&s->colours);
    s->frames.oldest = s->colours.oldest = s->position.frames;
    s->ended = false;
    s->position.round = ++s->progress->round;
    const ps_progress_entry *entry = ps_progress_current(s->progress);
    const size_t size = (size_t)s->query_frame_bytes;
    void *query_frames;
    PS_TRY(ps_memory_file_map(s->stage->run->query_frames, size, &query_frames, error));
    const ps_span sections[PS_SECTIONS] = {
        [PS_SECTION_QUERY_FRAMES] = {query_frames, size},
        [PS_SECTION_INFO] = {&s->position, sizeof s->position},
        [PS_SECTION_REPORTED] = {entry->reported, entry->reported_size},
        [PS_SECTION_FOLLOWED] = {entry->followed,
                                 s->stage->run->targets.count * sizeof *entry->followed}};
    const int status = ps_stage_tell(s->stage, PS_POSITION, request, sections, error);
    ps_shared_free(query_frames, size);
    return status;
}

static int on_packet(void *context, ps_packet **held, ps_frame_info *info, ps_error *error)
{
    sink *s = context;
    const ps_run *run = s->stage->run;
    ps_packet *packet = *held;
    const int kind = ps_packet_kind(packet);
    if (s->closed)
        return kind == PS_SYNC ? ps_stage_tell(s->stage, PS_DONE, 0, NULL, error) : PS_OK;
    if (kind == PS_SYNC)
        return start_round(s, ps_packet_number(packet), error);
    if (info && info->to_match.round != s->position.round)
        return PS_OK;
    if (info) {
        s->totals.damaged = info->repeats ? s->totals.damaged : info->mark.damaged;
        s->totals.dropped = info->mark.dropped;
        for (int stage = 0; stage < PS_STAGE_COUNT; stage++)
            s->totals.seconds[stage] += info->seconds[stage];
    }
    if (kind == PS_REPORT) {
        PS_TRY(take_report(s, packet, error));
    } else if (info || kind == PS_COLOUR) {
        *held = NULL;
        ps_window_put(info ? &s->frames : &s->colours, ps_packet_number(packet), packet);
        PS_TRY(write_ready_frames(s, error));
    }
    s->totals.wall_seconds = ps_wall_seconds() - run->budget.started;
    if (s->ended && (!ps_run_learns(run) || s->totals.learner.final))
        return close_outputs(s, error);
    ps_console_progress(run, &s->totals);
    return PS_OK;
}

static int run_sink(sink *s, ps_error *error)
{
    const ps_run *run = s->stage->run;
    ps_progress_recover(s->progress, ps_records_length(run));
    const ps_progress_entry *entry = ps_progress_current(s->progress);
    if (s->progress->current) {
        s->totals = entry->totals;
        s->position = entry->position;
        s->closed = entry->closed;
        s->query_frame_bytes = entry->query_frame_bytes;
    } else {
        ps_jsonl_header(&s->line, run);
    }
    s->position.round = -1; /* until the coordinator asks for one */
    for (int i = 0; ps_outputs[i]; i++)
        if (run->outputs[i])
            PS_TRY((s->outputs[i] = ps_alloc(1, ps_outputs[i]->size))
                       ? ps_outputs[i]->open(s->outputs[i], run->outputs[i], s->stage, error)
                       : PS_NO_MEMORY(error));
    return ps_stage_serve(s->stage, on_packet, use_spare_time, s, error);
}

int ps_sink_main(ps_stage *stage, ps_error *error)
{
    sink s = {.stage = stage,
              .progress = &stage->run->shared->progress,
              .position.anchor_frame = -1,
              .records = -1};
    const int status = run_sink(&s, error);
    /* What is still open here belongs to a run that has failed already. */
    (void)ps_records_close(stage->run, &s.records, &(ps_error){0});
    for (int i = 0; ps_outputs[i]; i++)
        if (s.outputs[i]) {
            ps_outputs[i]->close(s.outputs[i]);
            free(s.outputs[i]);
        }
    ps_window_clear(&s.frames);
    ps_window_clear(&s.colours);
    ps_bytes_free(&s.line);
    ps_bytes_free(&s.keypoints);
    ps_bytes_free(&s.tracks);
    ps_bytes_free(&s.matches);
    ps_bytes_free(&s.loop_bytes);
    ps_bytes_free(&s.stereo_bytes);
    ps_bytes_free(&s.states);
    ps_bytes_free(&s.row);
    return status;
}
