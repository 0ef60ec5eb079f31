/* Splits SQL into words, just far enough to find names. Comments are skipped; version comments are read as SQL. */
#pragma once

#include "base/buf.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NAME, /* in backticks or double quotes, or in the brackets of MariaDB's MSSQL mode */
    TOKEN_STRING,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    struct slice text; /* with its quotes */
};

struct lexer {
    struct token token; /* the current one */
    struct slice rest;
    bool backslash_escapes, in_version_comment;
    bool ansi_quotes;    /* double quotes hold a name, in which a backslash escapes nothing */
    bool has_blank_nbsp; /* U+00A0 is white space, and no part of a word */
};

struct lexer lexer_start(struct slice sql, bool backslash_escapes);
void lexer_advance(struct lexer *lexer);

/* Whether the text is one of the space-separated keywords or symbols, in any letter case. */
bool word_is_one_of(struct slice text, const char *choices);
/* The same for the current token. */
bool lexer_at(const struct lexer *lexer, const char *choices);
/* The same, and steps over it if so. */
bool lexer_accept(struct lexer *lexer, const char *choices);

/* Steps past the next of `choices`; false if the text ends first. */
bool lexer_seek(struct lexer *lexer, const char *choices);
/* Steps over a token, or over parentheses with all that is in them. */
void lexer_skip_term(struct lexer *lexer);
/* Steps over IF [NOT] EXISTS, and returns whether it was there. */
bool lexer_skip_condition(struct lexer *lexer);

/* Whether the current token is one of `first`, and the next one of `second`. */
bool lexer_at_pair(const struct lexer *lexer, const char *first, const char *second);

/* Steps over a word or quoted name, and puts it unquoted in `name` in place of what was there. */
bool lexer_name(struct lexer *lexer, struct buf *name);

/* Steps over `name` or `database.name`. Without the first part, `database` becomes `default_database`. */
bool lexer_table(struct lexer *lexer, struct slice default_database, struct buf *database, struct buf *name);

/* A function in `sql` whose result changes though no table does; empty if there is none. */
struct slice lexer_find_clock(const char *sql);

/* Whether `sql` has a SELECT in parentheses. */
bool lexer_has_subquery(const char *sql);

/* Whether a quoted string has a backslash escape other than the doubled backslash of 'App\\Post'. */
bool lexer_has_special_escape(struct slice quoted);
