#include "store/client.h"

#include "store/binary.h"
#include "store/text.h"

enum { PREFETCH_WINDOW = 4 << 10 }; /* bytes of input */

/* Returns how much of the input is left after the part whose keys it has prefetched. */
static size_t prefetch_keys(const struct store_client *client, struct slice input)
{
    size_t size = input.size < PREFETCH_WINDOW ? input.size : PREFETCH_WINDOW;
    struct prefetch prefetch;
    prefetch_begin(&prefetch, client->service->store, PREFETCH_FOR_READS);
    client->protocol->guess_keys((struct slice){input.data, size}, &prefetch);
    prefetch_finish(&prefetch);
    return input.size - size;
}

static enum client_status step(struct store_client *client, struct slice *input, size_t *unfetched)
{
    size_t discarded = client->to_discard < input->size ? client->to_discard : input->size;
    client->to_discard -= discarded;
    *input = slice_after(*input, discarded);
    if (input->size == 0)
        return CLIENT_NEEDS_INPUT;
    if (client->output.size >= CLIENT_OUTPUT_BATCH || !client_has_room(client, 0))
        return CLIENT_PAUSED;
    if (!client->protocol)
        client->protocol = (uint8_t)input->data[0] == BINARY_REQUEST_MAGIC ? &BINARY_PROTOCOL : &TEXT_PROTOCOL;
    if (input->size <= *unfetched)
        *unfetched = prefetch_keys(client, *input);
    return client->protocol->run_request(client, input);
}

enum client_status store_client_run(struct store_client *client)
{
    struct slice input = buf_slice(&client->input);
    size_t unfetched = input.size;
    enum client_status status;
    if (!misses_are_done(&client->misses))
        return CLIENT_WAITING;
    client->missing = 0;
    while ((status = step(client, &input, &unfetched)) == CLIENT_READY)
        client->finished++;
    if (status == CLIENT_WAITING)
        misses_submit(client);
    else if (status == CLIENT_NEEDS_INPUT && client->misses.timeout_ms)
        misses_clear(&client->misses);
    if (input.size < client->input.size)
        buf_consume(&client->input, client->input.size - input.size);
    return status;
}
