#include "cache/memcached/ring.h"

#include <math.h>
#include <netdb.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/checksum.h"
#include "base/cursor.h"
#include "base/search.h"

enum { POINTS_PER_SERVER = 160, NAME_SIZE = 640 };

static unsigned total_weight(const struct cache_config *config)
{
    unsigned total = 0;
    for (size_t i = 0; i < config->servers.count; i++)
        total += config->weights[i];
    return total;
}

/* Of the server's name, a separator and a number. */
static struct cursor digest_of(enum checksum_kind kind, const char *name, char separator, size_t number, char *digest)
{
    char text[NAME_SIZE + 24];
    snprintf(text, sizeof text, "%s%c%zu", name, separator, number);
    return cursor_over(checksum_of(kind, slice_of(text), digest));
}

static int compare_points(const void *a, const void *b)
{
    uint32_t x = ((const struct ring_point *)a)->hash, y = ((const struct ring_point *)b)->hash;
    return (x > y) - (x < y);
}

void ring_of_dalli(struct ring *ring, const struct cache_config *config)
{
    char digest[MAX_CHECKSUM_SIZE];
    for (uint32_t server = 0; server < config->servers.count; server++) {
        size_t count = config->servers.count * POINTS_PER_SERVER * config->weights[server] / total_weight(config);
        for (size_t i = 0; i < count; i++) {
            struct cursor in = digest_of(CHECKSUM_SHA1, config->servers.at[server].text, ':', i, digest);
            *APPEND(ring->points, ring->count) = (struct ring_point){(uint32_t)cursor_be(&in, 4), server};
        }
    }
    qsort(ring->points, ring->count, sizeof *ring->points, compare_points);
}

/* As Java prints an InetSocketAddress, less a leading slash: name/address:port. */
static bool java_name(const struct address *address, char *name, struct error *error)
{
    char numeric[NI_MAXHOST];
    struct addrinfo *found;
    int status = getaddrinfo(address->host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
    if (status != 0)
        return REFUSE(error, "spymemcached places keys by a server's IPv4 address, and %s has none: %s", address->host,
                      gai_strerror(status));
    getnameinfo(found->ai_addr, found->ai_addrlen, numeric, sizeof numeric, NULL, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
    bool is_numeric = strcmp(numeric, address->host) == 0;
    snprintf(name, NAME_SIZE, "%s%s%.64s:%u", is_numeric ? "" : address->host, is_numeric ? "" : "/", numeric,
             address->port);
    return true;
}

bool ring_of_spymemcached(struct ring *ring, const struct cache_config *config, struct error *error)
{
    enum { POINTS_PER_DIGEST = 4, DIGESTS_PER_SERVER = POINTS_PER_SERVER / POINTS_PER_DIGEST };
    char digest[MAX_CHECKSUM_SIZE];
    char name[NAME_SIZE];
    for (uint32_t server = 0; server < config->servers.count; server++) {
        if (!java_name(&config->servers.at[server], name, error))
            return false;
        float share = (float)config->weights[server] / (float)total_weight(config); /* with the client's rounding */
        size_t count =
            total_weight(config) == config->servers.count
                ? DIGESTS_PER_SERVER
                : (size_t)floorf(share * POINTS_PER_SERVER / POINTS_PER_DIGEST * (float)config->servers.count);
        for (size_t i = 0; i < count; i++)
            for (struct cursor in = digest_of(CHECKSUM_MD5, name, '-', i, digest); cursor_left(&in) > 0;)
                *APPEND(ring->points, ring->count) = (struct ring_point){(uint32_t)cursor_le(&in, 4), server};
    }
    if (ring->count > 0)
        qsort(ring->points, ring->count, sizeof *ring->points, compare_points);
    return true;
}

size_t ring_at_or_after(const struct ring *ring, uint32_t hash)
{
    struct ring_point key = {.hash = hash};
    return ring->points[lower_bound(&key, ring->points, ring->count, sizeof key, compare_points) % ring->count].server;
}

size_t ring_at_or_before(const struct ring *ring, uint32_t hash)
{
    struct ring_point next = {.hash = hash + 1}; /* at the wrap it is 0, which gives the last point too */
    size_t after = lower_bound(&next, ring->points, ring->count, sizeof next, compare_points);
    return ring->points[(after + ring->count - 1) % ring->count].server;
}
