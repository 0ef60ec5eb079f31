#include "cache/memcached.h"

#include <stdlib.h>
#include <time.h>
#include <xxhash.h>

#include "base/encode.h"
#include "base/wait.h"
#include "memcached_key.h"

bool memcached_key_fits(struct slice key)
{
    return memcached_is_key(key.data, key.size);
}

static bool unexpected(struct link *link, const char *command, struct slice line, struct error *error)
{
    return FAIL(error, "%s answered \"%.*s\" to %s", link->address->text, line.size < 60 ? (int)line.size : 60,
                line.data, command);
}

enum { PID, TIME, UPTIME, FLUSHES, ITEM_SIZE, FLUSH_TIME, STAT_COUNT };

static bool read_stats(struct link *link, int64_t *stats, struct error *error)
{
    static const char *const names[STAT_COUNT] = {"STAT pid ",       "STAT time ",          "STAT uptime ",
                                                  "STAT cmd_flush ", "STAT item_size_max ", "STAT oldest "};
    for (struct slice line; link_read_line(link, &line, error);) {
        if (slice_is(line, "END"))
            return true;
        if (!slice_starts(line, slice_of("STAT ")))
            return unexpected(link, "stats, which memcached would not", line, error);
        for (size_t i = 0; i < STAT_COUNT; i++)
            if (slice_starts(line, slice_of(names[i])))
                stats[i] = strtoll(line.data + strlen(names[i]), NULL, 10);
    }
    return false;
}

bool memcached_probe(struct link *link, struct memcached_facts *facts, struct error *error)
{
    int64_t stats[STAT_COUNT] = {[ITEM_SIZE] = 1 << 20};
    if (!link_write(link, slice_of("stats\r\nstats settings\r\n"), error) || !read_stats(link, stats, error) ||
        !read_stats(link, stats, error))
        return false;
    enum { CLOCK_AT_START = 60 }; /* of the server's own clock, by which a delayed flush is timed */
    bool flush_is_due = stats[FLUSH_TIME] >= stats[UPTIME] + CLOCK_AT_START;
    int64_t marks[] = {stats[PID], stats[TIME] - stats[UPTIME], stats[FLUSHES], flush_is_due};
    *facts = (struct memcached_facts){XXH3_64bits(marks, sizeof marks) | 1, (size_t)stats[ITEM_SIZE],
                                      stats[TIME] - time(NULL)};
    return true;
}

static int64_t expiry(uint32_t ttl, const struct memcached_facts *facts)
{
    if (ttl <= MEMCACHED_LONGEST_TTL)
        return ttl;
    int64_t at = time(NULL) + facts->clock_offset + ttl;
    return at < INT32_MAX ? at : INT32_MAX;
}

static char *put_text(char *out, const char *text)
{
    return mempcpy(out, text, strlen(text));
}

void memcached_format(struct buf *out, const struct effect *effect, const struct memcached_facts *facts)
{
    enum { MOST_FRAMING = 64 };
    char *at = buf_reserve(out, effect->key.size + effect->value.size + MOST_FRAMING);
    if (effect->op == EFFECT_SET)
        at = put_text(at, "set ");
    else
        at = put_text(at, effect->op == EFFECT_DELETE ? "delete " : "replace ");
    at = mempcpy(at, effect->key.data, effect->key.size);
    if (effect->op != EFFECT_DELETE) {
        at = put_digits(put_text(at, " 0 "), (uint64_t)expiry(effect->ttl, facts));
        at = put_digits(put_text(at, " "), effect->value.size);
        at = mempcpy(put_text(at, "\r\n"), effect->value.data, effect->value.size);
    }
    buf_commit(out, put_text(at, "\r\n"));
}

enum memcached_reply memcached_judge(struct slice line)
{
    if (slice_is(line, "STORED") || slice_is(line, "DELETED") || slice_is(line, "NOT_FOUND") ||
        slice_is(line, "NOT_STORED"))
        return MEMCACHED_DONE;
    return slice_starts(line, slice_of("SERVER_ERROR")) ? MEMCACHED_REFUSED : MEMCACHED_GARBLED;
}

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

bool memcached_list(struct link *link, bool (*visit)(void *context, struct slice key), void *context,
                    struct error *error)
{
    struct slice line;
    struct buf key = {0};
    bool going = start_listing(link, &line, error);
    while (going && !slice_is(line, "END")) {
        key.size = 0;
        if (!slice_starts(line, slice_of("key=")) ||
            !decode_url(&key, (struct slice){line.data + 4, strcspn(line.data + 4, " ")}))
            going = unexpected(link,
                               "lru_crawler metadump hash; listing keys takes memcached 1.6.10 or later, "
                               "without -X or no_lru_crawler",
                               line, error);
        else if (memcached_key_fits(buf_slice(&key)) && !visit(context, buf_slice(&key)))
            going = FAIL(error, "the listing was cancelled");
        else
            going = link_read_line(link, &line, error);
    }
    buf_free(&key);
    return going;
}

/* Answers come in the order asked: VALUE key flags size version */
static bool read_values(struct link *link, const struct slice *keys, size_t from, size_t to, memcached_found_fn *found,
                        void *context, struct error *error)
{
    for (struct slice line, value; link_read_line(link, &line, error); from++) {
        if (slice_is(line, "END"))
            return true;
        if (!slice_starts(line, slice_of("VALUE ")))
            return unexpected(link, "gets", line, error);
        struct slice key = {line.data + 6, strcspn(line.data + 6, " ")};
        while (from < to && !slice_equal(keys[from], key))
            from++;
        if (from == to)
            return FAIL(error, "%s sent a key that was not asked for", link->address->text);
        char *rest;
        strtoull(key.data + key.size, &rest, 10);
        uint32_t size = (uint32_t)strtoull(rest, &rest, 10);
        uint64_t version = strtoull(rest, NULL, 10);
        if (!link_read(link, (size_t)size + 2, &value, error))
            return false;
        found(context, from, (struct slice){value.data, size}, version);
    }
    return false;
}

bool memcached_fetch(struct link *link, const struct slice *keys, size_t count, memcached_found_fn *found,
                     void *context, struct error *error)
{
    enum { KEYS_PER_COMMAND = 100 };
    struct buf command = {0};
    bool going = true;
    for (size_t from = 0, to = 0; going && from < count; from = to) {
        command.size = 0;
        buf_add_text(&command, "gets");
        for (; to < count && to - from < KEYS_PER_COMMAND; to++) {
            buf_add_char(&command, ' ');
            buf_add_slice(&command, keys[to]);
        }
        buf_add_text(&command, "\r\n");
        going =
            link_write(link, buf_slice(&command), error) && read_values(link, keys, from, to, found, context, error);
    }
    buf_free(&command);
    return going;
}

bool memcached_delete(struct link *link, struct slice key, struct error *error)
{
    struct buf command = {0};
    struct slice line;
    memcached_format(&command, &(struct effect){.op = EFFECT_DELETE, .key = key}, NULL);
    bool answered = link_write(link, buf_slice(&command), error) && link_read_line(link, &line, error);
    buf_free(&command);
    return answered && (memcached_judge(line) == MEMCACHED_DONE || unexpected(link, "delete", line, error));
}
