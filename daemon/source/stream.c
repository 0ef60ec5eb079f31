#include "source/stream.h"

#include <poll.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/random.h"
#include "base/wait.h"
#include "binlog/event.h"
#include "source/packets.h"

#define MARK_LOCK "'stoker-stream:%u'"

enum { EVICTION_POLLS = 200, EVICTION_POLL_MS = 10 };
enum { COMMAND_DUMP = 18, COMMAND_REGISTER = 21, COMMAND_DUMP_GTID = 30, SEMISYNC_MARK = 0xEF };
enum { DUMP_NON_BLOCKING = 1, DUMP_BY_GTID = 4 };
enum { ERROR_READING_BINLOG = 1236, ERROR_SAME_ID = 4052 };

struct stream {
    struct sql *sql;
    struct packets packets;
    bool is_semisync, wants_acknowledgement;
};

/* Sends and frees `packet`. With `streams`, the answer is left for stream_read(). */
static bool send_command(struct sql *sql, int command, struct buf *packet, bool streams, struct error *error)
{
    int failed = sql->mysql->methods->db_command(sql->mysql, (enum enum_server_command)command, packet->data,
                                                 packet->size, (my_bool)streams, NULL);
    buf_free(packet);
    return !failed || sql_fail(sql, error);
}

static bool announce(struct sql *sql, const struct server *server, struct error *error)
{
    const char *checksum = server->checksums ? "CRC32" : "NONE";
    struct buf statement = {0};
    buf_printf(&statement,
               "SET @master_binlog_checksum = '%s', @source_binlog_checksum = '%s', @master_heartbeat_period = "
               "%d000000000, @source_heartbeat_period = %d000000000, @mariadb_slave_capability = 4",
               checksum, checksum, STREAM_HEARTBEAT_S, STREAM_HEARTBEAT_S);
    bool sent = sql_run(sql, buf_text(&statement), error);
    buf_free(&statement);
    return sent;
}

static bool register_replica(struct sql *sql, uint32_t replica_id, struct error *error)
{
    static const char name[] = "stoker";
    struct buf packet = {0};
    buf_add_le(&packet, replica_id, 4);
    buf_add_le(&packet, strlen(name), 1);
    buf_add_text(&packet, name);
    buf_add_le(&packet, 0, 1 + 1 + 2); /* no user, password or port */
    buf_add_le(&packet, 0, 4 + 4);     /* no rank or source id */
    return send_command(sql, COMMAND_REGISTER, &packet, false, error);
}

static bool dump_file(struct sql *sql, uint32_t replica_id, const char *file, uint32_t offset, struct error *error)
{
    struct buf packet = {0};
    buf_add_le(&packet, offset, 4);
    buf_add_le(&packet, replica_id ? 0 : DUMP_NON_BLOCKING, 2);
    buf_add_le(&packet, replica_id, 4);
    buf_add_text(&packet, file);
    return send_command(sql, COMMAND_DUMP, &packet, true, error);
}

static bool dump_mysql_gtids(struct sql *sql, uint32_t replica_id, const struct gtid_set *gtids, struct error *error)
{
    struct buf packet = {0}, set = {0};
    gtid_set_encode(gtids, &set);
    buf_add_le(&packet, DUMP_BY_GTID, 2);
    buf_add_le(&packet, replica_id, 4);
    buf_add_le(&packet, 0, 4); /* no file name */
    buf_add_le(&packet, FIRST_OFFSET, 8);
    buf_add_le(&packet, set.size, 4);
    buf_add_slice(&packet, buf_slice(&set));
    buf_free(&set);
    return send_command(sql, COMMAND_DUMP_GTID, &packet, true, error);
}

/*
 * Unless it is strict, the server passes over a GTID that its binlog lacks, and any commits that are missing after it.
 * That can only be if the position is from another server, and so has no file.
 */
static bool dump_mariadb_gtids(struct sql *sql, uint32_t replica_id, const struct position *from, struct error *error)
{
    struct buf statement = {0};
    buf_printf(&statement, "SET @slave_gtid_strict_mode = %d, @slave_connect_state = '", !from->file[0]);
    gtid_set_format(&from->gtids, &statement);
    buf_add_char(&statement, '\'');
    bool sent = sql_run(sql, buf_text(&statement), error) && dump_file(sql, replica_id, "", FIRST_OFFSET, error);
    buf_free(&statement);
    return sent;
}

static bool dump(struct sql *sql, uint32_t replica_id, const struct position *from, struct error *error)
{
    if (!from->has_gtids)
        return dump_file(sql, replica_id, from->file, from->resume_offset, error);
    return sql->mariadb ? dump_mariadb_gtids(sql, replica_id, from, error)
                        : dump_mysql_gtids(sql, replica_id, &from->gtids, error);
}

static bool ask_for_semisync(struct sql *sql, uint32_t mark, struct error *error)
{
    char statement[160];
    snprintf(statement, sizeof statement,
             "SET @rpl_semi_sync_slave = 1, @rpl_semi_sync_replica = 1, @marked = GET_LOCK(" MARK_LOCK ", 0)", mark);
    return sql_run(sql, statement, error);
}

bool stream_evict(struct sql *sql, uint32_t mark, struct error *error)
{
    char statement[80];
    struct buf holder = {0};
    bool asked = true;
    for (int polls = 0; asked && polls < EVICTION_POLLS; polls++) {
        snprintf(statement, sizeof statement, "SELECT IS_USED_LOCK(" MARK_LOCK ")", mark);
        if (!(asked = sql_value(sql, statement, &holder, error)) || holder.size == 0)
            break;
        snprintf(statement, sizeof statement, "KILL %llu", strtoull(buf_text(&holder), NULL, 10));
        if (polls == 0)
            sql_run(sql, statement, &(struct error){0}); /* it may have just ended */
        wait_ms(EVICTION_POLL_MS);
    }
    bool gone = asked && (holder.size == 0 || FAIL(error, "%s still has stoker's former stream, connection %s",
                                                   sql->login.address.text, buf_text(&holder)));
    buf_free(&holder);
    return gone;
}

