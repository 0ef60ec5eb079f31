#include "capture/children.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "model/tuple.h"
#include "rules/order.h"
#include "source/select.h"

enum { MAX_BYTES = 4 << 20, WORK_PER_STATEMENT = 20, RECENT_ROWS_PER_WORK = 32, WORK_WITHOUT_DEADLINE = 2000 };

struct finder {
    struct child_search *search;
    const struct cascade_link *link;
    struct buf found, packed, key;
    struct row row;
    bool is_too_much;

    /* For comparing recent rows with the parents */
    struct sorted_tuple parent_keys; /* normalized */
    bool has_odd_parent;             /* one has no normal form, so only the server can compare it */
    size_t recent_count;
    struct buf unsure_rows, unsure_keys;
};

/* A small search goes on past the deadline, as a stall of the machine is no reason for a resync. */
static bool add_work(struct finder *finder, size_t work)
{
    struct child_search *search = finder->search;
    search->work += work;
    finder->is_too_much = finder->is_too_much || finder->found.size > MAX_BYTES ||
                          (search->work > WORK_WITHOUT_DEADLINE && clock_coarse_ms() > search->snapshot->deadline_ms);
    return !finder->is_too_much;
}

static bool take_selected(void *context, const struct value *row)
{
    struct finder *finder = context;
    finder->packed.size = 0;
    row_pack(finder->link->child, row, &finder->packed);
    tuple_add(&finder->found, buf_slice(&finder->packed));
    return add_work(finder, 1);
}

/* For a list of parents the index is forced, as statistics that are out of date would make the server scan. */
static bool select_children(struct finder *finder, struct slice parents, struct error *error)
{
    const struct watched *child = finder->link->child;
    const struct column_list *columns = &finder->link->key->columns;
    struct sql *sql = finder->search->snapshot->sql;
    struct selection selection = {child->table, &child->cascade_columns, NULL, take_selected, finder};
    struct index index = {0};
    struct slice others = parents;
    tuple_next(&others, &(struct slice){0});
    bool selected = (others.size == 0 || index_choose_for_search(sql, child->table, columns, &index, error)) &&
                    select_by_values(sql, &selection, columns, index.name ? &index : NULL, parents, error);
    index_free(&index);
    return selected;
}

/* Sets `finder->packed` to bytes that are the same for just those keys that the server takes as equal, if it can. */
static bool normalize(struct finder *finder, struct slice key)
{
    const struct cascade_link *link = finder->link;
    struct slice text;
    finder->packed.size = 0;
    for (size_t i = 0; tuple_next(&key, &text); i++) {
        buf_add_le(&finder->packed, text.size, 4);
        if (!order_normalize(&link->child->table->columns[link->key->columns.at[i]], text, &finder->packed))
            return false;
    }
    return true;
}

/* A row whose image left out a column of the foreign key may be anyone's child. */
static void judge_recent(void *context, struct slice packed)
{
    struct finder *finder = context;
    const struct column_list *columns = &finder->link->key->columns;
    bool is_unknown = false;
    finder->search->work += ++finder->recent_count % RECENT_ROWS_PER_WORK == 0;
    row_unpack(finder->link->child, packed, &finder->row);
    finder->key.size = 0;
    for (size_t i = 0; i < columns->count; i++) {
        const struct value *value = &finder->row.values[columns->at[i]];
        if (value->state == VALUE_NULL)
            return;
        is_unknown = is_unknown || value->state == VALUE_UNKNOWN;
        tuple_add(&finder->key, value->text);
    }
    bool is_normal = normalize(finder, buf_slice(&finder->key));
    if (is_unknown || (is_normal && sorted_tuple_has(&finder->parent_keys, buf_slice(&finder->packed)))) {
        tuple_add(&finder->found, packed);
    } else if (!is_normal || finder->has_odd_parent) {
        tuple_add(&finder->unsure_rows, packed);
        tuple_add(&finder->unsure_keys, buf_slice(&finder->key));
    }
}

static bool ask_about_unsure(struct finder *finder, struct slice parents, struct error *error)
{
    const struct cascade_link *link = finder->link;
    struct sorted_tuple keys = sorted_tuple_of(buf_slice(&finder->unsure_keys));
    struct buf equal = {0};
    bool asked = true;
    for (size_t done = 0; asked && done < keys.count; done += SELECT_MAX_CANDIDATES)
        asked = add_work(finder, WORK_PER_STATEMENT) &&
                select_equal(finder->search->snapshot->sql, link->child->table, &link->key->columns, keys.at + done,
                             keys.count - done, parents, &equal, error);
    free(keys.at);
    keys = sorted_tuple_of(buf_slice(&equal));
    struct slice rows = buf_slice(&finder->unsure_rows), row, key;
    for (struct slice rest = buf_slice(&finder->unsure_keys); tuple_next(&rest, &key) && tuple_next(&rows, &row);)
        if (sorted_tuple_has(&keys, key))
            tuple_add(&finder->found, row);
    free(keys.at);
    buf_free(&equal);
    return asked;
}

static bool search_recent(struct finder *finder, struct slice parents, struct error *error)
{
    struct child_search *search = finder->search;
    struct buf keys = {0};
    struct slice key;
    for (struct slice rest = parents; tuple_next(&rest, &key);) {
        if (normalize(finder, key))
            tuple_add(&keys, buf_slice(&finder->packed));
        else
            finder->has_odd_parent = true;
    }
    finder->parent_keys = sorted_tuple_of(buf_slice(&keys));
    recent_rows_visit(search->recent, finder->link->child, &search->snapshot->visible, judge_recent, finder);
    free(finder->parent_keys.at);
    buf_free(&keys);
    return ask_about_unsure(finder, parents, error);
}

bool children_find(struct child_search *search, const struct cascade_link *link, struct slice parents,
                   struct buf *children, struct error *error)
{
    struct finder finder = {search, .link = link};
    bool found = add_work(&finder, WORK_PER_STATEMENT) && select_children(&finder, parents, error) &&
                 search_recent(&finder, parents, error);
    struct sorted_tuple rows = sorted_tuple_of(found ? buf_slice(&finder.found) : slice_of(""));
    for (size_t i = 0; i < rows.count; i++)
        tuple_add(children, rows.at[i]);
    free(rows.at);
    buf_free(&finder.found);
    buf_free(&finder.packed);
    buf_free(&finder.key);
    buf_free(&finder.unsure_rows);
    buf_free(&finder.unsure_keys);
    row_free(&finder.row);
    return found || (finder.is_too_much && FAIL(error, "it changes too many rows to follow one by one"));
}
