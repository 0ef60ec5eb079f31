#include "source/prepared.h"

#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "model/real.h"
#include "source/select.h"

enum { MAX_PREPARED = 128, BINARY_CHARSET = 63 };

/* The memory behind a MYSQL_BIND. */
struct slot {
    union {
        uint64_t integer;
        float single;
        double real;
    };
    unsigned long size;
    my_bool is_null;
};

/* For printf(), with the digits after the point. */
static const char *type_of(const MYSQL_FIELD *field)
{
    switch (field->type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
        return field->flags & UNSIGNED_FLAG ? "bigint unsigned" : "bigint";
    case MYSQL_TYPE_BIT:
        return "bit";
    case MYSQL_TYPE_FLOAT:
        return "float";
    case MYSQL_TYPE_DOUBLE:
        return "double";
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
        return "decimal(65,%u)";
    case MYSQL_TYPE_DATE:
        return "date";
    case MYSQL_TYPE_TIME:
        return "time(%u)";
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
        return "datetime(%u)";
    case MYSQL_TYPE_JSON:
        return "json";
    default:
        return field->charsetnr == BINARY_CHARSET ? "blob" : "text";
    }
}

/*
 * Connector/C takes the DATE of a UNION on MySQL 5.7 for text, and misreads the rest of a row after a newer type than
 * it knows, such as VECTOR.
 */
static enum enum_field_types readable_type(enum enum_field_types type)
{
    if (type == MYSQL_TYPE_NEWDATE)
        return MYSQL_TYPE_DATE;
    return type > MYSQL_TYPE_TIME2 && type < MYSQL_TYPE_JSON ? MYSQL_TYPE_BLOB : type;
}

static struct table *describe_result(MYSQL_STMT *statement, const char *description)
{
    struct table *table = table_new("", description);
    MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(statement);
    for (unsigned i = 0; i < mysql_stmt_field_count(statement); i++) {
        fields[i].type = readable_type(fields[i].type);
        char type[32];
        snprintf(type, sizeof type, type_of(&fields[i]), fields[i].decimals);
        struct column *column = table_add_column(table, fields[i].name, type, NULL);
        column->generated = fields[i].org_table_length == 0;
        column->collation = column->kind == COLUMN_TEXT ? xstrdup("utf8mb4_general_ci") : NULL;
    }
    return table;
}

/* No row's text is involved yet, so the server's own words can be shown. */
static MYSQL_STMT *prepare(struct sql *sql, const char *database, const char *text, struct error *error)
{
    if (!sql_use_database(sql, database, error))
        return NULL;
    MYSQL_STMT *statement = mysql_stmt_init(sql->mysql);
    if (!statement)
        abort();
    if (mysql_stmt_prepare(statement, text, strlen(text)) == 0)
        return statement;
    unsigned code = mysql_stmt_errno(statement);
    sql_fail_with(sql, code, mysql_stmt_error(statement), error);
    if (error->kind == ERROR_TRANSIENT && sql_error_is_refusal(error))
        error_set(error, ERROR_CONFIG, "the server says: %s", mysql_stmt_error(statement));
    error->code = code;
    mysql_stmt_close(statement);
    return NULL;
}

struct table *prepared_describe(struct sql *sql, const char *database, const char *text, const char *description,
                                struct error *error)
{
    MYSQL_STMT *statement = prepare(sql, database, text, error);
    struct table *table = statement ? describe_result(statement, description) : NULL;
    if (statement)
        mysql_stmt_close(statement);
    return table;
}

static MYSQL_STMT *find_kept(const struct sql *sql, const struct execution *execution)
{
    for (const struct prepared *kept = sql->prepared; kept < sql->prepared + sql->prepared_count; kept++)
        if (strcmp(kept->text, execution->text) == 0 && strcmp(kept->database, execution->database) == 0)
            return kept->statement;
    return NULL;
}

static void keep(struct sql *sql, const struct execution *execution, MYSQL_STMT *statement)
{
    if (sql->prepared_count == MAX_PREPARED)
        sql_forget_prepared(sql);
    *APPEND(sql->prepared, sql->prepared_count) =
        (struct prepared){xstrdup(execution->database), xstrdup(execution->text), statement};
}

/* A number goes as a number, or the server would compare a large one as a real. */
static MYSQL_BIND bind_argument(const struct argument *argument, struct slot *slot)
{
    enum column_kind kind = argument->kind;
    struct slice text = argument->value.text;
    char digits[40], *end;
    if (argument->value.state != VALUE_KNOWN)
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_NULL};
    snprintf(digits, sizeof digits, "%.*s", text.size < sizeof digits ? (int)text.size : 0, text.size ? text.data : "");
    errno = 0;
    if (kind >= COLUMN_INTEGER && kind <= COLUMN_YEAR) {
        slot->integer = digits[0] == '-' ? (uint64_t)strtoll(digits, &end, 10) : strtoull(digits, &end, 10);
        if (!errno && end > digits && !*end)
            return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG,
                                .buffer = slot,
                                .is_unsigned = (my_bool)(digits[0] != '-' && slot->integer > INT64_MAX)};
    } else if (kind == COLUMN_FLOAT || kind == COLUMN_DOUBLE) {
        slot->real = kind == COLUMN_FLOAT ? strtof(digits, NULL) : strtod(digits, NULL);
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_DOUBLE, .buffer = slot};
    }
    return (MYSQL_BIND){.buffer_type = kind == COLUMN_BINARY    ? MYSQL_TYPE_BLOB
                                       : kind == COLUMN_DECIMAL ? MYSQL_TYPE_NEWDECIMAL
                                                                : MYSQL_TYPE_STRING,
                        .buffer = (char *)(text.size ? text.data : ""),
                        .buffer_length = text.size};
}

