#include "stages/runtime/messages.h"

#include <string.h>

static bool within(int64_t value, int64_t low, int64_t high)
{
    return value >= low && value <= high;
}

static bool is_count(int64_t value)
{
    return within(value, 0, INT64_MAX / 4);
}

static bool is_sound(const ps_bookmark *mark)
{
    return is_count(mark->at.index) && within(mark->input, 0, INT32_MAX) && is_count(mark->clip) &&
           is_count(mark->damaged) && is_count(mark->dropped) && fabs(mark->at.time) < 1e30 &&
           fabs(mark->at.clock) < 1e12;
}

static bool is_geometry(int kind, const double matrix[9], const double rotation[9],
                        const double translation[3])
{
    bool valid = within(kind, PS_GEOMETRY_NONE, PS_GEOMETRY_AUTO - 1);
    for (int i = 0; i < 9; i++)
        valid &= isfinite(matrix[i]) && fabs(rotation[i]) < 2 && fabs(translation[i / 3]) < 2;
    return valid;
}

int ps_read_struct(const ps_packet *packet, void *info, size_t size, ps_error *error)
{
    const uint8_t *data;
    PS_TRY(ps_packet_view(packet, PS_SECTION_INFO, size, &data, error));
    memcpy(info, data, size);
    return PS_OK;
}

int ps_read_position(const ps_packet *packet, ps_position *position, ps_error *error)
{
    PS_TRY(ps_read_struct(packet, position, sizeof *position, error));
    return is_count(position->round) && is_count(position->frames) &&
                   is_count(position->next_track) &&
                   within(position->anchor_frame, -1, position->frames - 1) &&
                   is_count(position->anchor_track) && is_sound(&position->last) &&
                   is_sound(&position->anchor)
               ? PS_OK
               : PS_FAIL(error, "the sink's position is out of range");
}

int ps_read_info(const ps_packet *packet, ps_frame_info *info, ps_error *error)
{
    PS_TRY(ps_read_struct(packet, info, sizeof *info, error));
    const int least_side = ps_packet_kind(packet) != PS_END;
    bool valid =
        within(info->width, least_side, PS_MAX_SIDE) &&
        within(info->height, least_side, PS_MAX_SIDE) &&
        info->width * info->height <= PS_MAX_PIXELS && within(info->lane, 0, PS_MAX_LANES - 1) &&
        within(info->keypoints, 0, PS_MAX_KEYPOINTS) && within(info->matches, 0, info->keypoints) &&
        info->pairs >= 0 && within(info->reference, -1, ps_packet_number(packet)) &&
        info->reference < INT64_MAX / 1024 && info->model >= 0 && is_sound(&info->mark) &&
        within(info->repeats, 0, ps_packet_number(packet)) && is_count(info->next_track) &&
        info->slot >= 0 && is_count(info->to_match.turn) && is_count(info->to_learn.turn) &&
        is_geometry(info->geometry, info->matrix, info->rotation, info->translation) &&
        isfinite(info->rate);
    valid &= within(info->provenance.turns, 0, 3) && info->provenance.focal_length >= 0 &&
             info->provenance.focal_length < 1e9;
    return valid ? PS_OK : PS_FAIL(error, "the description of a frame is out of range");
}

int ps_read_pixels(const ps_packet *packet, const ps_frame_info *info, int channels,
                   ps_image *image, ps_error *error)
{
    *image = (ps_image){NULL, info->width, info->height, (ptrdiff_t)info->width * channels};
    return ps_packet_view(packet, PS_SECTION_PIXELS, (size_t)image->stride * info->height,
                          &image->pixels, error);
}

void ps_lay_out_pictures(ps_frame *frame, int width, int height)
{
    const ps_size reduced = ps_dense_size(width, height);
    frame->picture = (ps_image){NULL, width, height, width};
    frame->colour = (ps_image){NULL, reduced.width, reduced.height, 3 * reduced.width};
}

int ps_read_pictures(const ps_run *run, const ps_packet *packet, const ps_frame_info *info,
                     ps_frame *frame, ps_error *error)
{
    ps_lay_out_pictures(frame, info->width, info->height);
    if (ps_run_tracks_pixels(run))
        PS_TRY(ps_read_pixels(packet, info, 1, &frame->picture, error));
    return ps_run_searches_densely(run)
               ? ps_packet_view(packet, PS_SECTION_REDUCED,
                                (size_t)frame->colour.stride * frame->colour.height,
                                &frame->colour.pixels, error)
               : PS_OK;
}

int ps_check_keypoints(const ps_keypoint *keypoints, int count, int width, int height,
                       ps_error *error)
{
    for (const ps_keypoint *key = keypoints; key < keypoints + count; key++)
        if (!(key->x >= 0 && key->x <= (float)width && key->y >= 0 && key->y <= (float)height &&
              key->sigma > 0 && key->sigma < PS_MAX_SIDE && fabsf(key->angle) < 7 &&
              fabsf(key->response) < 1e3f))
            return PS_FAIL(error, "a keypoint is out of range");
    return PS_OK;
}

int ps_read_keypoints(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                      const ps_keypoint **keypoints, ps_error *error)
{
    PS_TRY(ps_packet_copy(packet, PS_SECTION_KEYPOINTS, info->keypoints * sizeof(ps_keypoint),
                          storage, error));
    *keypoints = (const void *)storage->data;
    return ps_check_keypoints(*keypoints, info->keypoints, info->width, info->height, error);
}

