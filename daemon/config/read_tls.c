/* The tls options, which the source, a reader and a cache have alike. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "config/sections.h"

bool check_tls_options(struct parser *parser, const config_setting_t *group, const struct tls_config *tls)
{
    if (!tls->enabled && (tls->ca || tls->certificate || tls->key || tls->name))
        return REJECT(parser, group, NULL, "the tls_ settings need tls = true");
    if (tls->key && !tls->certificate)
        return REJECT(parser, group, "tls_key", "tls_key needs tls_certificate");
    /* OpenSSL checks no name if it is empty, and takes a leading dot for a wildcard. */
    return !tls->name || (tls->name[0] && tls->name[0] != '.') ||
           REJECT(parser, group, "tls_name", "tls_name is the whole name in the server's certificate");
}

static bool reject(struct parser *parser, const config_setting_t *group, const char *name, const char *path,
                   const char *content)
{
    unsigned long code = ERR_get_error();
    if (ERR_SYSTEM_ERROR(code))
        return REJECT(parser, group, name, "cannot read %s %s: %s", name, path, strerror(ERR_GET_REASON(code)));
    return REJECT(parser, group, name, "%s: %s must hold %s, in PEM format", name, path, content);
}

static bool load(struct parser *parser, const config_setting_t *group, const struct tls_config *tls, SSL_CTX *context)
{
    const char *key = tls->key ? tls->key : tls->certificate;
    if (tls->ca && SSL_CTX_load_verify_file(context, tls->ca) != 1)
        return reject(parser, group, "tls_ca", tls->ca, "an authority's certificate");
    if (tls->certificate && SSL_CTX_use_certificate_chain_file(context, tls->certificate) != 1)
        return reject(parser, group, "tls_certificate", tls->certificate, "a certificate");
    if (key &&
        (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 || !SSL_CTX_check_private_key(context)))
        return reject(parser, group, "tls_key", key, "the unencrypted key of tls_certificate");
    return true;
}

bool check_tls_files(struct parser *parser, const config_setting_t *group, const struct tls_config *tls)
{
    if (!tls->ca && !tls->certificate)
        return true;
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        abort();
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or an encrypted key would prompt on the terminal */
    ERR_clear_error();
    bool valid = load(parser, group, tls, context);
    ERR_clear_error();
    SSL_CTX_free(context);
    return valid;
}
