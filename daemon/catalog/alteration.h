/*
 * An ALTER TABLE costs a rule nothing if it keeps every row, and the values of the columns that the rule uses. Two
 * things decide that: its clauses, as a column that is dropped and added again looks the same; and the rule's plans
 * before and after, as a MODIFY need not say what it changes.
 *
 * The definition that is read after one statement may show later ones already. Until the stream has passed that read,
 * rows are unproven, but their keys can be trusted unless one of those later statements turns out to move a column.
 */
#pragma once

#include "catalog/catalog.h"
#include "sql/statement.h"

/*
 * For a statement that ends at `at`; NULL stands for one that only changes indexes. Returns whether the next definition
 * can be compared with this one. If not, invalidate the table.
 */
bool alteration_begin(struct catalog *catalog, struct watched *watched, const struct statement *statement,
                      struct binlog_offset at);
/* After the refresh that follows: whether the definitions can be compared after all. */
bool alteration_can_compare(const struct watched *watched);
/* If so: whether a watch's keys or values may have changed. */
bool alteration_affects(const struct catalog *catalog, const struct binding *binding);
/* Whether its keys may have, which can be the work of a later statement than the one that is the cause. */
bool alteration_changes_keys(const struct binding *binding);
/* After every refresh. `from` is the binlog's end after it. */
void alteration_end(struct catalog *catalog, struct watched *watched, struct binlog_offset from);

/* Whether rows with only this many of the table's columns still have all that its rules need. */
bool alteration_allows_short_rows(const struct catalog *catalog, const struct watched *watched, size_t column_count);
