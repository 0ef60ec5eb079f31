#include "store/binary.h"

#include "base/alloc.h"
#include "store/binary_commands.h"
#include "store/update.h"

enum { KEY = 1, MAYBE_KEY = 2, VALUE = 4, MAYBE_EXTRAS = 8, QUIET = 16 };

struct opcode {
    enum client_status (*run)(struct binary_request *request);
    int variant;
    uint8_t extras_size;
    uint8_t traits;
};

static const struct opcode opcodes[] = {
    [0x00] = {binary_fetch, FETCH_VALUE, 0, KEY},
    [0x01] = {binary_update, UPDATE_SET, 8, KEY | VALUE},
    [0x02] = {binary_update, UPDATE_ADD, 8, KEY | VALUE},
    [0x03] = {binary_update, UPDATE_REPLACE, 8, KEY | VALUE},
    [0x04] = {binary_delete, 0, 0, KEY},
    [0x05] = {binary_number, true, 20, KEY},
    [0x06] = {binary_number, false, 20, KEY},
    [0x07] = {binary_quit, 0, 0, 0},
    [0x08] = {binary_flush, 0, 4, MAYBE_EXTRAS},
    [0x09] = {binary_fetch, FETCH_VALUE, 0, KEY | QUIET},
    [0x0a] = {binary_noop, 0, 0, 0},
    [0x0b] = {binary_version, 0, 0, 0},
    [0x0c] = {binary_fetch, FETCH_VALUE | FETCH_KEY, 0, KEY},
    [0x0d] = {binary_fetch, FETCH_VALUE | FETCH_KEY, 0, KEY | QUIET},
    [0x0e] = {binary_update, UPDATE_APPEND, 0, KEY | VALUE},
    [0x0f] = {binary_update, UPDATE_PREPEND, 0, KEY | VALUE},
    [0x10] = {binary_stat, 0, 0, MAYBE_KEY},
    [0x11] = {binary_update, UPDATE_SET, 8, KEY | VALUE | QUIET},
    [0x12] = {binary_update, UPDATE_ADD, 8, KEY | VALUE | QUIET},
    [0x13] = {binary_update, UPDATE_REPLACE, 8, KEY | VALUE | QUIET},
    [0x14] = {binary_delete, 0, 0, KEY | QUIET},
    [0x15] = {binary_number, true, 20, KEY | QUIET},
    [0x16] = {binary_number, false, 20, KEY | QUIET},
    [0x17] = {binary_quit, 0, 0, QUIET},
    [0x18] = {binary_flush, 0, 4, MAYBE_EXTRAS | QUIET},
    [0x19] = {binary_update, UPDATE_APPEND, 0, KEY | VALUE | QUIET},
    [0x1a] = {binary_update, UPDATE_PREPEND, 0, KEY | VALUE | QUIET},
    [0x1c] = {binary_fetch, FETCH_AND_TOUCH, 4, KEY},
    [0x1d] = {binary_fetch, FETCH_AND_TOUCH | FETCH_VALUE, 4, KEY},
    [0x1e] = {binary_fetch, FETCH_AND_TOUCH | FETCH_VALUE, 4, KEY | QUIET},
    [0x23] = {binary_fetch, FETCH_AND_TOUCH | FETCH_VALUE | FETCH_KEY, 4, KEY},
    [0x24] = {binary_fetch, FETCH_AND_TOUCH | FETCH_VALUE | FETCH_KEY, 4, KEY | QUIET},
    [BINARY_UNCOUNTED] = {binary_uncounted, 0, 0, QUIET},
};

struct sizes {
    size_t extras, key, body; /* the body includes the other two */
};

static char *put_big_endian(char *out, uint64_t number, size_t size)
{
    uint64_t bytes = htobe64(number << (64 - 8 * size));
    return mempcpy(out, &bytes, size);
}

enum client_status binary_send(const struct binary_request *request, const struct binary_reply *reply)
{
    struct buf *output = &request->client->output;
    size_t body_size = reply->extras.size + reply->key.size + reply->value.size;
    char *out = buf_reserve(output, BINARY_HEADER_SIZE + body_size);
    out = put_big_endian(out, BINARY_REPLY_MAGIC, 1);
    out = put_big_endian(out, request->opcode, 1);
    out = put_big_endian(out, reply->key.size, 2);
    out = put_big_endian(out, reply->extras.size, 1);
    out = put_big_endian(out, 0, 1);
    out = put_big_endian(out, reply->status, 2);
    out = put_big_endian(out, body_size, 4);
    out = put_big_endian(out, request->opaque, 4);
    buf_commit(output, put_big_endian(out, reply->cas, 8));
    buf_add_slice(output, reply->extras);
    buf_add_slice(output, reply->key);
    buf_add_slice(output, reply->value);
    return CLIENT_READY;
}

enum client_status binary_succeed(const struct binary_request *request, uint64_t cas, struct slice value)
{
    return request->quiet ? CLIENT_READY : binary_send(request, &(struct binary_reply){.cas = cas, .value = value});
}

enum client_status binary_fail(const struct binary_request *request, enum binary_status status)
{
    static const char *const messages[] = {
        [BINARY_NOT_FOUND] = "Not found",    [BINARY_EXISTS] = "Data exists for key.",
        [BINARY_TOO_LARGE] = "Too large.",   [BINARY_INVALID] = "Invalid arguments",
        [BINARY_NOT_STORED] = "Not stored.", [BINARY_NOT_A_NUMBER] = "Non-numeric server-side value for incr or decr",
    };
    const char *message = status == BINARY_UNKNOWN_COMMAND ? "Unknown command" : messages[status];
    return binary_send(request, &(struct binary_reply){.status = status, .value = slice_of(message)});
}

