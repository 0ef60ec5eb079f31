#include "cache/channel.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/wait.h"

static const char *tls_reason(void)
{
    unsigned long code = ERR_get_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "the server closed the connection; does it speak TLS on this port?";
}

static bool load_files(SSL_CTX *tls, const struct tls_config *config, struct error *error)
{
    const char *key = config->key ? config->key : config->certificate;
    if ((config->ca ? SSL_CTX_load_verify_file(tls, config->ca) : SSL_CTX_set_default_verify_paths(tls)) != 1)
        return MISCONFIGURED(error, "cannot read tls_ca %s: %s", config->ca ? config->ca : "", tls_reason());
    if (config->certificate && SSL_CTX_use_certificate_chain_file(tls, config->certificate) != 1)
        return MISCONFIGURED(error, "cannot read tls_certificate %s: %s", config->certificate, tls_reason());
    return !key || SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) == 1 ||
           MISCONFIGURED(error, "cannot use the private key in %s: %s; check tls_key", key, tls_reason());
}

SSL_CTX *channel_new_tls(const struct tls_config *config, struct error *error)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    if (!tls)
        abort();
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_default_passwd_cb_userdata(tls, ""); /* or an encrypted key would prompt on the terminal */
    if (load_files(tls, config, error))
        return tls;
    SSL_CTX_free(tls);
    return NULL;
}

static bool shake_hands(struct channel *channel, const char *name, struct error *error)
{
    SSL *ssl = channel->ssl;
    if (SSL_set_fd(ssl, channel->fd) != 1 || SSL_set1_host(ssl, name) != 1)
        return FAIL(error, "%s", tls_reason());
    if (!strchr(name, ':') && name[strspn(name, "0123456789.")]) /* an IP address is not a server name */
        SSL_set_tlsext_host_name(ssl, name);
    for (int result; (result = SSL_connect(ssl)) != 1;) {
        int wish = SSL_get_error(ssl, result);
        if (SSL_get_verify_result(ssl) != X509_V_OK)
            return FAIL(error, "%s; check tls_ca, and that the certificate is for %s or else set tls_name",
                        X509_verify_cert_error_string(SSL_get_verify_result(ssl)), name);
        if (wish != SSL_ERROR_WANT_READ && wish != SSL_ERROR_WANT_WRITE)
            return FAIL(error, "%s", tls_reason());
        if (!wait_fd(channel->fd, wish == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, CHANNEL_TIMEOUT_MS))
            return FAIL(error, "no answer; does the server speak TLS on this port?");
    }
    return true;
}

bool channel_open(struct channel *channel, const struct cache_setup *setup, const struct address *address,
                  struct error *error)
{
    const char *name = setup->config->tls.name;
    *channel = (struct channel){.fd = net_connect(address, CHANNEL_TIMEOUT_MS, error)};
    if (channel->fd < 0 || !setup->tls)
        return channel->fd >= 0;
    ERR_clear_error();
    if (!(channel->ssl = SSL_new(setup->tls)))
        abort();
    if (shake_hands(channel, name ? name : address->host, error))
        return true;
    channel_close(channel);
    return WRAP(error, "TLS with %s", address->text);
}

void channel_abort(struct channel *channel)
{
    if (channel->fd >= 0)
        setsockopt(channel->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    channel_close(channel);
}

void channel_close(struct channel *channel)
{
    SSL_free(channel->ssl);
    if (channel->fd >= 0)
        close(channel->fd);
    *channel = (struct channel){.fd = -1};
}

/* OpenSSL moves one record a call. This gives the result of a run of them, the last of which moved nothing. */
static ssize_t conclude(struct channel *channel, size_t moved)
{
    int state = SSL_get_error(channel->ssl, 0);
    ERR_clear_error();
    if (moved > 0 || state == SSL_ERROR_ZERO_RETURN)
        return (ssize_t)moved;
    errno = state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

/*
 * Under TLS the last byte gets a record of its own. memcached may read only part of a record and then wait on the
 * socket, so the rest of the last one would lie unread.
 */
ssize_t channel_send(struct channel *channel, struct slice bytes)
{
    if (!channel->ssl)
        return send(channel->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    for (size_t sent = 0, step; sent < bytes.size; sent += step) {
        size_t rest = bytes.size - sent;
        if (!SSL_write_ex(channel->ssl, bytes.data + sent, rest > 1 ? rest - 1 : 1, &step))
            return conclude(channel, sent);
    }
    return (ssize_t)bytes.size;
}

ssize_t channel_receive(struct channel *channel, char *room, size_t size)
{
    if (!channel->ssl)
        return recv(channel->fd, room, size, 0);
    for (size_t got = 0, step; got < size; got += step)
        if (!SSL_read_ex(channel->ssl, room + got, size - got, &step))
            return conclude(channel, got);
    return (ssize_t)size;
}
