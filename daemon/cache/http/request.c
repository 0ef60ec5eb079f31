#include "cache/http/request.h"

#include <openssl/ssl.h>
#include <stdlib.h>

#include "cache/channel.h"

enum { ANSWER_TIMEOUT_MS = 10000, MAX_RETRY_AFTER_S = 3600 };

static size_t ignore_body(const char *data, size_t size, size_t count, void *context)
{
    (void)data, (void)context;
    return size * count;
}

/* Gives a connection the certificates that the setup has loaded, so that the engine's thread reads no file. */
static CURLcode share_tls(CURL *easy, void *connection_tls, void *setup_tls)
{
    SSL_CTX *to = connection_tls, *from = setup_tls;
    X509 *certificate = SSL_CTX_get0_certificate(from);
    STACK_OF(X509) *chain = NULL;
    (void)easy;
    SSL_CTX_set1_cert_store(to, SSL_CTX_get_cert_store(from));
    SSL_CTX_set_options(to, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_get0_chain_certs(from, &chain);
    return !certificate || SSL_CTX_use_cert_and_key(to, certificate, SSL_CTX_get0_privatekey(from), chain, 1) == 1
               ? CURLE_OK
               : CURLE_SSL_CERTPROBLEM;
}

static void add_host(struct buf *out, const char *host)
{
    buf_printf(out, strchr(host, ':') ? "[%s]" : "%s", host);
}

static void add_line(struct curl_slist **list, const char *line)
{
    if (!(*list = curl_slist_append(*list, line)))
        abort();
}

/* The URL gives only the scheme and the name that the certificate must have. Address, Host and path are set apart. */
void request_init(struct request *request, struct cache_server server)
{
    const struct cache_config *config = server.setup->config;
    const struct address *address = cache_server_address(server);
    CURL *easy = curl_easy_init();
    if (!easy)
        abort();
    *request = (struct request){server, .easy = easy};
    buf_add_text(&request->text, server.setup->tls ? "https://" : "http://");
    add_host(&request->text, !server.setup->tls ? "localhost" : config->tls.name ? config->tls.name : address->host);
    curl_easy_setopt(easy, CURLOPT_URL, buf_text(&request->text));
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, address_is_socket(address) ? address->host : NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, config->http.method);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, ignore_body);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, 2L * CHANNEL_TIMEOUT_MS); /* for TCP and for TLS */
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)ANSWER_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, share_tls);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, server.setup->tls);
}

void request_free(struct request *request)
{
    curl_easy_cleanup(request->easy);
    curl_slist_free_all(request->headers);
    curl_slist_free_all(request->connect_to);
    buf_free(&request->text);
}

/* A key has no space or control character, and its fields are percent-encoded, so it is safe anywhere. */
static const char *with_key(struct request *request, const char *text, struct slice key)
{
    struct buf *out = &request->text;
    out->size = 0;
    for (const char *mark; (mark = strstr(text, "{key}")); text = mark + strlen("{key}")) {
        buf_add(out, text, (size_t)(mark - text));
        buf_add_slice(out, request->server.setup->config->prefix);
        buf_add_slice(out, key);
    }
    buf_add_text(out, text);
    return buf_text(out);
}

/* To libcurl, "Name:" means to leave that header out, and "Name;" to send it empty. */
static void add_header(struct request *request)
{
    struct buf *line = &request->text;
    size_t colon = strcspn(buf_text(line), ":");
    if (!line->data[colon + 1 + strspn(line->data + colon + 1, " ")]) {
        line->size = colon;
        buf_add_char(line, ';');
    }
    add_line(&request->headers, buf_text(line));
}

static const char *host_header(struct cache_server server)
{
    const struct address *address = cache_server_address(server);
    bool is_usual_port = address->port == (server.setup->tls ? 443 : 80) && !strchr(address->host, ':');
    if (server.setup->config->http.host)
        return server.setup->config->http.host;
    return !address->port ? "localhost" : is_usual_port ? address->host : address->text;
}

void request_set_key(struct request *request, struct slice key)
{
    const struct http_config *http = &request->server.setup->config->http;
    curl_slist_free_all(request->headers);
    request->headers = NULL;
    request->text.size = 0;
    buf_printf(&request->text, "Host: %s", host_header(request->server));
    add_line(&request->headers, buf_text(&request->text));
    for (size_t i = 0; i < http->headers.count; i++) {
        with_key(request, http->headers.at[i], key);
        add_header(request);
    }
    add_line(&request->headers, "Accept:");
    add_line(&request->headers, "Content-Type:");
    add_line(&request->headers, "Expect:");
    curl_easy_setopt(request->easy, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(request->easy, CURLOPT_REQUEST_TARGET, with_key(request, http->path, key));
    /* The body comes last, as libcurl does not copy it out of `text`. */
    curl_easy_setopt(request->easy, CURLOPT_POSTFIELDS, with_key(request, http->body, key));
}

void request_set_peer(struct request *request, const char *peer)
{
    struct buf line = {0};
    buf_add_text(&line, "::");
    add_host(&line, peer);
    buf_printf(&line, ":%u", cache_server_address(request->server)->port);
    curl_slist_free_all(request->connect_to);
    request->connect_to = NULL;
    if (peer[0])
        add_line(&request->connect_to, buf_text(&line));
    curl_easy_setopt(request->easy, CURLOPT_CONNECT_TO, request->connect_to);
    buf_free(&line);
}

/*
 * nginx answers 404 or 412 for a page that it does not hold, and no server holds one whose URL is too long. From an
 * API, those mean that the request is wrong.
 */
static bool is_done(const struct http_config *http, long status)
{
    bool names_page = strstr(http->path, "{key}") && strcmp(http->method, "POST") != 0;
    return status / 100 == 2 || (names_page && (status == 404 || status == 412 || status == 414));
}

static bool explain(const struct request *request, CURLcode result, struct error *error)
{
    const char *server = cache_server_address(request->server)->text;
    switch (result) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return FAIL(error, "%s does not answer in HTTP%s", server,
                    request->server.setup->tls ? "" : "; does it want https?");
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return FAIL(error, "%s closed the connection", server);
    case CURLE_OPERATION_TIMEDOUT:
        return FAIL(error, "%s does not answer", server);
    default:
        return FAIL(error, "%s: %s", server, curl_easy_strerror(result));
    }
}

bool request_conclude(const struct request *request, CURLcode result, struct response *response, struct error *error)
{
    const struct http_config *http = &request->server.setup->config->http;
    curl_off_t seconds = 0;
    *response = (struct response){0};
    if (result != CURLE_OK)
        return explain(request, result, error);
    curl_easy_getinfo(request->easy, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_getinfo(request->easy, CURLINFO_RETRY_AFTER, &seconds);
    response->retry_after_ms = (seconds < 0 ? 0 : seconds > MAX_RETRY_AFTER_S ? MAX_RETRY_AFTER_S : seconds) * 1000;
    return is_done(http, response->status) ||
           FAIL(error, "%s answers %ld to %s%s", cache_server_address(request->server)->text, response->status,
                http->method,
                response->status == 429 || response->status >= 500
                    ? ""
                    : ": let stoker purge there, or check the cache's method, path and headers");
}
