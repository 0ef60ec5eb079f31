/* Effects as Redis commands. */
#include "cache/protocol.h"

#include "base/tuple.h"
#include "cache/redis/probe.h"
#include "cache/redis/reading.h"
#include "cache/redis/resp.h"
#include "cache/redis/session.h"

static void begin(struct buf *out, const char *command, const struct cache_config *config, struct slice key,
                  size_t more)
{
    resp_begin(out, 2 + more);
    resp_word(out, slice_of(command));
    resp_key(out, config->prefix, key);
}

static void add_number(struct buf *out, uint64_t number)
{
    char digits[MAX_DIGITS];
    resp_word(out, (struct slice){digits, (size_t)(put_digits(digits, number) - digits)});
}

static unsigned format_string(struct buf *out, const struct cache_config *config, const struct effect *effect)
{
    begin(out, "SET", config, effect->key, 1 + (effect->ttl ? 2 : 0) + (effect->op == EFFECT_REPLACE));
    resp_word(out, effect->value);
    if (effect->ttl) {
        resp_word(out, slice_of("EX"));
        add_number(out, effect->ttl);
    }
    if (effect->op == EFFECT_REPLACE)
        resp_word(out, slice_of("XX"));
    return 1;
}

/* A hash or a list. In a transaction, so that a reader sees the old or the new, and nothing of the old stays. */
static unsigned format_whole(struct buf *out, const struct cache_config *config, const struct effect *effect)
{
    struct slice rest = effect->value, word;
    size_t count = 0;
    while (tuple_next(&rest, &word))
        count++;
    buf_add_text(out, "*1\r\n$5\r\nMULTI\r\n");
    begin(out, "UNLINK", config, effect->key, 0);
    begin(out, effect->encoding == ENCODING_HASH ? "HSET" : "RPUSH", config, effect->key, count);
    for (rest = effect->value; tuple_next(&rest, &word);)
        resp_word(out, word);
    if (effect->ttl) {
        begin(out, "EXPIRE", config, effect->key, 1);
        add_number(out, effect->ttl);
    }
    buf_add_text(out, "*1\r\n$4\r\nEXEC\r\n");
    return effect->ttl ? 5 : 4;
}

static unsigned format_member(struct buf *out, const struct cache_config *config, const struct effect *effect,
                              const struct member *member)
{
    enum structure structure = member->structure;
    bool adds = effect->op != EFFECT_DELETE;
    const char *command = structure == STRUCTURE_HASH  ? (adds ? "HSET" : "HDEL")
                          : structure == STRUCTURE_SET ? (adds ? "SADD" : "SREM")
                                                       : (adds ? "ZADD" : "ZREM");
    begin(out, command, config, member->key, adds && structure != STRUCTURE_SET ? 2 : 1);
    if (adds && structure == STRUCTURE_SORTED_SET)
        resp_word(out, effect->value);
    resp_word(out, member->name);
    if (adds && structure == STRUCTURE_HASH)
        resp_word(out, effect->value);
    return 1;
}

static unsigned format_write(struct buf *out, const struct cache_config *config, const struct effect *effect,
                             const struct member *member)
{
    if (member->structure)
        return format_member(out, config, effect, member);
    if (effect->op != EFFECT_DELETE)
        return (effect->encoding >= ENCODING_HASH ? format_whole : format_string)(out, config, effect);
    begin(out, "UNLINK", config, effect->key, 0);
    return 1;
}

static unsigned format(struct buf *out, const struct cache_config *config, const struct effect *effect,
                       const struct facts *facts)
{
    struct member member = member_split(effect->key);
    bool announces = effect->op == EFFECT_RESYNC;
    unsigned replies = announces ? 0 : format_write(out, config, effect, &member);
    (void)facts;
    if (!config->publish)
        return replies;
    resp_begin(out, 3);
    resp_word(out, slice_of("PUBLISH"));
    resp_key(out, slice_of(config->publish), slice_of(announces ? ":resync" : ""));
    resp_key(out, config->prefix, member.key);
    return replies + 1;
}

static size_t read_reply(struct slice input, struct reply *reply)
{
    size_t size = resp_measure(input, &reply->text);
    if (size == SIZE_MAX) {
        *reply = (struct reply){VERDICT_GARBLED, input};
        return input.size;
    }
    reply->verdict = !reply->text.data                                  ? VERDICT_DONE
                     : slice_starts(reply->text, slice_of("MOVED "))    ? VERDICT_MOVED
                     : slice_starts(reply->text, slice_of("ASK "))      ? VERDICT_ASK
                     : slice_starts(reply->text, slice_of("WRONGTYPE")) ? VERDICT_WRONG_TYPE
                                                                        : VERDICT_REFUSED;
    return size;
}

const struct protocol REDIS_PROTOCOL = {redis_connect, redis_probe,     redis_ping,       format,
                                        read_reply,    redis_list_keys, redis_fetch_keys, NULL};
