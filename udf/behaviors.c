#include "behaviors.h"

#include "failures.h"

#define BEHAVIOR_PREFIX "MEMCACHED_BEHAVIOR_"

enum { SHORTEST_TIMEOUT_MS = 10, LONGEST_TIMEOUT_MS = 5000 };

static const struct behavior BEHAVIORS[] = {
    {"DISTRIBUTION", MEMCACHED_BEHAVIOR_DISTRIBUTION, BEHAVIOR_PLACES},
    {"HASH", MEMCACHED_BEHAVIOR_HASH, BEHAVIOR_PLACES},
    {"KETAMA", MEMCACHED_BEHAVIOR_KETAMA, BEHAVIOR_PLACES},
    {"KETAMA_HASH", MEMCACHED_BEHAVIOR_KETAMA_HASH, BEHAVIOR_PLACES},
    {"KETAMA_WEIGHTED", MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, BEHAVIOR_PLACES},
    {"SORT_HOSTS", MEMCACHED_BEHAVIOR_SORT_HOSTS, BEHAVIOR_PLACES},
    {"CONNECT_TIMEOUT", MEMCACHED_BEHAVIOR_CONNECT_TIMEOUT, BEHAVIOR_TIMES},
    {"POLL_TIMEOUT", MEMCACHED_BEHAVIOR_POLL_TIMEOUT, BEHAVIOR_TIMES},
    {"BINARY_PROTOCOL", MEMCACHED_BEHAVIOR_BINARY_PROTOCOL, BEHAVIOR_IDLE},
    {"BUFFER_REQUESTS", MEMCACHED_BEHAVIOR_BUFFER_REQUESTS, BEHAVIOR_IDLE},
    {"CACHE_LOOKUPS", MEMCACHED_BEHAVIOR_CACHE_LOOKUPS, BEHAVIOR_IDLE},
    {"CORK", MEMCACHED_BEHAVIOR_CORK, BEHAVIOR_IDLE},
    {"DEAD_TIMEOUT", MEMCACHED_BEHAVIOR_DEAD_TIMEOUT, BEHAVIOR_IDLE},
    {"HASH_WITH_PREFIX_KEY", MEMCACHED_BEHAVIOR_HASH_WITH_PREFIX_KEY, BEHAVIOR_IDLE},
    {"IO_BYTES_WATERMARK", MEMCACHED_BEHAVIOR_IO_BYTES_WATERMARK, BEHAVIOR_IDLE},
    {"IO_KEY_PREFETCH", MEMCACHED_BEHAVIOR_IO_KEY_PREFETCH, BEHAVIOR_IDLE},
    {"IO_MSG_WATERMARK", MEMCACHED_BEHAVIOR_IO_MSG_WATERMARK, BEHAVIOR_IDLE},
    {"NO_BLOCK", MEMCACHED_BEHAVIOR_NO_BLOCK, BEHAVIOR_IDLE},
    {"NOREPLY", MEMCACHED_BEHAVIOR_NOREPLY, BEHAVIOR_IDLE},
    {"RANDOMIZE_REPLICA_READ", MEMCACHED_BEHAVIOR_RANDOMIZE_REPLICA_READ, BEHAVIOR_IDLE},
    {"RCV_TIMEOUT", MEMCACHED_BEHAVIOR_RCV_TIMEOUT, BEHAVIOR_IDLE},
    {"RETRY_TIMEOUT", MEMCACHED_BEHAVIOR_RETRY_TIMEOUT, BEHAVIOR_IDLE},
    {"SERVER_FAILURE_LIMIT", MEMCACHED_BEHAVIOR_SERVER_FAILURE_LIMIT, BEHAVIOR_IDLE},
    {"SND_TIMEOUT", MEMCACHED_BEHAVIOR_SND_TIMEOUT, BEHAVIOR_IDLE},
    {"SOCKET_RECV_SIZE", MEMCACHED_BEHAVIOR_SOCKET_RECV_SIZE, BEHAVIOR_IDLE},
    {"SOCKET_SEND_SIZE", MEMCACHED_BEHAVIOR_SOCKET_SEND_SIZE, BEHAVIOR_IDLE},
    {"SUPPORT_CAS", MEMCACHED_BEHAVIOR_SUPPORT_CAS, BEHAVIOR_IDLE},
    {"TCP_KEEPALIVE", MEMCACHED_BEHAVIOR_TCP_KEEPALIVE, BEHAVIOR_IDLE},
    {"TCP_KEEPIDLE", MEMCACHED_BEHAVIOR_TCP_KEEPIDLE, BEHAVIOR_IDLE},
    {"TCP_NODELAY", MEMCACHED_BEHAVIOR_TCP_NODELAY, BEHAVIOR_IDLE},
    {"USE_UDP", MEMCACHED_BEHAVIOR_USE_UDP, BEHAVIOR_IDLE},
    {"VERIFY_KEY", MEMCACHED_BEHAVIOR_VERIFY_KEY, BEHAVIOR_IDLE},
    {"AUTO_EJECT_HOSTS", MEMCACHED_BEHAVIOR_AUTO_EJECT_HOSTS, BEHAVIOR_REFUSED},
    {"NUMBER_OF_REPLICAS", MEMCACHED_BEHAVIOR_NUMBER_OF_REPLICAS, BEHAVIOR_REFUSED},
    {"REMOVE_FAILED_SERVERS", MEMCACHED_BEHAVIOR_REMOVE_FAILED_SERVERS, BEHAVIOR_REFUSED},
    {0},
};

