#include "source/tls.h"

#include <errmsg.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

/* Without these, ma_pvio.h hides the type of a TLS session. */
#define HAVE_TLS
typedef unsigned char uchar;
#include <ma_pvio.h>

#include "base/alloc.h"
#include "base/wait.h"

/* Connector/C exports this for tracers, and declares it nowhere. The function is called after each read and write. */
int ma_pvio_register_callback(my_bool add, void (*function)(int wrote, MYSQL *mysql, const uchar *bytes, size_t size));

static BIO_METHOD *waiting_socket;
/* Per thread, because the tracer carries no context. Cleared once the handshake is prepared. */
static _Thread_local struct sql *logging_in;

/* NULL on a plain connection, and on one that Connector/C has closed after an error. */
static SSL *session_of(const struct sql *sql)
{
    const MARIADB_PVIO *pvio = sql->mysql->net.pvio;
    return pvio && pvio->ctls ? pvio->ctls->ssl : NULL;
}

static const char *expected_name(const struct login *login)
{
    return login->tls.name ? login->tls.name : login->address.host;
}

/*
 * Under TLS, Connector/C 3.3 takes its timeouts' seconds for milliseconds, and waits to read when it cannot write. So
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

static int wait_during_login(my_socket fd, my_bool is_read, int wrong_timeout)
{
    (void)wrong_timeout;
    return wait_fd(fd, is_read ? POLLIN : POLLOUT, SQL_CONNECT_TIMEOUT_S * 1000);
}

/* The first write asks for TLS. By then the host has been dialled, and its name serves only to check the certificate.
 */
static void prepare_handshake(int wrote, MYSQL *mysql, const uchar *bytes, size_t size)
{
    (void)bytes, (void)size;
    if (!wrote || !logging_in || logging_in->mysql != mysql)
        return;
    free(mysql->host);
    mysql->host = xstrdup(expected_name(&logging_in->login));
    int fd = mysql_get_socket(mysql);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    logging_in = NULL;
}

static void set_up(void)
{
    if (!(waiting_socket = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "waiting socket")))
        abort();
    BIO_meth_set_read(waiting_socket, read_waiting);
    BIO_meth_set_write(waiting_socket, write_waiting);
    BIO_meth_set_ctrl(waiting_socket, control_waiting);
    ma_pvio_register_callback(true, prepare_handshake);
}

/* They are named outright: given none, Connector/C 3.4 accepts some certificates that nobody signed. */
static void trust_system_authorities(MYSQL *mysql)
{
    const char *file = getenv(X509_get_default_cert_file_env()), *directory = getenv(X509_get_default_cert_dir_env());
    file = file ? file : X509_get_default_cert_file();
    if (access(file, R_OK) == 0)
        mysql_optionsv(mysql, MYSQL_OPT_SSL_CA, file);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CAPATH, directory ? directory : X509_get_default_cert_dir());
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
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CA, tls->ca);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_CERT, tls->certificate);
    mysql_optionsv(mysql, MYSQL_OPT_SSL_KEY, tls->key);
    if (!tls->ca)
        trust_system_authorities(mysql);
    mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, wait_during_login);
    ERR_clear_error();
    logging_in = sql;
    return true;
}

/* Connector/C has one code for all that goes wrong in TLS, a lost connection too, so its words must tell. */
static bool explain(struct sql *sql, bool asked_server, struct error *error)
{
    const char *address = sql->login.address.text, *text = mysql_error(sql->mysql);
    if (mysql_errno(sql->mysql) != CR_SSL_CONNECTION_ERROR)
        return sql_fail(sql, error);
    if (!asked_server)
        return REFUSE(error, "%s offers no TLS, so stoker has not logged in: set ssl_cert and ssl_key on the server",
                      address);
    if (strstr(text, "Validation of") || strstr(text, "Hostname"))
        return REFUSE(error, "the certificate of %s is not for %s: set tls_name to a name that it has", address,
                      expected_name(&sql->login));
    if (strstr(text, "alert"))
        return REFUSE(error, "%s: %s; check that it has TLS 1.2 or later, and accepts tls_certificate", address, text);
    if (strstr(text, "certificate"))
        return REFUSE(error, "%s: %s; check that tls_ca has the authority that signed the server's certificate",
                      address, text);
    return sql_fail(sql, error);
}

bool tls_end_login(struct sql *sql, bool connected, struct error *error)
{
    if (!sql->login.tls.enabled)
        return connected || sql_fail(sql, error);
    bool asked_server = logging_in != sql;
    logging_in = NULL;
    ERR_clear_error();
    if (!connected)
        return explain(sql, asked_server, error);
    SSL *session = session_of(sql);
    if (!session || SSL_get_verify_result(session) != X509_V_OK)
        return REFUSE(error, "Connector/C did not verify %s: upgrade it", sql->login.address.text);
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
