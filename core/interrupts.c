#include "core/interrupts.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static sigset_t interrupts(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    return set;
}

int ps_block_interrupts(ps_error *error)
{
    const sigset_t set = interrupts();
    return sigprocmask(SIG_BLOCK, &set, NULL)
               ? PS_FAIL(error, "cannot block signals: %s", strerror(errno))
               : PS_OK;
}

bool ps_is_interrupted(void)
{
    sigset_t pending;
    return !sigpending(&pending) &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
            sigismember(&pending, SIGHUP));
}

void ps_forget_interrupts(void)
{
    const sigset_t set = interrupts();
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        continue;
}
