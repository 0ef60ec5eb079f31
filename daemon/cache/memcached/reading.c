#include "cache/memcached/reading.h"

#include <stdlib.h>

#include "base/encode.h"
#include "base/wait.h"

/* Only a walk of the hash table misses no key under traffic. The server runs one crawl at a time. */
static bool start_listing(struct link *link, struct slice *line, struct error *error)
{
    enum { ATTEMPTS = 100, PAUSE_MS = 50 };
    for (int attempt = 1;; attempt++) {
        if (!link_write(link, slice_of("lru_crawler metadump hash\r\n"), error) || !link_read_line(link, line, error))
            return false;
        if (attempt == ATTEMPTS ||
            (!slice_starts(*line, slice_of("BUSY")) && !slice_starts(*line, slice_of("ERROR locked"))))
            return !slice_is(*line, "OK") || link_read_line(link, line, error);
        wait_ms(PAUSE_MS);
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
                                    line, error);
        else if (!visit(link->setup->config, lister, buf_slice(&key)))
            going = FAIL(error, "the listing was cancelled");
        else
            going = link_read_line(link, &line, error);
    }
    buf_free(&key);
    return going;
}

/* Answers come in the order asked: VALUE key flags size version */
static bool read_values(struct link *link, const struct fetch *fetch, size_t from, size_t to, struct error *error)
{
    size_t skipped = strlen("VALUE ") + link->setup->config->prefix.size;
    for (struct slice line, value; link_read_line(link, &line, error); from++) {
        if (slice_is(line, "END"))
            return true;
        if (!slice_starts(line, slice_of("VALUE ")) || line.size < skipped)
            return link_unexpected(link, "gets", line, error);
        struct slice key = {line.data + skipped, strcspn(line.data + skipped, " ")};
        while (from < to && !slice_equal(fetch->keys[from], key))
            from++;
        if (from == to)
            return FAIL(error, "%s sent a key that was not asked for", link->address.text);
        char *rest;
        strtoull(key.data + key.size, &rest, 10);
        uint32_t size = (uint32_t)strtoull(rest, &rest, 10);
        uint64_t version = strtoull(rest, NULL, 10);
        if (!link_read(link, (size_t)size + 2, &value, error))
            return false;
        fetch->found(fetch->context, from, browse_digest(&(struct effect){.value = {value.data, size}}), version);
    }
    return false;
}

bool memcached_fetch_keys(struct link *link, const struct fetch *fetch, struct error *error)
{
    enum { KEYS_PER_COMMAND = 100 };
    struct buf command = {0};
    bool going = true;
    for (size_t from = 0, to = 0; going && from < fetch->count; from = to) {
        command.size = 0;
        buf_add_text(&command, "gets");
        for (; to < fetch->count && to - from < KEYS_PER_COMMAND; to++) {
            buf_add_char(&command, ' ');
            buf_add_slice(&command, link->setup->config->prefix);
            buf_add_slice(&command, fetch->keys[to]);
        }
        buf_add_text(&command, "\r\n");
        going = link_write(link, buf_slice(&command), error) && read_values(link, fetch, from, to, error);
    }
    buf_free(&command);
    return going;
}
