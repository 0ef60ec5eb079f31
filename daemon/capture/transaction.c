#include "capture/transaction.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"

enum { REQUESTED = 1, LOSES_ROWS = 2, IRREVERSIBLE = 4, CHANGES_VALUES = 8 };
enum { MAX_PREPARED = 4096, MAX_PREPARED_BYTES = 8 << 20, MAX_SAVEPOINTS = 1024, MAX_UNSPILLED = 64 << 20 };

/* A savepoint, or a prepared transaction. */
struct named {
    char *name;
    struct spool_point point;
    struct buf effects, requests;
    bool has_outbox, invalidated;
};

static void free_named(struct named *named)
{
    free(named->name);
    buf_free(&named->effects);
    buf_free(&named->requests);
}

static struct named *add_named(struct named **list, size_t *count, struct slice name)
{
    struct buf text = {0};
    buf_add_slice(&text, name);
    struct named *named = APPEND(*list, *count);
    named->name = (char *)buf_text(&text);
    return named;
}

/* The newest of that name, or NULL. */
static struct named *find_named(struct named *list, size_t count, struct slice name)
{
    while (count-- > 0)
        if (slice_is_nocase(name, list[count].name))
            return &list[count];
    return NULL;
}

static void shorten(struct named *list, size_t *count, size_t kept)
{
    while (*count > kept)
        free_named(&list[--*count]);
}

void transaction_init(struct transaction *transaction, const char *spool_directory, size_t rule_count)
{
    *transaction =
        (struct transaction){.flags = xcalloc(rule_count, 1), .rule_count = rule_count, .max_unspilled = MAX_UNSPILLED};
    spool_init(&transaction->effects, spool_directory);
}

void transaction_add_rules(struct transaction *transaction, size_t rule_count)
{
    transaction->flags = xrealloc(transaction->flags, rule_count + 1);
    memset(transaction->flags + transaction->rule_count, 0, rule_count - transaction->rule_count);
    transaction->rule_count = rule_count;
}

void transaction_free(struct transaction *transaction)
{
    transaction_clear(transaction);
    transaction_forget_prepared(transaction);
    spool_free(&transaction->effects);
    buf_free(&transaction->requests);
    free(transaction->flags);
    free(transaction->savepoints);
    free(transaction->prepared);
}

void transaction_clear(struct transaction *transaction)
{
    spool_clear(&transaction->effects);
    transaction->requests.size = 0;
    shorten(transaction->savepoints, &transaction->savepoint_count, 0);
    if (transaction->flagged)
        memset(transaction->flags, 0, transaction->rule_count);
    transaction->flagged = transaction->overflowed = transaction->disk_failed = transaction->has_outbox = false;
    transaction->too_large = false;
}

static struct resync_request *find_request(struct transaction *transaction, uint32_t rule)
{
    struct buf *requests = &transaction->requests;
    if (!(transaction->flags[rule] & REQUESTED))
        buf_add(requests, &(struct resync_request){.rule = {rule}}, sizeof(struct resync_request));
    struct resync_request *request = (void *)(requests->data + requests->size - sizeof *request);
    while (request->rule.index != rule)
        request--;
    return request;
}

static uint8_t flags_of(enum resync_reason reason)
{
    const struct resync_reason_info *info = &RESYNC_REASONS[reason];
    return REQUESTED | (info->loses_rows ? LOSES_ROWS : 0) | (info->keeps_values ? 0 : CHANGES_VALUES);
}

void transaction_resync(struct transaction *transaction, uint32_t rule, enum resync_reason reason, const char *format,
                        ...)
{
    uint8_t flags = flags_of(reason), former = transaction->flags[rule] & (LOSES_ROWS | CHANGES_VALUES);
    if ((transaction->flags[rule] & flags) == flags)
        return;
    if ((flags & former) != former) /* one cause only changes values, and the other only loses rows */
        reason = RESYNC_CASCADE;
    struct resync_cause *cause = &find_request(transaction, rule)->cause;
    cause->reason = reason;
    va_list args;
    va_start(args, format);
    vsnprintf(cause->detail, sizeof cause->detail, format, args);
    va_end(args);
    transaction->flags[rule] |= flags;
    transaction->flagged = true;
}

void transaction_resync_all(struct transaction *transaction, enum resync_reason reason, const char *detail)
{
    for (uint32_t rule = 0; rule < transaction->rule_count; rule++)
        transaction_resync(transaction, rule, reason, "%s", detail);
}

static void drop_effects(struct transaction *transaction)
{
    transaction->lost_outbox = transaction->lost_outbox || transaction->has_outbox;
    spool_clear(&transaction->effects);
}

void transaction_give_up(struct transaction *transaction, const char *detail)
{
    transaction_resync_all(transaction, RESYNC_TRANSACTION, detail);
    transaction->overflowed = true;
    drop_effects(transaction);
}

/* While the disk fails, effects stay in memory. It is tried once more when they reach their limit. */
static void spill(struct transaction *transaction)
{
    struct error error;
    bool fits = transaction->effects.memory.size <= transaction->max_unspilled;
    if (transaction->disk_failed && fits)
        return;
    transaction->disk_failed = !spool_spill(&transaction->effects, &error);
    if (transaction->disk_failed && !fits)
        transaction_give_up(transaction, error.text);
    else if (transaction->disk_failed && log_due(&transaction->next_warning_ms))
        log_warn("keeping up to %zu MB of a large transaction in memory: %s", transaction->max_unspilled >> 20,
                 error.text);
}

