#include "cli/init/proposal.h"

#include <ctype.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/printable.h"
#include "cli/init/secrets.h"
#include "model/row.h"

enum { LONGEST_LABEL = 64, ITEM_OVERHEAD = 100 };

void proposal_add_label(struct buf *out, const char *name)
{
    size_t start = out->size;
    struct slice rest = slice_of(name);
    while (rest.size > 0 && out->size - start < LONGEST_LABEL) {
        size_t size = printable_size(rest);
        if (size > 1 || isalnum((uint8_t)rest.data[0]) || strchr("_-", rest.data[0]))
            buf_add(out, rest.data, size);
        else
            buf_printf(out, "%%%02X", (uint8_t)rest.data[0]);
        rest = slice_after(rest, size ? size : 1);
    }
    if (rest.size > 0)
        buf_printf(out, "~%08x", (uint32_t)XXH3_64bits(name, strlen(name)));
}

/* No field may hold a space or a ':'. */
static const char *filter_for(const struct column *column)
{
    if (column_is_number(column) || column->kind == COLUMN_DECIMAL || column->kind == COLUMN_DATE ||
        column->kind == COLUMN_UUID)
        return "";
    return column->kind == COLUMN_BINARY ? "|hex" : "|urlencode";
}

static const char *why_no_field(const struct table *table, const struct column *column)
{
    const char *name = column->name;
    if (secrets_in_column(table, column))
        return "may hold a secret";
    if (column->implicit)
        return "was added by the server, so the application does not know it";
    return strpbrk(name, "{}|\"") || name[0] == ' ' ? "has a name that a template cannot spell" : NULL;
}

static bool choose_unique(struct proposal *proposal)
{
    const struct table *table = proposal->table;
    struct buf *why_not = &proposal->why_not;
    for (const struct column_list *unique = table->uniques; unique < table->uniques + table->unique_count; unique++) {
        size_t i = 0;
        while (i < unique->count && !why_no_field(table, &table->columns[unique->at[i]]))
            i++;
        if (i == unique->count) {
            why_not->size = 0;
            proposal->unique = unique;
            return true;
        }
        const struct column *column = &table->columns[unique->at[i]];
        if (why_not->size == 0)
            buf_printf(why_not, "its key's column %s %s", column->name, why_no_field(table, column));
    }
    if (why_not->size == 0)
        buf_add_text(why_not, "it has no primary or unique key; a delete rule needs none");
    return false;
}

static bool is_bulk(const struct column *column)
{
    return column->kind == COLUMN_BINARY && strstr(column->type, "blob") && !strstr(column->type, "tiny");
}

/* In the config, a column named "*" would stand for all of them. */
static void choose_columns(struct proposal *proposal)
{
    for (unsigned i = 0; i < proposal->table->column_count; i++) {
        const struct column *column = &proposal->table->columns[i];
        if (secrets_in_column(proposal->table, column))
            column_list_add(&proposal->secrets, i);
        else if (is_bulk(column) || strcmp(column->name, "*") == 0)
            column_list_add(&proposal->bulk, i);
        else if (!column->implicit)
            column_list_add(&proposal->columns, i);
    }
    if (proposal->columns.count == 0)
        buf_add_text(&proposal->why_not, "each of its columns may hold a secret, or is a BLOB");
}

static void write_names(struct proposal *proposal, const struct proposals *all)
{
    if (all->names_databases) {
        proposal_add_label(&proposal->rule_name, proposal->name.database);
        buf_add_char(&proposal->rule_name, '.');
    }
    proposal_add_label(&proposal->rule_name, proposal->name.name);
    buf_add_text(&proposal->key, all->key_prefix ? all->key_prefix : "");
    if (all->keys_name_databases) {
        proposal_add_label(&proposal->key, proposal->name.database);
        buf_add_char(&proposal->key, ':');
    }
    proposal_add_label(&proposal->key, proposal->name.name);
    for (size_t i = 0; i < proposal->unique->count; i++) {
        const struct column *column = &proposal->table->columns[proposal->unique->at[i]];
        buf_printf(&proposal->key, ":{%s%s}", column->name, filter_for(column));
    }
}

/* As text, a row repeats its columns' names, and its numbers and dates take more room. */
static uint64_t estimate_bytes(const struct proposal *proposal)
{
    uint64_t each = ITEM_OVERHEAD + proposal->key.size;
    for (size_t i = 0; i < proposal->columns.count; i++)
        each += strlen(proposal->table->columns[proposal->columns.at[i]].name) + 12;
    return proposal->stored_bytes + proposal->table->estimated_rows * each;
}

void proposal_make(struct proposal *proposal, const struct proposals *all)
{
    if (table_name_is_pattern(&proposal->name)) {
        buf_add_text(&proposal->why_not, "the config would take a { in its name for a pattern");
    } else if (secrets_in_table(proposal->name.name)) {
        buf_add_text(&proposal->why_not, "by its name, any of its columns could be a secret");
    } else if (choose_unique(proposal)) {
        choose_columns(proposal);
        write_names(proposal, all);
        proposal->cached_bytes = estimate_bytes(proposal);
    }
}

void proposals_choose_prefills(struct proposals *proposals, uint64_t budget)
{
    for (;;) {
        struct proposal *smallest = NULL;
        for (struct proposal *each = proposals->at; each < proposals->at + proposals->count; each++)
            if (proposal_has_rule(each) && !each->prefills &&
                (!smallest || each->cached_bytes < smallest->cached_bytes))
                smallest = each;
        if (!smallest || smallest->cached_bytes > budget)
            return;
        smallest->prefills = true;
        budget -= smallest->cached_bytes;
    }
}

void proposals_free(struct proposals *proposals)
{
    for (struct proposal *each = proposals->at; each < proposals->at + proposals->count; each++) {
        table_name_free(&each->name);
        table_release(each->table);
        buf_free(&each->why_not);
        buf_free(&each->rule_name);
        buf_free(&each->key);
        free(each->columns.at);
        free(each->secrets.at);
        free(each->bulk.at);
    }
    free(proposals->at);
}
