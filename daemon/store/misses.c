#include "store/misses.h"

#include "base/alloc.h"
#include "store/client.h"

static void release_fills(struct misses *misses)
{
    for (size_t i = 0; i < misses->count; i++)
        fill_release(misses->at[i].fill);
    free(misses->at);
    misses->at = NULL;
    misses->count = misses->done = 0;
}

void misses_clear(struct misses *misses)
{
    release_fills(misses);
    *misses = (struct misses){0};
}

void misses_give_up(struct misses *misses)
{
    release_fills(misses);
    misses->is_out_of_time = true;
}

bool misses_are_done(struct misses *misses)
{
    while (misses->done < misses->count && misses->at[misses->done].fill->is_done)
        misses->done++;
    return misses->done == misses->count;
}

static const struct fill *find_fill(const struct misses *misses, const struct slot *slot)
{
    for (size_t i = 0; i < misses->count; i++)
        if (misses->at[i].fill->hash == slot->hash && slice_equal(misses->at[i].fill->key, slot->key))
            return misses->at[i].fill;
    return NULL;
}

/* The rule by which the slot's key has to be read, or NULL. */
static struct fill_rule *rule_to_read(const struct store_client *client, const struct slot *slot)
{
    bool is_wanted = !slot->item && !slot_is_known_absent(slot) && !client->uncounted;
    return is_wanted ? fills_find_rule(client->service->fills, slot->key) : NULL;
}

/* Its fill is NULL if the key cannot be read now. */
static struct miss begin_miss(const struct store_client *client, struct fill_rule *rule, struct slot *slot)
{
    if (!rule->is_readable || client->misses.is_out_of_time)
        return (struct miss){0};
    const struct service *service = client->service;
    struct fill *shared = fill_join(slot, service->thread);
    return (struct miss){shared ? shared : fill_start(service->fills, rule, slot, service->thread), !shared};
}

bool misses_open_slot(struct store_client *client, struct slot *slot, struct slice key)
{
    struct misses *misses = &client->misses;
    slot_open(slot, client->service->store, key);
    const struct fill *fill = find_fill(misses, slot);
    if (fill) {
        slot->was_missed = true;
        if (!slot->item && !slot_is_known_absent(slot) && fill->item)
            slot_lend(slot, fill->item);
        return true;
    }
    if (slot_is_known_absent(slot) && !client->uncounted)
        slot_count_blank_read(slot);
    struct fill_rule *rule = rule_to_read(client, slot);
    if (!rule)
        return true;
    struct miss miss = begin_miss(client, rule, slot);
    if (!miss.fill) {
        rule->failures += !misses->is_out_of_time;
        return true;
    }
    slot_close(slot);
    release_fills(misses);
    *APPEND(misses->at, misses->count) = miss;
    misses->timeout_ms = rule->timeout_ms;
    return false;
}

bool misses_add(struct store_client *client, struct slice key)
{
    struct misses *misses = &client->misses;
    struct slot slot;
    if (key.size == 0 || key.size > STORE_MAX_KEY || misses->count == FILL_MAX_BATCH)
        return false;
    slot_open(&slot, client->service->store, key);
    struct fill_rule *rule = rule_to_read(client, &slot);
    struct miss miss = rule && !find_fill(misses, &slot) ? begin_miss(client, rule, &slot) : (struct miss){0};
    slot_close(&slot);
    if (miss.fill)
        *APPEND(misses->at, misses->count) = miss;
    return true;
}

void misses_submit(struct store_client *client)
{
    struct fill *started[FILL_MAX_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < client->misses.count; i++)
        if (client->misses.at[i].is_own)
            started[count++] = client->misses.at[i].fill;
    if (count > 0)
        fills_submit(client->service->fills, started, count);
}
