#include "cache/memcached/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <xxhash.h>

#include "memcached_key.h"

#define VERSION(major, minor, patch) ((major)*1000000 + (minor)*1000 + (patch))

/* Appends the lines of one answer, each after a line feed. */
static bool read_stats(struct link *link, struct buf *stats, struct error *error)
{
    enum { MAX_SIZE = 1 << 20 };
    for (struct slice line; link_read_line(link, &line, error);) {
        if (slice_is(line, "END"))
            return true;
        if (!slice_starts(line, slice_of("STAT ")) || stats->size > MAX_SIZE)
            return link_unexpected(link, "stats; if it is a proxy, set proxy = true", line, error);
        buf_printf(stats, "\n%s", line.data + strlen("STAT "));
    }
    return false;
}

/* Empty if the server has no such statistic. */
static struct slice text_of(struct buf *stats, const char *name)
{
    char heading[64];
    int size = snprintf(heading, sizeof heading, "\n%s ", name);
    const char *line = strstr(buf_text(stats), heading);
    return line ? (struct slice){line + size, strcspn(line + size, "\n")} : slice_of("");
}

static int64_t number_of(struct buf *stats, const char *name)
{
    struct slice text = text_of(stats, name);
    return text.size > 0 ? (int64_t)(strtoull(text.data, NULL, 10) % ((uint64_t)1 << 60)) : 0;
}

static int64_t version_of(struct buf *stats)
{
    char *rest = (char *)text_of(stats, "version").data;
    int64_t version = 0;
    for (int part = 0; part < 3; part++)
        version = version * 1000 + (int64_t)(strtoul(rest + (*rest == '.'), &rest, 10) % 1000);
    return version;
}

/* Checkpoints hold the digest, so its numbers and their order must stay. A server run with -F counts the flushes that
 * it refuses. */
struct identity memcached_identity(struct buf *stats)
{
    enum { CLOCK_AT_START = 60 }; /* of the server's own clock, by which a flush is timed */
    int64_t uptime = number_of(stats, "uptime"), flush_time = number_of(stats, "oldest");
    int64_t flushes = number_of(stats, "cmd_flush");
    bool is_pending = flush_time >= uptime + CLOCK_AT_START;
    int64_t numbers[] = {number_of(stats, "pid"), number_of(stats, "time") - uptime, flushes, is_pending};
    struct identity identity = {XXH3_64bits(numbers, sizeof numbers) | 1, .flush_is_pending = is_pending};
    identity.signs[SIGN_INCARNATION] = XXH3_64bits(numbers, 2 * sizeof *numbers) | 1;
    identity.signs[SIGN_FLUSHES] = slice_is(text_of(stats, "flush_enabled"), "no") ? 0 : (uint64_t)flushes;
    identity.signs[SIGN_FLUSHED_AT] = is_pending ? 0 : (uint64_t)flush_time;
    return identity;
}

int64_t memcached_clock_offset(struct buf *stats)
{
    return number_of(stats, "time") - time(NULL);
}

int64_t memcached_expiry(uint32_t ttl, const struct server_info *info)
{
    if (ttl <= MEMCACHED_LONGEST_TTL)
        return ttl;
    int64_t at = time(NULL) + info->clock_offset + ttl;
    return at < INT32_MAX ? at : INT32_MAX;
}

static const char *why_unlistable(struct buf *stats)
{
    if (version_of(stats) < VERSION(1, 6, 9))
        return "is older than memcached 1.6.9";
    if (slice_is(text_of(stats, "dump_enabled"), "no"))
        return "runs with -X";
    return slice_is(text_of(stats, "lru_crawler"), "no") ? "runs without its LRU crawler" : NULL;
}

/* memcached's built-in proxy answers `stats` itself, and so tells of a cache that holds none of the keys. */
static bool judge_stats(const struct link *link, struct buf *stats, struct server_info *info, struct error *error)
{
    enum { MAX_OVERHEAD = 512, USUAL_MAX_ITEM = 1 << 20 }; /* of a key and its header */
    if (slice_is(text_of(stats, "proxy_enabled"), "yes")) {
        *info = PROXY_INFO;
        return true;
    }
    if (text_of(stats, "pid").size == 0 || text_of(stats, "time").size == 0 || text_of(stats, "uptime").size == 0)
        return FAIL(error,
                    "%s has no pid, time or uptime in its stats, so stoker could not see it restart; if it is a "
                    "proxy, set proxy = true",
                    link->address.text);
    int64_t max_item = number_of(stats, "item_size_max"), chunk_size = number_of(stats, "slab_chunk_max");
    *info = (struct server_info){memcached_identity(stats), (size_t)(max_item ? max_item : USUAL_MAX_ITEM),
                                 .clock_offset = memcached_clock_offset(stats), .unlistable = why_unlistable(stats)};
    info->speaks_binary = slice_is(text_of(stats, "binding_protocol"), "auto-negotiate");
    if (version_of(stats) >= VERSION(1, 6, 10) && chunk_size > MAX_OVERHEAD) /* the meta commands' final syntax */
        info->max_quiet = (size_t)(chunk_size - MAX_OVERHEAD);
    return true;
}

bool memcached_probe(struct link *link, struct server_info *info, struct error *error)
{
    struct buf stats = {0};
    bool probed = link_write(link, slice_of("stats\r\nstats settings\r\n"), error) && read_stats(link, &stats, error) &&
                  read_stats(link, &stats, error) && judge_stats(link, &stats, info, error);
    buf_free(&stats);
    return probed;
}
