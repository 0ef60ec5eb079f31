#include "reads/through_keys.h"

#include <pthread.h>

#include "base/alloc.h"
#include "cache/memcached/keys.h"
#include "rules/pattern_index.h"

struct through_keys {
    const struct cache_config *config;
    pthread_rwlock_t lock;
    struct covering {
        struct pattern *pattern; /* or NULL */
        struct fill_rule *rule;
    } * at; /* by the rules' indexes */
    size_t count;
    struct pattern_index index;
    bool has_new_patterns; /* the next search indexes them, as thousands may come in a row */
};

struct search {
    const struct through_keys *keys;
    struct slice key; /* only its head, if the client has shortened it */
    bool is_shortened;
    size_t found; /* the count of the rules, until one is */
};

static void index_patterns(struct through_keys *keys)
{
    pattern_index_free(&keys->index);
    for (unsigned i = 0; i < keys->count; i++)
        if (keys->at[i].pattern)
            pattern_index_add(&keys->index, keys->at[i].pattern, i);
    pattern_index_sort(&keys->index);
    keys->has_new_patterns = false;
}

static void lock_for_search(struct through_keys *keys)
{
    pthread_rwlock_rdlock(&keys->lock);
    if (!keys->has_new_patterns)
        return;
    pthread_rwlock_unlock(&keys->lock);
    pthread_rwlock_wrlock(&keys->lock);
    if (keys->has_new_patterns)
        index_patterns(keys);
}

/* A shortened key is covered so that no client fills it, though it cannot be read either. */
static void try_rule(void *context, unsigned index)
{
    struct search *search = context;
    const struct pattern *pattern = search->keys->at[index].pattern;
    if (index < search->found && pattern &&
        (search->is_shortened ? pattern_match_head(pattern, search->key) : pattern_covers(pattern, search->key)))
        search->found = index;
}

/* The index goes by a key's end too, which a shortened key has lost. */
static struct fill_rule *find_rule(void *context, struct slice key)
{
    struct through_keys *keys = context;
    struct slice head;
    bool is_shortened = client_key_is_shortened(keys->config, key, &head);
    lock_for_search(keys);
    struct search search = {keys, is_shortened ? head : key, is_shortened, keys->count};
    if (is_shortened)
        for (unsigned i = 0; i < search.found; i++)
            try_rule(&search, i);
    else
        pattern_index_visit(&keys->index, key, try_rule, &search);
    struct fill_rule *rule = search.found < keys->count ? keys->at[search.found].rule : NULL;
    pthread_rwlock_unlock(&keys->lock);
    return rule;
}

/* The lock prefers a writer, or busy clients could hold up the engine's loop. */
struct through_keys *through_keys_new(const struct cache *cache)
{
    struct through_keys *keys = xcalloc(1, sizeof *keys);
    *keys = (struct through_keys){cache->config, .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    fills_set_finder(cache->fills, find_rule, keys);
    return keys;
}

void through_keys_free(struct through_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        pattern_free(keys->at[i].pattern);
    pattern_index_free(&keys->index);
    free(keys->at);
    free(keys);
}

void through_keys_set(struct through_keys *keys, unsigned index, const struct pattern *pattern, struct fill_rule *rule)
{
    pthread_rwlock_wrlock(&keys->lock);
    while (keys->count <= index)
        APPEND(keys->at, keys->count);
    pattern_free(keys->at[index].pattern);
    keys->at[index] = (struct covering){pattern_copy(pattern), rule};
    keys->has_new_patterns = true;
    pthread_rwlock_unlock(&keys->lock);
}
