#include "binlog/gtid_event.h"

#include "base/cursor.h"

enum { MARIADB_STANDALONE = 1 };
enum { FIELD_FLAGS, FIELD_UUID, FIELD_NUMBER, FIELD_TAG };

/* The low one-bits of the first byte count the bytes that follow. */
static uint64_t read_varint(struct cursor *in)
{
    uint64_t first = cursor_le(in, 1);
    unsigned more = (unsigned)__builtin_ctzll(~first);
    uint64_t rest = cursor_le(in, more);
    return more == 8 ? rest : (rest << 8 | first) >> (more + 1);
}

/* A version, a size and the last mandatory field's id; then each field after its id. */
static bool parse_tagged(struct cursor *in, struct gtid_range *gtid)
{
    for (int i = 0; i < 3; i++)
        read_varint(in);
    bool in_order = read_varint(in) == FIELD_FLAGS;
    read_varint(in);
    in_order = in_order && read_varint(in) == FIELD_UUID;
    for (size_t i = 0; i < sizeof gtid->origin.id; i++)
        gtid->origin.id[i] = (uint8_t)read_varint(in);
    in_order = in_order && read_varint(in) == FIELD_NUMBER;
    gtid->first = gtid->last = read_varint(in) >> 1; /* the lowest bit is the sign */
    in_order = in_order && read_varint(in) == FIELD_TAG;
    struct slice tag = cursor_take(in, read_varint(in));
    return in_order && !in->failed && gtid_origin_set_tag(&gtid->origin, tag);
}

bool gtid_event_parse(const struct event *event, struct gtid_range *gtid, bool *begins)
{
    struct cursor in = cursor_over(event->body);
    *gtid = (struct gtid_range){0};
    *begins = false;
    if (event->type == EVENT_TAGGED_GTID)
        return parse_tagged(&in, gtid);
    if (event->type == EVENT_MARIADB_GTID) {
        uint64_t sequence = cursor_le(&in, 8);
        *gtid = gtid_of_mariadb((uint32_t)cursor_le(&in, 4), event->server_id, sequence);
        *begins = !(cursor_le(&in, 1) & MARIADB_STANDALONE);
    } else {
        cursor_take(&in, 1);
        struct slice id = cursor_take(&in, sizeof gtid->origin.id);
        memcpy(gtid->origin.id, id.data, id.size);
        gtid->first = gtid->last = cursor_le(&in, 8);
    }
    return !in.failed;
}

/* flags(1) uuid(16) number(8) logical clock(17) immediate_commit_timestamp(7), whose top bit says that more follows */
int64_t gtid_event_logged_ms(const struct event *event)
{
    struct cursor in = cursor_over(event->body);
    cursor_take(&in, 1 + 16 + 8 + 17);
    uint64_t microseconds = cursor_le(&in, 7) & ((1ULL << 55) - 1);
    bool has_it = (event->type == EVENT_GTID || event->type == EVENT_ANONYMOUS_GTID) && !in.failed;
    return has_it ? (int64_t)((microseconds + 999) / 1000) : 0;
}

bool gtid_event_add_previous(const struct event *event, struct gtid_set *set)
{
    if (event->type == EVENT_PREVIOUS_GTIDS)
        return gtid_set_decode(set, event->body);
    struct cursor in = cursor_over(event->body);
    set->mariadb = true;
    for (uint64_t count = cursor_le(&in, 4) & 0x0FFFFFFF; count > 0 && !in.failed; count--) {
        uint32_t domain = (uint32_t)cursor_le(&in, 4), server_id = (uint32_t)cursor_le(&in, 4);
        struct gtid_range range = gtid_of_mariadb(domain, server_id, cursor_le(&in, 8));
        gtid_set_add(set, &range); /* a domain's latest GTID is listed last */
    }
    return !in.failed;
}
