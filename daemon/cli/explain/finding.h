/* What the database and each cache server say of one key, and the verdict. */
#pragma once

#include "cache/browse.h"
#include "cli/explain/subject.h"
#include "reads/barrier.h"

/* In order of severity. */
enum verdict {
    VERDICT_SKIPPED,    /* the cache cannot hold the key, or it is outside `owns` */
    VERDICT_UNREADABLE, /* an HTTP cache */
    VERDICT_ABSENT,
    VERDICT_CACHED, /* with a value that only the application knows */
    VERDICT_FRESH,
    VERDICT_MISSING,
    VERDICT_STRAY, /* on a server of a pool where the client does not look for it */
    VERDICT_LAGGING,
    VERDICT_CHANGING,
    VERDICT_UNREACHABLE, /* this and the rest are faults */
    VERDICT_ORPHANED,
    VERDICT_STALE,
};

/* What one cache server has under the key. */
struct sighting {
    const struct cache_config *cache;
    size_t server;
    struct holding holding;
    enum verdict verdict;
    struct buf note; /* what the verdict means here */
};

struct finding {
    const struct subject_key *key;
    uint64_t digest; /* of what the key should hold; 0 for nothing, or if the rule stores nothing */
    struct buf value;
    uint32_t ttl;
    struct sighting *sightings;
    size_t sighting_count;
};

/* The source, and how to wait until the daemon has caught up with it. */
struct inquiry {
    struct barrier barrier;
    const struct server *server;
    struct sql *sql;
};

/* A key that differs is read again once the daemon has caught up. Free the finding even if this fails. */
bool finding_make(struct finding *finding, const struct subject_key *key, struct inquiry *inquiry, struct error *error);
void finding_free(struct finding *finding);

const char *verdict_name(enum verdict verdict);
