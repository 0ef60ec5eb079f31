/* The replica connection. Connector/C logs in and sends the commands; its own event parser fails on many streams. */
#pragma once

#include "source/server.h"

enum { STREAM_HEARTBEAT_S = 1, STREAM_TIMEOUT_S = 10 };

struct stream;

/*
 * Asks for the events after `from`: by its GTIDs if it has them, else by its file and offset. With a `replica_id` of 0
 * it does not register, displaces no replica, and ends at the end of the binlog.
 */
struct stream *stream_open(const struct server *server, uint32_t replica_id, const struct position *from,
                           unsigned timeout_s, struct error *error);
void stream_close(struct stream *stream);

/* Opens it as a semi-synchronous replica, unless `mark` is 0. stream_evict() finds the connection by its mark. */
struct stream *stream_open_semisync(uint32_t mark, const struct server *server, uint32_t replica_id,
                                    const struct position *from, unsigned timeout_s, struct error *error);
/* Whether a commit is waiting for the last event to be acknowledged. */
bool stream_wants_acknowledgement(const struct stream *stream);
/* Releases the commits up to a position. A failure shows at the next read. */
void stream_acknowledge(struct stream *stream, const struct position *position);

enum stream_result { STREAM_EVENT, STREAM_WOULD_BLOCK, STREAM_FAILED };

/*
 * Gives the next event, which is valid until the next read, and never waits. Events may be buffered, here or in TLS, so
 * poll the socket only after STREAM_WOULD_BLOCK.
 */
enum stream_result stream_try_read(struct stream *stream, struct slice *event, struct error *error);
int stream_socket(const struct stream *stream);
/* Sets the error for a socket that has not been readable for the stream's `timeout_s`, and returns false. */
bool stream_fail_silent(const struct stream *stream, struct error *error);
/* Waits for the next event, through wait_fd(). */
bool stream_read(struct stream *stream, struct slice *event, struct error *error);

/* An id from 240/4. Real servers have small ids or, by a common habit, their IPv4 addresses, and none is in there. */
static inline uint32_t stream_reserved_id(uint32_t number)
{
    return 0xF0000000 + number % 0x0FFFFFFF;
}

/* A random one that is not the configured `server_id`: a server drops the older of two replicas that share an id. */
uint32_t stream_spare_id(const struct source_config *source);

/* Whether the server ended the stream because another replica took its id. */
bool stream_error_is_clash(const struct error *error);
/* Whether the server cannot continue from the position asked for. */
bool stream_error_is_gap(const struct error *error);

/* When a binlog file was begun, or 0 if the server has no such file. */
bool stream_file_created(const struct server *server, const char *file, uint32_t *created, struct error *error);

/* Ends the semi-synchronous stream that was opened with this `mark`, not 0, if the server still has one. */
bool stream_evict(struct sql *sql, uint32_t mark, struct error *error);
