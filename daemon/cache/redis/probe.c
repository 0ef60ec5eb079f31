#include "cache/redis/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "cache/redis/resp.h"
#include "cache/redis/session.h"

/* The text after "NAME:" in the answer to INFO, up to a comma or the end of the line. */
static struct slice field_of(struct buf *report, const char *name)
{
    char heading[64];
    snprintf(heading, sizeof heading, "\n%s:", name);
    const char *found = strstr(buf_text(report), heading), *text = found ? found + strlen(heading) : "";
    return (struct slice){text, strcspn(text, ",\r")};
}

static uint64_t hash_of(struct slice text)
{
    return text.size > 0 ? XXH3_64bits(text.data, text.size) | 1 : 0;
}

/* The number in a field such as "cmdstat_flushdb:calls=2" or "db0:keys=7"; 0 if there is no such field. */
static uint64_t count_of(struct buf *report, const char *name)
{
    struct slice field = field_of(report, name);
    const char *equals = memchr(field.data, '=', field.size);
    return equals ? strtoull(equals + 1, NULL, 10) : 0;
}

/* The usual sections are asked for with a bare INFO, as Dragonfly knows no section named "default". */
static bool read_info(struct link *link, struct buf *report, struct error *error)
{
    static const char *const sections[] = {NULL, "commandstats"};
    struct resp reply;
    for (size_t i = 0; i < COUNT(sections); i++) {
        if (!resp_ask(link, (const char *[]){"INFO", sections[i], NULL}, '$', &reply, error))
            return link->hung_up ? false : WRAP(error, "stoker needs INFO, or else proxy = true");
        buf_add_slice(report, reply.text);
    }
    return true;
}

static bool judge_info(const struct link *link, struct buf *report, struct error *error)
{
    const struct cache_config *config = link->setup->config;
    const char *address = link->address.text;
    if (slice_is(field_of(report, "redis_mode"), "sentinel") || slice_is(field_of(report, "server_mode"), "sentinel"))
        return FAIL(error, "%s is a sentinel: set sentinel to the master's name", address);
    if (slice_is(field_of(report, "cluster_enabled"), "1") && !config->cluster)
        return FAIL(error, "%s is part of a cluster: set cluster = true", address);
    if (slice_is(field_of(report, "role"), "slave") || slice_is(field_of(report, "role"), "replica"))
        return FAIL(error, "%s is a replica%s", address,
                    config->cluster || config->sentinel ? "" : ": name its master");
    if (field_of(report, "run_id").size == 0 && field_of(report, "master_replid").size == 0)
        return FAIL(error,
                    "%s has no run_id or master_replid in its INFO, so stoker could not see it restart with older "
                    "values; if it is a proxy, or never keeps keys through a restart, set proxy = true",
                    address);
    return !slice_is(field_of(report, "loading"), "1") || FAIL(error, "%s is loading its data", address);
}

static bool is_full(struct buf *report)
{
    uint64_t limit = strtoull(field_of(report, "maxmemory").data, NULL, 10);
    uint64_t uncounted = strtoull(field_of(report, "mem_not_counted_for_evict").data, NULL, 10);
    return limit > 0 && strtoull(field_of(report, "used_memory").data, NULL, 10) > limit + uncounted;
}

/* Checkpoints hold this digest, so its fields and their order must stay. */
static uint64_t digest_of(struct buf *report)
{
    static const char *const names[] = {"run_id", "master_replid", "cmdstat_flushall", "cmdstat_flushdb",
                                        "cmdstat_swapdb"};
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT(names); i++) {
        struct slice field = field_of(report, names[i]);
        digest = XXH3_64bits_withSeed(field.data, field.size, digest) | 1;
    }
    return digest;
}

