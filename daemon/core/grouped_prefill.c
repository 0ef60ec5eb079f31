#include "core/grouped_prefill.h"

#include "base/log.h"
#include "core/routes.h"
#include "core/writes.h"

enum { MAX_CHANGED_BYTES = 64 << 20 };

bool grouped_prefill_is_possible(const struct core *core, const struct route *route)
{
    if (!route_has_structures(route) || route_plan(core, route)->watches || route->prefill.grouped.has_overflowed)
        return false;
    FOR_EACH_ROUTE (other, core)
        if (other != route && other->target == route->target && other->rule && other->pattern &&
            other->pattern->structure == route->pattern->structure &&
            template_may_meet(&other->pattern->holder->template, &route->pattern->holder->template))
            return false;
    return true;
}

static bool has_changed(const struct grouped_prefill *grouped, struct slice key)
{
    return ledger_find(&grouped->changed, 0, key, &(struct ledger_entry){0});
}

static void mark_changed(struct grouped_prefill *grouped, struct slice key)
{
    if (!has_changed(grouped, key))
        ledger_put(&grouped->changed, &(struct ledger_entry){.effect.key = key});
}

void grouped_prefill_note_change(struct route *route, struct slice key)
{
    struct grouped_prefill *grouped = &route->prefill.grouped;
    if (!grouped->is_running || grouped->has_overflowed)
        return;
    mark_changed(grouped, key);
    mark_changed(grouped, member_split(key).key);
    grouped->has_overflowed = grouped->changed.bytes > MAX_CHANGED_BYTES;
}

static bool note_unsettled(void *context, const struct ledger_entry *entry)
{
    struct route *route = context;
    if (entry->route.index == route->id.index)
        grouped_prefill_note_change(route, entry->effect.key);
    return true;
}

void grouped_prefill_begin(const struct core *core, struct route *route)
{
    route->prefill.grouped = (struct grouped_prefill){.is_running = true, .changed.seed = core->seed};
    route->prefill.rows = route->prefill.cursor.size = 0;
    route->prefill.is_pending = false; /* this run starts at the first row, even if another had begun */
    ledger_each(&core->ledger, note_unsettled, route);
}

/* Nothing is queued here, as it could take the place of a newer write in the queue. */
void grouped_prefill_flush(struct core *core, struct route *route)
{
    struct grouped_prefill *grouped = &route->prefill.grouped;
    struct slice key = buf_slice(&grouped->key), members = buf_slice(&grouped->members);
    if (members.size > 0 && !has_changed(grouped, key)) {
        writes_send_now(core, route,
                        &(struct effect){EFFECT_REPLACE, .key = key, .value = members, .encoding = ENCODING_MEMBERS});
    } else {
        for (struct effect effect; effect_next(&members, &effect);) {
            effect.op = effect.op == EFFECT_SET ? EFFECT_REPLACE : effect.op;
            if (!has_changed(grouped, effect.key))
                writes_send_now(core, route, &effect);
        }
    }
    grouped->members.size = grouped->count = 0;
}

void grouped_prefill_add(struct core *core, struct route *route, const struct effect *effect)
{
    struct grouped_prefill *grouped = &route->prefill.grouped;
    struct slice key = member_split(effect->key).key;
    if (pattern_disowns(route->pattern, effect->key) || !route_admit(core, route, effect->key))
        return;
    if (!slice_equal(key, buf_slice(&grouped->key))) {
        grouped_prefill_flush(core, route);
        grouped->key.size = 0;
        buf_add_slice(&grouped->key, key);
    }
    effect_append(&grouped->members, effect);
    if (has_changed(grouped, key)) {
        grouped_prefill_flush(core, route);
    } else if (++grouped->count > MAX_DRAFT_OPS || grouped->members.size > MAX_DRAFT_SIZE) {
        log_warn("%s: a structure is too large to write at once, and lacks members until the prefill is done",
                 route_label(route).text);
        grouped_prefill_flush(core, route);
        mark_changed(grouped, key);
    }
}

void grouped_prefill_end(struct route *route)
{
    struct grouped_prefill *grouped = &route->prefill.grouped;
    ledger_free(&grouped->changed);
    buf_free(&grouped->key);
    buf_free(&grouped->members);
    *grouped = (struct grouped_prefill){.has_overflowed = grouped->has_overflowed};
}
