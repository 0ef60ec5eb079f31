#include "capture/state.h"

#include "base/alloc.h"

enum { MAX_ITEMS_PER_STEP = 64 };

struct capture *capture_new(struct rules *rules, struct capture_options options)
{
    struct capture *capture = xcalloc(1, sizeof *capture);
    capture->options = options;
    capture->rules = rules;
    decoder_init(&capture->decoder);
    transaction_init(&capture->transaction, options.spool_directory, rules->count);
    capture->transaction.max_spooled = options.max_spooled;
    capture->cascades = (struct cascades){&capture->catalog,
                                          &capture->transaction,
                                          &capture->server,
                                          &capture->decoder.position,
                                          options.marks_rows,
                                          {options.cascade_directory, .late_pass_delay_ms = options.late_pass_delay_ms},
                                          .read_before = options.read_before};
    capture->changes = (struct changes){&capture->catalog, &capture->transaction, &capture->cascades,
                                        .inflater = capture->decoder.inflater};
    return capture;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    definitions_disconnect(capture);
    definitions_free(&capture->definitions);
    status_free_copies(&capture->status);
    statements_forget_tables(capture);
    changes_free(&capture->changes);
    cascades_free(&capture->cascades);
    transaction_free(&capture->transaction);
    decoder_free(&capture->decoder);
    catalog_free(&capture->catalog);
    buf_free(&capture->chunk);
    free(capture->maps);
    free(capture);
}

const struct position *capture_position(const struct capture *capture)
{
    return &capture->decoder.position;
}

void capture_seek(struct capture *capture, const struct position *position)
{
    if (offset_before(position->at, capture->decoder.position.at) ||
        offset_before(capture->decoder.position.at, position->at))
        cascades_stop(&capture->cascades);
    if (position != &capture->decoder.position)
        position_copy(&capture->decoder.position, position);
}

void capture_add_gtids(struct capture *capture, const struct gtid_set *gtids)
{
    gtid_set_add_all(&capture->decoder.position.gtids, gtids);
}

static void clear_transaction(struct capture *capture)
{
    transaction_clear(&capture->transaction);
    capture->transaction.lost_outbox = false;
    capture->captured = (struct captured){.needs_refresh = capture->captured.needs_refresh};
    capture->has_ended = capture->gave_all_effects = false;
    capture->map_count = 0;
    if (capture->spool_offset > 0)
        buf_free(&capture->chunk);
    capture->spool_offset = 0;
}

void capture_restart(struct capture *capture, const struct server *server)
{
    capture->server = *server;
    if (!capture->decoder.position.file[0])
        capture->switched_at = capture->decoder.position.timestamp;
    definitions_disconnect(capture);
    if (!capture->catalog.rules)
        catalog_init(&capture->catalog, capture->rules, server);
    /* The position has passed a statement that is a transaction by itself, so that one will not come again. */
    if (capture->question != QUESTION_NONE && capture->item.ends_transaction)
        capture_invalidate_all(
            capture, &(struct resync_cause){RESYNC_STATEMENT, "a statement that the source could not be asked about"});
    capture->question = QUESTION_NONE;
    statements_forget_tables(capture);
    cascades_restart(&capture->cascades);
    decoder_restart(&capture->decoder, server->checksums, server->gtids);
    clear_transaction(capture);
    capture_want_refresh(capture);
    status_copy_tables(capture);
}

void capture_skip(struct capture *capture, uint32_t timestamp, struct binlog_offset until)
{
    capture->skip_before = timestamp;
    capture->skip_until = until;
}

void capture_forget_prepared(struct capture *capture)
{
    transaction_forget_prepared(&capture->transaction);
}

bool capture_in_transaction(const struct capture *capture)
{
    return capture->decoder.after_gtid || capture->decoder.in_transaction || capture->question != QUESTION_NONE;
}

void capture_feed(struct capture *capture, struct slice event)
{
    decoder_feed(&capture->decoder, event);
}

static void show_requests(struct capture *capture)
{
    const struct transaction *transaction = &capture->transaction;
    struct captured *captured = &capture->captured;
    captured->requests = transaction_requests(transaction, &captured->request_count);
    if (transaction->lost_outbox && !captured->outbox_gap)
        captured->outbox_gap = "a transaction with outbox entries was more than stoker could hold";
}

static enum capture_step end_transaction(struct capture *capture)
{
    struct captured *captured = &capture->captured;
    capture->has_ended = true;
    captured->end = &capture->decoder.position;
    captured->logged_ms = capture->decoder.logged_ms;
    cascades_advance(&capture->cascades);
    captured->bars_checkpoint = capture->transaction.prepared_outboxes > 0 || capture->cascades.rekeys.count > 0;
    captured->needs_refresh = capture->needs_refresh;
    captured->too_large = capture->transaction.too_large;
    show_requests(capture);
    if (capture->needs_refresh)
        status_copy_tables(capture);
    return CAPTURE_TRANSACTION;
}

static enum capture_step end_event(struct capture *capture)
{
    if (capture_in_transaction(capture))
        return CAPTURE_EVENT_DONE;
    definitions_retry(capture);
    return capture->needs_refresh ? CAPTURE_ASK : CAPTURE_EVENT_DONE;
}

enum capture_step capture_step(struct capture *capture, struct error *error)
{
    if (capture->has_ended)
        clear_transaction(capture);
    if (capture->needs_refresh && (capture->captured.needs_refresh || !capture_in_transaction(capture)))
        return CAPTURE_ASK;
    for (int items = 0; items < MAX_ITEMS_PER_STEP; items++) {
        if (capture->question == QUESTION_NONE) {
            enum decode_result result = decoder_next(&capture->decoder, &capture->item, error);
            if (result != DECODE_ITEM)
                return result == DECODE_EMPTY ? end_event(capture) : CAPTURE_UNREADABLE;
        }
        capture->question = QUESTION_NONE;
        if (capture->item.ends_transaction &&
            cascades_prepare(&capture->cascades, capture->item.kind == ITEM_XA_PREPARE)) {
            capture->question = QUESTION_CHILDREN;
            return CAPTURE_CASCADE;
        }
        items_apply(capture);
        if (capture->question != QUESTION_NONE)
            return CAPTURE_ASK;
        if (capture->item.ends_transaction)
            return end_transaction(capture);
    }
    return CAPTURE_MORE;
}

void capture_follow_cascades(struct capture *capture)
{
    cascades_follow(&capture->cascades);
}

const struct captured *capture_transaction(const struct capture *capture)
{
    return &capture->captured;
}

static bool read_spilled(struct capture *capture, struct slice *effects)
{
    struct transaction *transaction = &capture->transaction;
    struct error error;
    if (spool_read_run(&transaction->effects, &capture->spool_offset, &capture->chunk, &error)) {
        *effects = buf_slice(&capture->chunk);
        return true;
    }
    transaction_give_up(transaction, error.text);
    show_requests(capture);
    return false;
}

bool capture_has_effects(const struct capture *capture)
{
    const struct spool *spool = &capture->transaction.effects;
    return capture->spool_offset < spool->file_size || (!capture->gave_all_effects && spool->memory.size > 0);
}

bool capture_next_effects(struct capture *capture, struct slice *effects)
{
    const struct spool *spool = &capture->transaction.effects;
    if (!capture_has_effects(capture))
        return false;
    if (capture->spool_offset < spool->file_size)
        return read_spilled(capture, effects);
    capture->gave_all_effects = true;
    *effects = buf_slice(&spool->memory);
    return true;
}
