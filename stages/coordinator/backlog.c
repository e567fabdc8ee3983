/* A frame that is sent again may be under way twice, and the older copy could write to a slot of
 * the frame pool that a later frame has been given. So frames then travel whole, until each worker
 * has delivered a keyframe that was taken since. A worker that has seen it drops the older copies.
 */
#include "stages/coordinator/backlog.h"

/* A live source has few frames under way, since each waits behind the others. Its learner may be
 * far more behind, so that it is not starved by a slow update. */
enum { LIVE_SPARE_CREDITS = 3, LIVE_UNLEARNED = 64, LIVE_UNLEARNED_BYTES = 64 << 20 };

static ps_source_frame *held_at(ps_backlog *b, int64_t number)
{
    return &b->held[number % PS_MAX_WINDOW];
}

static bool does(const ps_backlog *b, unsigned purpose)
{
    return b->setup->graph.purpose & purpose;
}

static bool learner_is_there(const ps_backlog *b)
{
    return does(b, PS_LEARNING) && ps_peers_have(b->peers, ps_stages_for(PS_LEARNING));
}

void ps_backlog_free(ps_backlog *b)
{
    for (; b->oldest < b->taken; b->oldest++)
        ps_source_frame_free(held_at(b, b->oldest));
    ps_source_frame_free(&b->anchor);
    ps_source_frame_free(&b->previous);
    ps_versions_free(&b->versions);
    ps_bytes_free(&b->reported);
    ps_bytes_free(&b->followed);
    ps_bytes_free(&b->query_frames);
}

bool ps_backlog_has_room(const ps_backlog *b)
{
    const int credits = b->setup->window,
              window =
                  b->live ? PS_MIN(credits, b->setup->graph.workers + LIVE_SPARE_CREDITS) : credits;
    if (b->ended || b->taken - b->oldest >= window || !ps_peers_worker(b->peers, false))
        return false;
    if (does(b, PS_MATCHING) && (b->live || !learner_is_there(b)))
        return true;
    return learner_is_there(b) && b->next_to_learn.turn - b->learned < credits;
}

static void keep_to_restore(ps_backlog *b, ps_source_frame *frame, bool is_anchor)
{
    ps_packet_destroy(frame->colour);
    frame->colour = NULL;
    ps_source_frame_free(&b->previous);
    if (is_anchor)
        ps_source_frame_free(&b->anchor);
    *(is_anchor ? &b->anchor : &b->previous) = *frame;
}

void ps_backlog_add(ps_backlog *b, ps_source_frame *frame)
{
    ps_frame_info *info = &frame->info;
    info->anchors = b->setup->reference != PS_REFERENCE_PREVIOUS &&
                    (!b->has_clip || info->mark.clip != b->clip);
    b->clip = info->mark.clip;
    b->has_clip = true;
    if (info->restores) {
        const bool is_anchor = info->restores == PS_RESTORES_ANCHOR;
        ps_packet_renumber(frame->frame, is_anchor ? b->position.anchor_frame : b->oldest - 1);
        keep_to_restore(b, frame, is_anchor);
        return;
    }
    ps_packet_renumber(frame->frame, b->taken);
    if (frame->colour)
        ps_packet_renumber(frame->colour, b->taken);
    b->ended = ps_packet_kind(frame->frame) == PS_END;
    b->live = info->live;
    const int64_t behind = b->next_to_learn.turn - b->learned;
    info->learner_lag = (int32_t)behind;
    if (learner_is_there(b) && !b->ended &&
        (!info->live || behind < b->setup->window ||
         (behind < LIVE_UNLEARNED && behind * info->width * info->height < LIVE_UNLEARNED_BYTES))) {
        info->to_learn = b->next_to_learn;
        b->next_to_learn.turn++;
    }
    info->model = ps_versions_stamp(&b->versions, b->taken, b->setup->version);
    *held_at(b, b->taken++) = *frame;
}

void ps_backlog_acknowledge(ps_backlog *b, int64_t frames)
{
    const ps_reference_mode mode = b->setup->reference;
    for (; b->oldest < PS_MIN(frames, b->taken - b->ended); b->oldest++) {
        ps_source_frame *frame = held_at(b, b->oldest);
        if (b->oldest >= b->first_of_epoch && frame->info.keyframe_due)
            b->stale_workers &= ~(UINT64_C(1) << frame->worker);
        keep_to_restore(
            b, frame,
            mode == PS_REFERENCE_FIXED
                ? !b->oldest
                : mode == PS_REFERENCE_FIRST &&
                      (!b->anchor.frame || b->anchor.info.mark.clip != frame->info.mark.clip));
    }
    b->sent = PS_MAX(b->sent, b->oldest);
}

/* The pictures go by way of the frame's slot, unless the learner, which may lag, is to have them.
 * The packet keeps its own, since it may be sent again when the slot is another frame's. */
static int send_frame(const ps_backlog *b, int client, const ps_source_frame *frame,
                      ps_error *error)
{
    ps_packet *packet = frame->frame;
    const ps_span grey = ps_packet_section(packet, PS_SECTION_PIXELS),
                  colour = ps_packet_section(packet, PS_SECTION_REDUCED);
    uint8_t *room = frame->info.to_learn.round || !grey.size
                        ? NULL
                        : ps_frame_pool_room(&b->setup->pool, frame->info.slot, PS_POOL_PICTURES,
                                             grey.size + colour.size);
    if (room)
        ps_packet_refer(packet, PS_SECTION_PIXELS,
                        (ps_span){memcpy(room, grey.data, grey.size), grey.size});
    if (room && colour.size)
        ps_packet_refer(packet, PS_SECTION_REDUCED,
                        (ps_span){memcpy(room + grey.size, colour.data, colour.size), colour.size});
    const int status = b->setup->send(b->setup->context, client, packet, error);
    ps_packet_refer(packet, PS_SECTION_PIXELS, grey);
    ps_packet_refer(packet, PS_SECTION_REDUCED, colour);
    return status;
}

