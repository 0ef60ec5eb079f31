/* Standard output, until a signal or its reader ends it. Every wait of the thread ends then too. */
#pragma once

#include "base/buf.h"

struct outlet {
    struct buf lines; /* the owner appends whole ones */
    bool ended;
    int failure; /* the errno of a write that failed for another reason, or 0 */
    int signals;
    int64_t looked_ms;
};

/* Takes over SIGINT and SIGTERM, and the thread's waiter. The outlet must not move. */
void outlet_open(struct outlet *outlet);
void outlet_close(struct outlet *outlet);

/* Writes the lines. Call it often even with none, as a busy stream never waits, and so would miss the end. */
void outlet_flush(struct outlet *outlet);
