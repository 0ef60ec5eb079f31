/* The replica connection. Connector/C logs in and sends the commands; its own event parser fails on many streams. */
#pragma once

#include "source/server.h"

enum { STREAM_HEARTBEAT_S = 1, STREAM_TIMEOUT_S = 10 };

struct stream;

/* Asks for the events after `from`: by its GTIDs if it has them, else by its file and offset. */
struct stream *stream_open(const struct server *server, uint32_t replica_id, const struct position *from,
                           unsigned timeout_s, struct error *error);
void stream_close(struct stream *stream);

/* The same, as a semi-synchronous replica. The server must have that plugin. `mark` is for stream_evict(). */
struct stream *stream_open_semisync(uint32_t mark, const struct server *server, uint32_t replica_id,
                                    const struct position *from, unsigned timeout_s, struct error *error);
/* Whether a commit is waiting for the last event to be acknowledged. */
bool stream_wants_acknowledgement(const struct stream *stream);
/* Releases the commits up to a position. A failure shows at the next read. */
void stream_acknowledge(struct stream *stream, const struct position *position);

/* Waits for the next event, which is valid until the next call. */
bool stream_read(struct stream *stream, struct slice *event, struct error *error);

/* Whether the server ended the stream because another replica took its id. */
bool stream_error_is_clash(const struct error *error);
/* Whether the server cannot continue from the position asked for. */
bool stream_error_is_gap(const struct error *error);

/* When a binlog file was begun, or 0 if the server has no such file. */
bool stream_file_created(const struct server *server, const char *file, uint32_t *created, struct error *error);

/* Ends the semi-synchronous stream that was opened with this `mark`, not 0, if the server still has one. */
bool stream_evict(struct sql *sql, uint32_t mark, struct error *error);