static int send_one(ps_backlog *b, ps_source_frame *frame, ps_error *error)
{
    const ps_coordinator_setup *setup = b->setup;
    const bool needs_worker = frame->info.keyframe_due || frame->info.to_learn.round;
    const int client = ps_peers_worker(b->peers, needs_worker);
    frame->worker = client / PS_STAGE_COUNT;
    frame->info.to_match.round = b->position.round;
    frame->info.epoch = b->epoch;
    const bool is_first = !frame->info.to_match.turn;
    ps_packet_refer(frame->frame, PS_SECTION_QUERY_FRAMES,
                    (ps_span){b->query_frames.data, is_first ? b->query_frames.size : 0});
    ps_packet_refer(
        frame->frame, PS_SECTION_FOLLOWED,
        (ps_span){b->followed.data, is_first || frame->info.restores ? b->followed.size : 0});
    PS_TRY(ps_packet_put(frame->frame, PS_SECTION_INFO, &frame->info, sizeof frame->info, error));
    if (frame->colour)
        PS_TRY(ps_best_effort(setup->send(setup->context, PS_STAGE_SINK, frame->colour, error)));
    /* A match stage that is not there starts a new round when it comes. */
    if (!needs_worker && does(b, PS_MATCHING))
        return ps_best_effort(send_frame(b, PS_STAGE_MATCH, frame, error));
    const int status = send_frame(b, client, frame, error);
    b->peers->members[client].present &= status != PS_UNREACHABLE;
    return status;
}

static int restore_match_stage(ps_backlog *b, ps_error *error)
{
    int count = 0;
    for (int kind = PS_RESTORES_ANCHOR; kind <= PS_RESTORES_PREVIOUS; kind++) {
        ps_source_frame *frame = kind == PS_RESTORES_ANCHOR ? &b->anchor : &b->previous;
        if (!frame->frame || !does(b, PS_MATCHING))
            continue;
        ps_frame_info *info = &frame->info;
        info->restores = kind;
        info->restores_last = ps_packet_number(frame->frame) == b->position.frames - 1;
        info->to_match.turn = count++;
        info->to_learn = (ps_ticket){0};
        info->slot = 0;
        info->model = held_at(b, b->oldest)->info.model;
        info->next_track = kind == PS_RESTORES_ANCHOR ? b->position.anchor_track : 0;
        ps_packet_refer(frame->frame, PS_SECTION_REPORTED,
                        (ps_span){b->reported.data, b->reported.size});
        PS_TRY(send_one(b, frame, error));
    }
    b->restoring = count;
    return PS_OK;
}

int ps_backlog_send(ps_backlog *b, ps_error *error)
{
    while (b->sent < b->taken && ps_peers_worker(b->peers, false)) {
        if (b->restoring < 0)
            PS_TRY(restore_match_stage(b, error));
        ps_source_frame *frame = held_at(b, b->sent);
        ps_frame_info *info = &frame->info;
        info->to_match.turn = b->restoring + b->sent - b->position.frames;
        info->next_track = b->position.next_track;
        info->slot = b->stale_workers ? 0 : 1 + (int)(b->sent % b->setup->window);
        if (ps_packet_kind(frame->frame) == PS_END && does(b, PS_LEARNING) &&
            info->to_learn.round != b->next_to_learn.round) {
            info->to_learn = b->next_to_learn;
            b->next_to_learn.turn++;
        }
        PS_TRY(send_one(b, frame, error));
        b->sent++;
        if (!does(b, PS_MATCHING)) /* then the sink sees no frames */
            ps_backlog_acknowledge(b, b->sent);
    }
    return PS_OK;
}

void ps_backlog_restart_learning(ps_backlog *b)
{
    b->next_to_learn = (ps_ticket){b->next_to_learn.round + 1, 0};
    b->learned = 0;
    if (b->ended && b->sent == b->taken)
        b->sent--;
}

void ps_backlog_send_again(ps_backlog *b, double now)
{
    /* By the clock, so that a coordinator that has started afresh goes on from a higher one. */
    b->epoch = PS_MAX(b->epoch + 1, (int64_t)(1e6 * now));
    b->first_of_epoch = b->taken;
    b->stale_workers = (UINT64_C(1) << b->setup->graph.workers) - 1;
    b->sent = b->oldest;
    if (b->oldest == b->position.frames)
        b->restoring = -1;
    ps_backlog_restart_learning(b);
}

static int copy_section(const ps_packet *packet, int section, ps_bytes *copy, ps_error *error)
{
    return ps_packet_copy(packet, section, ps_packet_section(packet, section).size, copy, error);
}

int ps_backlog_start_round(ps_backlog *b, const ps_packet *packet, double now, ps_error *error)
{
    const bool first = !b->position.round;
    PS_TRY(ps_read_position(packet, &b->position, error));
    if (first)
        b->oldest = b->taken = b->position.frames;
    if (!does(b, PS_MATCHING))
        b->position.frames = b->oldest;
    if (b->position.frames < b->oldest || b->position.frames > b->taken)
        return PS_FAIL(error, "the sink has lost its place; only a supervisor can start it again");
    ps_backlog_acknowledge(b, b->position.frames);
    ps_backlog_send_again(b, now);
    PS_TRY(copy_section(packet, PS_SECTION_FOLLOWED, &b->followed, error));
    PS_TRY(copy_section(packet, PS_SECTION_QUERY_FRAMES, &b->query_frames, error));
    return copy_section(packet, PS_SECTION_REPORTED, &b->reported, error);
}
