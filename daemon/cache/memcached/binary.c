#include "cache/memcached/binary.h"

#include <endian.h>

#include "base/cursor.h"
#include "cache/fetch_rounds.h"
#include "cache/memcached/flags.h"
#include "cache/memcached/keys.h"
#include "cache/memcached/probe.h"
#include "store/binary.h"

enum { REQUEST = 0x80, RESPONSE = 0x81 };
enum opcode {
    GET = 0x00,
    SET = 0x01,
    REPLACE = 0x03,
    DELETE = 0x04,
    NOOP = 0x0A,
    STAT = 0x10,
    UNCOUNTED = BINARY_UNCOUNTED
};
enum { SUCCESS = 0, NOT_FOUND = 1, NOT_STORED = 5 };

/* As on the wire, where numbers are big-endian. The body that follows has the extras, the key and the value. */
struct header {
    uint8_t magic, opcode;
    uint16_t key_size;
    uint8_t extras_size, data_type;
    uint16_t status;
    uint32_t body_size, opaque;
    uint64_t version;
};
_Static_assert(sizeof(struct header) == 24, "no padding");

struct response {
    uint16_t status;
    uint64_t version;
    struct slice extras, key, value;
};

static void add_request(struct buf *out, enum opcode opcode, struct slice extras, struct slice prefix, struct slice key,
                        struct slice value)
{
    size_t key_size = prefix.size + key.size;
    struct header header = {REQUEST, (uint8_t)opcode, htobe16((uint16_t)key_size), (uint8_t)extras.size,
                            .body_size = htobe32((uint32_t)(extras.size + key_size + value.size))};
    buf_add_slice(out, (struct slice){(const char *)&header, sizeof header});
    buf_add_slice(out, extras);
    buf_add_slice(out, prefix);
    buf_add_slice(out, key);
    buf_add_slice(out, value);
}

/* The size of the first response in `input`; 0 if it is not all there, or SIZE_MAX if malformed. */
static size_t parse_response(struct slice input, struct response *response)
{
    enum { MAX_BODY = 1 << 30 };
    struct header header;
    if (input.size > 0 && (uint8_t)input.data[0] != RESPONSE)
        return SIZE_MAX;
    if (input.size < sizeof header)
        return 0;
    memcpy(&header, input.data, sizeof header);
    size_t key_size = be16toh(header.key_size), body_size = be32toh(header.body_size);
    if (body_size > MAX_BODY || header.extras_size + key_size > body_size)
        return SIZE_MAX;
    if (input.size < sizeof header + body_size)
        return 0;
    struct slice rest = {input.data + sizeof header + header.extras_size, body_size - header.extras_size};
    *response = (struct response){be16toh(header.status),
                                  be64toh(header.version),
                                  {input.data + sizeof header, header.extras_size},
                                  {rest.data, key_size},
                                  slice_after(rest, key_size)};
    return sizeof header + body_size;
}

static bool read_response(struct link *link, struct response *response, struct error *error)
{
    size_t size;
    while ((size = parse_response(link_unread(link), response)) == 0)
        if (!link_read_more(link, error))
            return false;
    if (size == SIZE_MAX)
        return FAIL(error, "%s does not speak memcached's binary protocol", link->address.text);
    link->consumed += size;
    return response->status == SUCCESS || response->status == NOT_FOUND ||
           link_unexpected(link, "a binary command", reply_gist(response->value), error);
}

static bool write_request(struct link *link, enum opcode opcode, struct error *error)
{
    struct buf request = {0};
    add_request(&request, opcode, slice_of(""), slice_of(""), slice_of(""), slice_of(""));
    bool written = link_write(link, buf_slice(&request), error);
    buf_free(&request);
    return written;
}

static bool ping(struct link *link, struct error *error)
{
    struct response response;
    return write_request(link, NOOP, error) && read_response(link, &response, error);
}

/* Only the identity matters, so that this connection too leaves a server that has been replaced. */
static bool probe(struct link *link, struct server_info *info, struct error *error)
{
    struct buf stats = {0};
    struct response response;
    bool read = write_request(link, STAT, error);
    while (read && (read = read_response(link, &response, error)) && response.key.size > 0)
        buf_printf(&stats, "\n%.*s %.*s", SLICE_ARGS(response.key), SLICE_ARGS(response.value));
    *info = (struct server_info){memcached_identity(&stats), .max_item = SIZE_MAX};
    info->clock_offset = memcached_clock_offset(&stats);
    buf_free(&stats);
    return read;
}

static unsigned format(struct buf *out, const struct cache_config *config, const struct cache_op *op,
                       const struct server_info *info)
{
    char room[MEMCACHED_LONGEST_KEY];
    struct slice key = client_stored_key(config, op->key, room);
    if (op->verb == CACHE_DELETE) {
        add_request(out, DELETE, slice_of(""), config->prefix, key, slice_of(""));
        return 1;
    }
    uint32_t extras[] = {htobe32(client_flags(config, op)), htobe32((uint32_t)memcached_expiry(op->ttl, info))};
    add_request(out, op->verb == CACHE_SET ? SET : REPLACE, (struct slice){(const char *)extras, sizeof extras},
                config->prefix, key, op->value);
    return 1;
}

static size_t read_reply(struct slice input, struct reply *reply)
{
    struct response response;
    size_t size = parse_response(input, &response);
    if (size == SIZE_MAX) {
        *reply = (struct reply){REPLY_GARBLED, .text = input};
        return input.size;
    }
    if (size > 0) {
        bool is_done = response.status == SUCCESS || response.status == NOT_FOUND || response.status == NOT_STORED;
        *reply = (struct reply){is_done ? REPLY_DONE : REPLY_REFUSED, response.value, response.status == SUCCESS};
    }
    return size;
}

static void ask_group(struct buf *out, const struct cache_config *config, const struct fetch_group *group)
{
    char room[MEMCACHED_LONGEST_KEY];
    for (size_t i = group->from; i < group->to; i++)
        add_request(out, GET, slice_of(""), config->prefix, client_stored_key(config, group->fetch->keys[i], room),
                    slice_of(""));
}

static bool read_group(struct link *link, const struct fetch_group *group, struct error *error)
{
    struct response response;
    for (size_t i = group->from; i < group->to; i++) {
        if (!read_response(link, &response, error))
            return false;
        struct cursor extras = cursor_over(response.extras);
        if (group->fetch->flags)
            *group->fetch->flags = (uint32_t)cursor_be(&extras, 4);
        if (response.status == SUCCESS)
            browse_report(group->fetch, i, response.value, response.version);
    }
    return true;
}

static bool fetch_keys(struct link *link, const struct fetch *fetch, struct error *error)
{
    return (link->setup->config->kind != CACHE_EMBEDDED || write_request(link, UNCOUNTED, error)) &&
           fetch_in_rounds(link, fetch, ask_group, read_group, NULL, error);
}

const struct protocol MEMCACHED_BINARY_PROTOCOL = {link_open, probe, ping, format, read_reply, .fetch = fetch_keys};
