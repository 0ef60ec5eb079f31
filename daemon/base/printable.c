#include "base/printable.h"

#include <unistr.h>

#include "base/encode.h"

static bool is_control(ucs4_t c)
{
    return c < ' ' || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

/* The size of the first character, or 0 if it may not stand. */
static size_t measure(struct slice text, bool keeps_controls)
{
    ucs4_t c = (uint8_t)text.data[0];
    int size = c < 0x80 ? 1 : u8_mbtoucr(&c, (const uint8_t *)text.data, text.size);
    return size > 0 && (keeps_controls || !is_control(c)) ? (size_t)size : 0;
}

static void add_printable(struct buf *out, struct slice text, bool keeps_controls)
{
    while (text.size > 0) {
        size_t plain = 0;
        for (size_t size; plain < text.size && (size = measure(slice_after(text, plain), keeps_controls));)
            plain += size;
        buf_add(out, text.data, plain);
        if (plain == text.size)
            return;
        buf_add_text(out, "\\x");
        encode_hex(out, (struct slice){text.data + plain, 1});
        text = slice_after(text, plain + 1);
    }
}

void printable_utf8(struct buf *out, struct slice text)
{
    add_printable(out, text, true);
}

void printable_line(struct buf *out, struct slice text)
{
    add_printable(out, text, false);
}
