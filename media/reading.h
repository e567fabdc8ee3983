/* How an input is to be read. */
#pragma once

#include <stdatomic.h>

#include "media/input.h"
#include "media/spool.h"

/* All is borrowed, and all but the config may be left zero. */
typedef struct {
    const ps_source_config *config;
    const atomic_bool *stop; /* setting it ends any wait, as the input's end would */
    ps_warner *warn;         /* told when a source is lost, or a picture left out */
    atomic_int *away;        /* counts the sources that are lost, and are being tried again */
    ps_spool *spool;         /* to keep a pipe's bytes in */
    int input;               /* its number, for the spool */
    int pipe;                /* a named pipe that is open already */
    bool trusts_stamps;      /* no frame of the file has the stamp of one that is returned to */
    bool hurries;            /* a person waits for each frame, so it is decoded on all cores */
} ps_reading;

static inline bool ps_reading_is_stopped(const ps_reading *how)
{
    return how->stop && *how->stop;
}
