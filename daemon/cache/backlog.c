#include "cache/backlog.h"

/* Written in place, as the value of a stored operation. */
struct __attribute__((packed, may_alias)) note {
    uint64_t number;
    uint32_t size;
    uint16_t replies, straggles;
};

static struct note note_of(const struct cache_op *op)
{
    return *(const struct note *)op->value.data;
}

static size_t noted_size(const struct cache_op *noted)
{
    return sizeof(struct effect_header) + noted->key.size + sizeof(struct note);
}

static struct cache_op first_noted(const struct backlog *backlog)
{
    return cache_op_load(backlog_ops(backlog).data);
}

static void append_note(struct buf *out, const struct command *command, bool straggles)
{
    const struct cache_op *op = &command->op;
    struct effect stored = cache_op_stored(&(struct cache_op){
        op->verb, op->route, .key = op->key, .value.size = sizeof(struct note), .is_sampled = op->is_sampled});
    struct note *note = (struct note *)effect_store_key(buf_reserve(out, noted_size(op)), &stored);
    *note = (struct note){command->number, (uint32_t)command->bytes.size, (uint16_t)command->replies, straggles};
    out->size += noted_size(op);
}

static struct command command_of(const struct cache_op *noted, const char *bytes)
{
    struct note note = note_of(noted);
    return (struct command){{noted->verb, noted->route, .key = noted->key, .is_sampled = noted->is_sampled},
                            note.number,
                            note.replies,
                            {bytes, note.size}};
}

void command_append(struct buf *queue, const struct command *command)
{
    append_note(queue, command, false);
    buf_add_slice(queue, command->bytes);
}

bool command_next(struct slice *queue, struct command *command)
{
    struct cache_op noted;
    if (!cache_op_next(queue, &noted))
        return false;
    *command = command_of(&noted, queue->data);
    *queue = slice_after(*queue, command->bytes.size);
    return true;
}

static struct slice tail(const struct buf *buf, size_t size)
{
    return slice_after(buf_slice(buf), buf->size - size);
}

void backlog_free(struct backlog *backlog)
{
    buf_free(&backlog->wire);
    buf_free(&backlog->notes);
    buf_free(&backlog->runs);
    *backlog = (struct backlog){0};
}

void backlog_add(struct backlog *backlog, const struct command *command)
{
    size_t before = backlog->notes.size;
    bool straggles = command->number < backlog->newest;
    append_note(&backlog->notes, command, straggles);
    backlog->notes_size += backlog->notes.size - before;
    backlog->size += command->bytes.size;
    backlog->unwritten += command->bytes.size;
    backlog->stragglers += straggles;
    if (!straggles)
        backlog->newest = command->number;
    if (command->replies == 0) {
        backlog->open_run.wire += command->bytes.size;
        backlog->open_run.notes += backlog->notes.size - before;
    }
}

void backlog_end_run(struct backlog *backlog, const char *command)
{
    if (backlog->open_run.notes == 0)
        return;
    buf_add_text(&backlog->wire, command);
    backlog->size += strlen(command);
    backlog->unwritten += strlen(command);
    backlog->open_run.wire += strlen(command);
    buf_add(&backlog->runs, &backlog->open_run, sizeof backlog->open_run);
    backlog->open_run = (struct run_size){0};
}

bool backlog_pop_run(struct backlog *backlog)
{
    struct run_size run;
    if (backlog->runs.size == 0)
        return false;
    memcpy(&run, backlog->runs.data, sizeof run);
    buf_consume(&backlog->runs, sizeof run);
    backlog->size -= run.wire;
    backlog->notes_size -= run.notes;
    return true;
}

bool backlog_front(const struct backlog *backlog, struct command *command)
{
    if (backlog->notes_size == 0)
        return false;
    struct cache_op noted = first_noted(backlog);
    *command = command_of(&noted, tail(&backlog->wire, backlog->size).data);
    return true;
}

void backlog_pop(struct backlog *backlog)
{
    struct cache_op noted = first_noted(backlog);
    struct note note = note_of(&noted);
    backlog->notes_size -= noted_size(&noted);
    backlog->size -= note.size;
    backlog->stragglers -= note.straggles;
}

/* The tail moves to the front once it is at most half, so the moves copy no more bytes than have been sent. */
static void keep_tail(struct buf *buf, size_t size)
{
    if (size <= buf->size / 2)
        buf_consume(buf, buf->size - size);
}

/* A server refuses a large value before it has had all of it, so more can be unwritten than unanswered. */
void backlog_compact(struct backlog *backlog)
{
    keep_tail(&backlog->wire, backlog->unwritten > backlog->size ? backlog->unwritten : backlog->size);
    keep_tail(&backlog->notes, backlog->notes_size);
}

void backlog_move(struct backlog *backlog, struct buf *queue)
{
    for (struct command command; backlog_front(backlog, &command);) {
        struct backlog rest = *backlog;
        bool is_run = command.replies == 0 && backlog_pop_run(backlog);
        do {
            backlog_front(&rest, &command);
            command_append(queue, &command);
            backlog_pop(&rest);
        } while (is_run && rest.notes_size > backlog->notes_size);
        if (!is_run)
            backlog_pop(backlog);
    }
    backlog_free(backlog);
}

struct slice backlog_unwritten(const struct backlog *backlog)
{
    return tail(&backlog->wire, backlog->unwritten);
}

struct slice backlog_ops(const struct backlog *backlog)
{
    return tail(&backlog->notes, backlog->notes_size);
}

uint64_t backlog_lowest(const struct backlog *backlog)
{
    uint64_t lowest = UINT64_MAX;
    struct slice rest = backlog_ops(backlog);
    for (struct cache_op noted; (lowest == UINT64_MAX || backlog->stragglers > 0) && cache_op_next(&rest, &noted);)
        lowest = note_of(&noted).number < lowest ? note_of(&noted).number : lowest;
    return lowest;
}

bool backlog_supersedes(const struct backlog *backlog, const struct command *command)
{
    struct cache_op noted;
    for (struct slice rest = backlog_ops(backlog); cache_op_next(&rest, &noted);)
        if ((noted.verb == CACHE_SET || noted.verb == CACHE_DELETE) && slice_equal(noted.key, command->op.key) &&
            note_of(&noted).number > command->number)
            return true;
    return false;
}