static bool execute(MYSQL_STMT *statement, const struct execution *execution)
{
    MYSQL_BIND *binds = xcalloc(execution->argument_count, sizeof *binds);
    struct slot *slots = xcalloc(execution->argument_count, sizeof *slots);
    for (size_t i = 0; i < execution->argument_count; i++)
        binds[i] = bind_argument(&execution->arguments[i], &slots[i]);
    bool executed = !mysql_stmt_bind_param(statement, binds) && mysql_stmt_execute(statement) == 0;
    free(binds);
    free(slots);
    return executed;
}

/* Text is given no room at first, and is fetched once its size is known. */
static MYSQL_BIND bind_result(const struct column *column, struct slot *slot)
{
    MYSQL_BIND bind = {
        .buffer_type = MYSQL_TYPE_STRING, .buffer = slot, .length = &slot->size, .is_null = &slot->is_null};
    if (column->kind == COLUMN_INTEGER)
        bind.buffer_type = MYSQL_TYPE_LONGLONG;
    else if (column->kind == COLUMN_FLOAT || column->kind == COLUMN_DOUBLE)
        bind.buffer_type = column->kind == COLUMN_FLOAT ? MYSQL_TYPE_FLOAT : MYSQL_TYPE_DOUBLE;
    bind.is_unsigned = (my_bool)column->is_unsigned;
    return bind;
}

static void read_text(MYSQL_STMT *statement, unsigned index, enum column_kind kind, size_t size, struct buf *out)
{
    MYSQL_BIND bind = {
        .buffer_type = MYSQL_TYPE_STRING, .buffer = buf_reserve(out, size + 1), .buffer_length = size + 1};
    mysql_stmt_fetch_column(statement, &bind, index, 0);
    out->size = size;
    if (kind == COLUMN_BIT) {
        uint64_t bits = 0;
        for (size_t i = 0; i < size; i++)
            bits = bits << 8 | (uint8_t)out->data[i];
        out->size = 0;
        buf_add_uint(out, bits);
    } else if (kind == COLUMN_JSON && slice_has(buf_slice(out), '\x1f')) {
        struct buf repaired = {0};
        select_repair_json(buf_slice(out), &repaired);
        buf_free(out);
        *out = repaired;
    }
}

static struct value read_value(MYSQL_STMT *statement, unsigned index, const struct column *column,
                               const struct slot *slot, struct buf *out)
{
    out->size = 0;
    if (slot->is_null)
        return (struct value){.state = VALUE_NULL};
    if (column->kind == COLUMN_INTEGER && column->is_unsigned)
        buf_add_uint(out, slot->integer);
    else if (column->kind == COLUMN_INTEGER)
        buf_add_int(out, (int64_t)slot->integer);
    else if (column->kind == COLUMN_FLOAT)
        real_add_float(out, slot->single);
    else if (column->kind == COLUMN_DOUBLE)
        real_add_double(out, slot->real);
    else
        read_text(statement, index, column->kind, slot->size, out);
    return (struct value){buf_slice(out), VALUE_KNOWN};
}

static bool fetch(MYSQL_STMT *statement, const struct execution *execution)
{
    struct table *result = describe_result(statement, "the result");
    MYSQL_BIND *binds = xcalloc(result->column_count, sizeof *binds);
    struct slot *slots = xcalloc(result->column_count, sizeof *slots);
    struct row row = {0};
    row_reserve(&row, result->column_count);
    for (size_t i = 0; i < result->column_count; i++)
        binds[i] = bind_result(&result->columns[i], &slots[i]);
    int status = mysql_stmt_bind_result(statement, binds) ? 1 : 0;
    for (bool wanted = true; status != 1 && (status = mysql_stmt_fetch(statement)) != 1 && status != MYSQL_NO_DATA;) {
        for (unsigned i = 0; wanted && i < result->column_count; i++)
            row.values[i] = read_value(statement, i, &result->columns[i], &slots[i], &row.scratch[i]);
        wanted = wanted && execution->visit(execution->context, result, row.values);
    }
    row_free(&row);
    free(slots);
    free(binds);
    table_release(result);
    return status == MYSQL_NO_DATA;
}

/* An error's text may quote a row's values, so the log gets only its number. */
static bool fail(struct sql *sql, MYSQL_STMT *statement, struct error *error)
{
    bool is_own = mysql_stmt_errno(statement) != 0; /* an error among the rows is put on the connection */
    unsigned code = is_own ? mysql_stmt_errno(statement) : mysql_errno(sql->mysql);
    sql_fail_with(sql, code, is_own ? mysql_stmt_error(statement) : mysql_error(sql->mysql), error);
    if (error->kind == ERROR_TRANSIENT && sql_error_is_refusal(error))
        error_set(error, ERROR_TRANSIENT, "%s answers with error %u", sql->login.address.text, code);
    error->code = code;
    sql_forget_prepared(sql); /* which may be out of date */
    return false;
}

bool prepared_run(struct sql *sql, const struct execution *execution, struct error *error)
{
    if (!sql_limit_time(sql, execution->timeout_ms, error))
        return false;
    MYSQL_STMT *kept = find_kept(sql, execution);
    MYSQL_STMT *statement = kept ? kept : prepare(sql, execution->database, execution->text, error);
    if (!statement)
        return false;
    bool ran = (execute(statement, execution) && fetch(statement, execution)) || fail(sql, statement, error);
    if (!kept && ran && !execution->is_nested)
        keep(sql, execution, statement);
    else if (!kept)
        mysql_stmt_close(statement);
    return ran;
}