void transaction_spill(struct transaction *transaction)
{
    if (transaction->max_spooled && transaction->effects.file_size > transaction->max_spooled)
        transaction->overflowed = transaction->too_large = true;
    if (transaction->overflowed)
        drop_effects(transaction);
    else
        spill(transaction);
}

void transaction_note_irreversible(struct transaction *transaction, uint32_t rule)
{
    transaction->flags[rule] |= IRREVERSIBLE;
    transaction->flagged = true;
}

static void resync_irreversible(struct transaction *transaction)
{
    for (uint32_t rule = 0; transaction->flagged && rule < transaction->rule_count; rule++)
        if (transaction->flags[rule] & IRREVERSIBLE)
            transaction_resync(transaction, rule, RESYNC_TRANSACTION,
                               "a rollback after a write to a table that cannot roll back");
}

/* Releases are not logged, so a long transaction can pile up savepoints: the older half is forgotten. */
void transaction_savepoint(struct transaction *transaction, struct slice name)
{
    struct named *list = transaction->savepoints;
    if (transaction->savepoint_count == MAX_SAVEPOINTS) {
        shorten(list, &(size_t){MAX_SAVEPOINTS / 2}, 0);
        memcpy(list, list + MAX_SAVEPOINTS / 2, MAX_SAVEPOINTS / 2 * sizeof *list);
        transaction->savepoint_count = MAX_SAVEPOINTS / 2;
    }
    add_named(&transaction->savepoints, &transaction->savepoint_count, name)->point = spool_tell(&transaction->effects);
}

/* The server compares names by a collation, to which accents and spaces at the end may mean nothing. */
static bool is_plain_name(struct slice name)
{
    return slice_is_ascii(name) && (name.size == 0 || name.data[name.size - 1] != ' ');
}

/* Whether the server could have taken a later savepoint for this one. */
static bool may_be_replaced(const struct transaction *transaction, const struct named *savepoint)
{
    for (const struct named *later = savepoint + 1; later < transaction->savepoints + transaction->savepoint_count;
         later++)
        if (!is_plain_name(slice_of(savepoint->name)) || !is_plain_name(slice_of(later->name)))
            return true;
    return false;
}

void transaction_rollback_to(struct transaction *transaction, struct slice name)
{
    const struct named *savepoint = find_named(transaction->savepoints, transaction->savepoint_count, name);
    struct error error;
    resync_irreversible(transaction);
    if (!savepoint || may_be_replaced(transaction, savepoint)) {
        transaction_give_up(transaction, "a rollback to a savepoint that stoker does not hold");
    } else if (!transaction->overflowed) {
        if (!spool_truncate(&transaction->effects, savepoint->point, &error))
            transaction_give_up(transaction, error.text);
        shorten(transaction->savepoints, &transaction->savepoint_count,
                (size_t)(savepoint - transaction->savepoints) + 1);
    }
}

void transaction_rollback(struct transaction *transaction)
{
    resync_irreversible(transaction);
    spool_clear(&transaction->effects);
    shorten(transaction->savepoints, &transaction->savepoint_count, 0);
}

static void drop_prepared(struct transaction *transaction, struct named *held)
{
    transaction->prepared_bytes -= held->effects.size + held->requests.size;
    transaction->prepared_outboxes -= held->has_outbox;
    free_named(held);
    *held = transaction->prepared[--transaction->prepared_count];
}

void transaction_prepare(struct transaction *transaction, struct slice xid)
{
    struct named *held = find_named(transaction->prepared, transaction->prepared_count, xid);
    if (held)
        drop_prepared(transaction, held);
    size_t bytes = transaction->effects.memory.size + transaction->requests.size;
    if (transaction->effects.file_size == 0 && transaction->prepared_count < MAX_PREPARED &&
        transaction->prepared_bytes + bytes <= MAX_PREPARED_BYTES) {
        held = add_named(&transaction->prepared, &transaction->prepared_count, xid);
        buf_add_slice(&held->effects, buf_slice(&transaction->effects.memory));
        buf_add_slice(&held->requests, buf_slice(&transaction->requests));
        transaction->prepared_bytes += bytes;
        held->has_outbox = transaction->has_outbox;
        transaction->prepared_outboxes += held->has_outbox;
    } else {
        drop_effects(transaction);
    }
    transaction_clear(transaction);
}

void transaction_conclude(struct transaction *transaction, struct slice xid, bool commits)
{
    struct named *held = find_named(transaction->prepared, transaction->prepared_count, xid);
    if (commits && held) {
        buf_add_slice(&transaction->effects.memory, buf_slice(&held->effects));
        buf_add_slice(&transaction->requests, buf_slice(&held->requests));
    }
    if (commits && (!held || held->invalidated))
        transaction_resync_all(transaction, RESYNC_TRANSACTION,
                               held ? "XA COMMIT of a transaction from before a table changed"
                                    : "XA COMMIT of a transaction whose rows stoker does not hold");
    if (held)
        drop_prepared(transaction, held);
}

void transaction_invalidate_prepared(struct transaction *transaction)
{
    for (size_t i = transaction->prepared_count; i-- > 0;) {
        transaction->prepared[i].invalidated = true;
        if (!transaction->prepared[i].has_outbox)
            drop_prepared(transaction, &transaction->prepared[i]);
    }
}

void transaction_forget_prepared(struct transaction *transaction)
{
    shorten(transaction->prepared, &transaction->prepared_count, 0);
    transaction->prepared_bytes = transaction->prepared_outboxes = 0;
}