/* The names of a behaviour's values, by number. Those left out place keys at random, or need more than a name. */
struct choices {
    const char *prefix;
    const char *names[MEMCACHED_HASH_MAX];
};

static const struct choices HASHES = {
    "MEMCACHED_HASH_",
    {"DEFAULT", "MD5", "CRC", "FNV1_64", "FNV1A_64", "FNV1_32", "FNV1A_32", "HSIEH", "MURMUR", "JENKINS", "MURMUR3"}};
static const struct choices DISTRIBUTIONS = {
    "MEMCACHED_DISTRIBUTION_",
    {"MODULA", "CONSISTENT", "CONSISTENT_KETAMA", NULL, "CONSISTENT_KETAMA_SPY", "CONSISTENT_WEIGHTED"}};

static const struct choices *choices_of(memcached_behavior_t id)
{
    if (id == MEMCACHED_BEHAVIOR_HASH || id == MEMCACHED_BEHAVIOR_KETAMA_HASH)
        return &HASHES;
    return id == MEMCACHED_BEHAVIOR_DISTRIBUTION ? &DISTRIBUTIONS : NULL;
}

/* A build of libmemcached may lack some hashes. */
static bool is_choice(const struct choices *choices, uint64_t value)
{
    return value < MEMCACHED_HASH_MAX && choices->names[value] &&
           (choices != &HASHES || libhashkit_has_algorithm((hashkit_hash_algorithm_t)value));
}

static bool is_named(struct text text, const char *prefix, const char *name)
{
    size_t size = strlen(prefix);
    if (text.size > size && strncasecmp(text.data, prefix, size) == 0)
        text = (struct text){text.data + size, text.size - size};
    return text_is_nocase(text, name);
}

const struct behavior *behavior_find(struct text name)
{
    for (const struct behavior *behavior = BEHAVIORS; behavior->name; behavior++)
        if (is_named(text_trim(name), BEHAVIOR_PREFIX, behavior->name))
            return behavior;
    failure("there is no such behavior: see memc_list_behaviors()");
    return NULL;
}

static bool parse_choice(const struct choices *choices, struct text text, uint32_t *value)
{
    if (text_to_number(text, value))
        return is_choice(choices, *value);
    for (*value = 0; *value < MEMCACHED_HASH_MAX; ++*value)
        if (is_choice(choices, *value) && is_named(text, choices->prefix, choices->names[*value]))
            return true;
    return false;
}

bool behavior_parse(const struct behavior *behavior, struct text text, uint32_t *value)
{
    const struct choices *choices = choices_of(behavior->id);
    text = text_trim(text);
    if (choices)
        return parse_choice(choices, text, value) || failure("%s takes one of memc_list_%s_types()", behavior->name,
                                                             choices == &HASHES ? "hash" : "distribution");
    if (!text_to_number(text, value))
        return failure("%s takes a number", behavior->name);
    if (behavior->role == BEHAVIOR_TIMES && (*value < SHORTEST_TIMEOUT_MS || *value > LONGEST_TIMEOUT_MS))
        return failure("%s takes %d to %d milliseconds", behavior->name, SHORTEST_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
    return behavior->role != BEHAVIOR_REFUSED || *value == 0 ||
           failure("%s can only be 0, as each key stays on its one server", behavior->name);
}

void behavior_print(const struct behavior *behavior, uint64_t value, FILE *out)
{
    const struct choices *choices = choices_of(behavior->id);
    if (choices && is_choice(choices, value))
        fprintf(out, "%s%s", choices->prefix, choices->names[value]);
    else
        fprintf(out, "%llu", (unsigned long long)value);
}

void behaviors_list(FILE *out)
{
    for (const struct behavior *behavior = BEHAVIORS; behavior->name; behavior++)
        fprintf(out, BEHAVIOR_PREFIX "%s\n", behavior->name);
}

void behaviors_list_values(memcached_behavior_t id, FILE *out)
{
    const struct choices *choices = choices_of(id);
    for (unsigned value = 0; value < MEMCACHED_HASH_MAX; value++)
        if (is_choice(choices, value))
            fprintf(out, "%s%s\n", choices->prefix, choices->names[value]);
}
