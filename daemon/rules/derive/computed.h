/* The expressions that can be computed from a changed row: by the server in a lookup, or by stoker in a filter. */
#pragma once

#include "rules/derive/terms.h"
#include "sql/select.h"

/* The term of a literal or a negative number; else NULL. */
struct term *computed_constant(struct arena *arena, const struct expr *expr);
/* The term of a call or an operator, given its operands. NULL unless a lookup can compute it. */
struct term *computed_call(struct arena *arena, const struct expr *expr, struct terms operands);

/* Whether a condition only compares columns with constants, in ways that condition.h knows. */
bool computed_is_filter(const struct expr *expr);
bool computed_filter_rejects_null(const struct expr *expr);
/* The term of such a condition. `column_term` gives the term of each column in it. */
struct term *computed_filter(struct arena *arena, const struct expr *expr,
                             struct term *(*column_term)(const struct expr *column, void *context), void *context);

/* Whether the expression is an operator or a built-in function with one of these space-separated names. */
bool expr_is(const struct expr *expr, const char *names);
