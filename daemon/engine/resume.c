#include "engine/resume.h"

#include <stdio.h>

#include "base/log.h"
#include "engine/causes.h"
#include "engine/state/snapshot.h"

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
    struct slice inherited = engine->standby.lease ? lease_inheritance(engine->standby.lease) : slice_of("");
    if (checkpoint_parse(&engine->resumed, inherited, error) == CHECKPOINT_LOADED)
        return CHECKPOINT_LOADED;
    return checkpoint_load(&engine->resumed, engine->config->state_dir, error);
}

bool resume(struct engine *engine, struct error *error)
{
    struct checkpoint *saved = &engine->resumed;
    const char *cause = CAUSE_FIRST_START;
    enum checkpoint_result result = load(engine, error);
    switch (result) {
    case CHECKPOINT_UNUSABLE:
        return false;
    case CHECKPOINT_DAMAGED:
        set_aside(engine);
        cause = "the checkpoint was damaged";
        break;
    case CHECKPOINT_LOADED:
        snprintf(engine->feed.server.identity, sizeof engine->feed.server.identity, "%s", saved->identity);
        engine->feed.server.started = (int64_t)saved->started;
        position_copy(&engine->follower.decoder.position, &saved->position);
        engine->feed.server.durable = saved->durable;
        timeline_rebase(&engine->timeline, &saved->position);
        progress_rebase(&engine->progress, &saved->position);
        cause = CAUSE_NEW_RULE;
        break;
    case CHECKPOINT_ABSENT:
        break;
    }
    for (size_t i = 0; i < saved->table_count; i++)
        rules_extend(engine->rules, slice_of(saved->tables[i].database), slice_of(saved->tables[i].name));
    routes_adopt_rules(&engine->routes, engine->config, engine->rules);
    snapshot_restore_routes(&engine->routes, saved, cause);
    if (result == CHECKPOINT_DAMAGED)
        routes_note_gap(&engine->routes, cause);
    return true;
}
