/* A connection to a database server, for one thread at a time. It waits through wait_fd(), and never writes. */
#pragma once

#include <mysql.h>

#include "base/encode.h"
#include "config/config.h"

enum { SQL_CONNECT_TIMEOUT_S = 4, SQL_QUICK_TIMEOUT_S = 5, SQL_READ_TIMEOUT_S = 60 };

#define SQL_PROXY_ADVICE                                                                                               \
    "a proxy must keep each of stoker's connections on one server connection, and pass on every statement and the "    \
    "replication commands unchanged; in ProxySQL, set fast_forward=1 for stoker's user"

/* Make one only with login_of_source() or login_of_reader(), so that it has its TLS. It borrows the config's text. */
struct login {
    struct address address;
    const char *user;
    struct secret password;
    struct tls_config tls;
};

struct login login_of_source(const struct source_config *source, size_t host_index);
/* Of a reader that has a host. */
struct login login_of_reader(const struct reader_config *reader);

struct sql {
    MYSQL *mysql;
    bool mariadb;
    unsigned long version; /* 80402 for 8.4.2 */
    bool is_proxied;       /* the greeting announced another version than the server has */
    struct login login;
    int timeout_ms;
    char *database;        /* the default, or NULL */
    int64_t time_limit_ms; /* in force, or 0 */
    bool waits_briefly;    /* see sql_wait_briefly() */
    struct prepared *prepared;
    size_t prepared_count;
};

/* A statement that the server keeps for this connection. */
struct prepared {
    char *database, *text;
    MYSQL_STMT *statement;
};

/*
 * The session is read-only, uses UTF-8 and UTC, and sees only committed rows. A call fails once the server has been
 * silent for `timeout_s`.
 */
struct sql *sql_connect(const struct login *login, unsigned timeout_s, struct error *error);
void sql_close(struct sql *sql);

/* Copies the connection's last error, and returns false. */
bool sql_fail(struct sql *sql, struct error *error);
bool sql_fail_with(const struct sql *sql, unsigned code, const char *text, struct error *error);
/* Whether the server refused one of stoker's own statements, for a missing table, column or grant, or a bad value. */
bool sql_error_is_answer(const struct error *error);
/* Whether it refused a statement for any reason that a retry would meet again. SQL from the config needs this one. */
bool sql_error_is_refusal(const struct error *error);
/* Whether the server sent the error and kept the connection. */
bool sql_error_is_from_server(const struct error *error);
/* Whether the server gave up on a statement, as it does after waiting too long for a lock. */
bool sql_error_is_timeout(const struct error *error);

bool sql_use_database(struct sql *sql, const char *database, struct error *error);
/* Has the server end any SELECT that takes longer; 0 for no limit. */
bool sql_limit_time(struct sql *sql, int64_t limit_ms, struct error *error);
/* Has the server wait a second for a metadata lock, the least that MySQL allows; or else the usual 30. */
bool sql_wait_briefly(struct sql *sql, bool briefly, struct error *error);
void sql_forget_prepared(struct sql *sql);

bool sql_run(struct sql *sql, const char *statement, struct error *error);
/* The whole result, which the caller frees; or NULL. */
MYSQL_RES *sql_query(struct sql *sql, const char *query, struct error *error);
/* Puts the first field of the result in `out`; NULL and no row give empty text. */
bool sql_value(struct sql *sql, const char *query, struct buf *out, struct error *error);

/* A field of the current row by its heading; "" if it is NULL or absent. */
const char *sql_field(MYSQL_RES *result, MYSQL_ROW row, const char *heading);
/* A value by its name, in a result of names and values such as SHOW VARIABLES gives; "" if there is no such name. */
const char *sql_named(MYSQL_RES *result, const char *name);
bool sql_named_is(MYSQL_RES *result, const char *name, const char *value);

/*
 * Appends SQL, as PostgreSQL's format() does. Every argument is a string: %I quotes it as a name, %L quotes it as a
 * literal, and %s adds it as it is.
 */
void sql_format(struct buf *query, const char *format, ...);
/* sql_query() and sql_value(), for a query that sql_format() writes. */
MYSQL_RES *sql_queryf(struct sql *sql, struct error *error, const char *format, ...);
bool sql_valuef(struct sql *sql, struct buf *out, struct error *error, const char *format, ...);

static inline void sql_add_table(struct buf *query, const char *database, const char *name)
{
    sql_format(query, "%I.%I", database, name);
}
