#include "store/meta_reply.h"

#include "base/encode.h"
#include "store/words.h"

void meta_add_number(struct buf *output, char letter, uint64_t number)
{
    buf_add(output, (char[]){' ', letter}, 2);
    buf_add_uint(output, number);
}

void meta_add_ttl(struct buf *output, const struct slot *slot)
{
    if (slot->item->expires == ITEM_NEVER)
        buf_add_text(output, " t-1");
    else
        meta_add_number(output, 't', item_expired(slot->item, slot->now) ? 0 : slot->item->expires - slot->now);
}

bool meta_shows_as_base64(const struct item *item)
{
    return item->marks & ITEM_BASE64_KEY || !word_is_whole(item_key(item));
}

void meta_add_echo(struct buf *output, struct slice word, struct slice key, bool base64_key)
{
    if (word.data[0] == 'O') {
        buf_add_char(output, ' ');
        buf_add_slice(output, word);
    } else if (word.data[0] == 'k' && base64_key) {
        buf_add_text(output, " k");
        encode_base64(output, key);
        buf_add_text(output, " b");
    } else if (word.data[0] == 'k') {
        buf_add_text(output, " k");
        buf_add_slice(output, key);
    }
}

void meta_add_outcome(struct buf *output, const char *code, const struct meta_flags *flags, const struct stored *stored)
{
    buf_add_text(output, code);
    struct slice words = flags->words;
    for (struct slice word = word_next(&words); word.size > 0; word = word_next(&words)) {
        if (stored && word.data[0] == 'c')
            meta_add_number(output, 'c', stored->cas);
        else if (stored && word.data[0] == 's')
            meta_add_number(output, 's', stored->size);
        else
            meta_add_echo(output, word, flags->key, meta_has(flags, 'b'));
    }
    buf_add_text(output, "\r\n");
}

void meta_begin_hit(struct buf *output, bool with_value, struct slice value)
{
    buf_add_text(output, with_value ? "VA " : "HD");
    if (with_value)
        buf_add_uint(output, value.size);
}

void meta_end_hit(struct buf *output, bool with_value, struct slice value)
{
    buf_add_text(output, "\r\n");
    if (with_value) {
        buf_add_slice(output, value);
        buf_add_text(output, "\r\n");
    }
}
