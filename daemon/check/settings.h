/* A database server's settings, with how to change them on a server of one's own, on Amazon RDS and on Aurora. */
#pragma once

#include "check/inspection.h"

/* Fills in what server_describe() leaves out when the user lacks REPLICATION CLIENT, as far as the rules need it. */
bool settings_describe(struct sql *sql, struct server *server, struct error *error);

/* Everything that server_check() refuses one at a time, but for the filters. */
void settings_check(struct sql *sql, const struct server *server, const struct config *config,
                    struct problems *problems);
/* Warns of settings that work, at a cost. */
void settings_advise(struct sql *sql, const struct server *server, unsigned line, struct problems *problems);
