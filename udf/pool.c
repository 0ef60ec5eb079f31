#include "pool.h"

#include <stdlib.h>

#include "failures.h"
#include "settings.h"

enum { DEFAULT_TIMEOUT_MS = 250 };

static struct {
    pthread_once_t once;
    /* Constant once set up */
    struct server *allowed;
    size_t allowed_count;
    char problem[FAILURE_SIZE]; /* with the settings, for which nothing is allowed */

    pthread_rwlock_t lock;
    char *list;                            /* the pool, as it was written */
    memcached_st *placement;               /* has the pool's servers and behaviours, and never connects */
    struct server *members[MAX_ENDPOINTS]; /* in the placement's order */
    uint32_t remembered[MEMCACHED_BEHAVIOR_MAX];
    atomic_uint timeout_ms;
} pool = {PTHREAD_ONCE_INIT, .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
          .timeout_ms = DEFAULT_TIMEOUT_MS};

static struct server *find_allowed(const struct endpoint *endpoint)
{
    for (size_t i = 0; i < pool.allowed_count; i++)
        if (endpoint_same(&pool.allowed[i].endpoint, endpoint))
            return &pool.allowed[i];
    return NULL;
}

static struct server *next_allowed(struct text *list, struct endpoint *endpoint)
{
    bool parsed = endpoint_next(list, endpoint);
    struct server *server = parsed ? find_allowed(endpoint) : NULL;
    if (!server)
        failure(parsed ? "server not allowed: add it to STOKER_UDF_SERVERS in mysqld's environment; or set that "
                         "in " SETTINGS_FILE "; then restart mysqld"
                       : "write servers as host:port, with commas between them");
    return server;
}

/* Under the write lock. SORT_HOSTS changes the order. */
static void adopt(memcached_st *placement)
{
    for (uint32_t i = 0; i < memcached_server_count(placement); i++) {
        const memcached_instance_st *instance = memcached_server_instance_by_position(placement, i);
        struct endpoint endpoint = {.port = memcached_server_port(instance)};
        snprintf(endpoint.host, sizeof endpoint.host, "%s", memcached_server_name(instance));
        pool.members[i] = find_allowed(&endpoint);
    }
    memcached_free(pool.placement);
    pool.placement = placement;
}

static bool add_server(memcached_st *placement, const struct endpoint *endpoint)
{
    if (memcached_server_count(placement) == MAX_ENDPOINTS)
        return failure("a pool has at most %d servers", MAX_ENDPOINTS);
    return memcached_success(endpoint->port
                                 ? memcached_server_add_with_weight(placement, endpoint->host,
                                                                    (in_port_t)endpoint->port, endpoint->weight)
                                 : memcached_server_add_unix_socket(placement, endpoint->host)) ||
           failure("libmemcached cannot add a server");
}

/* A client with the pool's way of placing keys, and no servers. */
static memcached_st *new_placement(void)
{
    static const memcached_behavior_t copied[] = {MEMCACHED_BEHAVIOR_DISTRIBUTION, MEMCACHED_BEHAVIOR_SORT_HOSTS,
                                                  MEMCACHED_BEHAVIOR_HASH, MEMCACHED_BEHAVIOR_KETAMA_HASH};
    memcached_st *placement = memcached_create(NULL);
    for (size_t i = 0; placement && pool.placement && i < sizeof copied / sizeof *copied; i++)
        memcached_behavior_set(placement, copied[i], memcached_behavior_get(pool.placement, copied[i]));
    return placement;
}

static bool set_servers(struct text list)
{
    struct endpoint endpoint;
    char *copy = strndup(list.data ? list.data : "", list.size);
    memcached_st *placement = new_placement();
    bool valid = (copy && placement) || failure("out of memory");
    do
        valid = valid && next_allowed(&list, &endpoint) && add_server(placement, &endpoint);
    while (valid && list.data);
    if (!valid) {
        memcached_free(placement);
        free(copy);
        return false;
    }
    adopt(placement);
    free(pool.list);
    pool.list = copy;
    return true;
}

