#include "cache/redis/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "cache/redis/resp.h"
#include "config/secret.h"

static bool log_in(struct link *link, const char *user, const struct secret *secret, struct error *error)
{
    if (!secret_is_given(secret))
        return true;
    struct resp reply;
    struct buf text = {0};
    bool read = secret_read(secret, &text, error);
    const char *password = buf_text(&text);
    bool accepted =
        read && resp_ask(link, (const char *[]){"AUTH", user ? user : password, user ? password : NULL, NULL}, '+',
                         &reply, error);
    buf_free(&text);
    return accepted;
}

static bool ask_sentinel(struct link *link, struct address *master, struct error *error)
{
    const struct cache_config *config = link->setup->config;
    struct resp reply;
    struct buf text = {0};
    if (!log_in(link, config->sentinel_user, &config->sentinel_password, error) ||
        !resp_ask(link, (const char *[]){"SENTINEL", "get-master-addr-by-name", config->sentinel, NULL}, '*', &reply,
                  error))
        return false;
    if (reply.number != 2)
        return FAIL(error, "the sentinel %s knows no master named \"%s\"", link->address.text, config->sentinel);
    bool read = resp_expect(link, '$', "SENTINEL", &reply, error);
    if (read)
        buf_printf(&text, "[%.*s]:", SLICE_ARGS(reply.text));
    if ((read = read && resp_expect(link, '$', "SENTINEL", &reply, error)))
        buf_add_slice(&text, reply.text);
    read = read &&
           (address_parse(master, buf_text(&text), 0, error) || FAIL(error, "%s names no address", link->address.text));
    buf_free(&text);
    return read;
}

static bool find_master(const struct cache_setup *setup, struct address *master, struct error *error)
{
    bool found = false;
    for (size_t i = 0; !found && i < setup->config->servers.count; i++) {
        struct link link;
        found = link_open(&link, setup, &setup->config->servers.at[i], error) && ask_sentinel(&link, master, error);
        link_close(&link);
    }
    return found;
}

bool redis_connect(struct link *link, const struct cache_setup *setup, const struct address *address,
                   struct error *error)
{
    const struct cache_config *config = setup->config;
    struct address master;
    struct resp reply;
    char db[24];
    snprintf(db, sizeof db, "%lld", (long long)config->db);
    return (!config->sentinel || find_master(setup, &master, error)) &&
           link_open(link, setup, config->sentinel ? &master : address, error) &&
           log_in(link, config->user, &config->password, error) &&
           (config->db == 0 || resp_ask(link, (const char *[]){"SELECT", db, NULL}, '+', &reply, error));
}

bool redis_ping(struct link *link, struct error *error)
{
    struct resp reply = {0};
    if (resp_ask(link, (const char *[]){"PING", NULL}, '+', &reply, error))
        return true;
    if (reply.type == '-' && slice_starts(reply.text, slice_of("NOAUTH")))
        return FAIL(error, "%s wants a login: give the cache a password", link->address.text);
    return link->hung_up ? WRAP(error, "perhaps for want of tls = true") : false;
}

/* The text after "NAME:" in the answer to INFO, up to a comma or the end of the line. */
static struct slice field_of(struct buf *info, const char *name)
{
    char heading[64];
    snprintf(heading, sizeof heading, "\n%s:", name);
    const char *found = strstr(buf_text(info), heading), *text = found ? found + strlen(heading) : "";
    return (struct slice){text, strcspn(text, ",\r")};
}

static bool read_info(struct link *link, struct buf *info, struct error *error)
{
    static const char *const sections[] = {"default", "commandstats"};
    struct resp reply;
    for (size_t i = 0; i < COUNT(sections); i++) {
        if (!resp_ask(link, (const char *[]){"INFO", sections[i], NULL}, '$', &reply, error))
            return link->hung_up ? false : WRAP(error, "stoker needs INFO, or else proxy = true");
        buf_add_slice(info, reply.text);
    }
    return true;
}

static bool judge_info(const struct link *link, struct buf *info, struct error *error)
{
    const struct cache_config *config = link->setup->config;
    const char *address = link->address.text;
    if (slice_is(field_of(info, "redis_mode"), "sentinel") || slice_is(field_of(info, "server_mode"), "sentinel"))
        return FAIL(error, "%s is a sentinel: set sentinel to the master's name", address);
    if (slice_is(field_of(info, "cluster_enabled"), "1") && !config->cluster)
        return FAIL(error, "%s is part of a cluster: set cluster = true", address);
    if (slice_is(field_of(info, "role"), "slave"))
        return FAIL(error, "%s is a replica%s", address,
                    config->cluster || config->sentinel ? "" : ": name its master");
    return !slice_is(field_of(info, "loading"), "1") || FAIL(error, "%s is loading its data", address);
}

/* A master that has been replaced can go on taking writes for a while. If no sentinel answers, none has promoted. */
static bool is_still_master(const struct link *link, struct error *error)
{
    struct address master;
    struct error ignored;
    return !link->setup->config->sentinel || !find_master(link->setup, &master, &ignored) ||
           strcmp(master.text, link->address.text) == 0 || FAIL(error, "the master is now %s", master.text);
}

static bool is_full(struct buf *info)
{
    uint64_t limit = strtoull(field_of(info, "maxmemory").data, NULL, 10);
    uint64_t uncounted = strtoull(field_of(info, "mem_not_counted_for_evict").data, NULL, 10);
    return limit > 0 && strtoull(field_of(info, "used_memory").data, NULL, 10) > limit + uncounted;
}

/* The replication id changes if the server has been a replica meanwhile. */
bool redis_probe(struct link *link, struct facts *facts, struct error *error)
{
    static const char *const marks[] = {"run_id", "master_replid", "cmdstat_flushall", "cmdstat_flushdb",
                                        "cmdstat_swapdb"};
    struct buf info = {0};
    bool probed = read_info(link, &info, error) && judge_info(link, &info, error) && is_still_master(link, error);
    *facts = (struct facts){.max_item = SIZE_MAX, .is_full = is_full(&info)};
    for (size_t i = 0; i < COUNT(marks); i++) {
        struct slice mark = field_of(&info, marks[i]);
        facts->life = XXH3_64bits_withSeed(mark.data, mark.size, facts->life) | 1;
    }
    buf_free(&info);
    return probed;
}
