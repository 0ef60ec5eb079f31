#include "sql/generated.h"

#include <stdlib.h>

#include "base/encode.h"
#include "sql/lexer.h"

/*
 * information_schema prints a character beyond the Basic Multilingual Plane as several question marks. The bytes of
 * other text that is not ASCII depend on the character set of the connection.
 */
static bool is_exact_text(struct slice literal)
{
    return slice_is_ascii(literal) && !memmem(literal.data, literal.size, "??", 2);
}

/* A TIMESTAMP is read in the time zone of the session that wrote the row, which the binlog does not give. */
static bool add_input(struct table *table, unsigned column, const char *name)
{
    int found = table_find_column(table, name);
    if (found < 0)
        return false;
    const struct column *input = &table->columns[found];
    if (input->kind == COLUMN_TIMESTAMP || (input->generated && (found >= (int)column || !input->expression)))
        return false;
    column_list_merge(&table->columns[column].inputs, &input->inputs);
    column_list_add(&table->columns[column].inputs, (unsigned)found);
    return true;
}

/* The server prints the name of every column in backticks. */
static bool read_expression(struct table *table, unsigned column)
{
    struct lexer lexer = lexer_start(slice_of(table->columns[column].expression), true);
    struct buf name = {0};
    bool computable = true;
    while (computable && lexer.token.kind != TOKEN_END) {
        if (lexer.token.kind == TOKEN_NAME) {
            computable = lexer_name(&lexer, &name) && add_input(table, column, buf_text(&name));
        } else {
            computable = lexer.token.kind != TOKEN_STRING || is_exact_text(lexer.token.text);
            lexer_advance(&lexer);
        }
    }
    buf_free(&name);
    return computable;
}

/* A TIMESTAMP, such as the start of a row's version, depends on the session. A real number would come back rounded. */
static bool has_exact_result(const struct column *column)
{
    return column->kind != COLUMN_TIMESTAMP && column->kind != COLUMN_FLOAT && column->kind != COLUMN_DOUBLE;
}

/* Whether the expression reads the clock, random numbers, the session, or a column that does. */
static bool is_volatile(const struct table *table, const char *expression)
{
    struct buf name = {0};
    bool found = lexer_find_clock(expression).size > 0;
    for (struct lexer lexer = lexer_start(slice_of(expression), true); !found && lexer.token.kind != TOKEN_END;) {
        found = lexer_at(&lexer, "@ USER CURRENT_USER CURRENT_ROLE SESSION_USER SYSTEM_USER DATABASE SCHEMA "
                                 "CONNECTION_ID UUID_V4 UUID_V7");
        if (lexer.token.kind == TOKEN_NAME && lexer_name(&lexer, &name)) {
            int column = table_find_column(table, buf_text(&name));
            found = column >= 0 && table->columns[column].is_volatile;
        } else {
            lexer_advance(&lexer);
        }
    }
    buf_free(&name);
    return found;
}

/*
 * The text is searched without the lexer, because MySQL 8 escapes it twice and so hides where a string ends. It also
 * garbles whatever is not ASCII. A false match only has rows read again.
 */
static bool may_name(const char *expression, const struct column *column)
{
    if (!slice_is_ascii(slice_of(column->name)))
        return !slice_is_ascii(slice_of(expression));
    struct buf name = {0};
    encode_sql_name(&name, column->name);
    bool found = strcasestr(expression, buf_text(&name));
    buf_free(&name);
    return found;
}

bool generated_is_zoned(const struct table *table, const struct column *column, const char *expression)
{
    for (const struct column *input = table->columns; input < table->columns + table->column_count; input++)
        if ((input->kind == COLUMN_TIMESTAMP || input->is_zoned) && may_name(expression, input))
            return true;
    return column->kind == COLUMN_TIMESTAMP || strcasestr(expression, "from_unixtime(") ||
           strcasestr(expression, "unix_timestamp(");
}

void generated_find_inputs(struct table *table)
{
    for (unsigned i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        column->is_volatile = column->expression && is_volatile(table, column->expression);
        if (column->expression && !(has_exact_result(column) && read_expression(table, i))) {
            free(column->expression);
            column->expression = NULL;
        }
    }
}

bool generated_list_sources(const struct table *table, const struct column_list *columns, struct column_list *sources)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &table->columns[columns->at[i]];
        if (!column->generated)
            column_list_add(sources, columns->at[i]);
        else if (!column->expression)
            return false;
        for (size_t j = 0; j < column->inputs.count; j++)
            if (!table->columns[column->inputs.at[j]].generated)
                column_list_add(sources, column->inputs.at[j]);
    }
    return true;
}

bool generated_check_stable(const struct table *table, const struct column_list *columns, struct error *error)
{
    for (size_t i = 0; i < columns->count; i++)
        if (table->columns[columns->at[i]].is_volatile)
            return MISCONFIGURED(error,
                                 "%s.%s is a virtual column that is not deterministic, so its value changes with no "
                                 "write in the binlog: leave that column out",
                                 table->name, table->columns[columns->at[i]].name);
    return true;
}
