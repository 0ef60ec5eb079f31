/* Tells systemd, if it listens, that stoker has started, that its main thread is alive, and how it is doing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct engine;

/* A zeroed struct is ready. */
struct notifier {
    int64_t next_ms;
    bool started;
};

void notifier_tick(struct notifier *notifier, const struct engine *engine, int64_t now_ms);
