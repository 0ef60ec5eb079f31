/* What a logged statement means for the watched tables and the open transaction. */
#pragma once

#include "capture/follower.h"

/* Asks the server about a character set or a table that it meets for the first time, and fails if it cannot. */
bool statements_apply(struct follower *follower, const struct statement *statement, struct error *error);
/* Forgets what the server has said of the tables that statements write. */
void statements_forget_tables(struct follower *follower);
/* Any table may have changed in any way. */
void statements_distrust_all(struct follower *follower, const char *cause);
