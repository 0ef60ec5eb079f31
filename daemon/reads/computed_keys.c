#include "reads/computed_keys.h"

#include "rules/computation.h"
#include "rules/partial_key.h"
#include "rules/spelling.h"
#include "source/compute.h"

static bool emit_key(const struct querier *querier, const struct plan *watch, const struct value *row)
{
    const struct sink *sink = querier->results;
    struct renderer renderer = {0};
    struct buf effects = {0};
    struct effect effect;
    bool going = effects_of_change(watch, NULL, row, true, &renderer, &effects) ||
                 MISCONFIGURED(querier->error, "the server has not computed a column of the key");
    going = going && (!spelling_is_unsure(watch, row) || MISCONFIGURED(querier->error, SPELLING_CAUSE));
    for (struct slice rest = buf_slice(&effects); going && effect_next(&rest, &effect);)
        going = effect.op == EFFECT_LOOKUP && !effect_is_partial(&effect) ? lookups_run(querier, &effect, 1)
                                                                          : sink->emit(sink->context, &effect, NULL);
    buf_free(&effects);
    renderer_free(&renderer);
    return going;
}

bool computed_keys_find(const struct querier *querier, struct slice computation)
{
    struct row row = {0};
    const struct plan *watch = computation_read(querier->plan, computation, &row);
    bool found = (watch || MISCONFIGURED(querier->error, LOOKUP_LOST_WATCH)) &&
                 sql_limit_time(querier->sql, watch->rule->config->timeout_ms, querier->error) &&
                 compute_columns(querier->sql, watch->table, &watch->key_columns, &row, querier->error) &&
                 emit_key(querier, watch, row.values);
    row_free(&row);
    return found;
}