int ps_read_reported(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                     const int64_t **tracks, const ps_keypoint **keypoints, ps_error *error)
{
    const size_t each = sizeof **tracks + sizeof **keypoints,
                 count = PS_MIN(ps_packet_section(packet, PS_SECTION_REPORTED).size / each,
                                PS_MAX_KEYPOINTS);
    PS_TRY(ps_packet_copy(packet, PS_SECTION_REPORTED, count * each, storage, error));
    *tracks = (const void *)storage->data;
    *keypoints = (const void *)(*tracks + count);
    PS_TRY(ps_check_keypoints(*keypoints, (int)count, info->width, info->height, error));
    return (int)count;
}

int ps_read_outcomes(const ps_packet *packet, ps_bytes *storage, ps_mined_pairs *mined,
                     ps_error *error)
{
    const size_t count = ps_packet_section(packet, PS_SECTION_OUTCOMES).size / sizeof(ps_outcome);
    PS_TRY(ps_packet_copy(packet, PS_SECTION_OUTCOMES, count * sizeof(ps_outcome), storage, error));
    mined->outcomes = (const void *)storage->data;
    mined->outcome_count = (int)count;
    for (const ps_outcome *o = mined->outcomes; o < mined->outcomes + count; o++)
        if (!(fabsf(o->value) <= 1 && ps_dot(o->inputs, o->inputs, PS_RANKING_INPUTS) < 1e5f))
            return PS_FAIL(error, "the outcome of a keypoint is out of range");
    return PS_OK;
}

int ps_read_followed(const ps_packet *packet, const ps_target_list *targets, ps_bytes *storage,
                     const ps_followed **states, ps_error *error)
{
    const size_t size = targets->count * sizeof **states;
    if (ps_packet_section(packet, PS_SECTION_FOLLOWED).size != size)
        return PS_FAIL(error,
                       "a frame came with another number of followed targets" PS_SAME_OPTIONS);
    PS_TRY(ps_packet_copy(packet, PS_SECTION_FOLLOWED, size, storage, error));
    *states = (const void *)storage->data;
    return ps_followed_check(targets, *states, error);
}

int ps_read_loop(const ps_packet *packet, const ps_frame_info *info, bool expected,
                 ps_bytes *storage, ps_loop *loop, ps_error *error)
{
    const size_t size = ps_packet_section(packet, PS_SECTION_LOOP).size;
    *loop = (ps_loop){.frame = -1};
    if (!size)
        return expected ? PS_FAIL(error, "a frame came without its loop" PS_SAME_OPTIONS) : PS_OK;
    PS_TRY(ps_packet_copy(packet, PS_SECTION_LOOP, size, storage, error));
    const ps_loop_info *head = (const void *)storage->data;
    const bool valid = size >= sizeof *head &&
                       within(head->frame, -1, ps_packet_number(packet) - 1) &&
                       within(head->matches, 0, info->keypoints) &&
                       size == sizeof *head + head->matches * sizeof(ps_match) &&
                       is_geometry(head->geometry, head->matrix, head->rotation, head->translation);
    if (!valid)
        return PS_FAIL(error, "a loop is out of range");
    *loop =
        (ps_loop){head->frame, (const void *)(head + 1), head->matches, {.kind = head->geometry}};
    PS_COPY_MATRICES(&loop->geometry, head);
    return PS_OK;
}

int ps_put_loop(ps_packet *packet, const ps_loop *loop, ps_error *error)
{
    const size_t size = loop->count * sizeof *loop->matches;
    void *room;
    PS_TRY(ps_packet_reserve(packet, PS_SECTION_LOOP, sizeof(ps_loop_info) + size, &room, error));
    ps_loop_info *head = room;
    *head = (ps_loop_info){loop->frame, loop->count, .geometry = loop->geometry.kind};
    PS_COPY_MATRICES(head, &loop->geometry);
    if (size)
        memcpy(head + 1, loop->matches, size);
    return PS_OK;
}

int ps_put_pixels(ps_packet *packet, const ps_image *image, int channels, ps_error *error)
{
    const size_t row = (size_t)image->width * channels;
    void *room;
    PS_TRY(ps_packet_reserve(packet, PS_SECTION_PIXELS, row * image->height, &room, error));
    for (int y = 0; y < image->height; y++)
        memcpy((uint8_t *)room + y * row, image->pixels + y * image->stride, row);
    return PS_OK;
}

void ps_source_frame_free(ps_source_frame *frame)
{
    ps_packet_destroy(frame->frame);
    ps_packet_destroy(frame->colour);
    frame->frame = frame->colour = NULL;
}

/* After a failure the caller still has the packet to destroy, unless that is NULL. */
int ps_weights_packet(ps_packet **packet, const ps_model *model, const ps_model *rbm,
                      const ps_dense_model *dense, ps_error *error)
{
    PS_TRY(ps_packet_create(packet, PS_WEIGHTS, model->version, error));
    for (int i = 0; i < (rbm ? 2 : 1); i++) {
        PS_SCOPED(ps_bytes) file = {0};
        PS_TRY(ps_model_encode(i ? rbm : model, &file, error));
        PS_TRY(ps_packet_put(*packet, PS_SECTION_MODEL + i, file.data, file.size, error));
    }
    if (!dense)
        return PS_OK;
    PS_SCOPED(ps_bytes) file = {0};
    PS_TRY(ps_dense_model_encode(dense, &file, error));
    return ps_packet_put(*packet, PS_SECTION_DENSE, file.data, file.size, error);
}
