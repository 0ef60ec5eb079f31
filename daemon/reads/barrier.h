/* Lets the daemon catch up, so that a key which is merely about to be updated is not called stale. */
#pragma once

#include "source/server.h"

/* Set the first two members, and zero the rest. */
struct barrier {
    const struct config *config;
    bool speaks; /* of a long wait, in the log */
    bool gave_up, missed_daemon;
};

/*
 * Waits until the checkpoint covers all that is committed now, and the routes of this fingerprint are owed none of the
 * SAVED_ flags in `debts`. Without a daemon on this host it waits a fill window instead, as it does once a daemon has
 * kept it for half a minute.
 */
bool barrier_wait(struct barrier *barrier, const struct server *server, struct sql *sql, uint64_t route, unsigned debts,
                  struct error *error);
