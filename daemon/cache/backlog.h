/* The commands that a server has yet to answer, oldest first, as they go on the wire. Those that get no reply form
 * runs, which are acknowledged as a whole. */
#pragma once

#include "model/cache_op.h"

/* The bytes for one operation. The operation has its verb, route and key only. */
struct command {
    struct cache_op op;
    uint64_t
        number; /* in the order in which the engine sent operations; what stands in for a command keeps its number */
    unsigned replies;
    struct slice bytes;
};

/* A queue of commands in a buffer, for those that are on no connection. */
void command_append(struct buf *queue, const struct command *command);
bool command_next(struct slice *queue, struct command *command);

struct run_size {
    size_t wire, notes;
};

/* A zeroed struct is empty. */
struct backlog {
    struct buf wire;  /* ends with the commands; the owner appends one's bytes here, then calls backlog_add() */
    struct buf notes; /* ends with an operation for each, whose value tells the rest */
    size_t size, notes_size;
    size_t unwritten;  /* bytes at the end of `wire` */
    uint64_t newest;   /* number */
    size_t stragglers; /* commands that came after one with a higher number; none is in a run */
    struct run_size open_run;
    struct buf runs; /* the size of each that has been ended */
};

void backlog_free(struct backlog *backlog);
/* Of `command->bytes`, only the size counts. */
void backlog_add(struct backlog *backlog, const struct command *command);
/* The oldest command, which is valid until the backlog grows or is compacted; false if there is none. */
bool backlog_front(const struct backlog *backlog, struct command *command);
void backlog_pop(struct backlog *backlog);
/* Appends the command that ends the open run, if there is one. Call this before adding one that gets a reply. */
void backlog_end_run(struct backlog *backlog, const char *command);
/* Removes the run that the oldest command is in. Returns false if it has not been ended. */
bool backlog_pop_run(struct backlog *backlog);
void backlog_compact(struct backlog *backlog);
/* Empties the backlog into a queue. */
void backlog_move(struct backlog *backlog, struct buf *queue);

struct slice backlog_unwritten(const struct backlog *backlog);
/* An operation for each command, with the right verb, route and key. */
struct slice backlog_ops(const struct backlog *backlog);
/* The lowest number in it, or UINT64_MAX. */
uint64_t backlog_lowest(const struct backlog *backlog);
/* Whether it holds a set or a delete of this command's key with a higher number. */
bool backlog_supersedes(const struct backlog *backlog, const struct command *command);
