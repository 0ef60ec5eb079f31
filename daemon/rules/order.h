/* How the server would order two values, as far as that is certain without it. */
#pragma once

#include "rules/condition.h"

enum { ORDER_UNKNOWN = ORDER_LESS | ORDER_EQUAL | ORDER_GREATER };

/* A value that is not NULL. */
struct operand {
    struct slice text;
    const struct column *column; /* NULL for a constant or a remainder */
    bool is_string;              /* of a constant */
};

/* The ORDER_ flags that cannot be ruled out. */
unsigned order_of(const struct operand *a, const struct operand *b);

/*
 * Appends as many bytes as the text has, which are the same for just those values of the column that the server takes
 * as equal. Returns false for a text that only the server can compare.
 */
bool order_normalize(const struct column *column, struct slice text, struct buf *out);

/* Whether it is a number in plain decimal digits. */
bool operand_is_exact(const struct operand *operand);
/* Whether it is free of what collations disagree on: bytes beyond ASCII, control characters and trailing spaces. */
bool text_is_plain(struct slice text);
