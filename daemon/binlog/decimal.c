#include "binlog/decimal.h"

#include "base/cursor.h"

enum { GROUP = 9, MAX_PRECISION = 81, MAX_SIZE = 44 };

static size_t size_of(unsigned digits)
{
    static const uint8_t partial[GROUP] = {0, 1, 1, 2, 2, 3, 3, 4, 4};
    return digits / GROUP * 4 + partial[digits % GROUP];
}

size_t decimal_size(unsigned precision, unsigned scale)
{
    return scale > precision || precision > MAX_PRECISION ? 0 : size_of(precision - scale) + size_of(scale);
}

static void add_group(struct buf *out, struct cursor *in, unsigned digits)
{
    if (digits > 0)
        buf_add_padded(out, cursor_be(in, size_of(digits)), digits);
}

static void add_whole_part(struct buf *out, struct cursor *in, unsigned digits, bool zerofill)
{
    size_t start = out->size;
    add_group(out, in, digits % GROUP);
    for (unsigned i = 0; i < digits / GROUP; i++)
        add_group(out, in, GROUP);
    if (digits == 0)
        buf_add_char(out, '0');
    size_t first = start;
    while (!zerofill && first + 1 < out->size && out->data[first] == '0')
        first++;
    memmove(out->data + start, out->data + first, out->size - first);
    out->size -= first - start;
}

bool decimal_add_text(struct buf *out, struct slice bytes, unsigned precision, unsigned scale, bool zerofill)
{
    if (bytes.size == 0 || bytes.size != decimal_size(precision, scale))
        return false;
    char plain[MAX_SIZE], any = 0;
    bool negative = !(bytes.data[0] & 0x80);
    for (size_t i = 0; i < bytes.size; i++) {
        plain[i] = (char)(bytes.data[i] ^ (negative ? 0xFF : 0) ^ (i == 0 ? 0x80 : 0));
        any |= plain[i];
    }
    struct cursor in = cursor_over((struct slice){plain, bytes.size});
    if (negative && any)
        buf_add_char(out, '-');
    add_whole_part(out, &in, precision - scale, zerofill);
    if (scale > 0)
        buf_add_char(out, '.');
    for (unsigned i = 0; i < scale / GROUP; i++)
        add_group(out, &in, GROUP);
    add_group(out, &in, scale % GROUP);
    return true;
}
