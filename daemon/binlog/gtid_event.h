/* The events that carry GTIDs. Each function returns false if its event is malformed. */
#pragma once

#include "binlog/event.h"
#include "model/gtid.h"

/* Reads the GTID that opens a group. `*begins` is set if the event also stands for BEGIN, as MariaDB's can. */
bool gtid_event_parse(const struct event *event, struct gtid_range *gtid, bool *begins);
/*
 * The Unix time, rounded up to a millisecond, at which this server wrote the group to its binlog. Only MySQL 8.0 and
 * later say so, and 0 stands for the others: an event's own timestamp is when its statement began, and any session can
 * set it.
 */
int64_t gtid_event_logged_ms(const struct event *event);

/* Adds the GTIDs of all earlier files, from the event that follows a file's format event. */
bool gtid_event_add_previous(const struct event *event, struct gtid_set *set);
