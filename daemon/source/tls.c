#include "source/tls.h"

#include <errmsg.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/wait.h"

#define SESSION_KEY "stoker-tls"

/* What OpenSSL's callbacks have seen of a login. */
struct handshake {
    struct sql *sql; /* NULL while this thread is not logging in with TLS */
    bool began;      /* the server offers TLS */
    bool rejected;   /* the server has sent a fatal alert */
    SSL *session;    /* set once the server's certificate has been checked */
    int verdict;     /* of that check: X509_V_OK, or the fault */
};

static BIO_METHOD *waiting_socket;
/* It is per thread because OpenSSL does not say for whom it is making a context. */
static _Thread_local struct handshake handshake;

/* Connector/C frees the session when it closes the socket, which it also does after an error. */
static SSL *session_of(const struct sql *sql)
{
    void *session = NULL;
    mysql_get_optionv(sql->mysql, MARIADB_OPT_USERDATA, SESSION_KEY, &session);
    return session;
}

static const char *expected_name(const struct login *login)
{
    return login->tls.name ? login->tls.name : login->address.host;
}

/*
 * Under TLS, Connector/C takes its timeouts' seconds for milliseconds, and waits to read when it cannot write. So
 * the session gets a socket that does the waiting itself.
 */

static int read_waiting(BIO *bio, char *room, int size)
{
    const struct sql *sql = BIO_get_data(bio);
    int fd = mysql_get_socket(sql->mysql);
    ssize_t got;
    while ((got = recv(fd, room, (size_t)size, 0)) < 0 && errno == EAGAIN)
        if (!wait_fd(fd, POLLIN, sql->timeout_ms))
            return errno = ETIMEDOUT, -1;
    return (int)got;
}

static int write_waiting(BIO *bio, const char *bytes, int size)
{
    const struct sql *sql = BIO_get_data(bio);
    int fd = mysql_get_socket(sql->mysql);
    ssize_t sent;
    while ((sent = send(fd, bytes, (size_t)size, MSG_NOSIGNAL)) < 0 && errno == EAGAIN)
        if (!wait_fd(fd, POLLOUT, sql->timeout_ms))
            return errno = ETIMEDOUT, -1;
    return (int)sent;
}

static long control_waiting(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* The thread may use TLS for a cache while it waits, so the handshake is hidden from the callbacks meanwhile. */
static int wait_during_login(my_socket fd, my_bool is_read, int wrong_timeout)
{
    (void)wrong_timeout;
    struct handshake hidden = handshake;
    handshake = (struct handshake){0};
    bool ready = wait_fd(fd, is_read ? POLLIN : POLLOUT, SQL_CONNECT_TIMEOUT_S * 1000);
    handshake = hidden;
    return ready;
}

static int stop_at_first_fault(int is_valid, X509_STORE_CTX *chain)
{
    (void)chain;
    return is_valid;
}

static bool has_name(X509 *certificate, const char *name)
{
    return X509_check_host(certificate, name, 0, 0, NULL) == 1 || X509_check_ip_asc(certificate, name, 0) == 1;
}

/* A certificate that fails here ends the handshake, whatever Connector/C would have let pass. */
static int check_certificate(X509_STORE_CTX *chain, void *context)
{
    const struct sql *sql = context;
    handshake.session = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    SSL_set_verify(handshake.session, SSL_VERIFY_PEER, NULL);
    X509_STORE_CTX_set_verify_cb(chain, stop_at_first_fault);
    if (X509_verify_cert(chain) == 1 && !has_name(X509_STORE_CTX_get0_cert(chain), expected_name(&sql->login)))
        X509_STORE_CTX_set_error(chain, X509_V_ERR_HOSTNAME_MISMATCH);
    handshake.verdict = X509_STORE_CTX_get_error(chain);
    return handshake.verdict == X509_V_OK;
}

static void note_alert(const SSL *session, int event, int alert)
{
    (void)session;
    if ((event & SSL_CB_READ_ALERT) == SSL_CB_READ_ALERT && alert >> 8 == SSL3_AL_FATAL)
        handshake.rejected = true;
}

/*
 * OpenSSL calls this for each context that the process makes. Connector/C makes one for each connection, once it has
 * asked the server for TLS. By then the host has been dialled, and its name serves only for Connector/C's own check.
 */
static void prepare_handshake(void *context, void *value, CRYPTO_EX_DATA *data, int index, long number, void *pointer)
{
    (void)value, (void)data, (void)index, (void)number, (void)pointer;
    struct sql *sql = handshake.sql;
    if (!sql)
        return;
    handshake.began = true;
    SSL_CTX_set_cert_verify_callback(context, check_certificate, sql);
    SSL_CTX_set_info_callback(context, note_alert);
    free(sql->mysql->host);
    sql->mysql->host = xstrdup(expected_name(&sql->login));
    int fd = mysql_get_socket(sql->mysql);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

static void set_up(void)
{
    if (!(waiting_socket = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "waiting socket")))
        abort();
    BIO_meth_set_read(waiting_socket, read_waiting);
    BIO_meth_set_write(waiting_socket, write_waiting);
    BIO_meth_set_ctrl(waiting_socket, control_waiting);
    if (SSL_CTX_get_ex_new_index(0, NULL, prepare_handshake, NULL, NULL) < 0)
        abort();
}

bool tls_begin_login(struct sql *sql, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    MYSQL *mysql = sql->mysql;
    const struct tls_config *tls = &sql->login.tls;
    /* This option, not the next, is what refuses a server that has no TLS. */
    mysql_optionsv(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){tls->enabled ? 1 : 0});
    if (!tls->enabled)
        return true;
    const char *library = NULL;
    mariadb_get_infov(mysql, MARIADB_TLS_LIBRARY, &library);
    if (!library || !strstr(library, "OpenSSL"))
        return REFUSE(error, "TLS to the database needs a MariaDB Connector/C that is built with OpenSSL");
    mysql_optionsv(mysql, MYSQL_OPT_SSL_ENFORCE, &(my_bool){1});
    mysql_optionsv(mysql, MARIADB_OPT_TLS_VERSION, "TLSv1.2,TLSv1.3");
    mysql_optionsv(mysql, MARIADB_OPT_TLS_PASSPHRASE, ""); /* or an encrypted key would prompt on the terminal */
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CA, tls->ca);      /* with none, the system's authorities are trusted */
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CERT, tls->certificate);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_KEY, tls->key);
    mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, wait_during_login);
    ERR_clear_error();
    handshake = (struct handshake){.sql = sql};
    return true;
}

