#include "store/text.h"

#include "base/alloc.h"
#include "store/text_commands.h"
#include "store/update.h"
#include "store/words.h"

enum { ANY = REQUEST_MAX_ARGUMENTS + 1 };

struct command {
    const char *name;
    enum client_status (*run)(struct request *request);
    int variant;
    unsigned fewest, most; /* arguments */
    unsigned noreply_from; /* a last "noreply" counts from this many arguments on; never if 0 */
};

static const struct command commands[] = {
    {"get", text_get, 0, 1, ANY, 0},
    {"set", text_update, UPDATE_SET, 4, 5, 4},
    {"mg", meta_get, 0, 1, ANY, 0},
    {"ms", meta_set, 0, 1, ANY, 0},
    {"md", meta_delete, 0, 1, ANY, 0},
    {"mn", meta_noop, 0, 0, ANY, 0},
    {"delete", text_delete, 0, 1, 3, 2},
    {"gets", text_get, GET_WITH_CAS, 1, ANY, 0},
    {"gat", text_get, GET_AND_TOUCH, 1, ANY, 0},
    {"gats", text_get, GET_AND_TOUCH | GET_WITH_CAS, 1, ANY, 0},
    {"add", text_update, UPDATE_ADD, 4, 5, 4},
    {"replace", text_update, UPDATE_REPLACE, 4, 5, 4},
    {"append", text_update, UPDATE_APPEND, 4, 5, 4},
    {"prepend", text_update, UPDATE_PREPEND, 4, 5, 4},
    {"cas", text_update, UPDATE_CAS, 5, 6, 5},
    {"incr", text_number, NUMBER_INCREASE, 2, 3, 2},
    {"decr", text_number, NUMBER_DECREASE, 2, 3, 2},
    {"touch", text_touch, 0, 2, 3, 2},
    {"ma", meta_number, 0, 1, ANY, 0},
    {"me", meta_debug, 0, 0, ANY, 0},
    {"flush_all", text_flush_all, 0, 0, 2, 1},
    {"stats", text_stats, 0, 0, ANY, 0},
    {"lru_crawler", text_lru_crawler, 0, 1, 2, 0},
    {"lru", text_lru, 0, 2, 6, 3},
    {"slabs", text_slabs, 0, 2, 3, 3},
    {"cache_memlimit", text_cache_memlimit, 0, 1, 2, 2},
    {"shutdown", text_shutdown, 0, 0, ANY, 0},
    {"version", text_version, 0, 0, ANY, 0},
    {"verbosity", text_verbosity, 0, 1, 2, 1},
    {"uncounted", text_uncounted, 0, 0, 0, 0},
    {"quit", text_quit, 0, 0, ANY, 0},
};

bool request_take_value(struct request *request, size_t size, struct slice *value, enum client_status *status)
{
    *status = CLIENT_NEEDS_INPUT;
    if (!client_has_input(request->client, request->rest, size + 2))
        return false;
    *value = (struct slice){request->rest.data, size};
    request->rest = slice_after(request->rest, size + 2);
    if (memcmp(value->data + size, "\r\n", 2) == 0)
        return true;
    request->client->service->counters.cmd_set++;
    *status = request_reply(request, "CLIENT_ERROR bad data chunk");
    return false;
}

enum client_status request_refuse_value(const struct request *request, size_t size, const char *line)
{
    request->client->to_discard = size + 2;
    return request_reply(request, line);
}

static const struct command *find_command(struct slice name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (name.size > 0 && name.data[0] == commands[i].name[0] && slice_is(name, commands[i].name))
            return &commands[i];
    return NULL;
}

static void split_arguments(struct request *request)
{
    struct slice line = request->line;
    request->count = 0;
    while (request->count < ANY && line.size > 0) {
        struct slice word = word_next(&line);
        if (word.size == 0)
            break;
        if (request->count < REQUEST_MAX_ARGUMENTS)
            request->arguments[request->count] = word;
        request->count++;
    }
}

/* Any web page can make a browser post to this port, so the body of an HTTP request must never run as commands. */
static bool is_http(const struct request *request)
{
    return request->count == 2 && slice_starts(request->arguments[1], slice_of("HTTP/"));
}

static enum client_status dispatch(struct request *request)
{
    const struct command *command = find_command(word_next(&request->line));
    split_arguments(request);
    if (!command && is_http(request))
        return CLIENT_CLOSE;
    if (!command || request->count < command->fewest || request->count > command->most)
        return request_reply(request, "ERROR");
    request->variant = command->variant;
    request->noreply = command->noreply_from && request->count >= command->noreply_from &&
                       slice_is(request->arguments[request->count - 1], "noreply");
    return command->run(request);
}

static bool is_too_long(struct slice line)
{
    if (line.size <= TEXT_MAX_LINE)
        return false;
    if (line.size > TEXT_MAX_GET_LINE)
        return true;
    const struct command *command = find_command(word_next(&line));
    return !command || command->run != text_get;
}

/* `line` is the first of `input`, up to its newline. */
static void begin_request(struct request *request, struct store_client *client, struct slice input, struct slice line)
{
    request->client = client;
    request->line = (struct slice){line.data, line.size - (line.size > 0 && line.data[line.size - 1] == '\r')};
    request->rest = slice_after(input, line.size + 1);
    request->noreply = false;
}

/* Adds the keys of the reads at the start of `input` to the client's misses. */
static void look_ahead(struct store_client *client, struct slice input)
{
    struct request request;
    for (const char *newline; input.size > 0 && (newline = memchr(input.data, '\n', input.size));
         input = request.rest) {
        begin_request(&request, client, input, (struct slice){input.data, (size_t)(newline - input.data)});
        const struct command *command = find_command(word_next(&request.line));
        split_arguments(&request);
        if (!command || request.count == 0 || (command->run != text_get && command->run != meta_get))
            return;
        request.variant = command->variant;
        if (!(command->run == text_get ? text_get_ahead(&request) : meta_get_ahead(&request)))
            return;
    }
}

static enum client_status run_request(struct store_client *client, struct slice *input)
{
    const char *newline = memchr(input->data, '\n', input->size);
    struct slice line = {input->data, newline ? (size_t)(newline - input->data) : input->size};
    if (is_too_long(line)) {
        buf_add_text(&client->output, "CLIENT_ERROR line too long\r\n");
        return CLIENT_CLOSE;
    }
    if (!newline)
        return CLIENT_NEEDS_INPUT;
    struct request request; /* not zeroed: the room for arguments is large, and mostly unused */
    begin_request(&request, client, *input, line);
    enum client_status status = dispatch(&request);
    if (status == CLIENT_READY)
        *input = request.rest;
    else if (status == CLIENT_WAITING)
        look_ahead(client, request.rest);
    return status;
}

/* A command's first argument is its key, and a get has only keys. A value is taken for more commands. */
static void guess_keys(struct slice requests, struct prefetch *prefetch)
{
    while (requests.size > 0) {
        const char *newline = memchr(requests.data, '\n', requests.size);
        size_t size = newline ? (size_t)(newline - requests.data) + 1 : requests.size;
        struct slice line = {requests.data, size > 2 ? size - 2 : 0};
        bool is_get = slice_starts(word_next(&line), slice_of("get"));
        for (struct slice key = word_next(&line); key.size > 0; key = word_next(&line)) {
            prefetch_add(prefetch, key);
            if (!is_get)
                break;
        }
        requests = slice_after(requests, size);
    }
}

const struct store_protocol TEXT_PROTOCOL = {run_request, guess_keys};
