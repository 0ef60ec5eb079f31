/* Lets the daemon catch up, so that a key which is merely about to be updated is not called stale. */
#pragma once

#include "rules/rule.h"
#include "source/server.h"

/*
 * Waits until the checkpoint covers all that is committed now, and the rule is owed none of the SAVED_ flags in
 * `debts`. Without a daemon on this host it waits a fill window instead, and with one that is stuck, a minute more.
 */
bool barrier_wait(const struct config *config, const struct server *server, struct sql *sql, const struct rule *rule,
                  unsigned debts, struct error *error);
