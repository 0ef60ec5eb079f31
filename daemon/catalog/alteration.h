/*
 * DDL costs a rule nothing if it keeps every row, and the values of the columns that the rule uses. Two things decide
 * that: the statement's clauses, as a column that is dropped and added again looks the same; and a comparison of the
 * definitions before and after, as a MODIFY need not say what it changes. At a start, the checkpoint gives the former.
 *
 * A definition that is read from the server may show statements that the stream has yet to reach. The stretch up to
 * that read is the table's *window*. Its rows give no values, but they do give keys: each statement in it says how the
 * order of the columns follows from the last. At the window's end, that order must be the definition's.
 *
 * No DDL on a parent changes a child's rows. It concerns the child's rules only if it shows that cascades may have been
 * missed in a window, as when the child's definition already had the parent's new name.
 */
#pragma once

#include "catalog/catalog.h"
#include "catalog/comparison.h"
#include "sql/statement.h"

/*
 * For a statement with IMPACT_TABLE that ends at `at`; read the table again after it. Returns whether it is certain to
 * resync all of the table's rules.
 */
bool alteration_note_statement(struct catalog *catalog, struct watched *watched, const struct statement *statement,
                               enum verb verb, struct binlog_offset at, const struct resync_cause *cause);
/* Before each read of the definition. */
void alteration_note_read(struct catalog *catalog, struct watched *watched);
/* After the first read. `definition` is the checkpoint's, or NULL; the stream has it from `holds_from` on. */
void alteration_restore(struct watched *watched, const char *definition, struct binlog_offset holds_from);

/* After a replay: whether its statements tell the order of columns that it should have begun with. */
bool alteration_can_rewind(const struct watched *watched);
/* After the first definitions of a second replay. `learned` is the same table in the first. */
void alteration_rewind(struct watched *watched, const struct watched *learned);

/* During a refresh: whether only ALTERs have changed the table. Their clauses have then seen to `change_count`. */
bool alteration_is_by_clauses(const struct watched *watched);

/* After a refresh. Returns whether the definitions can be compared, and if so sets `changed` for any difference. */
bool alteration_compare(struct watched *watched);
/* If the definitions can be compared: what the table's changes mean for one of its watches. */
enum difference alteration_judge(const struct catalog *catalog, const struct binding *binding);
/* If they cannot: whether the rules that the table only cascades to need no resync all the same. */
bool alteration_spares_children(const struct watched *watched);
/* Ends the comparison. `from` is the binlog's end after the refresh. */
void alteration_end(struct catalog *catalog, struct watched *watched, struct binlog_offset from);

/* Whether a child's foreign key names the column. */
bool alteration_is_referred_to(const struct watched *parent, const char *column);
/* Closes the windows that end by `at`. Returns whether that has invalidated a table. */
bool alteration_close_windows(struct catalog *catalog, struct binlog_offset at);
void alteration_free(struct alteration *alteration);
