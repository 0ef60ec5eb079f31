/* Lets the daemon catch up, so that a key which is merely about to be updated is not called stale. */
#pragma once

#include "source/server.h"

/* Set the first two members, and zero the rest. */
struct barrier {
    const struct config *config;
    bool logs_waits;
    bool gave_up, missed_daemon;
};

/*
 * Waits until the checkpoint covers all that is committed now, and the routes of this fingerprint have none of the
 * SAVED_ flags in `pending_flags`. It waits a fill window instead if no daemon runs on this host, or once a daemon has
 * kept it waiting for half a minute.
 */
bool barrier_wait(struct barrier *barrier, const struct server *server, struct sql *sql, uint64_t route,
                  unsigned pending_flags, struct error *error);
