/* The inside of a capture, which the files of this folder share. */
#pragma once

#include <stdio.h>

#include "base/backoff.h"
#include "binlog/decoder.h"
#include "capture/capture.h"
#include "capture/changes.h"

/* What `item` cannot be applied without. */
enum question { QUESTION_NONE, QUESTION_CHARSET, QUESTION_TABLE_KIND, QUESTION_CHILDREN };

/* A copy of what the catalog says, which the owner can read while another thread refreshes the catalog. */
struct capture_status {
    struct table_status *tables; /* by their numbers */
    size_t table_count;
    char **problems; /* for each rule, or NULL */
    size_t rule_count;
};

struct capture {
    struct capture_options options;
    struct rules *rules;
    struct server server;
    struct catalog catalog; /* zeroed until the first restart */
    struct decoder decoder;
    struct transaction transaction;
    struct changes changes;
    struct cascades cascades;
    struct capture_status status;

    /* The stream */
    struct item item;
    enum question question;
    uint32_t skip_before;
    struct binlog_offset skip_until;
    uint32_t switched_at;      /* the timestamp of the last position that came from another server */
    struct mapped_table *maps; /* of the current statement */
    size_t map_count, map_capacity;
    struct written_table *written; /* the kinds of the tables that statements have written since the last DDL */
    size_t written_count;

    /* The current transaction, as the owner sees it once it `has_ended` */
    struct captured captured;
    bool has_ended, gave_all_effects;
    char outbox_gap[128];
    off_t spool_offset;
    struct buf chunk;

    /* Definitions */
    bool needs_refresh;
    bool is_refreshed; /* capture_ask() has read them, and nothing has made them stale again */
    bool has_definitions, server_restarted, server_crashed;
    struct definitions definitions;
    int64_t refusal_retry_ms;
    struct backoff lock_retry;
    struct sql *sql; /* the connection that capture_ask() has made, or NULL */
    int64_t sql_expires_ms;
};

static inline void capture_want_refresh(struct capture *capture)
{
    capture->needs_refresh = true;
    capture->is_refreshed = false;
}

static inline void capture_note_outbox_gap(struct capture *capture, const char *cause)
{
    snprintf(capture->outbox_gap, sizeof capture->outbox_gap, "%s", cause);
    capture->captured.outbox_gap = capture->outbox_gap;
}

/* items.c: applies `capture->item` to the open transaction. If that sets a `question`, call it again once answered. */
void items_apply(struct capture *capture);

/* statements.c: applies a statement to the watched tables and the open transaction, or sets a `question` instead. */
void statements_apply(struct capture *capture, const struct statement *statement);
bool statements_answer(struct capture *capture, struct sql *sql, struct error *error);
/* Forgets what the server has said of the tables that statements write. */
void statements_forget_tables(struct capture *capture);

/* definitions.c: takes in the rules that have been added to the list. */
void definitions_adopt_rules(struct capture *capture);
/* Makes a refresh due, if it is time to ask again about a table that was locked or that the server refused to show. */
void definitions_retry(struct capture *capture);
void definitions_disconnect(struct capture *capture);
/* Between transactions: makes a refresh due if rows turn out to have been read by a wrong order of columns. */
void definitions_close_windows(struct capture *capture);
void definitions_free(struct definitions *definitions);

/* status.c: brings `capture->status` up to date. */
void status_copy_tables(struct capture *capture);
void status_copy_problems(struct capture *capture);
void status_free_copies(struct capture_status *status);
