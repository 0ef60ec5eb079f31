/*
 * A lock in the database, by which one daemon of a group is the active one. A thread waits for it and then keeps it.
 *
 * The server drops a connection that has been idle for five seconds, and its lock with it. So the holder keeps one
 * statement running after another, and trusts the lock for LEASE_MS from the start of the last that was answered. Each
 * carries the holder's checkpoint in a comment, where the others read it: stoker may write nothing to the database.
 */
#pragma once

#include "source/server.h"

enum { LEASE_MS = 4000 };
enum { LEASE_MAX_SHOWN = 60000 }; /* bytes of a checkpoint, as MySQL shows 65,535 of a statement */

struct lease;

/*
 * `checkpoint_path` is the file to show to the other daemons. `followed` is the identity of the server to prefer among
 * equals, or empty text.
 */
struct lease *lease_start(const struct config *config, const char *checkpoint_path, const char *followed, int wakeup);
void lease_stop(struct lease *lease);

/* False until it has the lock, and for good once it may have lost it. */
bool lease_holds(struct lease *lease);

struct lease_status {
    bool acquired;
    bool saw_holder;      /* another daemon has had the lock */
    struct server server; /* which has the lock; no identity until one has answered */
    struct error problem; /* why it cannot be asked for, or was lost; else empty text */
};
void lease_get_status(struct lease *lease, struct lease_status *status);

/* Once it is acquired: the last checkpoint that the former holder showed, or empty text. */
struct slice lease_former_checkpoint(const struct lease *lease);
