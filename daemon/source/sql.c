#include "source/sql.h"

#include <errmsg.h>
#include <fcntl.h>
#include <mysqld_error.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/wait.h"
#include "config/secret.h"
#include "source/tls.h"

enum { ER_MYSQL_NEEDS_TLS = 3159 };

/* Unless information_schema_stats_expiry is 0, MySQL 8 shows old statistics, and stores those that it reads. */
static const char SESSION[] = "SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, "
                              "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0, "
                              "sql_quote_show_create = 1, lock_wait_timeout = 30, net_write_timeout = 600, "
                              "group_concat_max_len = 33554432 /*!80000 , information_schema_stats_expiry = 0 */ "
                              "/*!80030 , show_gipk_in_create_table_and_information_schema = ON */";

struct login login_of_source(const struct source_config *source, size_t host_index)
{
    return (struct login){source->hosts.at[host_index], source->user, source->password, source->tls};
}

struct login login_of_reader(const struct reader_config *reader)
{
    return (struct login){reader->host.at[0], reader->user, reader->password, reader->tls};
}

/* A server gives no reason of its own when an account requires TLS or a certificate. */
static const char *tls_advice(const struct login *login)
{
    if (address_is_socket(&login->address) || login->tls.certificate)
        return "";
    return login->tls.enabled ? "; if it requires X509, set tls_certificate"
                              : "; if it requires SSL, set tls = true (--tls for init)";
}

static int wait_hook(my_socket fd, my_bool is_read, int timeout_ms)
{
    return wait_fd(fd, is_read ? POLLIN : POLLOUT, timeout_ms);
}

bool sql_fail(struct sql *sql, struct error *error)
{
    return sql_fail_with(sql, mysql_errno(sql->mysql), mysql_error(sql->mysql), error);
}

bool sql_fail_with(const struct sql *sql, unsigned code, const char *text, struct error *error)
{
    const char *user = sql->login.user;
    if (code == ER_ACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_NO_PASSWORD_ERROR || code == ER_HOST_NOT_PRIVILEGED)
        error_set(error, ERROR_REFUSED,
                  "%s: %s; check the user and password, and that the user has GRANT SELECT, SHOW VIEW, REPLICATION "
                  "SLAVE, REPLICATION CLIENT ON *.*%s",
                  sql->login.address.text, text, tls_advice(&sql->login));
    else if (code == ER_MYSQL_NEEDS_TLS)
        error_set(error, ERROR_REFUSED, "%s takes only TLS connections: set tls = true (--tls for init)",
                  sql->login.address.text);
    else if (code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_TABLEACCESS_DENIED_ERROR ||
             code == ER_DBACCESS_DENIED_ERROR || code == ER_COLUMNACCESS_DENIED_ERROR)
        error_set(error, ERROR_REFUSED,
                  "%s: %s; run GRANT SELECT, SHOW VIEW, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '%s'",
                  sql->login.address.text, text, user);
    else if (code == ER_PARSE_ERROR || code == ER_WRONG_VALUE || code == ER_TRUNCATED_WRONG_VALUE ||
             code == ER_INVALID_CHARACTER_STRING) /* whose texts quote a row's values */
        error_set(error, ERROR_TRANSIENT, "%s rejects a value in a statement (error %u)", sql->login.address.text,
                  code);
    else if (code == CR_CONNECTION_ERROR) /* whose own text ends in a misleading errno */
        error_set(error, ERROR_TRANSIENT, "cannot connect to %s: check that the server is up and listens there",
                  sql->login.address.text);
    else if (code == CR_SERVER_LOST && strstr(text, "initial communication packet"))
        error_set(error, ERROR_TRANSIENT,
                  "%s sends no greeting: check that this is the database's port, and that it is not stuck",
                  sql->login.address.text);
    else if (sql->is_proxied &&
             (code == ER_UNKNOWN_COM_ERROR || code == ER_NOT_SUPPORTED_YET || code == CR_SERVER_LOST))
        error_set(error, ERROR_TRANSIENT, "%s, which is a proxy: %s (error %u); " SQL_PROXY_ADVICE,
                  sql->login.address.text, text, code);
    else
        error_set(error, ERROR_TRANSIENT, "%s: %s (error %u)", sql->login.address.text, text, code);
    error->code = code;
    return false;
}

bool sql_error_is_answer(const struct error *error)
{
    return error->code == ER_BAD_FIELD_ERROR || error->code == ER_NO_SUCH_TABLE || error->code == ER_BAD_DB_ERROR ||
           error->code == ER_PARSE_ERROR || error->code == ER_WRONG_VALUE || error->kind == ERROR_REFUSED;
}

