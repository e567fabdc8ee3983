/* SIGINT and SIGTERM, for work that looks for them between its steps. */
#pragma once

#include <stdbool.h>

#include "core/error.h"

/* Call it before any thread is started. */
int ps_block_interrupts(ps_error *error);

/* Whether one has come since they were blocked, or last forgotten. A blocked SIGHUP counts too. */
bool ps_is_interrupted(void);
void ps_forget_interrupts(void);
