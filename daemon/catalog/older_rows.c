#include "catalog/older_rows.h"

#include "base/alloc.h"
#include "catalog/alteration.h"
#include "catalog/bindings.h"

static bool makes_key(const struct catalog *catalog, const struct watched *watched, unsigned column)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct plan *plan = watched_binding(catalog, watched, i)->plan;
        if (plan && column_list_has(&plan->key_columns, column))
            return true;
    }
    return false;
}

static bool is_needed(const struct catalog *catalog, const struct watched *watched, unsigned column)
{
    return makes_key(catalog, watched, column) || column_list_has(&watched->cascade_columns, column) ||
           alteration_is_referred_to(watched, watched->table->columns[column].name);
}

/* An integer may have been widened since. */
static struct column as_written(struct column column, uint8_t type)
{
    static const uint8_t sizes[] = {[WIRE_TINY] = 1, [WIRE_SHORT] = 2, [WIRE_INT24] = 3, [WIRE_LONG] = 4};
    if (column.kind == COLUMN_INTEGER && type < COUNT(sizes) && sizes[type] && sizes[type] < column.bytes)
        column.bytes = sizes[type];
    return column;
}

/* Only its definition gives the size of a time of before MySQL 5.6. */
static bool needs_definition(uint8_t type)
{
    return type == WIRE_OLD_TIME || type == WIRE_OLD_DATETIME || type == WIRE_OLD_TIMESTAMP;
}

/* Describes the rows' columns in `older`. One that is not needed may have any type. */
static bool place_columns(const struct catalog *catalog, const struct watched *watched, struct slice types,
                          struct table *older, int *places, struct error *error)
{
    const struct table *table = watched->table;
    for (size_t i = 0; i < table->column_count; i++)
        places[i] = -1;
    for (size_t i = 0; i < older->column_count; i++) {
        char *name = watched->alteration.window.order.names[i];
        uint8_t type = i < types.size ? (uint8_t)types.data[i] : 0;
        int column = table_find_column(table, name);
        older->columns[i] = (struct column){name, .type = ""};
        if (column >= 0 && (is_needed(catalog, watched, (unsigned)column) || needs_definition(type))) {
            older->columns[i] = as_written(table->columns[column], type);
            places[column] = (int)i;
        } else if (needs_definition(type)) {
            return FAIL(error, "the size of column %s is not known", name);
        }
    }
    for (unsigned i = 0; i < table->column_count; i++)
        if (places[i] < 0 && makes_key(catalog, watched, i))
            return FAIL(error, "they have no column %s", table->columns[i].name);
    return true;
}

/* Where the order is only assumed, rows may lack the columns that a later statement adds at the end. */
static bool lay_out_by_order(const struct catalog *catalog, struct watched *watched, const struct table_map *map,
                             bool is_assumed, struct error *error)
{
    const struct column_order *order = &watched->alteration.window.order;
    const struct table *table = watched->table;
    struct slice types = table_map_types(map);
    struct table older = {.columns = xcalloc(order->count, sizeof *older.columns),
                          .column_count = is_assumed && types.size < order->count ? types.size : order->count,
                          .hidden_count = order->start->hidden_count + table->hidden_count};
    int *places = xcalloc(table->column_count, sizeof *places);
    bool fits = place_columns(catalog, watched, types, &older, places, error) &&
                layout_build(&watched->layout, map, &older, error);
    if (fits)
        layout_rearrange(&watched->layout, places, table->column_count);
    else
        free(places);
    free(older.columns);
    return fits;
}

/* The outbox needs all of its columns, and no statement names those that system versioning adds. */
bool older_rows_lay_out(const struct catalog *catalog, struct watched *watched, const struct table_map *map,
                        struct binlog_offset at, struct error *error)
{
    const struct alteration *alteration = &watched->alteration;
    const struct column_order *order = &alteration->window.order;
    if (!order->start)
        return layout_build(&watched->layout, map, watched->table, error);
    if (column_order_matches(order, watched->table) && layout_build(&watched->layout, map, watched->table, error))
        return true;
    if (watched->table->row_end >= 0 || catalog_is_outbox(catalog, watched))
        return FAIL(error, "its columns have changed");
    return lay_out_by_order(catalog, watched, map, offset_before(at, alteration->compared_from), error);
}
