/*
 * Remembers a ticket for each of many keys, in 12 bytes a key. It lets a queue in scratch storage know whether it has a
 * key already, or has a newer entry for it. When it is full it forgets some keys, so finding no key proves
 * nothing.
 *
 * It grows past TICKET_TABLE_BASE only while keys recur, as a backlog of inserts has no use for it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TICKET_TABLE_BASE = 2 << 20, ARRIVING_KEYS = 8 };

/* A zeroed struct is empty. Keys are given by their hashes. */
struct ticket_table {
    struct ticket_bucket *buckets;
    size_t bucket_count;
    uint64_t needed_from; /* the owner sets this: older tickets may be forgotten at no loss */
    size_t forgotten;     /* tickets that were still needed, since it last grew */
    size_t recurred;      /* keys that were there already when they were put */
    /* The newest keys wait here, while the processor fetches their buckets. A free place has the ticket 0. */
    struct arriving_key {
        uint64_t hash, ticket;
    } arriving[ARRIVING_KEYS];
    size_t put_count;
};

void ticket_table_free(struct ticket_table *table);
size_t ticket_table_bytes(const struct ticket_table *table);

/* Keeps the later of the key's tickets. The table does not grow past `max_bytes`, unless that is less than its base. */
void ticket_table_put(struct ticket_table *table, uint64_t hash, uint64_t ticket, size_t max_bytes);
void ticket_table_remove(struct ticket_table *table, uint64_t hash);
/* Whether the key is known to have a ticket after this one; or any, if that is 0. */
bool ticket_table_has_after(const struct ticket_table *table, uint64_t hash, uint64_t ticket);
