/* The text commands that name keys. */
#include "store/text_commands.h"
#include "store/update.h"
#include "store/words.h"

static const char *const result_lines[] = {
    [UPDATE_STORED] = "STORED",
    [UPDATE_NOT_STORED] = "NOT_STORED",
    [UPDATE_EXISTS] = "EXISTS",
    [UPDATE_NOT_FOUND] = "NOT_FOUND",
    [UPDATE_NOT_A_NUMBER] = "CLIENT_ERROR cannot increment or decrement non-numeric value",
};

static void add_value(struct buf *output, const struct item *item, bool with_cas)
{
    buf_add_text(output, "VALUE ");
    buf_add_slice(output, item_key(item));
    buf_add_char(output, ' ');
    buf_add_uint(output, item->flags);
    buf_add_char(output, ' ');
    buf_add_uint(output, item->value_size);
    if (with_cas) {
        buf_add_char(output, ' ');
        buf_add_uint(output, item->cas);
    }
    buf_add_text(output, "\r\n");
    buf_add_slice(output, item_value(item));
    buf_add_text(output, "\r\n");
}

static void touch(struct service_counters *counters, struct slot *slot, int32_t exptime)
{
    counters->cmd_touch++;
    ++*(slot->item ? &counters->touch_hits : &counters->touch_misses);
    if (slot->item)
        slot_set_expiry(slot, update_expiry(exptime, slot->now));
}

static void get_one(const struct request *request, struct slice key, int32_t exptime)
{
    struct service *service = request->client->service;
    struct slot slot;
    slot_open(&slot, service->store, key);
    if (request->variant & GET_AND_TOUCH) {
        touch(&service->counters, &slot, exptime);
    } else {
        service->counters.cmd_get++;
        ++*(slot.item ? &service->counters.get_hits : &service->counters.get_misses);
    }
    if (slot.item) {
        slot_count_read(&slot);
        add_value(&request->client->output, slot.item, request->variant & GET_WITH_CAS);
    }
    slot_close(&slot);
}

static bool keys_fit(struct slice keys)
{
    while (keys.size > STORE_MAX_KEY)
        if (word_next(&keys).size > STORE_MAX_KEY)
            return false;
    return true;
}

enum text_status text_get(struct request *request)
{
    struct text_client *client = request->client;
    struct slice keys = request->line;
    int32_t exptime = 0;
    if ((request->variant & GET_AND_TOUCH) && !word_to_int32(word_next(&keys), &exptime))
        return request_reply(request, REPLY_BAD_EXPTIME);
    if (client->keys_left)
        keys = slice_after(keys, keys.size - client->keys_left);
    else if (!keys_fit(keys))
        return request_reply(request, REPLY_BAD_FORMAT);
    for (struct slice key = word_next(&keys); key.size > 0; key = word_next(&keys)) {
        get_one(request, key, exptime);
        if (keys.size > 0 && client->output.size >= TEXT_OUTPUT_BATCH) {
            client->keys_left = keys.size;
            return TEXT_PAUSED;
        }
    }
    client->keys_left = 0;
    return request_reply(request, "END");
}

/* Reads "KEY FLAGS EXPTIME SIZE [CAS]". The value gets its size, and may not have arrived yet. */
static bool parse_update(const struct request *request, struct update *update)
{
    const struct slice *arguments = request->arguments;
    uint64_t flags;
    int32_t size;
    *update = (struct update){.mode = request->variant, .key = arguments[0]};
    if (update->key.size > STORE_MAX_KEY || !word_to_unsigned(arguments[1], &flags) ||
        !word_to_int32(arguments[2], &update->exptime) || !word_to_int32(arguments[3], &size) || size < 0 ||
        size > INT32_MAX - 2)
        return false;
    update->flags = (uint32_t)flags;
    update->value = (struct slice){request->rest.data, (size_t)size};
    return update->mode != UPDATE_CAS || word_to_unsigned(arguments[4], &update->cas);
}

static enum text_status refuse_large_value(const struct request *request, const struct update *update)
{
    struct service *service = request->client->service;
    if (update->mode == UPDATE_SET) /* the old value would be stale */
        store_delete(service->store, update->key);
    service->counters.store_too_large++;
    request->client->to_discard = update->value.size + 2;
    return request_reply(request, "SERVER_ERROR object too large for cache");
}

enum text_status text_update(struct request *request)
{
    struct update update;
    if (!parse_update(request, &update))
        return request_reply(request, REPLY_BAD_FORMAT);
    size_t size = update.value.size;
    if (size > STORE_MAX_VALUE)
        return refuse_large_value(request, &update);
    if (request->rest.size < size + 2)
        return TEXT_NEEDS_INPUT;
    request->rest = slice_after(request->rest, size + 2);
    if (memcmp(update.value.data + size, "\r\n", 2) != 0)
        return request_reply(request, "CLIENT_ERROR bad data chunk");
    return request_reply(request, result_lines[update_value(request->client->service, &update)]);
}

enum text_status text_number(struct request *request)
{
    struct slice key = request->arguments[0];
    uint64_t delta, number;
    if (key.size > STORE_MAX_KEY)
        return request_reply(request, REPLY_BAD_FORMAT);
    if (!word_to_unsigned(request->arguments[1], &delta))
        return request_reply(request, "CLIENT_ERROR invalid numeric delta argument");
    enum update_result result =
        update_number(request->client->service, key, request->variant == NUMBER_INCREASE, delta, &number);
    if (result != UPDATE_STORED)
        return request_reply(request, result_lines[result]);
    if (!request->noreply)
        buf_add_uint(&request->client->output, number);
    return request_reply(request, "");
}

enum text_status text_touch(struct request *request)
{
    struct service *service = request->client->service;
    int32_t exptime;
    if (request->arguments[0].size > STORE_MAX_KEY)
        return request_reply(request, REPLY_BAD_FORMAT);
    if (!word_to_int32(request->arguments[1], &exptime))
        return request_reply(request, REPLY_BAD_EXPTIME);
    struct slot slot;
    slot_open(&slot, service->store, request->arguments[0]);
    touch(&service->counters, &slot, exptime);
    bool present = slot.item != NULL;
    if (present)
        slot_count_read(&slot);
    slot_close(&slot);
    return request_reply(request, present ? "TOUCHED" : "NOT_FOUND");
}

enum text_status text_delete(struct request *request)
{
    struct service *service = request->client->service;
    unsigned count = request->count - request->noreply;
    bool old_style = count == 2 && slice_is(request->arguments[1], "0"); /* delete once took a delay */
    if (count > 1 && !old_style)
        return request_reply(request, REPLY_BAD_FORMAT ".  Usage: delete <key> [noreply]");
    if (request->arguments[0].size > STORE_MAX_KEY)
        return request_reply(request, REPLY_BAD_FORMAT);
    bool present = store_delete(service->store, request->arguments[0]);
    ++*(present ? &service->counters.delete_hits : &service->counters.delete_misses);
    return request_reply(request, present ? "DELETED" : "NOT_FOUND");
}
