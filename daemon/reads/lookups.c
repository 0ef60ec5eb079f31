#include "reads/lookups.h"

#include "base/alloc.h"
#include "rules/spelling.h"

/* A batch has one of a few sizes, so that a connection keeps few statements. */
enum { SHORT_LIST = 16, SHORT_UNION = 4, LONG_UNION = 32 };

/* One SELECT of a watch's lookups. */
struct finding {
    const struct querier *querier;
    const struct watch *watch;
    const struct argument *arguments;
    bool is_union; /* a row's first column then says which lookup found it */
    struct renderer renderer;
    bool going, is_unsure;
};

/*
 * The changed row's value for a field that is one of its whole columns; else NULL. The server may return it with
 * another spelling, such as a FLOAT's with the digits of a DOUBLE.
 */
static const struct value *find_own_value(const struct finding *finding, const struct value *row, const char *name)
{
    const struct query *lookup = &finding->watch->lookup;
    const struct watch_field *field =
        &finding->watch->fields[template_find_field(&finding->querier->plan->rule->key, name)];
    size_t branch = 0;
    for (size_t i = 0; finding->is_union && i < row->text.size; i++)
        branch = 10 * branch + (size_t)(row->text.data[i] - '0');
    for (size_t i = 0; field->origin == FIELD_COLUMN && !field->part && i < lookup->parameter_count; i++)
        if (strcmp(lookup->parameters[i].name, field->column) == 0)
            return &finding->arguments[branch * lookup->parameter_count + i].value;
    return NULL;
}

static bool visit_found(void *context, const struct table *result, const struct value *row)
{
    struct finding *finding = context;
    const struct querier *q = finding->querier;
    const struct table *table = q->plan->table;
    struct value fields[TEMPLATE_MAX_FIELDS];
    struct effect effect;
    for (size_t i = 0; i < table->column_count; i++) {
        int column = table_find_column(result, table->columns[i].name);
        fields[i] = (struct value){.state = VALUE_UNKNOWN};
        if (query_has_column(q->plan, finding->watch->free_fields, i))
            continue;
        if (column < 0)
            return finding->going = FAIL(q->error, "a lookup no longer gives %s", table->columns[i].name);
        const struct value *own = find_own_value(finding, row, table->columns[i].name);
        fields[i] = own ? *own : row[column];
    }
    finding->is_unsure = finding->is_unsure || spelling_is_unsure(q->plan, fields);
    if (effect_of_fields(q->plan, finding->watch->free_fields, fields, &finding->renderer, &effect))
        finding->going = q->results->emit(q->results->context, &effect, fields);
    return finding->going;
}

/* Runs `sql`, which has the parameters of `count` lookups. */
static bool find(struct finding finding, const char *sql, size_t count)
{
    const struct querier *q = finding.querier;
    const struct query *lookup = &finding.watch->lookup;
    struct execution execution =
        query_execution(q->plan, lookup, sql, finding.arguments, count * lookup->parameter_count);
    execution.visit = visit_found;
    execution.context = &finding;
    finding.going = true;
    bool ran = prepared_run(q->sql, &execution, q->error);
    renderer_free(&finding.renderer);
    return ran && finding.going && (!finding.is_unsure || MISCONFIGURED(q->error, "a lookup found " SPELLING_CAUSE));
}

/* Puts `IN (?, ...)` in place of the lookup's `= ?`. The list repeats its last value to fill its length. */
static bool find_by_list(struct finding finding, struct argument *arguments, size_t count)
{
    const struct query *lookup = &finding.watch->lookup;
    size_t length = count <= SHORT_LIST ? SHORT_LIST : LOOKUP_BATCH_SIZE;
    struct buf sql = {0};
    buf_add(&sql, lookup->sql, finding.watch->list_at);
    for (size_t i = 0; i < length; i++) {
        arguments[i] = arguments[i < count ? i : count - 1];
        buf_add_text(&sql, i ? ",?" : "IN (?");
    }
    buf_printf(&sql, ")%s", lookup->sql + lookup->parameters->at + 1);
    bool found = find(finding, buf_text(&sql), length);
    buf_free(&sql);
    return found;
}

/* Each lookup is a branch of a UNION ALL, for which the server makes the same plan as if it were alone. */
static bool find_by_union(struct finding finding, size_t count)
{
    const char *single = finding.watch->lookup.sql;
    const char *start = slice_starts(slice_of(single), slice_of("SELECT DISTINCT ")) ? "SELECT DISTINCT " : "SELECT ";
    struct buf sql = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&sql, "%s%s%zu AS `:branch`, %s", i ? "UNION ALL " : "", start, i, single + strlen(start));
    finding.is_union = true;
    bool found = find(finding, buf_text(&sql), count);
    buf_free(&sql);
    return found;
}

static bool find_by_unions(struct finding finding, size_t count)
{
    bool found = true;
    while (found && count > 0) {
        size_t branches = count >= LONG_UNION ? LONG_UNION : count >= SHORT_UNION ? SHORT_UNION : 1;
        found = branches > 1 ? find_by_union(finding, branches) : find(finding, finding.watch->lookup.sql, 1);
        finding.arguments += branches * finding.watch->lookup.parameter_count;
        count -= branches;
    }
    return found;
}

bool lookups_run(const struct querier *q, const struct effect *lookups, size_t count)
{
    struct value values[QUERY_MAX_PARAMETERS];
    const struct plan *plan = effect_read_lookup(q->plan, lookups->key, values);
    if (!plan)
        return MISCONFIGURED(q->error, LOOKUP_LOST_WATCH);
    const struct column_list *columns = &plan->key_columns;
    bool is_list = count > 1 && plan->watch->list_at;
    struct argument *arguments = xcalloc((is_list ? LOOKUP_BATCH_SIZE : count * columns->count) + 1, sizeof *arguments);
    for (size_t i = 0; i < count; i++) {
        effect_read_lookup(q->plan, lookups[i].key, values);
        for (size_t k = 0; k < columns->count; k++)
            arguments[i * columns->count + k] = (struct argument){plan->table->columns[columns->at[k]].kind, values[k]};
    }
    struct finding finding = {q, plan->watch, .arguments = arguments};
    bool found = is_list ? find_by_list(finding, arguments, count) : find_by_unions(finding, count);
    free(arguments);
    return found;
}