bool sql_error_is_from_server(const struct error *error)
{
    enum { ER_KILLED_CONNECTION = 1927, ER_IDLE_TOO_LONG = 4031, CONNECTOR_FIRST = 5000 };
    unsigned code = error->code;
    return code && (code < CR_MIN_ERROR || code > CR_MAX_ERROR) && code < CONNECTOR_FIRST &&
           code != ER_SERVER_SHUTDOWN && code != ER_KILLED_CONNECTION && code != ER_IDLE_TOO_LONG;
}

bool sql_error_is_timeout(const struct error *error)
{
    enum { ER_MARIADB_TIMEOUT = 1969, ER_MYSQL_TIMEOUT = 3024 };
    return error->code == ER_LOCK_WAIT_TIMEOUT || error->code == ER_MARIADB_TIMEOUT || error->code == ER_MYSQL_TIMEOUT;
}

bool sql_error_is_refusal(const struct error *error)
{
    unsigned code = error->code;
    return sql_error_is_from_server(error) && !sql_error_is_timeout(error) && code != ER_QUERY_INTERRUPTED &&
           code != ER_LOCK_DEADLOCK && code != ER_MAX_PREPARED_STMT_COUNT_REACHED && code != ER_CON_COUNT_ERROR &&
           code != ER_OUT_OF_RESOURCES;
}

/*
 * The greeting may be a proxy's, with a version of its own. ProxySQL also answers SELECT VERSION() and SELECT @@version
 * by itself, but not this form. Only MariaDB runs the comment, whatever version it has been told to report.
 */
static bool read_version(struct sql *sql, struct error *error)
{
    MYSQL_RES *result = sql_query(sql, "SELECT @@global.version AS version, 0 /*M! + 1 */ AS mariadb", error);
    if (!result)
        return false;
    MYSQL_ROW row = mysql_fetch_row(result);
    const char *text = sql_field(result, row, "version");
    for (int part = 0; part < 3; part++) {
        char *end;
        sql->version = sql->version * 100 + strtoul(text, &end, 10);
        text = end + (*end == '.');
    }
    sql->mariadb = strcmp(sql_field(result, row, "mariadb"), "1") == 0;
    sql->is_proxied = sql->version != mysql_get_server_version(sql->mysql);
    mysql_free_result(result);
    return true;
}

static bool open_session(struct sql *sql, const char *password, unsigned timeout_s, struct error *error)
{
    MYSQL *mysql = sql->mysql;
    const struct login *login = &sql->login;
    const char *host = login->address.host;
    bool is_socket = address_is_socket(&login->address);
    mysql_optionsv(mysql, MYSQL_OPT_PROTOCOL, &(unsigned){is_socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP});
    mysql_optionsv(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    mysql_optionsv(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &(unsigned){SQL_CONNECT_TIMEOUT_S});
    mysql_optionsv(mysql, MYSQL_OPT_READ_TIMEOUT, &timeout_s);
    mysql_optionsv(mysql, MYSQL_OPT_WRITE_TIMEOUT, &timeout_s);
    mysql_optionsv(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "stoker");
    mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, wait_hook);
    if (!tls_begin_login(sql, error))
        return false;
    bool connected = mysql_real_connect(mysql, is_socket ? NULL : host, login->user, password, NULL,
                                        login->address.port, is_socket ? host : NULL, 0);
    if (!tls_end_login(sql, connected, error))
        return false;
    int fd = mysql_get_socket(mysql);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); /* or the hook is not called */
    return sql_run(sql, "SET NAMES utf8mb4", error) && sql_run(sql, SESSION, error) && read_version(sql, error) &&
           sql_run(sql, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY", error);
}

struct sql *sql_connect(const struct login *login, unsigned timeout_s, struct error *error)
{
    struct sql *sql = xcalloc(1, sizeof *sql);
    sql->login = *login;
    sql->timeout_ms = (int)timeout_s * 1000;
    if (!(sql->mysql = mysql_init(NULL)))
        abort();
    struct buf password = {0};
    bool opened =
        secret_read(&login->password, &password, error) && open_session(sql, buf_text(&password), timeout_s, error);
    buf_free(&password);
    if (opened)
        return sql;
    sql_close(sql);
    return NULL;
}

void sql_close(struct sql *sql)
{
    if (!sql)
        return;
    mysql_close(sql->mysql); /* first, so that closing a statement sends nothing */
    sql_forget_prepared(sql);
    free(sql->prepared);
    free(sql->database);
    free(sql);
}

