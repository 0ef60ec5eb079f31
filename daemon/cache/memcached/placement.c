#include "cache/memcached/placement.h"

#include <libdeflate.h>
#include <libmemcached/memcached.h>
#include <stdio.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "cache/memcached/keys.h"
#include "cache/memcached/ring.h"

struct placement {
    const struct cache_config *config;
    memcached_st *library; /* which never connects */
    struct ring ring;
    uint32_t *buckets; /* each server as often as its weight */
    size_t bucket_count;
};

/* Weights count only on a consistent ring, which libmemcached then makes a weighted one, if it is told of it first. */
static memcached_st *ask_library(const struct cache_config *config)
{
    memcached_st *library = memcached_create(NULL);
    if (!library)
        abort();
    if (config->client == CLIENT_PHP_CONSISTENT)
        memcached_behavior_set(library, MEMCACHED_BEHAVIOR_DISTRIBUTION, MEMCACHED_DISTRIBUTION_CONSISTENT);
    if (config->client == CLIENT_PHP_KETAMA)
        memcached_behavior_set(library, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1);
    if (config->client == CLIENT_PYLIBMC_KETAMA)
        memcached_behavior_set(library, MEMCACHED_BEHAVIOR_KETAMA, 1);
    for (size_t i = 0; i < config->servers.count; i++) {
        const struct address *server = &config->servers.at[i];
        if (server->port)
            memcached_server_add_with_weight(library, server->host, (in_port_t)server->port, config->weights[i]);
        else
            memcached_server_add_unix_socket_with_weight(library, server->host, config->weights[i]);
    }
    return library;
}

static void fill_buckets(struct placement *placement)
{
    const struct cache_config *config = placement->config;
    for (uint32_t server = 0; server < config->servers.count; server++)
        for (unsigned i = 0; i < config->weights[server]; i++)
            *APPEND(placement->buckets, placement->bucket_count) = server;
}

struct placement *placement_new(const struct cache_config *config, struct error *error)
{
    struct placement *placement = xcalloc(1, sizeof *placement);
    placement->config = config;
    if (config->client <= CLIENT_PYLIBMC_KETAMA) {
        placement->library = ask_library(config);
    } else if (config->client == CLIENT_DALLI) {
        ring_of_dalli(&placement->ring, config);
    } else if (config->client != CLIENT_SPYMEMCACHED_KETAMA) {
        fill_buckets(placement);
    } else if (!ring_of_spymemcached(&placement->ring, config, error)) {
        placement_free(placement);
        return NULL;
    }
    return placement;
}

void placement_free(struct placement *placement)
{
    if (!placement)
        return;
    memcached_free(placement->library);
    free(placement->ring.points);
    free(placement->buckets);
    free(placement);
}

/* Takes the next character off UTF-8 text. */
static ucs4_t next_character(struct slice *text)
{
    ucs4_t character;
    *text = slice_after(*text, (size_t)u8_mbtouc(&character, (const uint8_t *)text->data, text->size));
    return character;
}

/* String.hashCode(), over UTF-16. */
static uint32_t java_hash(struct slice text)
{
    uint32_t hash = 0;
    while (text.size > 0) {
        ucs4_t character = next_character(&text);
        if (character > 0xFFFF) {
            hash = hash * 31 + 0xD7C0 + (character >> 10);
            character = 0xDC00 + (character & 0x3FF);
        }
        hash = hash * 31 + character;
    }
    return hash;
}

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

/* MurmurHash3, with seed 0; libmemcached's has another. */
static uint32_t murmur3(struct slice bytes)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < bytes.size; i += 4) {
        uint32_t word = 0;
        for (size_t j = 0; j < 4 && i + j < bytes.size; j++)
            word |= (uint32_t)(uint8_t)bytes.data[i + j] << 8 * j;
        hash ^= rotate(word * 0xCC9E2D51, 15) * 0x1B873593;
        if (i + 4 <= bytes.size)
            hash = rotate(hash, 13) * 5 + 0xE6546B64;
    }
    hash ^= (uint32_t)bytes.size;
    hash = (hash ^ hash >> 16) * 0x85EBCA6B;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35;
    return hash ^ hash >> 16;
}

/* The server whose name scores highest with the key. The hash sees only the low byte of each character. */
static size_t find_by_rendezvous(const struct cache_config *config, struct slice key)
{
    char text[sizeof config->servers.at->text + 1 + MEMCACHED_LONGEST_KEY];
    size_t best = 0;
    uint32_t best_score = 0;
    for (size_t i = 0; i < config->servers.count; i++) {
        char *at = stpcpy(text, config->servers.at[i].text);
        *at++ = '-';
        for (struct slice rest = key; rest.size > 0;)
            *at++ = (char)next_character(&rest);
        uint32_t score = murmur3((struct slice){text, (size_t)(at - text)});
        if (score > best_score ||
            (score == best_score && strcmp(config->servers.at[i].text, config->servers.at[best].text) > 0)) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static uint32_t bucket_hash(enum client client, struct slice key)
{
    if (client == CLIENT_SPYMEMCACHED)
        return java_hash(key);
    uint32_t crc = libdeflate_crc32(0, key.data, key.size), short_crc = crc >> 16 & 0x7FFF;
    return client == CLIENT_GOMEMCACHE ? crc : short_crc ? short_crc : 1;
}

/* PHP and pymemcache add their prefix after placing the key. For the rest it is part of the key. */
size_t placement_find(const struct placement *placement, struct slice key)
{
    const struct cache_config *config = placement->config;
    char whole[MEMCACHED_LONGEST_KEY], room[MEMCACHED_LONGEST_KEY];
    key = client_stored_key(config, key, room);
    bool adds_later = config->client <= CLIENT_PHP_KETAMA || config->client == CLIENT_PYMEMCACHE;
    if ((config->framework || !adds_later) && config->prefix.size > 0) {
        memcpy(mempcpy(whole, config->prefix.data, config->prefix.size), key.data, key.size);
        key = (struct slice){whole, config->prefix.size + key.size};
    }
    if (config->client == CLIENT_PYMEMCACHE)
        return find_by_rendezvous(config, key);
    if (placement->library)
        return memcached_generate_hash(placement->library, key.data, key.size);
    if (config->client == CLIENT_DALLI)
        return ring_at_or_before(&placement->ring, libdeflate_crc32(0, key.data, key.size));
    if (config->client == CLIENT_SPYMEMCACHED_KETAMA)
        return ring_at_or_after(&placement->ring,
                                memcached_generate_hash_value(key.data, key.size, MEMCACHED_HASH_MD5));
    return placement->buckets[bucket_hash(config->client, key) % placement->bucket_count];
}
