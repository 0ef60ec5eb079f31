#include "store/text.h"

#include "base/alloc.h"
#include "store/text_commands.h"
#include "store/update.h"
#include "store/words.h"

enum { ANY = REQUEST_MAX_ARGUMENTS + 1, BINARY_PROTOCOL_MAGIC = 0x80 };

struct command {
    const char *name;
    enum text_status (*run)(struct request *request);
    int variant;
    unsigned fewest, most; /* arguments */
    unsigned noreply_from; /* a last "noreply" counts from this many arguments on; never if 0 */
};

static const struct command commands[] = {
    {"get", text_get, 0, 1, ANY, 0},
    {"set", text_update, UPDATE_SET, 4, 5, 4},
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
    {"flush_all", text_flush_all, 0, 0, 2, 1},
    {"stats", text_stats, 0, 0, ANY, 0},
    {"lru_crawler", text_lru_crawler, 0, 2, 2, 0},
    {"version", text_version, 0, 0, ANY, 0},
    {"verbosity", text_verbosity, 0, 1, 2, 1},
    {"quit", text_quit, 0, 0, ANY, 0},
};

static const struct command *find_command(struct slice name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (slice_is(name, commands[i].name))
            return &commands[i];
    return NULL;
}

static void split_arguments(struct request *request)
{
    struct slice line = request->line;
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

static enum text_status dispatch(struct request *request)
{
    const struct command *command = find_command(word_next(&request->line));
    split_arguments(request);
    if (!command && is_http(request))
        return TEXT_CLOSE;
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

/* Runs the first request of `input`, and takes it off if it finishes. */
static enum text_status run_request(struct text_client *client, struct slice *input)
{
    if ((uint8_t)input->data[0] == BINARY_PROTOCOL_MAGIC) /* its client would wait for ever, having sent no line end */
        return TEXT_CLOSE;
    const char *newline = memchr(input->data, '\n', input->size);
    struct slice line = {input->data, newline ? (size_t)(newline - input->data) : input->size};
    if (is_too_long(line)) {
        buf_add_text(&client->output, "CLIENT_ERROR line too long\r\n");
        return TEXT_CLOSE;
    }
    if (!newline)
        return TEXT_NEEDS_INPUT;
    struct request request = {.client = client, .line = line, .rest = slice_after(*input, line.size + 1)};
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        request.line.size--;
    enum text_status status = dispatch(&request);
    if (status == TEXT_READY) {
        *input = request.rest;
        client->finished++;
    }
    return status;
}

static enum text_status step(struct text_client *client, struct slice *input)
{
    size_t discarded = client->to_discard < input->size ? client->to_discard : input->size;
    client->to_discard -= discarded;
    *input = slice_after(*input, discarded);
    if (input->size == 0)
        return TEXT_NEEDS_INPUT;
    return client->output.size < TEXT_OUTPUT_BATCH ? run_request(client, input) : TEXT_PAUSED;
}

enum text_status text_run(struct text_client *client)
{
    struct slice input = buf_slice(&client->input);
    enum text_status status;
    do
        status = step(client, &input);
    while (status == TEXT_READY);
    if (input.size < client->input.size)
        buf_consume(&client->input, client->input.size - input.size);
    return status;
}
