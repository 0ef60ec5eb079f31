#include "core/causes.h"

#include "base/alloc.h"
#include "cache/browse.h"

enum { WAYS = 8, BUCKETS = 2048 };
enum { UNKNOWN = DIGEST_OF_ANOTHER_TYPE + 2 }; /* no digest is even */

struct key_memory {
    uint64_t hash;
    uint64_t right, former; /* digests; 0 for no value */
    int64_t noted_ms;       /* when `right` was */
    bool was_changed;       /* by the stream, since the audit last repaired it */
};

/* The key's place, or else the one to take for it. */
static struct key_memory *find(struct key_memory *memories, uint64_t hash)
{
    struct key_memory *bucket = memories + hash % BUCKETS * WAYS, *oldest = bucket;
    for (struct key_memory *each = bucket; each < bucket + WAYS; each++) {
        if (each->hash == hash)
            return each;
        oldest = each->noted_ms < oldest->noted_ms ? each : oldest;
    }
    return oldest;
}

static struct key_memory *open_memory(struct core *core, const struct route *route, struct slice key)
{
    uint64_t hash = route_hash_key(core, route, key);
    if (!core->audit.memories)
        core->audit.memories = xcalloc((size_t)BUCKETS * WAYS, sizeof(struct key_memory));
    struct key_memory *memory = find(core->audit.memories, hash);
    if (memory->hash != hash)
        *memory = (struct key_memory){hash, UNKNOWN, .former = UNKNOWN};
    return memory;
}

/* Whether the stream may have changed the key since it was noted. */
static bool has_gap(const struct route *route, const struct key_memory *memory)
{
    return route->activity.unsampled_ms && route->activity.unsampled_ms >= memory->noted_ms;
}

/* A query's answer follows the change that asked for it, and completes that. */
void causes_note_change(struct core *core, const struct route *route, const struct effect *effect)
{
    struct key_memory *memory = open_memory(core, route, effect->key);
    if (memory->right != UNKNOWN)
        memory->former = has_gap(route, memory) ? UNKNOWN : memory->right;
    memory->right = effect_has_value(effect) ? browse_digest(effect) : effect->op == EFFECT_DELETE ? 0 : UNKNOWN;
    memory->noted_ms = core->now_ms;
    memory->was_changed = true;
}

static unsigned deduce(const struct route *route, const struct key_memory *memory, const struct sighting *sighting)
{
    bool is_current = !has_gap(route, memory);
    if (sighting->verdict == SIGHTED_MISSPELT)
        return CAUSE_SPELLING;
    if (route_only_deletes(route) || (is_current && sighting->cached == memory->right))
        return CAUSE_UNLOGGED;
    if (!is_current)
        return CAUSE_UNLOGGED | CAUSE_LATE_FILL | CAUSE_WRITER;
    if (memory->was_changed && sighting->cached == memory->former)
        return CAUSE_LATE_FILL;
    if (sighting->expected != memory->right)
        return CAUSE_UNLOGGED | CAUSE_WRITER;
    return memory->was_changed && memory->former == UNKNOWN ? CAUSE_LATE_FILL | CAUSE_WRITER : CAUSE_WRITER;
}

/* What the stream has said since the audit began is newer than the sighting. */
unsigned causes_note_sighting(struct core *core, const struct route *route, struct slice key,
                              const struct sighting *sighting)
{
    struct key_memory *memory = open_memory(core, route, key);
    bool is_wrong = sighting->verdict != SIGHTED_RIGHT;
    unsigned causes = is_wrong ? deduce(route, memory, sighting) : 0;
    if (memory->noted_ms < core->audit.began_ms) {
        memory->right = is_wrong && route_only_deletes(route) ? 0 : sighting->expected;
        memory->noted_ms = core->audit.began_ms;
    }
    memory->was_changed = memory->was_changed && !is_wrong;
    return causes;
}

uint64_t causes_recall_mark(const struct core *core, const struct route *route, struct slice key)
{
    uint64_t hash = route_hash_key(core, route, key);
    const struct key_memory *memory = core->audit.memories ? find(core->audit.memories, hash) : NULL;
    return memory && memory->hash == hash ? memory->right : 0;
}

void causes_describe(unsigned causes, struct buf *out)
{
    static const char *const texts[] = {
        "an unlogged change, as by sql_log_bin=0 or a binlog filter (run stoker resync for the keys not yet audited)",
        "a fill from a replica of the source that is not among the readers (list it)",
        "a fill later than late_fill_window (raise that)",
        "another writer of these keys (stop it, or make this a delete rule)",
        "keys that are spelt otherwise than their rows, as the collation allows (use |lower, in the application too)",
        "a watch in the config that misses keys (stoker check shows which it takes on trust)",
    };
    const char *separator = "";
    for (size_t i = 0; i < COUNT(texts); i++) {
        if (causes >> i & 1) {
            buf_printf(out, "%s%s", separator, texts[i]);
            separator = "; or ";
        }
    }
}