static bool set_behavior(struct text name, struct text text)
{
    const struct behavior *behavior = behavior_find(name);
    uint32_t value;
    if (!behavior || !behavior_parse(behavior, text, &value))
        return false;
    pool.remembered[behavior->id] = value;
    if (behavior->role == BEHAVIOR_TIMES)
        pool.timeout_ms = value;
    if (behavior->role != BEHAVIOR_PLACES)
        return true;
    if (memcached_failed(memcached_behavior_set(pool.placement, behavior->id, value)))
        return failure("libmemcached refuses that value of %s", behavior->name);
    return set_servers(text_of(pool.list)); /* a new hash does not rebuild the ring by itself */
}

static bool allow(struct text list)
{
    size_t most = 1;
    for (size_t i = 0; i < list.size; i++)
        most += list.data[i] == ',';
    if (!(pool.allowed = calloc(most, sizeof *pool.allowed)))
        return failure("out of memory");
    for (struct endpoint endpoint; list.data;) {
        if (!endpoint_next(&list, &endpoint))
            return failure("STOKER_UDF_SERVERS takes host:port, with commas between them");
        server_init(&pool.allowed[pool.allowed_count++], &endpoint);
    }
    return true;
}

static bool set_behaviors(struct text list)
{
    while (text_trim(list).size > 0) {
        struct text value = text_cut(&list, ','), name = text_cut(&value, '=');
        if (!set_behavior(name, value))
            return false;
    }
    return true;
}

static void set_up(void)
{
    struct settings settings;
    if (!settings_load(&settings) || !allow(text_of(settings.servers)) || !set_servers(text_of(settings.servers)) ||
        !set_behaviors(text_of(settings.behaviors)))
        failures_copy_last(pool.problem);
    settings_free(&settings);
}

static bool is_usable(void)
{
    pthread_once(&pool.once, set_up);
    return !pool.problem[0] ||
           failure("the plugin's settings are wrong: %s; fix that, and restart mysqld", pool.problem);
}

struct server *pool_next_allowed(struct text *list, struct endpoint *endpoint)
{
    return is_usable() ? next_allowed(list, endpoint) : NULL;
}

bool pool_set_servers(struct text list)
{
    if (!is_usable())
        return false;
    pthread_rwlock_wrlock(&pool.lock);
    bool set = set_servers(list);
    pthread_rwlock_unlock(&pool.lock);
    return set;
}

bool pool_set_behavior(struct text name, struct text value)
{
    if (!is_usable())
        return false;
    pthread_rwlock_wrlock(&pool.lock);
    bool set = set_behavior(name, value);
    pthread_rwlock_unlock(&pool.lock);
    return set;
}

size_t pool_server_count(void)
{
    if (!is_usable())
        return 0;
    pthread_rwlock_rdlock(&pool.lock);
    size_t count = memcached_server_count(pool.placement);
    pthread_rwlock_unlock(&pool.lock);
    return count;
}

struct server *pool_place(struct text key)
{
    if (!is_usable())
        return NULL;
    pthread_rwlock_rdlock(&pool.lock);
    struct server *server = pool.members[memcached_generate_hash(pool.placement, key.data, key.size)];
    pthread_rwlock_unlock(&pool.lock);
    return server;
}

bool pool_print_behavior(struct text name, FILE *out)
{
    const struct behavior *behavior = is_usable() ? behavior_find(name) : NULL;
    if (!behavior)
        return false;
    pthread_rwlock_rdlock(&pool.lock);
    uint64_t value = behavior->role == BEHAVIOR_PLACES  ? memcached_behavior_get(pool.placement, behavior->id)
                     : behavior->role == BEHAVIOR_TIMES ? pool.timeout_ms
                                                        : pool.remembered[behavior->id];
    pthread_rwlock_unlock(&pool.lock);
    behavior_print(behavior, value, out);
    return true;
}

unsigned pool_timeout_ms(void)
{
    return pool.timeout_ms;
}
