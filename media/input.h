/* What the names that users give stand for. */
#pragma once

#include "core/file.h"
#include "core/settings.h"

enum { PS_TRANSPORT_TCP, PS_TRANSPORT_UDP };

typedef struct {
    bool live, deinterlace, verify;
    int every, stream, retries, transport;
    float rate, timeout;
    char start[PS_TEXT_SIZE], size[PS_TEXT_SIZE], format[PS_TEXT_SIZE], mask[PS_TEXT_SIZE],
        certificate[PS_TEXT_SIZE];
} ps_source_config;

typedef enum {
    PS_INPUT_FILE,
    PS_INPUT_PIPE,   /* standard input, or anything else that can be read only once */
    PS_INPUT_CAMERA, /* /dev/videoN or v4l2:PATH */
    PS_INPUT_GRAPH,  /* lavfi:GRAPH */
    PS_INPUT_WEB,    /* http: or https:, which wait for their reader */
    PS_INPUT_STREAM, /* rtsp:, udp: and the like, which do not */
} ps_input_kind;

/* A file of that name comes before any other reading of it. */
ps_input_kind ps_input_kind_of(const char *name);

/* Whether it is live, as far as its name tells. */
bool ps_input_is_live(const char *name, const ps_source_config *config);

/* The name without the secrets of a URL, for messages and records. Release it with free. */
char *ps_input_public_name(const char *name);

/* Appends an input to a list; or the videos and images in and below a folder, or the files that
 * match a glob or a pattern such as %04d.png. Those come in natural order, but with the still
 * images together. `warn`, which may be NULL, is told what is left out or missing. */
int ps_inputs_add(ps_path_list *inputs, const char *name, ps_warner *warn, ps_error *error);
