#include "store/update.h"

#include "store/words.h"

enum { LONGEST_RELATIVE_EXPTIME = 30 * 24 * 3600 };

uint32_t update_expiry(int32_t exptime, uint32_t now)
{
    if (exptime == 0)
        return ITEM_NEVER;
    if (exptime < 0)
        return now;
    return exptime > LONGEST_RELATIVE_EXPTIME ? (uint32_t)exptime : now + (uint32_t)exptime;
}

static enum update_result check_cas(struct service_counters *counters, const struct item *item, uint64_t cas)
{
    if (!item) {
        counters->cas_misses++;
        return UPDATE_NOT_FOUND;
    }
    if (item->cas != cas) {
        counters->cas_badval++;
        return UPDATE_EXISTS;
    }
    counters->cas_hits++;
    return UPDATE_STORED;
}

static enum update_result check_condition(struct service *service, const struct item *item, const struct update *update)
{
    switch (update->mode) {
    case UPDATE_ADD:
        return item ? UPDATE_NOT_STORED : UPDATE_STORED;
    case UPDATE_REPLACE:
        return item ? UPDATE_STORED : UPDATE_NOT_STORED;
    case UPDATE_APPEND:
    case UPDATE_PREPEND:
        return item && item->value_size + update->value.size <= STORE_MAX_VALUE ? UPDATE_STORED : UPDATE_NOT_STORED;
    case UPDATE_CAS:
        return check_cas(&service->counters, item, update->cas);
    default:
        return UPDATE_STORED;
    }
}

/* Gives the item the scratch buffer's contents, keeping its flags and expiry. */
static void write_scratch(struct service *service, struct slot *slot)
{
    slot_write(slot, buf_slice(&service->scratch), slot->item->flags, slot->item->expires);
    buf_reset(&service->scratch);
}

static void apply(struct service *service, struct slot *slot, const struct update *update)
{
    if (update->mode != UPDATE_APPEND && update->mode != UPDATE_PREPEND) {
        slot_write(slot, update->value, update->flags, update_expiry(update->exptime, slot->now));
        return;
    }
    struct slice old = item_value(slot->item);
    buf_add_slice(&service->scratch, update->mode == UPDATE_APPEND ? old : update->value);
    buf_add_slice(&service->scratch, update->mode == UPDATE_APPEND ? update->value : old);
    write_scratch(service, slot);
}

enum update_result update_value(struct service *service, const struct update *update)
{
    service->counters.cmd_set++;
    struct slot slot;
    slot_open(&slot, service->store, update->key);
    enum update_result result = check_condition(service, slot.item, update);
    if (result == UPDATE_STORED)
        apply(service, &slot, update);
    slot_close(&slot);
    return result;
}

static enum update_result change_number(struct service *service, struct slot *slot, bool increase, uint64_t delta,
                                        uint64_t *number)
{
    if (!word_to_unsigned(item_value(slot->item), number))
        return UPDATE_NOT_A_NUMBER;
    if (increase)
        *number += delta;
    else
        *number -= delta < *number ? delta : *number;
    buf_add_uint(&service->scratch, *number);
    while (service->scratch.size < slot->item->value_size) /* memcached pads a number that got shorter */
        buf_add_char(&service->scratch, ' ');
    slot_count_read(slot);
    write_scratch(service, slot);
    return UPDATE_STORED;
}

enum update_result update_number(struct service *service, struct slice key, bool increase, uint64_t delta,
                                 uint64_t *number)
{
    struct slot slot;
    slot_open(&slot, service->store, key);
    enum update_result result = slot.item ? change_number(service, &slot, increase, delta, number) : UPDATE_NOT_FOUND;
    slot_close(&slot);
    struct service_counters *counters = &service->counters;
    if (result == UPDATE_STORED)
        ++*(increase ? &counters->incr_hits : &counters->decr_hits);
    else if (result == UPDATE_NOT_FOUND)
        ++*(increase ? &counters->incr_misses : &counters->decr_misses);
    return result;
}
