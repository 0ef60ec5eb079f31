/* The text commands that list keys. They run a batch at a time, so that a dump holds up no other client. */
#include "base/encode.h"
#include "store/meta_reply.h"
#include "store/text_commands.h"
#include "store/words.h"

enum { SCANS_PER_TURN = 64 }; /* a dump of a sparse store makes little output, yet must let other clients in */

struct dump {
    struct store_client *client;
    uint64_t limit; /* of items */
};

static void add_metadump_line(void *context, const struct item *item)
{
    struct buf *output = &((struct dump *)context)->client->output;
    buf_add_text(output, "key=");
    encode_url(output, item_key(item));
    buf_add_text(output, " exp=");
    buf_add_int(output, item->expires == ITEM_NEVER ? -1 : (int64_t)item->expires);
    buf_add_text(output, " la=");
    buf_add_uint(output, item->accessed);
    buf_add_text(output, " cas=");
    buf_add_uint(output, item->cas);
    buf_add_text(output, item->marks & ITEM_FETCHED ? " fetch=yes" : " fetch=no");
    buf_add_text(output, " cls=1 size=");
    buf_add_uint(output, item_size(item));
    buf_add_char(output, '\n');
}

static void add_mgdump_line(void *context, const struct item *item)
{
    struct buf *output = &((struct dump *)context)->client->output;
    bool base64 = meta_shows_as_base64(item);
    buf_add_text(output, "mg ");
    (base64 ? encode_base64 : buf_add_slice)(output, item_key(item));
    buf_add_text(output, base64 ? " b\r\n" : "\r\n");
}

/* This format does not encode keys, so it leaves out those that would break it. */
static void add_cachedump_line(void *context, const struct item *item)
{
    const struct dump *dump = context;
    struct buf *output = &dump->client->output;
    if (dump->client->dumped == dump->limit || !word_is_whole(item_key(item)))
        return;
    dump->client->dumped++;
    buf_add_text(output, "ITEM ");
    buf_add_slice(output, item_key(item));
    buf_printf(output, " [%u b; %u s]\r\n", item->value_size, item->expires == ITEM_NEVER ? 0 : item->expires);
}

static enum client_status run_dump(struct request *request, void (*add_line)(void *context, const struct item *item),
                                   uint64_t limit, const char *last_line)
{
    struct store_client *client = request->client;
    struct dump dump = {client, limit};
    for (unsigned i = 0; i < SCANS_PER_TURN && client->output.size < CLIENT_OUTPUT_BATCH; i++) {
        if (!client_has_room(client, CLIENT_OUTPUT_BATCH))
            return CLIENT_NEEDS_ROOM;
        if (!store_scan(client->service->store, &client->cursor, add_line, &dump) || client->dumped == limit) {
            client->cursor = (struct store_cursor){0};
            client->dumped = 0;
            return request_reply(request, last_line);
        }
    }
    return CLIENT_PAUSED;
}

enum client_status text_metadump(struct request *request)
{
    return run_dump(request, add_metadump_line, UINT64_MAX, "END");
}

enum client_status text_mgdump(struct request *request)
{
    return run_dump(request, add_mgdump_line, UINT64_MAX, "EN");
}

enum client_status text_cachedump(struct request *request, uint64_t limit)
{
    return run_dump(request, add_cachedump_line, limit, "END");
}
