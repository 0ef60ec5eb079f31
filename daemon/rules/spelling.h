/*
 * A key's text parameter must select just the rows that give that key. Most are compared exactly. But one with |lower
 * is left to its collation, which may take "café" for "cafe"; and some servers ignore trailing spaces whatever they are
 * told. So a text that could have such a twin is unsure: its key is never stored, and its row resyncs the rule.
 */
#pragma once

#include "rules/plan.h"

/* For a log line. */
#define SPELLING_CAUSE                                                                                                 \
    "a text in the key that the server may take for another spelling (a generated column with one spelling, and no "   \
    "|lower, avoids this)"

/* For a row of the plan's table, or NULL. */
bool spelling_is_unsure(const struct plan *plan, const struct value *row);
