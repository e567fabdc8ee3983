/* The sections of a frame's message that --stereo adds. */
#pragma once

#include "stages/runtime/messages.h"

/* The right picture: its width and height, and then its packed rows. Where the section is empty,
 * the picture that is read has no pixels. */
int ps_put_right_picture(ps_packet *packet, const ps_image *picture, ps_error *error);
int ps_read_right_picture(const ps_packet *packet, ps_image *picture, ps_error *error);

/* The motion, and then the points. What is read points into `storage`. */
int ps_put_stereo(ps_packet *packet, const ps_stereo_result *stereo, ps_error *error);
int ps_read_stereo(const ps_packet *packet, const ps_frame_info *info, ps_bytes *storage,
                   ps_stereo_result *stereo, ps_error *error);
