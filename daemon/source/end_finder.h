/* Asks the source, on a thread, where its binlog ends. Questions that come while one is under way share the next. */
#pragma once

#include "source/server.h"

struct end_finder;

struct end_finder *end_finder_start(void);
void end_finder_stop(struct end_finder *finder);

/* Returns a ticket, which is never 0. It keeps trying until the server answers, or another is named. */
uint64_t end_finder_ask(struct end_finder *finder, const struct server *server);
/* Whether there is an end that was read after the ticket was given. `identity` gets that of its server. */
bool end_finder_answer(struct end_finder *finder, uint64_t ticket, struct position *end,
                       char identity[SERVER_IDENTITY_SIZE]);
