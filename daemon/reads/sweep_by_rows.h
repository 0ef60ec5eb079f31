/* The sweep of a cache that cannot be listed: it deletes the key of every row. Keys whose rows are gone stay. */
#pragma once

#include "reads/job.h"

/* Passes over a prefilled route, whose keys the prefill will rewrite, and one with no table. */
bool sweep_by_rows(struct job *job, struct error *error);
