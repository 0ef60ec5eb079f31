#include "base/encode.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

typedef uint8_t block __attribute__((vector_size(16)));

/* Whether any of sixteen bytes is a control character, a quote or a backslash. */
static bool needs_escape(const char *at)
{
    block bytes;
    uint64_t halves[2];
    memcpy(&bytes, at, sizeof bytes);
    bytes = (block)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
    memcpy(halves, &bytes, sizeof halves);
    return halves[0] | halves[1];
}

static size_t plain_prefix(struct slice text)
{
    size_t i = 0;
    while (i + sizeof(block) <= text.size && !needs_escape(text.data + i))
        i += sizeof(block);
    if (i > 0 && i + sizeof(block) > text.size && !needs_escape(text.data + text.size - sizeof(block)))
        return text.size;
    while (i < text.size && (uint8_t)text.data[i] >= ' ' && text.data[i] != '"' && text.data[i] != '\\')
        i++;
    return i;
}

static void add_escape(struct buf *out, char byte)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = memchr(special, byte, sizeof special - 1);
    buf_add_char(out, '\\');
    if (found) {
        buf_add_char(out, letters[found - special]);
    } else {
        buf_add_text(out, "u00");
        encode_hex(out, (struct slice){&byte, 1});
    }
}

void encode_json(struct buf *out, struct slice text)
{
    buf_add_char(out, '"');
    for (;;) {
        size_t plain = plain_prefix(text);
        buf_add(out, text.data, plain);
        if (plain == text.size)
            break;
        add_escape(out, text.data[plain]);
        text = slice_after(text, plain + 1);
    }
    buf_add_char(out, '"');
}

void encode_base64(struct buf *out, struct slice bytes)
{
    uint8_t *at = (uint8_t *)buf_reserve(out, bytes.size / 3 * 4 + 5);
    out->size += (size_t)EVP_EncodeBlock(at, (const uint8_t *)bytes.data, (int)bytes.size);
}

static void add_hex_byte(struct buf *out, char byte, const char *digits)
{
    buf_add(out, (char[]){digits[(uint8_t)byte >> 4], digits[byte & 15]}, 2);
}

void encode_hex(struct buf *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        add_hex_byte(out, bytes.data[i], "0123456789abcdef");
}

void encode_uuid(struct buf *out, const char *bytes)
{
    for (size_t i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            buf_add_char(out, '-');
        encode_hex(out, (struct slice){bytes + i, 1});
    }
}

void encode_url(struct buf *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        char byte = bytes.data[i];
        if (isalnum((uint8_t)byte) || slice_has(slice_of("-._~"), byte)) {
            buf_add_char(out, byte);
        } else {
            buf_add_char(out, '%');
            add_hex_byte(out, byte, "0123456789ABCDEF");
        }
    }
}

bool decode_hex(struct buf *out, struct slice text)
{
    for (size_t i = 0; i + 1 < text.size; i += 2) {
        int high = OPENSSL_hexchar2int((uint8_t)text.data[i]), low = OPENSSL_hexchar2int((uint8_t)text.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        buf_add_char(out, (char)(high << 4 | low));
    }
    return text.size % 2 == 0;
}

bool decode_url(struct buf *out, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '%')
            buf_add_char(out, text.data[i]);
        else if (i + 2 < text.size && decode_hex(out, (struct slice){text.data + i + 1, 2}))
            i += 2;
        else
            return false;
    }
    return true;
}
