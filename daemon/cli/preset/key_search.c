#include "cli/preset/key_search.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/printable.h"
#include "cache/browse.h"

#define NUMBER "{number}"

enum { MAX_SHOWN = 5 };

enum ownership { OWNER_UNREAD, OWNER_OTHER, OWNER_UNKNOWN, OWNER_PROVEN };

/* A cached key that ends as the one that is sought. */
struct candidate {
    struct buf key;
    size_t prefix_size, db;
    enum ownership ownership;
};

struct searches {
    struct key_search *at;
    size_t count, db;
};

static struct slice prefix_of(const struct candidate *candidate)
{
    return (struct slice){candidate->key.data, candidate->prefix_size};
}

static void offer(struct key_search *search, struct slice key, size_t db)
{
    bool has_number = slice_starts(buf_slice(&search->key), slice_of(NUMBER));
    struct slice ending = slice_after(buf_slice(&search->key), has_number ? strlen(NUMBER) : 0);
    if (!slice_ends(key, ending))
        return;
    struct candidate *candidate = APPEND(search->candidates, search->candidate_count);
    *candidate = (struct candidate){.prefix_size = key.size - ending.size, .db = db};
    buf_add_slice(&candidate->key, key);
    while (has_number && candidate->prefix_size > 0 && isdigit((uint8_t)key.data[candidate->prefix_size - 1]))
        candidate->prefix_size--;
}

static bool visit(void *context, struct slice key)
{
    const struct searches *searches = context;
    for (size_t i = 0; i < searches->count; i++)
        offer(&searches->at[i], key, searches->db);
    return true;
}

static bool holds(const struct buf *value, const struct buf *text)
{
    return text->size > 0 && memmem(buf_slice(value).data, value->size, text->data, text->size);
}

static bool read_candidates(struct key_search *search, struct cache_server server, struct error *error)
{
    bool read = true;
    for (size_t i = 0; read && i < search->candidate_count; i++) {
        struct candidate *candidate = &search->candidates[i];
        struct holding holding = {0};
        if (candidate->ownership != OWNER_UNREAD)
            continue;
        read = browse_read(server, buf_slice(&candidate->key), ENCODING_TEXT, &holding, error);
        candidate->ownership = holds(&holding.value, &search->proof)    ? OWNER_PROVEN
                               : holds(&holding.value, &search->marker) ? OWNER_OTHER
                                                                        : OWNER_UNKNOWN;
        buf_free(&holding.value);
    }
    return read;
}

static bool search_database(struct searches *searches, struct cache_config cache, struct error *error)
{
    struct cache_setup setup;
    cache.db = (int64_t)searches->db;
    bool going = cache_setup_init(&setup, &cache, error);
    for (struct cache_server server = {&setup, 0}; going && server.index < cache_server_count(&cache); server.index++) {
        going = browse_list(server, &(struct lister){.visit = visit, .context = searches}, error);
        for (size_t i = 0; going && i < searches->count; i++)
            going = read_candidates(&searches->at[i], server, error);
    }
    cache_setup_free(&setup);
    return going;
}

static bool are_together(const struct candidate *a, const struct candidate *b)
{
    return a->db == b->db && slice_equal(prefix_of(a), prefix_of(b));
}

static void explain(const struct key_search *search, const char *finding, bool is_redis)
{
    struct buf *out = &search->install->why_not;
    buf_printf(out, "%s:", finding);
    for (size_t i = 0; i < search->candidate_count && i < MAX_SHOWN; i++) {
        buf_add_text(out, i ? ", prefix " : " prefix ");
        printable_add_quoted(out, prefix_of(&search->candidates[i]));
        if (is_redis)
            buf_printf(out, " in database %zu", search->candidates[i].db);
    }
}

static void conclude(const struct key_search *search, bool is_redis)
{
    const struct candidate *best = NULL;
    bool is_tied = false;
    for (const struct candidate *each = search->candidates; each < search->candidates + search->candidate_count;
         each++) {
        if (!best || each->ownership > best->ownership) {
            best = each;
            is_tied = false;
        }
        is_tied = is_tied || (each->ownership == best->ownership && !are_together(each, best));
    }
    struct install *install = search->install;
    if (!best) {
        buf_add_text(&install->why_not, "the cache has none of its keys");
    } else if (best->ownership == OWNER_OTHER) {
        explain(search, "the cache has only the keys of other sites, or ones that are out of date", is_redis);
    } else if (is_tied) {
        explain(search, "several sets of keys could be its own", is_redis);
    } else {
        install->has_keys = true;
        install->redis_db = best->db;
        buf_add_slice(&install->key_prefix, prefix_of(best));
    }
}

bool key_searches_run(struct key_search *searches, size_t count, const struct cache_config *cache,
                      const size_t *databases, size_t database_count, struct error *error)
{
    for (size_t i = 0; i < database_count; i++)
        if (!search_database(&(struct searches){searches, count, databases[i]}, *cache, error))
            return false;
    for (size_t i = 0; i < count; i++)
        conclude(&searches[i], cache->kind == CACHE_REDIS);
    return true;
}

void key_search_free(struct key_search *search)
{
    for (size_t i = 0; i < search->candidate_count; i++)
        buf_free(&search->candidates[i].key);
    free(search->candidates);
    buf_free(&search->key);
    buf_free(&search->marker);
    buf_free(&search->proof);
}
