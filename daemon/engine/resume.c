#include "engine/resume.h"

#include <stdio.h>

#include "base/log.h"
#include "state/checkpoint_file.h"

#define DAMAGED_FILE CHECKPOINT_FILE ".damaged"

static void set_aside(const struct engine *engine)
{
    int directory = engine->state_dir.lock;
    renameat(directory, CHECKPOINT_FILE, directory, DAMAGED_FILE);
    log_error("%s/" CHECKPOINT_FILE " is damaged, and is kept as " DAMAGED_FILE "; stoker starts from the end of the "
              "binlog and repairs every rule",
              engine->config->state_dir);
}

/* The checkpoint of the daemon that had the lock is newer than this one's own. */
static enum checkpoint_result load(struct engine *engine, struct error *error)
{
    struct slice inherited = engine->standby.lease ? lease_former_checkpoint(engine->standby.lease) : slice_of("");
    if (checkpoint_parse(&engine->resumed, inherited, error) == CHECKPOINT_LOADED)
        return CHECKPOINT_LOADED;
    return checkpoint_load(&engine->resumed, engine->config->state_dir, error);
}

bool resume_load(struct engine *engine, enum resync_reason *reason, struct error *error)
{
    const struct checkpoint *saved = &engine->resumed;
    struct server *server = &engine->replica.server;
    switch (load(engine, error)) {
    case CHECKPOINT_UNUSABLE:
        return false;
    case CHECKPOINT_DAMAGED:
        set_aside(engine);
        *reason = RESYNC_CHECKPOINT_DAMAGED;
        break;
    case CHECKPOINT_LOADED:
        snprintf(server->identity, sizeof server->identity, "%s", saved->identity);
        server->started = (int64_t)saved->started;
        server->durable = saved->durable;
        *reason = RESYNC_NEW_RULE;
        break;
    case CHECKPOINT_ABSENT:
        *reason = RESYNC_FIRST_START;
        break;
    }
    for (size_t i = 0; i < saved->table_count; i++)
        rules_extend(engine->rules, slice_of(saved->tables[i].database), slice_of(saved->tables[i].name));
    return true;
}
