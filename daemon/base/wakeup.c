#include "base/wakeup.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/log.h"

int wakeup_new(void)
{
    int wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (wakeup < 0) {
        log_error("out of file descriptors: raise the limit (ulimit -n)");
        abort();
    }
    return wakeup;
}

void wakeup_signal(int wakeup)
{
    eventfd_write(wakeup, 1);
}

void wakeup_clear(int wakeup)
{
    eventfd_read(wakeup, &(eventfd_t){0});
}
