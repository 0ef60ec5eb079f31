/* Binds a rule that has watches, such as a query rule, which takes asking the server about its queries. */
#pragma once

#include "catalog/catalog.h"

/*
 * After its watches have been bound. Sets the rule's query plan, or its problem, and watches the views that its query
 * reads. If a lock is in the way, the rule is `locked` instead. Fails only if the server cannot be asked.
 */
bool query_plan_bind(struct catalog *catalog, uint32_t rule, struct sql *sql, struct error *error);
