#include "reads/foreign_value.h"

#include <ctype.h>

#include "base/alloc.h"
#include "cache/memcached/flags.h"

/* Serializers that stoker does not write, by the bytes with which their output starts. */
static const struct {
    struct slice start;
    const char *name;
} SIGNATURES[] = {
    {{"\x04\x08", 2}, "Ruby's Marshal data"},         {{"\x00\x04\x08", 3}, "Ruby's Marshal data"},
    {{"\x00\x11", 2}, "Rails's cache entries"},       {{"\x01\x78\x9c", 3}, "Rails's cache entries"},
    {{"\x00\x00\x00\x02", 4}, "PHP's igbinary data"}, {{"\xac\xed\x00\x05", 4}, "serialized Java objects"},
};

/* Clients store numbers as bare digits whatever their serializer, so that the server can increment them. */
static bool is_number(struct slice value)
{
    return slice_span(value, "0123456789-.") == value.size;
}

static bool is_php(struct slice value)
{
    return slice_is(value, "N;") ||
           (value.size >= 4 && slice_has(slice_of("abdisCEO"), value.data[0]) && value.data[1] == ':' &&
            is_number((struct slice){value.data + 2, 1}) && slice_has(slice_of(";}"), value.data[value.size - 1]));
}

static bool is_pickle(struct slice value)
{
    return value.size >= 4 && value.data[0] == '\x80' && value.data[1] >= 2 && value.data[1] <= 5 &&
           value.data[value.size - 1] == '.';
}

/* The pickle of an object starts by naming its class: with GLOBAL, or with two short strings and STACK_GLOBAL. */
static bool is_pickled_object(struct slice value)
{
    enum { FRAME = 0x95, FRAME_SIZE = 9, SHORT_STRING = 0x8c, MEMOIZE = 0x94, GLOBAL = 'c', STACK_GLOBAL = 0x93 };
    const uint8_t *bytes = (const uint8_t *)value.data;
    size_t at = bytes[2] == FRAME ? 2 + FRAME_SIZE : 2;
    while (at + 1 < value.size && (bytes[at] == SHORT_STRING || bytes[at] == MEMOIZE))
        at += bytes[at] == MEMOIZE ? 1 : 2 + (size_t)bytes[at + 1];
    return at < value.size && (bytes[at] == GLOBAL || bytes[at] == STACK_GLOBAL);
}

/* The item flags with which the client marks a value that it has compressed. It reads one without them as well. */
static uint32_t compression_flags(enum client client)
{
    enum { PHP = 0xf0, PYTHON = 8, DALLI = 2 };
    enum encoding encoding = client_encoding(client);
    return encoding == ENCODING_PHP ? PHP : encoding == ENCODING_PICKLE ? PYTHON : client == CLIENT_DALLI ? DALLI : 0;
}

/* Judges a value whose bytes name no serializer. */
static const char *judge_plain(const struct cache_config *cache, const struct rule_config *rule, struct slice value,
                               uint32_t flags)
{
    uint32_t type = flags & ~compression_flags(cache->client);
    if (type != 0 &&
        type != client_flags(cache, &(struct cache_op){.value = slice_of("a"), .encoding = rule->encoding}))
        return "values with other item flags";
    if (type == 0 && rule->encoding != ENCODING_TEXT)
        return "values of another format";
    bool writes_json = rule->encoding == ENCODING_TEXT && !rule->value && rule->form != FORM_SCALAR;
    return writes_json && type == flags && u8_check((const uint8_t *)value.data, value.size) ? "binary data" : NULL;
}

const char *foreign_value(const struct cache_config *cache, const struct rule_config *rule, struct slice value,
                          uint32_t flags)
{
    if (is_number(value))
        return NULL;
    for (size_t i = 0; i < COUNT(SIGNATURES); i++)
        if (slice_starts(value, SIGNATURES[i].start))
            return SIGNATURES[i].name;
    if (is_php(value) && isupper((uint8_t)value.data[0]) && value.data[0] != 'N')
        return "serialized PHP objects";
    if (is_php(value))
        return rule->encoding == ENCODING_PHP ? NULL : "serialized PHP values";
    if (is_pickle(value) && is_pickled_object(value))
        return "pickled Python objects";
    if (is_pickle(value))
        return rule->encoding == ENCODING_PICKLE ? NULL : "pickled Python values";
    return judge_plain(cache, rule, value, flags);
}

bool value_may_be_column(const struct cache_config *cache, const struct rule_config *rule, struct slice value,
                         uint32_t flags)
{
    return rule->encoding == ENCODING_TEXT && (rule->value || rule->form == FORM_SCALAR) &&
           !judge_plain(cache, rule, value, flags);
}