/* Connector/C has one error code for all that goes wrong in TLS, and for a lost connection too. */
static bool explain(const struct handshake *seen, struct error *error)
{
    struct sql *sql = seen->sql;
    const char *address = sql->login.address.text;
    if (seen->verdict == X509_V_ERR_HOSTNAME_MISMATCH)
        return REFUSE(error, "the certificate of %s is not for %s: set tls_name to a name that it has", address,
                      expected_name(&sql->login));
    if (seen->verdict != X509_V_OK)
        return REFUSE(
            error, "the TLS certificate of %s is not trusted: %s; check that tls_ca has the authority that signed it",
            address, X509_verify_cert_error_string(seen->verdict));
    if (seen->rejected)
        return REFUSE(error, "%s: %s; check that it has TLS 1.2 or later, and accepts tls_certificate", address,
                      mysql_error(sql->mysql));
    if (!seen->began && mysql_errno(sql->mysql) == CR_SSL_CONNECTION_ERROR)
        return REFUSE(error, "%s offers no TLS, so stoker has not logged in: set ssl_cert and ssl_key on the server",
                      address);
    return sql_fail(sql, error);
}

bool tls_end_login(struct sql *sql, bool connected, struct error *error)
{
    if (!sql->login.tls.enabled)
        return connected || sql_fail(sql, error);
    struct handshake seen = handshake;
    handshake = (struct handshake){0};
    ERR_clear_error();
    if (!connected)
        return explain(&seen, error);
    SSL *session = seen.session;
    if (!session)
        return REFUSE(error, "the certificate of %s was not checked: Connector/C must use the same OpenSSL as stoker",
                      sql->login.address.text);
    if (mysql_optionsv(sql->mysql, MARIADB_OPT_USERDATA, SESSION_KEY, session) != 0)
        abort();
    BIO *socket = BIO_new(waiting_socket);
    if (!socket)
        abort();
    BIO_set_data(socket, sql);
    BIO_set_init(socket, 1);
    SSL_set_bio(session, socket, socket);
    SSL_set_options(session, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    return true;
}

void tls_take_over_reads(struct sql *sql, size_t size)
{
    BIO *buffer = BIO_new(BIO_f_buffer()), *socket = BIO_new_socket(mysql_get_socket(sql->mysql), BIO_NOCLOSE);
    if (!buffer || !socket || BIO_set_read_buffer_size(buffer, (long)size) != 1)
        abort();
    SSL_set0_rbio(session_of(sql), BIO_push(buffer, socket));
}

ssize_t tls_receive(struct sql *sql, char *room, size_t size)
{
    SSL *session = session_of(sql);
    size_t got = 0, step;
    ERR_clear_error();
    /* OpenSSL gives one record a call. The socket is asked again only if nothing has come yet. */
    while (SSL_read_ex(session, room + got, size - got, &step))
        if ((got += step) == size || BIO_pending(SSL_get_rbio(session)) == 0)
            return (ssize_t)got;
    int state = SSL_get_error(session, 0);
    ERR_clear_error();
    if (got > 0 || state == SSL_ERROR_ZERO_RETURN)
        return (ssize_t)got;
    errno = state == SSL_ERROR_WANT_READ ? EAGAIN : state == SSL_ERROR_SSL ? EPROTO : ECONNRESET;
    return -1;
}
