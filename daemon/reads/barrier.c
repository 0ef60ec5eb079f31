#include "reads/barrier.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "core/status.h"
#include "state/checkpoint_file.h"
#include "state/state_dir.h"

enum { POLL_MS = 50, GRACE_MS = 2000, PATIENCE_MS = 30000 };

static bool is_past(const struct config *config, const struct server *server, const struct position *end,
                    uint64_t route, unsigned pending_flags)
{
    struct checkpoint saved = {0};
    struct error ignored;
    bool past = checkpoint_load(&saved, config->state_dir, &ignored) == CHECKPOINT_LOADED &&
                strcmp(saved.identity, server->identity) == 0 && position_covers(&saved.position, end);
    for (size_t i = 0; past && i < saved.route_count; i++)
        past = saved.routes[i].fingerprint != route || !(saved.routes[i].flags & pending_flags);
    checkpoint_free(&saved);
    return past;
}

bool barrier_wait(struct barrier *barrier, const struct server *server, struct sql *sql, uint64_t route,
                  unsigned pending_flags, struct error *error)
{
    const struct config *config = barrier->config;
    struct position end = {0};
    bool going = server_end(sql, server, &end, error);
    int64_t settled_ms = clock_ms() + core_window_ms(config) + GRACE_MS, log_ms = settled_ms;
    if (barrier->logs_waits && !barrier->missed_daemon &&
        (barrier->missed_daemon = !state_dir_has_daemon(config->state_dir)))
        log_info("no daemon runs here, so each rule that differs takes two waits of fill_window and 2 s, in case one "
                 "runs elsewhere");
    while (going && (!barrier->gave_up && state_dir_has_daemon(config->state_dir)
                         ? !is_past(config, server, &end, route, pending_flags)
                         : clock_ms() < settled_ms)) {
        barrier->gave_up = barrier->gave_up || clock_ms() > settled_ms + PATIENCE_MS;
        if (barrier->logs_waits && clock_ms() > settled_ms + PATIENCE_MS)
            log_warn("the daemon has not caught up, so keys that it has yet to update count as stale: see its /status");
        else if (barrier->logs_waits && log_due(&log_ms))
            log_info("waiting for the daemon to catch up");
        going = wait_ms(POLL_MS) || FAIL(error, "cancelled");
    }
    position_free(&end);
    return going;
}