struct stream *stream_open_semisync(uint32_t mark, const struct server *server, uint32_t replica_id,
                                    const struct position *from, unsigned timeout_s, struct error *error)
{
    struct stream *stream = xcalloc(1, sizeof *stream);
    stream->is_semisync = mark != 0;
    struct sql *sql = stream->sql = server_connect(server, timeout_s, error);
    if (sql && announce(sql, server, error) && (!mark || ask_for_semisync(sql, mark, error)) &&
        (!replica_id || register_replica(sql, replica_id, error)) && dump(sql, replica_id, from, error)) {
        stream->packets = packets_over(sql);
        return stream;
    }
    stream_close(stream);
    return NULL;
}

struct stream *stream_open(const struct server *server, uint32_t replica_id, const struct position *from,
                           unsigned timeout_s, struct error *error)
{
    return stream_open_semisync(0, server, replica_id, from, timeout_s, error);
}

bool stream_wants_acknowledgement(const struct stream *stream)
{
    return stream->wants_acknowledgement;
}

void stream_acknowledge(struct stream *stream, const struct position *position)
{
    struct buf packet = {0};
    buf_add_le(&packet, position->at.offset, 8);
    buf_add_text(&packet, position->file);
    send_command(stream->sql, SEMISYNC_MARK, &packet, true, &(struct error){0});
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    packets_free(&stream->packets);
    sql_close(stream->sql);
    free(stream);
}

/* code(2), then perhaps '#' and an SQL state(5), then the text */
static bool read_failure(struct stream *stream, struct slice body, struct error *error)
{
    struct cursor in = cursor_over(body);
    unsigned code = (unsigned)cursor_le(&in, 2);
    char text[512];
    cursor_take(&in, cursor_left(&in) >= 6 && *in.at == '#' ? 6 : 0);
    struct slice rest = cursor_rest(&in);
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(rest));
    return sql_fail_with(stream->sql, code, text, error);
}

static bool unwrap_event(struct stream *stream, struct slice packet, struct slice *event, struct error *error)
{
    enum { PACKET_EVENT = 0, PACKET_ERROR = 0xFF };
    const char *address = stream->sql->login.address.text;
    if (packet.size > 0 && (uint8_t)packet.data[0] == PACKET_ERROR)
        return read_failure(stream, slice_after(packet, 1), error);
    if (packet.size == 0 || packet.data[0] != PACKET_EVENT)
        return FAIL(error, "%s ended the stream", address);
    if (stream->is_semisync && (packet.size < 3 || (uint8_t)packet.data[1] != SEMISYNC_MARK))
        return FAIL(error, "%s does not send a semi-synchronous stream", address);
    stream->wants_acknowledgement = stream->is_semisync && packet.data[2] & 1;
    *event = slice_after(packet, stream->is_semisync ? 3 : 1);
    return true;
}

enum stream_result stream_try_read(struct stream *stream, struct slice *event, struct error *error)
{
    struct slice packet;
    enum packet_result result = packets_next(&stream->packets, &packet, error);
    if (result == PACKET_READY)
        return unwrap_event(stream, packet, event, error) ? STREAM_EVENT : STREAM_FAILED;
    if (result == PACKET_WOULD_BLOCK)
        return STREAM_WOULD_BLOCK;
    error_prefix(error, "%s", stream->sql->login.address.text);
    return STREAM_FAILED;
}

int stream_socket(const struct stream *stream)
{
    return stream->packets.fd;
}

bool stream_fail_silent(const struct stream *stream, struct error *error)
{
    return FAIL(error, "%s: the server has been silent for %d s", stream->sql->login.address.text,
                stream->sql->timeout_ms / 1000);
}

bool stream_read(struct stream *stream, struct slice *event, struct error *error)
{
    enum stream_result result;
    while ((result = stream_try_read(stream, event, error)) == STREAM_WOULD_BLOCK)
        if (!wait_fd(stream_socket(stream), POLLIN, stream->sql->timeout_ms))
            return stream_fail_silent(stream, error);
    return result == STREAM_EVENT;
}

uint32_t stream_spare_id(const struct source_config *source)
{
    uint32_t id = stream_reserved_id(random_u32());
    return id == source->server_id ? id ^ 1 : id;
}

bool stream_error_is_clash(const struct error *error)
{
    return error->code == ERROR_SAME_ID || (error->code == ERROR_READING_BINLOG && strstr(error->text, "same server_"));
}

bool stream_error_is_gap(const struct error *error)
{
    return error->code == ERROR_READING_BINLOG && !stream_error_is_clash(error);
}

bool stream_file_created(const struct server *server, const char *file, uint32_t *created, struct error *error)
{
    struct position start = {0};
    position_move(&start, slice_of(file), FIRST_OFFSET);
    struct stream *stream = stream_open(server, 0, &start, SQL_QUICK_TIMEOUT_S, error);
    struct event event = {0};
    struct slice bytes;
    bool read = stream != NULL, checksums = false;
    while (read && event.type != EVENT_FORMAT)
        read = stream_read(stream, &bytes, error) && event_parse(&event, bytes, &checksums, error);
    stream_close(stream);
    *created = read ? event.timestamp : 0;
    return read || stream_error_is_gap(error);
}
