#include "cache/memcached/reading.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/wait.h"
#include "cache/fetch_rounds.h"
#include "cache/memcached/keys.h"
#include "cache/protocol.h"

/* Only a walk of the hash table misses no key under traffic. The server runs one crawl at a time, so this may
 * have to outwait the whole of another. */
static bool start_listing(struct link *link, struct slice *line, struct error *error)
{
    enum { FIRST_RETRY_MS = 10, MAX_RETRY_MS = 200, PATIENCE_MS = 600000 };
    struct backoff retry = {0};
    for (int64_t deadline_ms = clock_ms() + PATIENCE_MS;;) {
        if (!link_write(link, slice_of("lru_crawler metadump hash\r\n"), error) || !link_read_line(link, line, error))
            return false;
        if (clock_ms() >= deadline_ms ||
            (!slice_starts(*line, slice_of("BUSY")) && !slice_starts(*line, slice_of("ERROR locked"))))
            return !slice_is(*line, "OK") || link_read_line(link, line, error);
        backoff_fail(&retry, clock_ms(), FIRST_RETRY_MS, MAX_RETRY_MS);
        if (!wait_ms((int)retry.pause_ms))
            return FAIL(error, "%s is busy with another listing", link->address.text);
    }
}

static bool visit(const struct cache_config *config, const struct lister *lister, struct slice stored)
{
    if (!slice_starts(stored, config->prefix))
        return true;
    struct slice key = slice_after(stored, config->prefix.size);
    return !cache_key_fits(config, key) || lister->visit(lister->context, key);
}

bool memcached_list_keys(struct link *link, const struct lister *lister, struct error *error)
{
    struct slice line;
    struct buf key = {0};
    bool going = start_listing(link, &line, error);
    while (going && !slice_is(line, "END")) {
        key.size = 0;
        if (!slice_starts(line, slice_of("key=")) ||
            !decode_url(&key, (struct slice){line.data + 4, strcspn(line.data + 4, " ")}))
            going = link_unexpected(link,
                                    "lru_crawler metadump hash; use a recent memcached without -X or "
                                    "no_lru_crawler, or else set proxy = true",
                                    reply_gist_if_error(line), error);
        else if (!visit(link->setup->config, lister, buf_slice(&key)))
            going = FAIL(error, "the listing was cancelled");
        else
            going = link_read_line(link, &line, error);
    }
    buf_free(&key);
    return going;
}

/* Empty items, which may be leases. */
struct blanks {
    struct blank {
        size_t index;
        uint64_t version;
    } * at;
    size_t count;
};

static void ask_group(struct buf *out, const struct cache_config *config, const struct fetch_group *group)
{
    char room[MEMCACHED_LONGEST_KEY];
    buf_add_text(out, "gets");
    for (size_t i = group->from; i < group->to; i++) {
        buf_add_char(out, ' ');
        buf_add_slice(out, config->prefix);
        buf_add_slice(out, client_stored_key(config, group->fetch->keys[i], room));
    }
    buf_add_text(out, "\r\n");
}

/* Answers come in the order asked: VALUE key flags size version */
static bool read_group(struct link *link, const struct fetch_group *group, struct error *error)
{
    const struct fetch *fetch = group->fetch;
    struct blanks *blanks = group->context;
    size_t from = group->from, to = group->to;
    char room[MEMCACHED_LONGEST_KEY];
    size_t skipped = strlen("VALUE ") + link->setup->config->prefix.size;
    for (struct slice line, value; link_read_line(link, &line, error); from++) {
        if (slice_is(line, "END"))
            return true;
        if (!slice_starts(line, slice_of("VALUE ")) || line.size < skipped)
            return link_unexpected(link, "gets", reply_gist_if_error(line), error);
        struct slice key = {line.data + skipped, strcspn(line.data + skipped, " ")};
        while (from < to && !slice_equal(client_stored_key(link->setup->config, fetch->keys[from], room), key))
            from++;
        if (from == to)
            return FAIL(error, "%s sent a key that was not asked for", link->address.text);
        char *rest;
        uint32_t flags = (uint32_t)strtoull(key.data + key.size, &rest, 10);
        if (fetch->flags)
            *fetch->flags = flags;
        uint32_t size = (uint32_t)strtoull(rest, &rest, 10);
        uint64_t version = strtoull(rest, NULL, 10);
        if (!link_read(link, (size_t)size + 2, &value, error))
            return false;
        if (size == 0)
            *APPEND(blanks->at, blanks->count) = (struct blank){from, version};
        else
            browse_report(fetch, from, (struct slice){value.data, size}, version);
    }
    return false;
}

static bool ask_meta(struct link *link, const char *command, struct slice key, const char *flags, struct slice *line)
{
    struct buf request = {0};
    struct error ignored;
    char room[MEMCACHED_LONGEST_KEY];
    key = client_stored_key(link->setup->config, key, room);
    buf_printf(&request, "%s %.*s%.*s %s\r\n", command, SLICE_ARGS(link->setup->config->prefix), SLICE_ARGS(key),
               flags);
    bool answered = link_write(link, buf_slice(&request), &ignored) && link_read_line(link, line, &ignored);
    buf_free(&request);
    return answered && (slice_starts(*line, slice_of("HD")) || slice_is(*line, "EN") || slice_is(*line, "EX") ||
                        slice_is(*line, "NF"));
}

/*
 * Returns false if the server lacks the meta commands, as a proxy may. Asking about a stale item wins its lease, which
 * marking it stale again gives back.
 */
static bool ask_if_lease(struct link *link, struct slice key, bool *is_lease)
{
    struct slice line;
    char flags[32];
    if (!ask_meta(link, "mg", key, "c u", &line))
        return false;
    *is_lease = strstr(line.data, " Z") || strstr(line.data, " X");
    if (!strstr(line.data, " W") || !slice_starts(line, slice_of("HD c")))
        return true;
    snprintf(flags, sizeof flags, "I C%llu", strtoull(line.data + strlen("HD c"), NULL, 10));
    return ask_meta(link, "md", key, flags, &line);
}

/* A lease on a miss holds no value, so its key counts as absent. This comes last, as a proxy may hang up. */
static void report_blanks(struct link *link, const struct fetch *fetch, const struct blanks *blanks)
{
    bool has_meta = true;
    for (size_t i = 0; i < blanks->count; i++) {
        const struct blank *blank = &blanks->at[i];
        bool is_lease = false;
        has_meta = has_meta && ask_if_lease(link, fetch->keys[blank->index], &is_lease);
        if (!is_lease)
            browse_report(fetch, blank->index, slice_of(""), blank->version);
    }
}

bool memcached_fetch_keys(struct link *link, const struct fetch *fetch, struct error *error)
{
    struct blanks blanks = {0};
    bool fetched = fetch_in_rounds(link, fetch, ask_group, read_group, &blanks, error);
    if (fetched)
        report_blanks(link, fetch, &blanks);
    free(blanks.at);
    return fetched;
}
