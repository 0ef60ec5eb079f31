/* Talks to the running daemon, over the socket in its `state_dir`. */
#pragma once

#include "cli/command.h"

/* A request's target: a path, and the parameters that are not NULL. */
struct question {
    const char *path;
    const char *rule, *cache, *gtid, *timeout;
    int64_t patience_ms; /* how much longer than usual to wait for the answer */
};

enum answer { ANSWER_YES, ANSWER_NO, ANSWER_NO_DAEMON, ANSWER_FAILED };

/* A yes or a no puts its text in `body`, which may be NULL. The others set the error. */
enum answer ask_daemon(const struct config *config, const struct question *question, struct buf *body,
                       struct error *error);
/* ask_daemon() is these two: the check that the config has a source, and the request itself. */
bool ask_has_source(const struct config *config, struct error *error);
enum answer ask_daemon_in(const char *state_dir, const struct question *question, struct buf *body,
                          struct error *error);

/* Whether a daemon runs in the `state_dir` of a salvaged config, which may be NULL or lack that setting. */
bool ask_finds_daemon(const struct config *config);

/* Waits, with a progress bar, until the daemon is ready. With `may_start`, it need not be running yet. */
bool ask_until_ready(const char *state_dir, int64_t timeout_ms, bool may_start, struct error *error);
