#include "cache/memcached/keys.h"

#include <unistr.h>

#include "base/checksum.h"
#include "base/encode.h"

#define DALLI_MARK ":md5:"

enum { DALLI_TAIL_SIZE = sizeof DALLI_MARK - 1 + 32, MAX_UNSHORTENED = 64 << 10 };

static bool speaks_memcached(const struct cache_config *config)
{
    return config->kind == CACHE_MEMCACHED || config->kind == CACHE_EMBEDDED;
}

static bool shortens(const struct cache_config *config)
{
    return config->client == CLIENT_DALLI && speaks_memcached(config);
}

/* PHP, pylibmc, spymemcached and Dalli can speak the binary protocol. Django checks a key before pymemcache does. */
bool client_has_binary_keys(const struct cache_config *config)
{
    return speaks_memcached(config) && config->client && config->client != CLIENT_PYTHON_MEMCACHED &&
           config->client != CLIENT_GOMEMCACHE && !(config->client == CLIENT_PYMEMCACHE && config->framework);
}

/* The size of the first `count` characters of UTF-8 text, or of all if it has fewer. A bad byte counts as one. */
static size_t size_of_characters(struct slice text, size_t count)
{
    size_t size = 0;
    for (; size < text.size && count > 0; count--) {
        int step = u8_mblen((const uint8_t *)text.data + size, text.size - size);
        size += step > 0 ? (size_t)step : 1;
    }
    return size;
}

/* Dalli keeps one character more with a namespace than without. */
static size_t dalli_head_length(const struct cache_config *config)
{
    return MEMCACHED_LONGEST_KEY - DALLI_TAIL_SIZE - (config->prefix.size == 0);
}

/* Dalli counts characters, and the server bytes. So a key beyond ASCII can be too long even in its shortened form. */
struct slice client_shorten_key(const struct cache_config *config, struct slice key, char room[MEMCACHED_LONGEST_KEY])
{
    struct slice shortened = {room, 0};
    if (!shortens(config) || key.size > MAX_UNSHORTENED)
        return shortened;
    struct buf whole = {0};
    char checksum[MAX_CHECKSUM_SIZE];
    buf_add_slice(&whole, config->prefix);
    buf_add_slice(&whole, key);
    bool is_cut = size_of_characters(buf_slice(&whole), MEMCACHED_LONGEST_KEY) < whole.size;
    struct slice digest = checksum_of(CHECKSUM_MD5, buf_slice(&whole), checksum);
    whole.size = size_of_characters(buf_slice(&whole), dalli_head_length(config));
    buf_add_text(&whole, DALLI_MARK);
    encode_hex(&whole, digest);
    if (is_cut && whole.size <= MEMCACHED_LONGEST_KEY) {
        shortened.size = whole.size - config->prefix.size;
        memcpy(room, whole.data + config->prefix.size, shortened.size);
    }
    buf_free(&whole);
    return shortened;
}

static bool has_white_space_or_nul(struct slice key)
{
    for (size_t i = 0; i < key.size; i++)
        if (strchr(" \t\n\v\f\r", key.data[i]))
            return true;
    return false;
}

bool client_takes_key(const struct cache_config *config, struct slice key)
{
    char room[MEMCACHED_LONGEST_KEY];
    key = client_stored_key(config, key, room);
    return memcached_is_key(key.data, key.size) ||
           (key.size > 0 && client_has_binary_keys(config) &&
            (config->client != CLIENT_PYMEMCACHE || !has_white_space_or_nul(key)));
}

const char *client_key_limits(const struct cache_config *config)
{
    if (shortens(config))
        return "over 250 bytes even as Dalli shortens it; |md5 makes a field fit";
    if (!client_has_binary_keys(config))
        return "over 250 bytes, or with a space or a control character; |urlencode or |md5 makes a field fit";
    return config->client == CLIENT_PYMEMCACHE
               ? "over 250 bytes, or with white space; |urlencode or |md5 makes a field fit"
               : "over 250 bytes; |md5 makes a field fit";
}

bool client_key_is_binary(const struct cache_config *config, struct slice key)
{
    char room[MEMCACHED_LONGEST_KEY];
    if (!client_has_binary_keys(config))
        return false;
    key = client_stored_key(config, key, room);
    return !memcached_is_key(key.data, key.size);
}

bool client_key_is_shortened(const struct cache_config *config, struct slice listed, struct slice *head)
{
    size_t size = config->prefix.size + listed.size;
    if (!shortens(config) || size < dalli_head_length(config) + DALLI_TAIL_SIZE || size > MEMCACHED_LONGEST_KEY)
        return false;
    *head = (struct slice){listed.data, listed.size - DALLI_TAIL_SIZE};
    return slice_starts(slice_after(listed, head->size), slice_of(DALLI_MARK));
}
