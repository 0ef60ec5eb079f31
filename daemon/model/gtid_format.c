/* The text and binary forms of a GTID set. */
#include "model/gtid.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "base/encode.h"

/* A set with tags has this byte at both ends of its eight-byte count. */
enum { TAGGED_FORMAT = 1 };

static bool skip(const char **at, char byte)
{
    if (**at != byte)
        return false;
    ++*at;
    return true;
}

static bool read_number(const char **at, uint64_t *number)
{
    char *end;
    if (!isdigit((uint8_t) * *at))
        return false;
    *number = strtoull(*at, &end, 10);
    *at = end;
    return true;
}

static bool parse_mariadb(struct gtid_set *set, const char **at)
{
    uint64_t domain, server, sequence;
    if (!read_number(at, &domain) || !skip(at, '-') || !read_number(at, &server) || !skip(at, '-') ||
        !read_number(at, &sequence))
        return false;
    struct gtid_range range = gtid_of_mariadb((uint32_t)domain, (uint32_t)server, sequence);
    gtid_set_add(set, &range);
    return true;
}

static bool read_uuid(const char **at, uint8_t *id)
{
    struct buf bytes = {0};
    bool valid = true;
    while (valid && bytes.size < 16) {
        skip(at, '-');
        valid = strnlen(*at, 2) == 2 && decode_hex(&bytes, (struct slice){*at, 2});
        *at += valid ? 2 : 0;
    }
    if (valid)
        memcpy(id, bytes.data, 16);
    buf_free(&bytes);
    return valid;
}

bool gtid_origin_set_tag(struct gtid_origin *origin, struct slice tag)
{
    if (tag.size >= sizeof origin->tag)
        return false;
    for (size_t i = 0; i < tag.size; i++)
        if (tag.data[i] != '_' && !(i ? isalnum((uint8_t)tag.data[i]) : isalpha((uint8_t)tag.data[i])))
            return false;
    memset(origin->tag, 0, sizeof origin->tag);
    memcpy(origin->tag, tag.data, tag.size);
    return true;
}

/* UUID:1-5:7:tag:1-2 */
static bool parse_mysql(struct gtid_set *set, const char **at)
{
    struct gtid_range range = {0};
    if (!read_uuid(at, range.origin.id))
        return false;
    while (skip(at, ':')) {
        if (read_number(at, &range.first)) {
            range.last = range.first;
            if ((skip(at, '-') && !read_number(at, &range.last)) || range.last < range.first)
                return false;
            gtid_set_add(set, &range);
        } else {
            struct slice tag = {*at, strcspn(*at, ":, \n")};
            if (!gtid_origin_set_tag(&range.origin, tag))
                return false;
            *at += tag.size;
        }
    }
    return true;
}

bool gtid_set_parse(struct gtid_set *set, const char *text, bool mariadb)
{
    gtid_set_free(set);
    set->mariadb = mariadb;
    while (*(text += strspn(text, ", \n")))
        if (!(mariadb ? parse_mariadb(set, &text) : parse_mysql(set, &text)))
            return false;
    return true;
}

static bool starts_origin(const struct gtid_set *set, size_t index)
{
    return index == 0 ||
           memcmp(&set->ranges[index].origin, &set->ranges[index - 1].origin, sizeof(struct gtid_origin)) != 0;
}

static void format_mysql(const struct gtid_set *set, size_t index, struct buf *out)
{
    const struct gtid_range *range = &set->ranges[index];
    if (starts_origin(set, index)) {
        buf_add_text(out, index ? "," : "");
        encode_uuid(out, (const char *)range->origin.id);
        if (range->origin.tag[0])
            buf_printf(out, ":%s", range->origin.tag);
    }
    buf_printf(out, ":%" PRIu64, range->first);
    if (range->last != range->first)
        buf_printf(out, "-%" PRIu64, range->last);
}

void gtid_set_format(const struct gtid_set *set, struct buf *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct gtid_range *range = &set->ranges[i];
        struct cursor domain = cursor_over((struct slice){(const char *)range->origin.id, 4});
        if (set->mariadb)
            buf_printf(out, "%s%" PRIu64 "-%" PRIu32 "-%" PRIu64, i ? "," : "", cursor_be(&domain, 4), range->server_id,
                       range->last);
        else
            format_mysql(set, i, out);
    }
}

void gtid_set_encode(const struct gtid_set *set, struct buf *out)
{
    uint64_t origins = 0;
    bool tagged = false;
    for (size_t i = 0; i < set->count; i++) {
        origins += starts_origin(set, i);
        tagged = tagged || set->ranges[i].origin.tag[0];
    }
    buf_add_le(out, tagged ? (uint64_t)TAGGED_FORMAT << 56 | origins << 8 | TAGGED_FORMAT : origins, 8);
    for (size_t i = 0, end; i < set->count;) {
        const struct gtid_origin *origin = &set->ranges[i].origin;
        for (end = i + 1; end < set->count && !starts_origin(set, end);)
            end++;
        buf_add(out, origin->id, sizeof origin->id);
        if (tagged) {
            buf_add_le(out, strlen(origin->tag) << 1, 1);
            buf_add_text(out, origin->tag);
        }
        buf_add_le(out, end - i, 8);
        for (; i < end; i++) {
            buf_add_le(out, set->ranges[i].first, 8);
            buf_add_le(out, set->ranges[i].last + 1, 8);
        }
    }
}

bool gtid_set_decode(struct gtid_set *set, struct slice bytes)
{
    struct cursor in = cursor_over(bytes);
    uint64_t origins = cursor_le(&in, 8);
    bool tagged = origins >> 56 == TAGGED_FORMAT;
    for (origins = tagged ? origins << 8 >> 16 : origins; origins > 0 && !in.failed; origins--) {
        struct gtid_range range = {0};
        struct slice id = cursor_take(&in, sizeof range.origin.id);
        memcpy(range.origin.id, id.data, id.size);
        if (tagged && !gtid_origin_set_tag(&range.origin, cursor_take(&in, cursor_le(&in, 1) >> 1)))
            return false;
        for (uint64_t count = cursor_le(&in, 8); count > 0; count--) {
            range.first = cursor_le(&in, 8);
            range.last = cursor_le(&in, 8) - 1;
            if (in.failed || range.last < range.first)
                return false;
            gtid_set_add(set, &range);
        }
    }
    return !in.failed;
}
