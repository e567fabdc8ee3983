#include "stages/runtime/stereo_messages.h"

typedef struct {
    int32_t width, height;
} picture_heading;

typedef struct {
    ps_relative_pose motion;
    int32_t has_motion, count;
} stereo_heading;

int ps_put_right_picture(ps_packet *packet, const ps_image *picture, ps_error *error)
{
    const picture_heading head = {picture->width, picture->height};
    const size_t row = (size_t)picture->width;
    void *room;
    PS_TRY(
        ps_packet_reserve(packet, PS_SECTION_RIGHT, sizeof head + row * head.height, &room, error));
    memcpy(room, &head, sizeof head);
    for (int y = 0; y < head.height; y++)
        memcpy((uint8_t *)room + sizeof head + y * row, picture->pixels + y * picture->stride, row);
    return PS_OK;
}

int ps_read_right_picture(const ps_packet *packet, ps_image *picture, ps_error *error)
{
    const ps_span section = ps_packet_section(packet, PS_SECTION_RIGHT);
    picture_heading head = {0};
    *picture = (ps_image){0};
    if (!section.size)
        return PS_OK;
    memcpy(&head, section.data, PS_MIN(sizeof head, section.size));
    if (head.width < 1 || head.width > PS_MAX_SIDE || head.height < 1 ||
        head.height > PS_MAX_SIDE || section.size != sizeof head + (size_t)head.width * head.height)
        return PS_FAIL(error, "the size of a right picture is out of range");
    *picture = (ps_image){(const uint8_t *)section.data + sizeof head, head.width, head.height,
                          head.width};
    return PS_OK;
}

int ps_put_stereo(ps_packet *packet, const ps_stereo_result *stereo, ps_error *error)
{
    const size_t size = stereo->count * sizeof *stereo->points;
    void *room;
    PS_TRY(
        ps_packet_reserve(packet, PS_SECTION_STEREO, sizeof(stereo_heading) + size, &room, error));
    stereo_heading *head = room;
    *head = (stereo_heading){stereo->motion, stereo->has_motion, stereo->count};
    if (size)
        memcpy(head + 1, stereo->points, size);
    return PS_OK;
}

static bool is_sound(const ps_stereo_result *stereo, int keypoints)
{
    bool sound = true;
    for (int i = 0; i < 9; i++)
        sound &=
            fabs(stereo->motion.rotation.m[i]) < 2 && isfinite(stereo->motion.translation[i / 3]);
    for (const ps_stereo_point *p = stereo->points; p < stereo->points + stereo->count; p++) {
        sound &= p->index >= 0 && p->index < keypoints && ps_length(p->right) < 2 * PS_MAX_SIDE;
        for (int k = 0; k < 3; k++)
            sound &= isnan(p->position[0]) || fabsf(p->position[k]) < 1e9f;
    }
    return sound;
}

int ps_read_stereo(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                   ps_stereo_result *stereo, ps_error *error)
{
    const size_t size = ps_packet_section(packet, PS_SECTION_STEREO).size;
    PS_TRY(ps_packet_copy(packet, PS_SECTION_STEREO, size, storage, error));
    const stereo_heading *head = (const void *)storage->data;
    if (size < sizeof *head || head->count < 0 ||
        size != sizeof *head + head->count * sizeof *stereo->points)
        return PS_FAIL(error, "a frame came without its stereo points" PS_SAME_OPTIONS);
    *stereo =
        (ps_stereo_result){(const void *)(head + 1), head->count, head->has_motion, head->motion};
    return is_sound(stereo, info->keypoints) ? PS_OK
                                             : PS_FAIL(error, "a stereo point is out of range");
}
