/*
 * The first part has two bytes: the size of the pieces in which requests arrive, and the limit on output. Either is
 * none if it is '0'. The other parts are requests, except for these, in which N is a letter that stands for a size:
 *
 *     !N     the client sends N bytes of padding
 *     #KEY   the client sends the key's cas, which no mutation would guess
 *     %N     from now on, keys that start with k are read through, and N picks what becomes of each read
 *     +N     N seconds pass
 *     =NKEY  the daemon writes N bytes to the key
 */
#include "fuzz/fuzz.h"
#include "store/binary.h"

enum { MAX_BYTES = 12 << 20 }; /* of padding, values and replies: enough to evict, and it bounds an input's time */

struct conversation {
    struct store_client client;
    void (*check_replies)(struct slice output);
    size_t piece, bytes;
    bool binary, closed;
    struct fill_rule rule;
    uint32_t outcome;
};

static struct fill_rule *find_rule(void *context, struct slice key)
{
    struct conversation *talk = context;
    return talk->outcome && key.data[0] == 'k' ? &talk->rule : NULL;
}

/* In turn: a value, no row, a failure, a value that a delete has overtaken, and a value after the client's time. */
static void read_through(struct conversation *talk)
{
    struct service *service = talk->client.service;
    struct fill *batch[FILL_MAX_BATCH];
    unsigned outcome = (talk->outcome - 1) % 5;
    size_t count = fills_take(service->fills, batch, false);
    REQUIRE(count > 0);
    if (outcome == 4)
        misses_give_up(&talk->client.misses);
    for (size_t i = 0; i < count; i++) {
        if (outcome == 3)
            store_delete(service->store, batch[i]->key);
        if (outcome == 1)
            fill_set_absent(batch[i], 2);
        else if (outcome != 2)
            fill_set_value(batch[i], slice_of("12"), 4, 2);
    }
    fills_finish(service->fills, batch, count);
}

static void answer(struct conversation *talk)
{
    struct store_client *client = &talk->client;
    enum client_status status;
    do {
        status = store_client_run(client);
        REQUIRE(status != CLIENT_READY && client->output.size <= CLIENT_OUTPUT_BATCH + 2 * STORE_MAX_VALUE);
        if (client->output.size > 0) {
            talk->check_replies(buf_slice(&client->output));
        } else if (status == CLIENT_NEEDS_ROOM) {
            REQUIRE(client->output_limit > 0);
            client->output_limit = 0;
        }
        if (status == CLIENT_WAITING)
            read_through(talk);
        talk->bytes += client->output.size;
        client->output.size = 0;
        talk->closed = status == CLIENT_CLOSE || talk->bytes > MAX_BYTES;
    } while (!talk->closed && status != CLIENT_NEEDS_INPUT);
    REQUIRE(talk->closed || client->input.size + client->missing <= 3 * STORE_MAX_VALUE);
}

static void send_bytes(struct conversation *talk, struct slice bytes, size_t piece)
{
    if (!talk->client.protocol && bytes.size > 0 && ((uint8_t)*bytes.data == BINARY_REQUEST_MAGIC) != talk->binary)
        talk->closed = true; /* it is the other target's */
    while (bytes.size > 0 && !talk->closed) {
        size_t size = piece && piece < bytes.size ? piece : bytes.size;
        buf_add(&talk->client.input, bytes.data, size);
        bytes = slice_after(bytes, size);
        answer(talk);
    }
}

static void send_cas(struct conversation *talk, struct slice key)
{
    struct slot slot;
    char digits[MAX_DIGITS];
    slot_open(&slot, talk->client.service->store, key);
    uint64_t cas = slot.item ? slot.item->cas : 0, wire = htobe64(cas);
    slot_close(&slot);
    struct slice text = {digits, (size_t)(put_digits(digits, cas) - digits)};
    send_bytes(talk, talk->binary ? (struct slice){(const char *)&wire, sizeof wire} : text, 0);
}

static void play_part(struct conversation *talk, struct slice part)
{
    static const char padding[STORE_MAX_VALUE];
    struct store *store = talk->client.service->store;
    if (part.size >= 2 && part.size <= STORE_MAX_KEY && *part.data == '#') {
        send_cas(talk, slice_after(part, 1));
        return;
    }
    if (part.size == 2 && *part.data == '%') {
        talk->outcome = (uint8_t)(part.data[1] - 'a') + 1U;
        return;
    }
    if (part.size < 2 || !slice_has(slice_of("!+="), *part.data)) {
        send_bytes(talk, part, talk->piece);
        return;
    }
    uint32_t size = 1U << (uint8_t)(part.data[1] - 'a') % 21;
    talk->bytes += size;
    if (*part.data == '!')
        send_bytes(talk, (struct slice){padding, size}, 0);
    else if (*part.data == '+')
        store_advance_clock(store, size);
    else
        store_put(store, STORE_NO_OWNER, slice_after(part, 2), (struct slice){padding, size}, 0, 0, false);
}

/* Whatever a client did, others must read what the daemon writes next. */
static void check_store(struct service *service)
{
    struct store_client reader = {.service = service};
    REQUIRE(store_totals(service->store).bytes <= STORE_MIN_MEMORY);
    uint64_t flushes = store_flushes(service->store);
    REQUIRE(store_put(service->store, STORE_NO_OWNER, slice_of("k"), slice_of("new"), 5, 0, false));
    buf_add_text(&reader.input, "get k\r\n");
    store_client_run(&reader);
    REQUIRE(slice_is(buf_slice(&reader.output), "VALUE k 5 3\r\nnew\r\nEND\r\n") ||
            store_flushes(service->store) > flushes);
    buf_free(&reader.input);
    buf_free(&reader.output);
}

void converse(struct parts *parts, bool binary, void (*check_replies)(struct slice output))
{
    struct service service = {.store = store_new(STORE_MIN_MEMORY)};
    struct service_group group = {0};
    service_join(&service, &group);
    struct conversation talk = {{.service = &service}, check_replies, .binary = binary};
    talk.rule = (struct fill_rule){60000, .is_batched = true, .max_readers = 1, .is_readable = true};
    service.fills = fills_new(service.store);
    fills_open_wakeup(service.fills, 0);
    fills_set_finder(service.fills, find_rule, &talk);
    struct cursor settings = cursor_over(parts_next(parts));
    talk.piece = cursor_le(&settings, 1) ^ '0';
    talk.client.output_limit = (cursor_le(&settings, 1) ^ '0') * 16;
    while (parts->rest.size > 0 && !talk.closed && talk.bytes <= MAX_BYTES)
        play_part(&talk, parts_next(parts));
    check_store(&service);
    misses_clear(&talk.client.misses);
    fills_free(service.fills);
    buf_free(&talk.client.input);
    buf_free(&talk.client.output);
    buf_free(&service.scratch);
    store_free(service.store);
}
