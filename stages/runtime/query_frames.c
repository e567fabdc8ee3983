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
    ps_lay_out_pictures(frame, head.width, head.height);
    const size_t size = sizeof head + size_of(&frame->picture) + size_of(&frame->colour);
    if (size > rest->size)
        return PS_FAIL(error, "the frame of a target's query is cut short");
    frame->picture.pixels = (const uint8_t *)rest->data + sizeof head;
    frame->colour.pixels = frame->picture.pixels + size_of(&frame->picture);
    *rest = (ps_span){(const uint8_t *)rest->data + size, rest->size - size};
    return 1;
}
