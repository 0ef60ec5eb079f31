#include "base/printable.h"

#include <unictype.h>
#include <unistr.h>

#include "base/encode.h"

/* Format characters count as hidden, since they can reorder or hide the text around them. */
size_t printable_size(struct slice bytes)
{
    uint32_t hidden = UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp;
    ucs4_t code;
    int size = u8_mbtoucr(&code, (const uint8_t *)bytes.data, bytes.size);
    return size > 0 && !uc_is_general_category_withtable(code, hidden) ? (size_t)size : 0;
}

static size_t character_size(struct slice bytes)
{
    int size = u8_mbtoucr(&(ucs4_t){0}, (const uint8_t *)bytes.data, bytes.size);
    return size > 0 ? (size_t)size : 0;
}

/* A byte for which `measure` gives 0 becomes \xNN, and one in `special` gets a backslash. */
static void add_escaped(struct buf *out, struct slice bytes, size_t (*measure)(struct slice), const char *special)
{
    while (bytes.size > 0) {
        size_t size = measure(bytes);
        if (size == 0) {
            buf_add_text(out, "\\x");
            encode_hex(out, (struct slice){bytes.data, 1});
        } else if (slice_has(slice_of(special), bytes.data[0])) {
            buf_add_char(out, '\\');
        }
        buf_add(out, bytes.data, size);
        bytes = slice_after(bytes, size ? size : 1);
    }
}

void printable_utf8(struct buf *out, struct slice bytes)
{
    add_escaped(out, bytes, character_size, "");
}

void printable_line(struct buf *out, struct slice bytes)
{
    add_escaped(out, bytes, printable_size, "");
}

void printable_add(struct buf *out, struct slice bytes)
{
    add_escaped(out, bytes, printable_size, "\\");
}

void printable_add_quoted(struct buf *out, struct slice bytes)
{
    buf_add_char(out, '"');
    add_escaped(out, bytes, printable_size, "\\\"");
    buf_add_char(out, '"');
}