/* After a malformed header, nothing says where the next request starts. */
static enum client_status hang_up(const struct binary_request *request, enum binary_status status)
{
    binary_fail(request, status);
    return CLIENT_CLOSE;
}

static struct sizes read_header(struct cursor *bytes, struct binary_request *request)
{
    struct sizes sizes;
    cursor_take(bytes, 1);
    request->opcode = (uint8_t)cursor_be(bytes, 1);
    sizes.key = cursor_be(bytes, 2);
    sizes.extras = cursor_be(bytes, 1);
    cursor_take(bytes, 3);
    sizes.body = cursor_be(bytes, 4);
    request->opaque = (uint32_t)cursor_be(bytes, 4);
    request->cas = cursor_be(bytes, 8);
    return sizes;
}

static bool sizes_suit(const struct opcode *opcode, struct sizes sizes)
{
    bool extras_suit = sizes.extras == opcode->extras_size || (sizes.extras == 0 && opcode->traits & MAYBE_EXTRAS);
    bool key_suits = sizes.key > 0 ? opcode->traits & (KEY | MAYBE_KEY) : !(opcode->traits & KEY);
    return extras_suit && key_suits && (sizes.body == sizes.extras + sizes.key || opcode->traits & VALUE);
}

static enum client_status run_known(struct binary_request *request, const struct opcode *opcode, struct sizes sizes,
                                    struct cursor *bytes)
{
    struct store_client *client = request->client;
    size_t value_size = sizes.body - sizes.extras - sizes.key;
    bool too_large = value_size > STORE_MAX_VALUE;
    struct slice arrived = {(const char *)bytes->at, cursor_left(bytes)};
    if (!client_has_input(client, arrived, too_large ? sizes.body - value_size : sizes.body))
        return CLIENT_NEEDS_INPUT;
    request->variant = opcode->variant;
    request->quiet = opcode->traits & QUIET;
    request->extras = cursor_over(cursor_take(bytes, sizes.extras));
    request->key = cursor_take(bytes, sizes.key);
    if (too_large) {
        update_refuse_large(client->service, request->key, opcode->variant == UPDATE_SET);
        client->to_discard = value_size;
        return binary_fail(request, BINARY_TOO_LARGE);
    }
    request->value = cursor_take(bytes, value_size);
    return opcode->run(request);
}

static enum client_status dispatch(struct binary_request *request, struct cursor *bytes)
{
    struct sizes sizes = read_header(bytes, request);
    if (sizes.extras + sizes.key > sizes.body)
        return hang_up(request, BINARY_UNKNOWN_COMMAND);
    if (sizes.key > STORE_MAX_KEY)
        return hang_up(request, BINARY_INVALID);
    if (request->opcode >= COUNT(opcodes) || !opcodes[request->opcode].run) {
        request->client->to_discard = sizes.body;
        return binary_fail(request, BINARY_UNKNOWN_COMMAND);
    }
    const struct opcode *opcode = &opcodes[request->opcode];
    return sizes_suit(opcode, sizes) ? run_known(request, opcode, sizes, bytes) : hang_up(request, BINARY_INVALID);
}

/* Adds the keys of the reads at the start of `bytes` to the client's misses. */
static void look_ahead(struct store_client *client, struct cursor bytes)
{
    while (cursor_left(&bytes) >= BINARY_HEADER_SIZE && *bytes.at == BINARY_REQUEST_MAGIC) {
        struct binary_request request;
        struct sizes sizes = read_header(&bytes, &request);
        const struct opcode *opcode = request.opcode < COUNT(opcodes) ? &opcodes[request.opcode] : NULL;
        if (!opcode || opcode->run != binary_fetch || !(opcode->variant & FETCH_VALUE) || !sizes_suit(opcode, sizes) ||
            cursor_left(&bytes) < sizes.body)
            return;
        cursor_take(&bytes, sizes.extras);
        if (!misses_add(client, cursor_take(&bytes, sizes.key)))
            return;
    }
}

static enum client_status run_request(struct store_client *client, struct slice *input)
{
    if ((uint8_t)input->data[0] != BINARY_REQUEST_MAGIC)
        return CLIENT_CLOSE;
    if (input->size < BINARY_HEADER_SIZE)
        return CLIENT_NEEDS_INPUT;
    struct cursor bytes = cursor_over(*input);
    enum client_status status = dispatch(&(struct binary_request){.client = client}, &bytes);
    if (status == CLIENT_READY)
        *input = cursor_rest(&bytes);
    else if (status == CLIENT_WAITING)
        look_ahead(client, bytes);
    return status;
}

static void guess_keys(struct slice requests, struct prefetch *prefetch)
{
    for (struct cursor bytes = cursor_over(requests); cursor_left(&bytes) >= BINARY_HEADER_SIZE;) {
        struct binary_request request;
        struct sizes sizes = read_header(&bytes, &request);
        struct cursor body = cursor_over(cursor_take(&bytes, sizes.body));
        cursor_take(&body, sizes.extras);
        prefetch_add(prefetch, cursor_take(&body, sizes.key));
    }
}

const struct store_protocol BINARY_PROTOCOL = {run_request, guess_keys};
