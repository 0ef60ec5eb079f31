/* The events that carry GTIDs. Each function returns false if its event is malformed. */
#pragma once

#include "binlog/event.h"
#include "model/gtid.h"

/* Reads the GTID that opens a group. `*begins` is set if the event also stands for BEGIN, as MariaDB's can. */
bool gtid_event_parse(const struct event *event, struct gtid_range *gtid, bool *begins);

/* Adds the GTIDs of all earlier files, from the event that follows a file's format event. */
bool gtid_event_add_previous(const struct event *event, struct gtid_set *set);
