/* Cameras' raw files, developed by LibRaw; private to this folder. */
#pragma once

#include <libavutil/frame.h>

#include "core/error.h"

#define PS_RAW_ENDINGS                                                                             \
    "dng,cr2,cr3,crw,nef,nrw,arw,sr2,srf,orf,rw2,rwl,raf,pef,srw,3fr,fff,iiq,erf,kdc,dcr,mef,mos," \
    "mrw"

/* Reads only the header. */
int ps_raw_check(const char *path, ps_error *error);

/* Gives the picture with its EXIF tags, as it lies on the sensor, and its EXIF orientation. Returns
 * 1 if it is damaged. */
int ps_raw_decode(const char *path, AVFrame *frame, int *orientation, ps_error *error);
