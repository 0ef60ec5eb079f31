/* The replicas that are attached to a server. */
#pragma once

#include "source/sql.h"

/* Leaves out the streams of stoker's own user. It needs no grant that stoker lacks, and gives 0 on a failure. */
size_t replicas_count(struct sql *sql);