/* Dragonfly has no run_id. Its replication id lasts as long as the process, even through a time as a replica. */
static void read_signs(struct buf *report, uint64_t *signs)
{
    uint64_t run = hash_of(field_of(report, "run_id")), replication = hash_of(field_of(report, "master_replid"));
    struct slice former = field_of(report, "master_replid2");
    signs[SIGN_ROLE_CHANGES] = count_of(report, "cmdstat_replicaof") + count_of(report, "cmdstat_slaveof");
    signs[SIGN_INCARNATION] = run ? run : replication;
    signs[SIGN_HISTORY] = run && replication ? replication : signs[SIGN_ROLE_CHANGES];
    signs[SIGN_PROMOTED_FROM] = strspn(former.data, "0") < former.size ? hash_of(former) : 0;
    signs[SIGN_FLUSHES] = count_of(report, "cmdstat_flushall") + count_of(report, "cmdstat_flushdb") +
                          hash_of(field_of(report, "cmdstat_config|resetstat")); /* a reset could hide a flush */
    signs[SIGN_SWAPS] = count_of(report, "cmdstat_swapdb");
}

/* Each database that has keys has a line such as "db3:keys=7,expires=0". */
static void read_sizes(struct buf *report, int64_t db, struct identity *identity)
{
    char name[24], *end;
    snprintf(name, sizeof name, "db%lld", (long long)db);
    identity->keys = count_of(report, name);
    for (const char *line = buf_text(report); (line = strstr(line, "\ndb")); line++) {
        if (strtoll(line + strlen("\ndb"), &end, 10) == db || strncmp(end, ":keys=", strlen(":keys=")) != 0)
            continue;
        uint64_t keys = strtoull(end + strlen(":keys="), NULL, 10);
        identity->has_twin = identity->has_twin || (keys >= identity->keys / 2 && keys / 2 <= identity->keys);
    }
}

static bool read_sample(struct link *link, struct identity *identity, struct error *error)
{
    struct resp page, name;
    if (!resp_ask(link, (const char *[]){"SCAN", "0", "COUNT", "24", NULL}, '*', &page, error) ||
        !resp_expect(link, '$', "SCAN", &page, error) || !resp_expect(link, '*', "SCAN", &page, error))
        return false;
    for (int64_t i = 0; i < page.number; i++) {
        if (!resp_expect(link, '$', "SCAN", &name, error))
            return false;
        if (identity->sample_count < IDENTITY_SAMPLE_SIZE)
            identity->sample[identity->sample_count++] = hash_of(name.text);
    }
    return true;
}

bool redis_probe(struct link *link, struct server_info *info, struct error *error)
{
    struct buf report = {0};
    struct identity *identity = &info->identity;
    bool probed =
        read_info(link, &report, error) && judge_info(link, &report, error) && redis_is_still_master(link, error);
    *info =
        (struct server_info){.identity.digest = digest_of(&report), .max_item = SIZE_MAX, .is_full = is_full(&report)};
    identity->commands = strtoull(field_of(&report, "total_commands_processed").data, NULL, 10);
    read_signs(&report, identity->signs);
    read_sizes(&report, link->setup->config->db, identity);
    buf_free(&report);
    return probed && read_sample(link, identity, error);
}

/* The key is only a likely one, so it says nothing if the user may not access it, or if another node has it. */
static bool forbids_command(struct slice answer)
{
    return slice_starts(answer, slice_of("ERR unknown command")) ||
           (slice_starts(answer, slice_of("NOPERM")) && !memmem(answer.data, answer.size, " to access ", 11));
}

bool redis_try_scripts(struct link *link, struct slice key, struct error *refusal, struct error *error)
{
    static const char *const commands[][4] = {{"EVAL", "return 1", "1"}, {"EXISTS"}};
    bool asked = true;
    for (size_t i = 0; asked && !refusal->text[0] && i < COUNT(commands); i++) {
        struct buf out = {0};
        struct resp reply;
        size_t count = 0;
        while (commands[i][count])
            count++;
        resp_begin(&out, count + 1);
        for (size_t j = 0; j < count; j++)
            resp_word(&out, slice_of(commands[i][j]));
        resp_key(&out, link->setup->config->prefix, key);
        asked = link_write(link, buf_slice(&out), error) && resp_read(link, &reply, error);
        if (asked && reply.type == '-' && forbids_command(reply.text))
            link_unexpected(link, commands[i][0], reply_gist(reply.text), refusal);
        buf_free(&out);
    }
    return asked;
}
