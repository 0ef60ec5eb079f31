/* Tries each privilege, since SHOW GRANTS says little where roles are used, and gives the GRANT for what is denied. */
#pragma once

#include "check/inspection.h"

enum { GRANT_SELECT = 1, GRANT_SHOW_VIEW = 2, GRANT_REPLICATION_SLAVE = 4, GRANT_REPLICATION_CLIENT = 8 };

/* Which of the `wanted` privileges the server denies. SELECT is tried on the tables that the config names. */
unsigned grants_find_denied(struct sql *sql, const struct config *config, unsigned wanted);
/* Adds an error that names the privileges and `purpose`, with the statement that grants them. */
struct problem *grants_blame(struct problems *problems, unsigned line, struct sql *sql, unsigned denied,
                             const char *purpose);

/* Whether the table could not be read for want of a grant. */
bool grants_hide_table(const struct watched *watched);
/* SELECT, on every table of the catalog. */
void grants_check_tables(const struct inspection *inspection);
