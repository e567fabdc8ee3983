/* patchstream track --view: a page on which targets are placed, corrected and downloaded. */
#pragma once

#include "stages/outputs/track/result.h"

/* Serves it until SIGINT or SIGTERM, and then writes the outputs that have paths. The run is ready
 * for ps_supervise, though it may have no targets. `saved` is from ps_clicks_path. */
int ps_edit(const ps_run *run, int port, const char *saved,
            const char *const outputs[PS_TRACK_OUTPUTS], ps_error *error);