void sql_forget_prepared(struct sql *sql)
{
    while (sql->prepared_count > 0) {
        struct prepared *prepared = &sql->prepared[--sql->prepared_count];
        mysql_stmt_close(prepared->statement);
        free(prepared->database);
        free(prepared->text);
    }
}

bool sql_use_database(struct sql *sql, const char *database, struct error *error)
{
    if (sql->database && strcmp(sql->database, database) == 0)
        return true;
    if (mysql_select_db(sql->mysql, database) != 0)
        return sql_fail(sql, error);
    free(sql->database);
    sql->database = xstrdup(database);
    return true;
}

bool sql_limit_time(struct sql *sql, int64_t limit_ms, struct error *error)
{
    char statement[80];
    if (sql->time_limit_ms == limit_ms)
        return true;
    snprintf(statement, sizeof statement,
             sql->mariadb ? "SET max_statement_time = %lld / 1000" : "SET max_execution_time = %lld",
             (long long)limit_ms);
    sql->time_limit_ms = limit_ms;
    return sql_run(sql, statement, error);
}

bool sql_wait_briefly(struct sql *sql, bool briefly, struct error *error)
{
    if (sql->waits_briefly == briefly)
        return true;
    sql->waits_briefly = briefly;
    return sql_run(sql, briefly ? "SET lock_wait_timeout = 1" : "SET lock_wait_timeout = 30", error);
}

bool sql_run(struct sql *sql, const char *statement, struct error *error)
{
    return mysql_query(sql->mysql, statement) == 0 || sql_fail(sql, error);
}

MYSQL_RES *sql_query(struct sql *sql, const char *query, struct error *error)
{
    MYSQL_RES *result = mysql_query(sql->mysql, query) == 0 ? mysql_store_result(sql->mysql) : NULL;
    if (!result)
        sql_fail(sql, error);
    return result;
}

/* Frees the result, which may be NULL. */
static bool take_value(MYSQL_RES *result, struct buf *out)
{
    if (!result)
        return false;
    MYSQL_ROW row = mysql_fetch_row(result);
    out->size = 0;
    buf_add_text(out, row && row[0] ? row[0] : "");
    mysql_free_result(result);
    return true;
}

bool sql_value(struct sql *sql, const char *query, struct buf *out, struct error *error)
{
    return take_value(sql_query(sql, query, error), out);
}

const char *sql_field(MYSQL_RES *result, MYSQL_ROW row, const char *heading)
{
    for (unsigned i = 0; row && i < mysql_num_fields(result); i++)
        if (row[i] && strcasecmp(mysql_fetch_field_direct(result, i)->name, heading) == 0)
            return row[i];
    return "";
}

const char *sql_named(MYSQL_RES *result, const char *name)
{
    mysql_data_seek(result, 0);
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));)
        if (row[1] && strcasecmp(row[0], name) == 0)
            return row[1];
    return "";
}

bool sql_named_is(MYSQL_RES *result, const char *name, const char *value)
{
    return strcasecmp(sql_named(result, name), value) == 0;
}

/* A doubled quote cannot end the literal in any sql_mode. */
static void add_literal(struct buf *query, const char *text)
{
    buf_add_char(query, '\'');
    encode_doubling(query, slice_of(text), "'\\");
    buf_add_char(query, '\'');
}

static void add_formatted(struct buf *query, const char *format, va_list args)
{
    for (; *format; format++) {
        if (*format != '%' || *++format == '%')
            buf_add_char(query, *format);
        else if (*format == 'I')
            encode_sql_name(query, va_arg(args, const char *));
        else if (*format == 'L')
            add_literal(query, va_arg(args, const char *));
        else if (*format == 's')
            buf_add_text(query, va_arg(args, const char *));
        else
            abort(); /* one of printf()'s conversions, or a last % */
    }
}

void sql_format(struct buf *query, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_formatted(query, format, args);
    va_end(args);
}

static MYSQL_RES *query_formatted(struct sql *sql, struct error *error, const char *format, va_list args)
{
    struct buf query = {0};
    add_formatted(&query, format, args);
    MYSQL_RES *result = sql_query(sql, buf_text(&query), error);
    buf_free(&query);
    return result;
}

MYSQL_RES *sql_queryf(struct sql *sql, struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    MYSQL_RES *result = query_formatted(sql, error, format, args);
    va_end(args);
    return result;
}

bool sql_valuef(struct sql *sql, struct buf *out, struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    MYSQL_RES *result = query_formatted(sql, error, format, args);
    va_end(args);
    return take_value(result, out);
}
