#include "binlog/temporal.h"

#include <time.h>

#include "base/cursor.h"

struct moment {
    bool negative;
    uint64_t year, month, day, hour, minute, second, micro;
};

static const uint64_t MICROS_PER_UNIT[] = {1000000, 100000, 10000, 1000, 100, 10, 1}; /* by digits */

static void add_field(struct buf *out, char before, uint64_t number, unsigned width)
{
    buf_add_char(out, before);
    buf_add_padded(out, number, width);
}

static void add_moment(struct buf *out, enum column_kind kind, const struct moment *m, unsigned digits)
{
    if (kind != COLUMN_TIME) {
        buf_add_padded(out, m->year, 4);
        add_field(out, '-', m->month, 2);
        add_field(out, '-', m->day, 2);
        if (kind == COLUMN_DATE)
            return;
        buf_add_char(out, ' ');
    } else if (m->negative) {
        buf_add_char(out, '-');
    }
    buf_add_padded(out, m->hour, 2);
    add_field(out, ':', m->minute, 2);
    add_field(out, ':', m->second, 2);
    if (digits > 0)
        add_field(out, '.', m->micro / MICROS_PER_UNIT[digits], digits);
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

/* Removes and returns the lowest digit in base `base`. */
static uint64_t split(uint64_t *number, uint64_t base)
{
    uint64_t digit = *number % base;
    *number /= base;
    return digit;
}

static struct moment unpack(enum column_kind kind, int64_t packed)
{
    struct moment m = {.negative = packed < 0};
    uint64_t rest = magnitude(packed);
    m.micro = split(&rest, 1 << 24);
    m.second = split(&rest, 64);
    m.minute = split(&rest, 64);
    m.hour = split(&rest, kind == COLUMN_TIME ? 1024 : 32);
    m.day = split(&rest, 32);
    m.month = split(&rest, 13);
    m.year = rest;
    return m;
}

void temporal_add_packed(struct buf *out, enum column_kind kind, int64_t packed, unsigned digits)
{
    struct moment m = unpack(kind, packed);
    add_moment(out, kind, &m, digits);
}

/* TIME and DATETIME since 5.6: whole fields and fraction form one big-endian number, biased by its top bit. */
static struct moment read_biased(struct cursor *in, enum column_kind kind, unsigned digits)
{
    size_t size = cursor_left(in), fraction_size = (digits + 1) / 2;
    int64_t number = (int64_t)(cursor_be(in, size) - (1ULL << ((size * 8 - 1) & 63)));
    uint64_t whole = magnitude(number);
    uint64_t fraction = split(&whole, 1ULL << fraction_size * 8);
    struct moment m = unpack(kind, (int64_t)(whole << 24));
    m.negative = number < 0;
    m.micro = fraction * MICROS_PER_UNIT[fraction_size * 2];
    return m;
}

/* The 5.6 form counts the fraction in hundredths, ten-thousandths or millionths; MariaDB's older one in its digits. */
static struct moment read_timestamp(struct cursor *in, const struct cell_layout *layout)
{
    bool old = layout->type == WIRE_OLD_TIMESTAMP;
    time_t seconds = (time_t)(old && layout->scale == 0 ? cursor_le(in, 4) : cursor_be(in, 4));
    size_t fraction_size = cursor_left(in);
    uint64_t micro = cursor_be(in, fraction_size) * MICROS_PER_UNIT[old ? layout->scale : fraction_size * 2];
    if (seconds == 0 && micro == 0)
        return (struct moment){0};
    struct tm t;
    gmtime_r(&seconds, &t);
    return (struct moment){false, t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec, micro};
}

/* Decimal HHMMSS without a fraction; with one, a count of its units, biased by 839 hours. */
static struct moment read_old_time(struct cursor *in, unsigned digits)
{
    uint64_t per_second = MICROS_PER_UNIT[6 - digits], base = digits ? 60 : 100;
    int64_t number =
        digits ? (int64_t)(cursor_be(in, cursor_left(in)) - 839 * 3600 * per_second) : cursor_signed(in, 3);
    struct moment m = {.negative = number < 0};
    uint64_t rest = magnitude(number);
    m.micro = split(&rest, per_second) * MICROS_PER_UNIT[digits];
    m.second = split(&rest, base);
    m.minute = split(&rest, base);
    m.hour = rest;
    return m;
}

/* Decimal YYYYMMDDhhmmss without a fraction; with one, a mixed-radix count of its units. */
static struct moment read_old_datetime(struct cursor *in, unsigned digits)
{
    uint64_t rest = digits ? cursor_be(in, cursor_left(in)) : cursor_le(in, 8);
    struct moment m = {0};
    m.micro = split(&rest, MICROS_PER_UNIT[6 - digits]) * MICROS_PER_UNIT[digits];
    m.second = split(&rest, digits ? 60 : 100);
    m.minute = split(&rest, digits ? 60 : 100);
    m.hour = split(&rest, digits ? 24 : 100);
    m.day = split(&rest, digits ? 32 : 100);
    m.month = split(&rest, digits ? 13 : 100);
    m.year = rest;
    return m;
}

static struct moment read_date(struct cursor *in)
{
    uint64_t packed = cursor_le(in, 3);
    return (struct moment){.year = packed >> 9, .month = packed >> 5 & 15, .day = packed & 31};
}

void temporal_add_cell(struct buf *out, const struct cell_layout *layout, struct slice bytes)
{
    struct cursor in = cursor_over(bytes);
    enum column_kind kind = layout->type == WIRE_TIME || layout->type == WIRE_OLD_TIME ? COLUMN_TIME : COLUMN_DATETIME;
    struct moment m;
    switch (layout->type) {
    case WIRE_TIME:
    case WIRE_DATETIME:
        m = read_biased(&in, kind, layout->scale);
        break;
    case WIRE_TIMESTAMP:
    case WIRE_OLD_TIMESTAMP:
        m = read_timestamp(&in, layout);
        break;
    case WIRE_OLD_TIME:
        m = read_old_time(&in, layout->scale);
        break;
    case WIRE_OLD_DATETIME:
        m = read_old_datetime(&in, layout->scale);
        break;
    default:
        kind = COLUMN_DATE;
        m = read_date(&in);
    }
    add_moment(out, kind, &m, layout->scale);
}
