#include "cache/http/request.h"

#include <http_parser.h>
#include <stdlib.h>
#include <time.h>

/* A key has no space or control character, and its fields are percent-encoded, so it is safe anywhere. */
static void add_with_key(struct buf *out, const struct cache_config *config, const char *text, struct slice key)
{
    for (const char *mark; (mark = strstr(text, "{key}")); text = mark + strlen("{key}")) {
        buf_add(out, text, (size_t)(mark - text));
        buf_add_slice(out, config->prefix);
        buf_add_slice(out, key);
    }
    buf_add_text(out, text);
}

void request_format(struct buf *out, const struct cache_config *config, const struct address *server, struct slice key)
{
    const struct http_config *http = &config->http;
    struct buf body = {0};
    buf_printf(out, "%s ", http->method);
    add_with_key(out, config, http->path, key);
    bool is_usual_port = server->port == (config->tls.enabled ? 443 : 80) && !strchr(server->host, ':');
    buf_printf(out, " HTTP/1.1\r\nHost: %s\r\n",
               http->host      ? http->host
               : !server->port ? "localhost"
               : is_usual_port ? server->host
                               : server->text);
    for (size_t i = 0; i < http->headers.count; i++) {
        add_with_key(out, config, http->headers.at[i], key);
        buf_add_text(out, "\r\n");
    }
    add_with_key(&body, config, http->body, key);
    buf_printf(out, "Content-Length: %zu\r\n\r\n", body.size);
    buf_add_slice(out, buf_slice(&body));
    buf_free(&body);
}

struct reading {
    struct buf name, retry_after;
    bool in_value, complete;
};

static int on_name(http_parser *parser, const char *at, size_t size)
{
    struct reading *reading = parser->data;
    if (reading->in_value)
        reading->name.size = 0;
    reading->in_value = false;
    buf_add(&reading->name, at, size);
    return 0;
}

static int on_value(http_parser *parser, const char *at, size_t size)
{
    struct reading *reading = parser->data;
    reading->in_value = true;
    if (slice_is_nocase(buf_slice(&reading->name), "Retry-After"))
        buf_add(&reading->retry_after, at, size);
    return 0;
}

static int on_end(http_parser *parser)
{
    ((struct reading *)parser->data)->complete = parser->status_code >= 200;
    return 0;
}

/* Seconds, or a date. */
static int64_t delay_ms_of(const char *retry_after)
{
    enum { LONGEST_S = 3600 };
    struct tm date = {0};
    int64_t seconds = strptime(retry_after, "%a, %d %b %Y %T GMT", &date) ? timegm(&date) - time(NULL)
                                                                          : strtoll(retry_after, NULL, 10);
    return (seconds < 0 ? 0 : seconds > LONGEST_S ? LONGEST_S : seconds) * 1000;
}

/* A response without a length ends when the server hangs up, which the parser takes as no bytes. */
static bool read_response(struct link *link, http_parser *parser, struct error *error)
{
    static const http_parser_settings settings = {
        .on_header_field = on_name, .on_header_value = on_value, .on_message_complete = on_end};
    const struct reading *reading = parser->data;
    while (!reading->complete) {
        bool open = link_read_more(link, error);
        struct slice unread = link_unread(link);
        if (open ? unread.size > 0 : link->hung_up)
            link->consumed += http_parser_execute(parser, &settings, unread.data, unread.size);
        if (!open)
            return reading->complete;
        if (parser->http_errno != HPE_OK || parser->upgrade)
            return FAIL(error, "%s does not answer in HTTP%s", link->address.text,
                        link->setup->tls ? "" : "; does it want https?");
    }
    return true;
}

bool request_exchange(struct link *link, struct slice request, struct response *response, struct error *error)
{
    struct reading reading = {0};
    http_parser parser;
    http_parser_init(&parser, HTTP_RESPONSE);
    parser.data = &reading;
    bool answered = link_write(link, request, error) && read_response(link, &parser, error);
    *response = (struct response){parser.status_code, delay_ms_of(buf_text(&reading.retry_after))};
    if (!answered || link->hung_up || !http_should_keep_alive(&parser))
        link_close(link);
    buf_free(&reading.name);
    buf_free(&reading.retry_after);
    return answered;
}
