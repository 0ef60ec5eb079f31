#include "sql/lexer.h"

#include <ctype.h>

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

static struct slice skip_past(struct slice text, const char *end)
{
    const char *found = memmem(text.data, text.size, end, strlen(end));
    return slice_after(text, found ? (size_t)(found - text.data) + strlen(end) : text.size);
}

/* The size of the white-space character with which `text` starts, or 0. It must not be empty. */
static size_t blank_size(const struct lexer *lexer, struct slice text)
{
    if (lexer->has_blank_nbsp && slice_starts(text, slice_of("\xc2\xa0")))
        return 2;
    return isspace((uint8_t)text.data[0]) ? 1 : 0;
}

static bool starts_line_comment(const struct lexer *lexer, struct slice text)
{
    return text.data[0] == '#' || (text.size > 2 && slice_starts(text, slice_of("--")) &&
                                   ((uint8_t)text.data[2] <= ' ' || blank_size(lexer, slice_after(text, 2))));
}

static struct slice skip_blanks(struct lexer *lexer)
{
    struct slice text = lexer->rest;
    while (text.size > 0) {
        if (blank_size(lexer, text)) {
            text = slice_after(text, blank_size(lexer, text));
        } else if (slice_starts(text, slice_of("/*!")) || slice_starts(text, slice_of("/*M!"))) {
            lexer->in_version_comment = true;
            for (text = skip_past(text, "!"); text.size > 0 && isdigit((uint8_t)text.data[0]);)
                text = slice_after(text, 1);
        } else if (lexer->in_version_comment && slice_starts(text, slice_of("*/"))) {
            lexer->in_version_comment = false;
            text = slice_after(text, 2);
        } else if (slice_starts(text, slice_of("/*"))) {
            text = skip_past(slice_after(text, 2), "*/");
        } else if (starts_line_comment(lexer, text)) {
            text = skip_past(text, "\n");
        } else {
            break;
        }
    }
    return text;
}

static char closing_quote(struct slice quoted)
{
    return quoted.data[0] == '[' ? ']' : quoted.data[0];
}

static size_t quoted_size(const struct lexer *lexer, struct slice text)
{
    char quote = closing_quote(text);
    bool escapes = lexer->backslash_escapes && (quote == '\'' || (quote == '"' && !lexer->ansi_quotes));
    for (size_t i = 1; i < text.size; i++) {
        bool doubled = text.data[i] == quote && i + 1 < text.size && text.data[i + 1] == quote;
        if (doubled || (text.data[i] == '\\' && escapes))
            i++;
        else if (text.data[i] == quote)
            return i + 1;
    }
    return text.size;
}

void lexer_advance(struct lexer *lexer)
{
    struct slice text = skip_blanks(lexer);
    struct token token = {TOKEN_SYMBOL, {text.data, 1}};
    if (text.size == 0) {
        token = (struct token){TOKEN_END, text};
    } else if (slice_has(slice_of("'\"`["), text.data[0])) {
        token.kind = text.data[0] == '\'' ? TOKEN_STRING : TOKEN_NAME;
        token.text.size = quoted_size(lexer, text);
    } else if (is_word_byte(text.data[0])) {
        token.kind = TOKEN_WORD;
        while (token.text.size < text.size && is_word_byte(text.data[token.text.size]) &&
               !blank_size(lexer, slice_after(text, token.text.size)))
            token.text.size++;
    }
    lexer->token = token;
    lexer->rest = slice_after(text, token.text.size);
}

struct lexer lexer_start(struct slice sql, bool backslash_escapes)
{
    struct lexer lexer = {.rest = sql, .backslash_escapes = backslash_escapes};
    lexer_advance(&lexer);
    return lexer;
}

bool word_is_one_of(struct slice text, const char *choices)
{
    while (*choices) {
        size_t size = strcspn(choices, " ");
        if (size == text.size && strncasecmp(choices, text.data, size) == 0)
            return true;
        choices += size + (choices[size] == ' ');
    }
    return false;
}

bool lexer_at(const struct lexer *lexer, const char *choices)
{
    return word_is_one_of(lexer->token.text, choices);
}

bool lexer_accept(struct lexer *lexer, const char *choices)
{
    if (!lexer_at(lexer, choices))
        return false;
    lexer_advance(lexer);
    return true;
}

bool lexer_seek(struct lexer *lexer, const char *choices)
{
    for (; lexer->token.kind != TOKEN_END; lexer_advance(lexer))
        if (lexer_accept(lexer, choices))
            return true;
    return false;
}

void lexer_skip_term(struct lexer *lexer)
{
    int depth = 0;
    do {
        depth += lexer_at(lexer, "(") - lexer_at(lexer, ")");
        lexer_advance(lexer);
    } while (depth > 0 && lexer->token.kind != TOKEN_END);
}

bool lexer_skip_condition(struct lexer *lexer)
{
    if (!lexer_accept(lexer, "IF"))
        return false;
    lexer_accept(lexer, "NOT");
    lexer_accept(lexer, "EXISTS");
    return true;
}

bool lexer_name(struct lexer *lexer, struct buf *name)
{
    struct slice text = lexer->token.text;
    name->size = 0;
    if (lexer->token.kind == TOKEN_WORD) {
        buf_add_slice(name, text);
    } else if (lexer->token.kind == TOKEN_NAME) {
        for (size_t i = 1; i + 1 < text.size; i += text.data[i] == closing_quote(text) ? 2 : 1)
            buf_add_char(name, text.data[i]);
    } else {
        return false;
    }
    lexer_advance(lexer);
    return true;
}

bool lexer_table(struct lexer *lexer, struct slice default_database, struct buf *database, struct buf *name)
{
    database->size = 0;
    lexer_accept(lexer, "."); /* ".name" is an old way to write "name" */
    if (!lexer_name(lexer, name))
        return false;
    if (!lexer_accept(lexer, ".")) {
        buf_add_slice(database, default_database);
        return true;
    }
    buf_add_slice(database, buf_slice(name));
    return lexer_name(lexer, name);
}

struct slice lexer_find_clock(const char *sql)
{
    for (struct lexer lexer = lexer_start(slice_of(sql), true); lexer.token.kind != TOKEN_END;) {
        struct slice word = lexer.token.text;
        if (lexer_at(&lexer, "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP UTC_DATE UTC_TIME "
                             "UTC_TIMESTAMP SYSTEM_TIME"))
            return word;
        if (!lexer_accept(&lexer,
                          "NOW SYSDATE CURDATE CURTIME UNIX_TIMESTAMP RAND RANDOM_BYTES UUID UUID_SHORT SYS_GUID"))
            lexer_advance(&lexer);
        else if (lexer_accept(&lexer, "(") && (lexer_at(&lexer, ")") || !slice_is_nocase(word, "UNIX_TIMESTAMP")))
            return word;
    }
    return slice_of("");
}

bool lexer_has_subquery(const char *sql)
{
    for (struct lexer lexer = lexer_start(slice_of(sql), true); lexer_seek(&lexer, "(");)
        if (lexer_at(&lexer, "SELECT WITH"))
            return true;
    return false;
}

bool lexer_has_special_escape(struct slice quoted)
{
    for (size_t i = 0; i < quoted.size; i++)
        if (quoted.data[i] == '\\' && (++i == quoted.size || quoted.data[i] != '\\'))
            return true;
    return false;
}

bool lexer_at_pair(const struct lexer *lexer, const char *first, const char *second)
{
    struct lexer ahead = *lexer;
    return lexer_accept(&ahead, first) && lexer_at(&ahead, second);
}
