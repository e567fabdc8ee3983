#include "media/jpeg.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "core/file.h"

enum { MAX_BYTES = 1 << 30 };

static void give_up(j_common_ptr decoder)
{
    longjmp(*(jmp_buf *)decoder->client_data, 1);
}

/* Spare bytes among the headers are padding. After a scan they are also what is left when damage
 * has made the scan end early, so there they must be all alike. */
static bool is_padding(const struct jpeg_decompress_struct *decoder, int count)
{
    const JOCTET *marker = decoder->src->next_input_byte;
    for (int i = 2; decoder->input_scan_number && i <= count; i++)
        if (marker[-i] != marker[-1])
            return false;
    return true;
}

static void judge_message(j_common_ptr decoder, int level)
{
    const int code = decoder->err->msg_code;
    const bool harmless = level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                          (code == JWRN_EXTRANEOUS_DATA &&
                           is_padding((j_decompress_ptr)decoder, decoder->err->msg_parm.i[0]));
    if (!harmless)
        give_up(decoder);
}

static bool decodes(struct jpeg_decompress_struct *decoder, const ps_bytes *file, jmp_buf *way_out)
{
    if (setjmp(*way_out))
        return false;
    jpeg_create_decompress(decoder);
    jpeg_mem_src(decoder, file->data, file->size);
    jpeg_read_header(decoder, TRUE);
    return jpeg_read_coefficients(decoder);
}

bool ps_jpeg_is_sound(const char *path)
{
    jmp_buf way_out;
    struct jpeg_error_mgr handlers;
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&handlers),
                                             .client_data = &way_out};
    handlers.error_exit = give_up;
    handlers.emit_message = judge_message;
    ps_bytes file = {0};
    const bool sound =
        !ps_file_read(path, MAX_BYTES, &file, &(ps_error){0}) && decodes(&decoder, &file, &way_out);
    jpeg_destroy_decompress(&decoder);
    ps_bytes_free(&file);
    return sound;
}
