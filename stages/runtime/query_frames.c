#include "stages/runtime/query_frames.h"

#include "stages/runtime/terminal.h"

typedef struct {
    int64_t number;
    int32_t width, height;
} heading;

static size_t size_of(const ps_image *image)
{
    return (size_t)image->stride * image->height;
}

static void lay_out(ps_frame *frame, int width, int height)
{
    const ps_size reduced = ps_dense_size(width, height);
    frame->picture = (ps_image){NULL, width, height, width};
    frame->colour = (ps_image){NULL, reduced.width, reduced.height, 3 * reduced.width};
}

int ps_read_pictures(const ps_run *run, const ps_packet *packet, const ps_frame_info *info,
                     ps_frame *frame, ps_error *error)
{
    lay_out(frame, info->width, info->height);
    if (ps_run_tracks_pixels(run))
        PS_TRY(ps_read_pixels(packet, info, 1, &frame->picture, error));
    return ps_run_searches_densely(run)
               ? ps_packet_view(packet, PS_SECTION_COLOUR, size_of(&frame->colour),
                                &frame->colour.pixels, error)
               : PS_OK;
}

int ps_query_frames_add(int file, int64_t *size, const ps_frame *frame, ps_error *error)
{
    const heading head = {frame->number, frame->picture.width, frame->picture.height};
    const ps_span parts[] = {{&head, sizeof head},
                             {frame->picture.pixels, size_of(&frame->picture)},
                             {frame->colour.pixels, size_of(&frame->colour)}};
    if (*size + parts[1].size > PS_MAX_QUERY_FRAME_BYTES) {
        ps_warn_rarely(
            "too many frames have targets for more to be kept; if a stage is killed, later "
            "targets that are hidden then will be lost");
        return PS_OK;
    }
    for (int i = 0; i < PS_COUNT(parts); *size += (int64_t)parts[i++].size)
        PS_TRY(ps_memory_file_write(file, *size, parts[i], error));
    return PS_OK;
}

int ps_query_frames_next(ps_span *rest, ps_frame *frame, ps_error *error)
{
    heading head = {0};
    if (!rest->size)
        return 0;
    memcpy(&head, rest->data, PS_MIN(sizeof head, rest->size));
    *frame = (ps_frame){.number = head.number};
    if (head.width < 1 || head.height < 1 || head.width > PS_MAX_SIDE || head.height > PS_MAX_SIDE)
        return PS_FAIL(error, "the frame of a target's query is out of range");
    lay_out(frame, head.width, head.height);
    const size_t size = sizeof head + size_of(&frame->picture) + size_of(&frame->colour);
    if (size > rest->size)
        return PS_FAIL(error, "the frame of a target's query is cut short");
    frame->picture.pixels = (const uint8_t *)rest->data + sizeof head;
    frame->colour.pixels = frame->picture.pixels + size_of(&frame->picture);
    *rest = (ps_span){(const uint8_t *)rest->data + size, rest->size - size};
    return 1;
}
