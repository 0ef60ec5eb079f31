#include "engine/notify.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/engine.h"
#include "engine/health.h"

enum { INTERVAL_MS = 500 };

/* The protocol is one datagram, which is too little to need libsystemd. A name that starts with '@' is abstract. */
static void send_state(const char *name, struct slice state)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path));
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    sendto(fd, state.data, state.size, 0, (struct sockaddr *)&address, size);
    close(fd);
}

/*
 * A mistake that stops a start shows at the first attach, so systemd waits for that attempt. It does not wait for its
 * success, as a source that is down must not hold up the host's boot.
 */
static bool has_started(const struct engine *engine)
{
    const struct lease_status *lock = &engine->standby.lock;
    return !engine_has_source(engine) || engine->replica.ever_streamed || engine->replica.problem.text[0] ||
           lock->saw_holder || lock->problem.text[0];
}

void notifier_tick(struct notifier *notifier, const struct engine *engine, int64_t now_ms)
{
    bool starts = !notifier->started && has_started(engine);
    if (now_ms < notifier->next_ms && !starts)
        return;
    const char *name = getenv("NOTIFY_SOCKET");
    notifier->next_ms = now_ms + INTERVAL_MS;
    notifier->started = notifier->started || starts;
    if (!name)
        return;
    struct buf reasons = {0}, state = {0};
    struct status *status = status_take(engine, STATUS_FOR_HEALTH);
    health_problems(status, &reasons);
    health_waits(status, &reasons);
    status_free(status);
    const char *first = reasons.size ? buf_text(&reasons) : "ready";
    buf_printf(&state, "WATCHDOG=1\n%sSTATUS=%.*s\n",
               engine->stop_asked_ms ? "STOPPING=1\n"
               : notifier->started   ? "READY=1\n"
                                     : "",
               (int)strcspn(first, "\n"), first);
    send_state(name, buf_slice(&state));
    buf_free(&reasons);
    buf_free(&state);
}
