#include "cache/redis/reading.h"

#include "base/alloc.h"
#include "cache/fetch_rounds.h"
#include "cache/protocol.h"
#include "cache/redis/resp.h"
#include "model/tuple.h"

static const struct {
    enum structure structure;
    const char *scan, *get;
    size_t stride; /* elements for each member, in a scan */
} STRUCTURES[] = {
    {STRUCTURE_HASH, "HSCAN", "HGET", 2},
    {STRUCTURE_SET, "SSCAN", "SISMEMBER", 1},
    {STRUCTURE_SORTED_SET, "ZSCAN", "ZSCORE", 2},
};

static bool is_wrong_type(const struct resp *reply)
{
    return reply->type == '-' && slice_starts(reply->text, slice_of("WRONGTYPE"));
}

/* Adds every `stride`th of `count` strings to a tuple. */
static bool read_strings(struct link *link, int64_t count, size_t stride, struct buf *tuple, struct error *error)
{
    struct resp element;
    for (int64_t i = 0; i < count; i++) {
        if (!resp_expect(link, '$', "a read", &element, error))
            return false;
        if ((size_t)i % stride == 0)
            tuple_add(tuple, element.text);
    }
    return true;
}

/* A scan of the server's keys, or of one key's members. */
struct scan_state {
    const char *command;
    struct slice key; /* without the prefix; NULL for the server's */
    size_t stride;
    struct buf cursor, page; /* the page is a tuple */
    bool finished;
};

static bool send_scan(struct link *link, const struct scan_state *scan, struct error *error)
{
    struct buf command = {0};
    resp_begin(&command, scan->key.data ? 5 : 4);
    resp_word(&command, slice_of(scan->command));
    if (scan->key.data)
        resp_key(&command, link->setup->config->prefix, scan->key);
    resp_word(&command, scan->cursor.size ? buf_slice(&scan->cursor) : slice_of("0"));
    resp_word(&command, slice_of("COUNT"));
    resp_word(&command, slice_of("1000"));
    bool sent = link_write(link, buf_slice(&command), error);
    buf_free(&command);
    return sent;
}

/* A key of another type has no members. */
static bool next_page(struct link *link, struct scan_state *scan, struct error *error)
{
    struct resp reply = {0};
    scan->page.size = 0;
    if (!send_scan(link, scan, error) || !resp_expect(link, '*', scan->command, &reply, error))
        return scan->finished = is_wrong_type(&reply);
    if (!resp_expect(link, '$', scan->command, &reply, error))
        return false;
    scan->finished = slice_is(reply.text, "0");
    scan->cursor.size = 0;
    buf_add_slice(&scan->cursor, reply.text);
    return resp_expect(link, '*', scan->command, &reply, error) &&
           read_strings(link, reply.number, scan->stride, &scan->page, error);
}

static bool list_members(struct link *link, const struct lister *lister, struct slice key, size_t kind,
                         struct error *error)
{
    struct scan_state scan = {STRUCTURES[kind].scan, key, .stride = STRUCTURES[kind].stride};
    struct buf whole = {0};
    bool going = true;
    while (going && !scan.finished) {
        going = next_page(link, &scan, error);
        for (struct slice rest = buf_slice(&scan.page), name; going && tuple_next(&rest, &name);) {
            whole.size = 0;
            buf_add_slice(&whole, key);
            buf_printf(&whole, MEMBER_MARK_FORMAT, STRUCTURES[kind].structure);
            buf_add_slice(&whole, name);
            going = lister->visit(lister->context, buf_slice(&whole)) || FAIL(error, "the listing was cancelled");
        }
    }
    buf_free(&whole);
    buf_free(&scan.cursor);
    buf_free(&scan.page);
    return going;
}

static bool visit_key(struct link *link, const struct lister *lister, struct slice stored, struct error *error)
{
    struct slice prefix = link->setup->config->prefix;
    if (!slice_starts(stored, prefix) || !member_is_sound(stored, STRUCTURE_NONE))
        return true;
    struct slice key = slice_after(stored, prefix.size);
    for (size_t i = 0; lister->wants_members && i < COUNT(STRUCTURES); i++)
        if (lister->wants_members(lister->context, key, STRUCTURES[i].structure) &&
            !list_members(link, lister, key, i, error))
            return false;
    return lister->visit(lister->context, key) || FAIL(error, "the listing was cancelled");
}

bool redis_list_keys(struct link *link, const struct lister *lister, struct error *error)
{
    struct scan_state scan = {"SCAN", .stride = 1};
    bool going = true;
    while (going && !scan.finished) {
        going = next_page(link, &scan, error);
        for (struct slice rest = buf_slice(&scan.page), key; going && tuple_next(&rest, &key);)
            going = visit_key(link, lister, key, error);
    }
    buf_free(&scan.cursor);
    buf_free(&scan.page);
    return going;
}

static void add_read(struct buf *out, const struct cache_config *config, const struct fetch *fetch, struct slice key)
{
    struct member member = member_split(key);
    bool is_list = fetch->encoding == ENCODING_LIST;
    const char *command = fetch->encoding == ENCODING_HASH ? "HGETALL" : is_list ? "LRANGE" : "GET";
    for (size_t i = 0; i < COUNT(STRUCTURES); i++)
        command = STRUCTURES[i].structure == member.structure ? STRUCTURES[i].get : command;
    resp_begin(out, is_list ? 4 : member.structure ? 3 : 2);
    resp_word(out, slice_of(command));
    resp_key(out, config->prefix, member.key);
    if (member.structure)
        resp_word(out, member.name);
    if (is_list) {
        resp_word(out, slice_of("0"));
        resp_word(out, slice_of("-1"));
    }
}

static bool read_value(struct link *link, const struct fetch *fetch, size_t index, struct error *error)
{
    struct resp reply;
    struct buf fields = {0};
    if (!resp_read(link, &reply, error))
        return false;
    if (reply.type == '-' && !is_wrong_type(&reply))
        return link_unexpected(link, "a read", reply_gist(reply.text), error);
    bool read = reply.type != '*' || read_strings(link, reply.number, 1, &fields, error);
    if (reply.type == '-')
        fetch->found(fetch->context, index, DIGEST_OF_ANOTHER_TYPE, 0);
    else if (read && (reply.number > 0 || (reply.type == '$' && reply.number == 0)))
        browse_report(fetch, index, reply.type == '$' ? reply.text : buf_slice(&fields), 0);
    buf_free(&fields);
    return read;
}

static void ask_group(struct buf *out, const struct cache_config *config, const struct fetch_group *group)
{
    for (size_t i = group->from; i < group->to; i++)
        add_read(out, config, group->fetch, group->fetch->keys[i]);
}

static bool read_group(struct link *link, const struct fetch_group *group, struct error *error)
{
    for (size_t i = group->from; i < group->to; i++)
        if (!read_value(link, group->fetch, i, error))
            return false;
    return true;
}

bool redis_fetch_keys(struct link *link, const struct fetch *fetch, struct error *error)
{
    return fetch_in_rounds(link, fetch, ask_group, read_group, NULL, error);
}
