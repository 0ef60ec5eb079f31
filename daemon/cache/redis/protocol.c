/* Operations as Redis commands. */
#include "cache/protocol.h"

#include "base/per_row.h"
#include "cache/redis/probe.h"
#include "cache/redis/reading.h"
#include "cache/redis/resp.h"
#include "cache/redis/session.h"
#include "model/tuple.h"

#define ABSENT "ABSENT" /* a script's status reply */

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

static unsigned format_string(struct buf *out, const struct cache_config *config, const struct cache_op *op)
{
    begin(out, "SET", config, op->key, 1 + (op->ttl ? 2 : 0) + (op->verb == CACHE_REPLACE));
    resp_word(out, op->value);
    if (op->ttl) {
        resp_word(out, slice_of("EX"));
        add_number(out, op->ttl);
    }
    if (op->verb == CACHE_REPLACE)
        resp_word(out, slice_of("XX"));
    return 1;
}

/* A hash or a list. In a transaction, so that a reader sees the old or the new, and nothing of the old stays. */
OUT_OF_LINE static unsigned format_whole(struct buf *out, const struct cache_config *config, const struct cache_op *op)
{
    struct slice rest = op->value, word;
    size_t count = 0;
    while (tuple_next(&rest, &word))
        count++;
    buf_add_text(out, "*1\r\n$5\r\nMULTI\r\n");
    begin(out, "UNLINK", config, op->key, 0);
    begin(out, op->encoding == ENCODING_HASH ? "HSET" : "RPUSH", config, op->key, count);
    for (rest = op->value; tuple_next(&rest, &word);)
        resp_word(out, word);
    if (op->ttl) {
        begin(out, "EXPIRE", config, op->key, 1);
        add_number(out, op->ttl);
    }
    buf_add_text(out, "*1\r\n$4\r\nEXEC\r\n");
    return op->ttl ? 5 : 4;
}

/* The command that changes one member, less the key that follows its first word. */
struct member_command {
    struct slice words[3];
    size_t count;
};

static struct member_command command_for_member(const struct cache_op *op, const struct member *member)
{
    enum structure structure = member->structure;
    if (op->verb == CACHE_DELETE) {
        const char *name = structure == STRUCTURE_HASH ? "HDEL" : structure == STRUCTURE_SET ? "SREM" : "ZREM";
        return (struct member_command){{slice_of(name), member->name}, 2};
    }
    if (structure == STRUCTURE_HASH)
        return (struct member_command){{slice_of("HSET"), member->name, op->value}, 3};
    if (structure == STRUCTURE_SORTED_SET)
        return (struct member_command){{slice_of("ZADD"), op->value, member->name}, 3};
    return (struct member_command){{slice_of("SADD"), member->name}, 2};
}

static void add_words(struct buf *out, const struct member_command *command, size_t first)
{
    for (size_t i = first; i < command->count; i++)
        resp_word(out, command->words[i]);
}

/* Scripts are sent as text each time, since a server can forget the ones that it has loaded. */
static void begin_script(struct buf *out, const char *script, const struct cache_config *config, struct slice key,
                         size_t more)
{
    resp_begin(out, 4 + more);
    resp_word(out, slice_of("EVAL"));
    resp_word(out, slice_of(script));
    resp_word(out, slice_of("1"));
    resp_key(out, config->prefix, key);
}

/* Redis has no command that adds a member only to a structure that exists. */
OUT_OF_LINE static unsigned format_member(struct buf *out, const struct cache_config *config, const struct cache_op *op,
                                          const struct member *member)
{
    static const char if_present[] = "if redis.call('EXISTS',KEYS[1])==0 then return {ok='" ABSENT "'} end "
                                     "return redis.pcall(ARGV[1],KEYS[1],unpack(ARGV,2))";
    struct member_command command = command_for_member(op, member);
    bool needs_structure = op->verb == CACHE_REPLACE || op->verb == CACHE_FILL;
    if (needs_structure)
        begin_script(out, if_present, config, member->key, command.count);
    else
        begin(out, command.words[0].data, config, member->key, command.count - 1);
    add_words(out, &command, needs_structure ? 0 : 1);
    return 1;
}

/* The script takes commands, each after its number of words. If one fails, it leaves no part of a new structure. */
OUT_OF_LINE static unsigned format_members(struct buf *out, const struct cache_config *config,
                                           const struct cache_op *op)
{
    static const char script[] =
        "local had=redis.call('EXISTS',KEYS[1]) local i=1 while i<#ARGV do local last=i+ARGV[i] "
        "local reply=redis.pcall(ARGV[i+1],KEYS[1],unpack(ARGV,i+2,last)) "
        "if type(reply)=='table' then "
        "if had==0 then redis.pcall('UNLINK',KEYS[1]) end return reply end "
        "i=last+1 end return 1";
    struct buf words = {0};
    struct cache_op each;
    size_t count = 0;
    for (struct slice rest = op->value; cache_op_next(&rest, &each);) {
        struct member member = member_split(each.key);
        struct member_command command = command_for_member(&each, &member);
        add_number(&words, command.count);
        add_words(&words, &command, 0);
        count += 1 + command.count;
    }
    begin_script(out, script, config, op->key, count);
    buf_add_slice(out, buf_slice(&words));
    buf_free(&words);
    return 1;
}

static unsigned format_write(struct buf *out, const struct cache_config *config, const struct cache_op *op,
                             const struct member *member)
{
    if (member->structure)
        return format_member(out, config, op, member);
    if (op->encoding == ENCODING_MEMBERS)
        return format_members(out, config, op);
    if (op->verb != CACHE_DELETE)
        return (op->encoding >= ENCODING_HASH ? format_whole : format_string)(out, config, op);
    begin(out, "UNLINK", config, op->key, 0);
    return 1;
}

PER_ROW static unsigned format(struct buf *out, const struct cache_config *config, const struct cache_op *op,
                               const struct server_info *info)
{
    struct member member = member_split(op->key);
    bool announces = op->verb == CACHE_ANNOUNCE;
    unsigned replies = announces ? 0 : format_write(out, config, op, &member);
    (void)info;
    if (!config->publish)
        return replies;
    resp_begin(out, 3);
    resp_word(out, slice_of("PUBLISH"));
    resp_key(out, slice_of(config->publish), slice_of(announces ? ":resync" : ""));
    resp_key(out, config->prefix, member.key);
    return replies + 1;
}

PER_ROW static size_t read_reply(struct slice input, struct reply *reply)
{
    size_t size = resp_measure(input, &reply->text);
    if (size == SIZE_MAX) {
        *reply = (struct reply){REPLY_GARBLED, .text = input};
        return input.size;
    }
    reply->kind = slice_starts(input, slice_of("+" ABSENT "\r"))     ? REPLY_ABSENT
                  : !reply->text.data                                ? REPLY_DONE
                  : slice_starts(reply->text, slice_of("MOVED "))    ? REPLY_MOVED
                  : slice_starts(reply->text, slice_of("ASK "))      ? REPLY_ASK
                  : slice_starts(reply->text, slice_of("WRONGTYPE")) ? REPLY_WRONG_TYPE
                                                                     : REPLY_REFUSED;
    reply->found_key = slice_starts(input, slice_of(":1\r"));
    return size;
}

const struct protocol REDIS_PROTOCOL = {redis_connect, redis_probe,     redis_ping,       format,
                                        read_reply,    redis_list_keys, redis_fetch_keys, NULL};
