#include "store/stats.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static void add_text(const struct stats_sink *sink, const char *name, const char *value)
{
    sink->add(sink->context, name, value);
}

static void add_number(const struct stats_sink *sink, const char *name, uint64_t value)
{
    char text[MAX_DIGITS + 1];
    *put_digits(text, value) = '\0';
    add_text(sink, name, text);
}

static void add_seconds(const struct stats_sink *sink, const char *name, struct timeval value)
{
    char text[2 * MAX_DIGITS + 2];
    snprintf(text, sizeof text, "%ld.%06ld", (long)value.tv_sec, (long)value.tv_usec);
    add_text(sink, name, text);
}

static void add_process(const struct stats_sink *sink, const struct service *service)
{
    const struct service_group *group = service->group;
    uint32_t now = store_now(service->store);
    unsigned connections = service_group_connections(group);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    add_number(sink, "pid", (uint64_t)getpid());
    add_number(sink, "uptime", now - group->started);
    add_number(sink, "time", now);
    add_text(sink, "version", MEMCACHED_VERSION);
    add_number(sink, "pointer_size", 8 * sizeof(void *));
    add_seconds(sink, "rusage_user", usage.ru_utime);
    add_seconds(sink, "rusage_system", usage.ru_stime);
    add_number(sink, "threads", group->count);
    add_number(sink, "max_connections", group->max_connections);
    add_number(sink, "curr_connections", connections);
    add_number(sink, "accepting_conns", connections < group->max_connections);
}

static void add_counters(const struct stats_sink *sink, const struct service_group *group)
{
    struct service_counters total = {0};
    for (unsigned i = 0; i < group->count; i++) {
#define SUM(name) total.name += group->members[i]->counters.name;
        SERVICE_COUNTERS(SUM)
#undef SUM
    }
#define ADD(name) add_number(sink, #name, total.name);
    SERVICE_COUNTERS(ADD)
#undef ADD
}

static void add_store(const struct stats_sink *sink, struct store *store)
{
    struct store_totals totals = store_totals(store);
    /* A delayed flush counts when it happens, since that is when a watcher must refill the store. */
    add_number(sink, "cmd_flush", store_flushes(store));
    add_number(sink, "limit_maxbytes", totals.memory);
    add_number(sink, "bytes", totals.bytes);
    add_number(sink, "curr_items", totals.items);
    add_number(sink, "total_items", totals.writes);
    add_number(sink, "evictions", totals.evictions);
}

static void add_settings(const struct stats_sink *sink, const struct service *service)
{
    add_number(sink, "maxbytes", store_totals(service->store).memory);
    add_number(sink, "maxconns", service->group->max_connections);
    add_number(sink, "tcpport", service->group->port);
    add_number(sink, "udpport", 0);
    add_number(sink, "num_threads", service->group->count);
    add_number(sink, "item_size_max", STORE_MAX_VALUE);
    add_text(sink, "evictions", "on");
    add_text(sink, "cas_enabled", "yes");
    add_text(sink, "flush_enabled", "yes");
    add_text(sink, "dump_enabled", "yes");
    add_text(sink, "lru_crawler", "yes");
    add_text(sink, "auth_enabled_sasl", "no");
    add_text(sink, "binding_protocol", "auto-negotiate");
}

/* Tools that list keys learn from this and the next which classes to dump. */
static void add_items(const struct stats_sink *sink, struct store_totals totals)
{
    if (totals.items == 0)
        return;
    add_number(sink, "items:1:number", totals.items);
    add_number(sink, "items:1:mem_requested", totals.bytes);
    add_number(sink, "items:1:evicted", totals.evictions);
}

static void add_slabs(const struct stats_sink *sink, struct store_totals totals)
{
    if (totals.items > 0) {
        add_number(sink, "1:chunk_size", totals.bytes / totals.items);
        add_number(sink, "1:used_chunks", totals.items);
    }
    add_number(sink, "active_slabs", totals.items > 0);
    add_number(sink, "total_malloced", totals.bytes);
}

bool stats_list(const struct service *service, struct slice topic, const struct stats_sink *sink)
{
    if (topic.size == 0) {
        add_process(sink, service);
        add_counters(sink, service->group);
        add_store(sink, service->store);
    } else if (slice_is(topic, "settings")) {
        add_settings(sink, service);
    } else if (slice_is(topic, "items")) {
        add_items(sink, store_totals(service->store));
    } else if (slice_is(topic, "slabs")) {
        add_slabs(sink, store_totals(service->store));
    } else if (slice_is(topic, "sizes") || slice_is(topic, "sizes_enable") || slice_is(topic, "sizes_disable")) {
        add_text(sink, "sizes_status", "disabled");
    } else {
        return slice_is(topic, "conns") || slice_is(topic, "extstore"); /* monitors ask; there is nothing to list */
    }
    return true;
}

void stats_reset(struct service *service)
{
    for (unsigned i = 0; i < service->group->count; i++) {
#define ZERO(name) service->group->members[i]->counters.name = 0;
        SERVICE_COUNTERS(ZERO)
#undef ZERO
    }
}
