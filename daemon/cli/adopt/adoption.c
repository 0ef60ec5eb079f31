#include "cli/adopt/adoption.h"

#include "base/alloc.h"
#include "cli/adopt/words.h"

enum { LISTING_MS = 20000, MAX_DATABASES = 16 };

static uint64_t count_adopted(const struct verdicts *verdicts)
{
    uint64_t count = 0;
    for (size_t i = 0; i < verdicts->rule_count; i++)
        count += verdicts_count_keys(verdicts, i);
    return count;
}

/* Keeps the Redis database with the most keys adopted, or failing that the most keys. */
static void keep_better(struct adoption *adoption, struct verdicts *verdicts, size_t database)
{
    uint64_t best = count_adopted(&adoption->verdicts), count = count_adopted(verdicts);
    if (!adoption->verdicts.at || count > best ||
        (count == best && verdicts->groups.key_count > adoption->verdicts.groups.key_count)) {
        struct verdicts former = adoption->verdicts;
        size_t its_database = adoption->settings.redis_db;
        adoption->verdicts = *verdicts;
        adoption->settings.redis_db = database;
        *verdicts = former;
        database = its_database;
    }
    if (verdicts->rule_count > 0)
        buf_printf(&adoption->notes,
                   "Redis database %zu also has keys that fit the tables: see them with --redis-db %zu.\n", database,
                   database);
}

/* A rule for post:{slug} would delete a lone post:count, which a sample of the slugs would miss. */
static bool suggests_state(struct slice text)
{
    return words_suggest_state(text);
}

static bool may_name_table(const void *names, struct slice text)
{
    return words_meet(names, text);
}

static bool examine(struct adoption *adoption, const struct cache_config *cache, int listing_ms,
                    const struct proposals *tables, struct sql *sql, struct error *error)
{
    struct cache_setup setup;
    struct buf names = {0};
    for (size_t i = 0; i < tables->count; i++)
        if (tables->at[i].table)
            words_add_names(&names, tables->at[i].table);
    struct verdicts verdicts = {
        .groups = {.stands_out = suggests_state, .is_sought = may_name_table, .context = &names}};
    bool examined = cache_setup_init(&setup, cache, error) &&
                    key_groups_sample(&verdicts.groups, &setup, listing_ms, error) &&
                    verdicts_reach(&verdicts, tables, &setup, sql, error);
    if (examined)
        keep_better(adoption, &verdicts, (size_t)cache->db);
    verdicts_free(&verdicts);
    buf_free(&names);
    cache_setup_free(&setup);
    return examined;
}

bool adoption_make(struct adoption *adoption, const struct settings *given, const struct cache_config *cache,
                   const struct proposals *tables, struct sql *sql, struct error *error)
{
    struct cache_config sampled = *cache;
    struct keyspace keyspace = {0};
    adoption->settings = *given;
    sampled.prefix = slice_of(given->prefix ? given->prefix : "");
    bool made =
        settings_find_databases(&adoption->settings, &sampled, &keyspace, error) &&
        (keyspace.database_count <= MAX_DATABASES ||
         MISCONFIGURED(error, "%zu Redis databases have keys: choose one with --redis-db", keyspace.database_count));
    for (size_t i = 0; made && i < keyspace.database_count; i++) {
        sampled.db = (int64_t)keyspace.databases[i];
        made = examine(adoption, &sampled, LISTING_MS / (int)(keyspace.database_count - i), tables, sql, error);
    }
    free(keyspace.databases);
    if (!made)
        return false;
    if (adoption->verdicts.groups.is_partial)
        buf_add_text(&adoption->notes,
                     "The cache was too large to list in the time allowed, so the counts are of a part.\n");
    adoption_find_client(adoption, &sampled);
    adoption_list_others(adoption, tables);
    return true;
}

void adoption_free(struct adoption *adoption)
{
    for (size_t i = 0; i < adoption->others.count; i++)
        buf_free(&adoption->others.at[i].shape);
    free(adoption->others.at);
    verdicts_free(&adoption->verdicts);
    buf_free(&adoption->prefix);
    buf_free(&adoption->notes);
}
