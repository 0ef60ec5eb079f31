#include "store/meta_flags.h"

#include "store/text_commands.h"
#include "store/words.h"

#define BAD_TOKEN "CLIENT_ERROR bad token in command line format"

enum { LONGEST_OPAQUE = 32, PADDING = 64 };

/* 0 to 63, PADDING, or -1. */
static int base64_digit(char byte)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    const char *found = memchr(digits, byte, sizeof digits - 1);
    return found ? (int)(found - digits) : -1;
}

/* Returns the size, or 0 on failure. Like memcached, it skips foreign bytes and ignores groups after a padded one. */
static size_t decode_key(struct slice text, char *out)
{
    size_t digits = 0, size = 0, padding = 0;
    uint32_t group = 0;
    bool ended = false;
    for (size_t i = 0; i < text.size; i++) {
        int digit = base64_digit(text.data[i]);
        digits += digit >= 0;
        if (digit < 0 || ended)
            continue;
        padding += digit == PADDING;
        group = group << 6 | (uint32_t)digit % PADDING;
        if (digits % 4 != 0)
            continue;
        for (int shift = 16; shift >= 0; shift -= 8)
            out[size++] = (char)(group >> shift);
        ended = padding > 0;
    }
    return digits % 4 == 0 && padding <= 2 ? size - padding : 0;
}

/* Returns NULL, or the line for a bad token. */
static const char *read_token(struct meta_flags *flags, struct slice word)
{
    struct slice token = slice_after(word, 1);
    uint64_t number;
    switch (word.data[0]) {
    case 'b':
        flags->key = (struct slice){flags->decoded_key, decode_key(flags->key, flags->decoded_key)};
        return flags->key.size ? NULL : "CLIENT_ERROR error decoding key";
    case 'T':
        return word_to_int32(token, &flags->exptime) ? NULL : BAD_TOKEN;
    case 'N':
        return word_to_int32(token, &flags->exptime_if_created) ? NULL : BAD_TOKEN;
    case 'R':
        return word_to_int32(token, &flags->refresh_below) ? NULL : BAD_TOKEN;
    case 'C':
        return word_to_unsigned(token, &flags->cas) ? NULL : BAD_TOKEN;
    case 'E':
        return word_to_unsigned(token, &flags->new_cas) ? NULL : BAD_TOKEN;
    case 'D':
        return word_to_unsigned(token, &flags->delta) ? NULL : "CLIENT_ERROR invalid numeric delta value";
    case 'J':
        return word_to_unsigned(token, &flags->initial) ? NULL : "CLIENT_ERROR invalid numeric initial value";
    case 'F':
        if (!word_to_unsigned(token, &number))
            return REPLY_BAD_FORMAT;
        flags->client_flags = (uint32_t)number;
        return NULL;
    case 'M':
        flags->mode = word.data[word.size - 1];
        return token.size == 1 ? NULL : "CLIENT_ERROR incorrect length for M token";
    case 'O':
        flags->opaque = word;
        return NULL;
    default:
        return NULL;
    }
}

/* Every command accepts every flag, and ignores those that mean nothing to it. */
const char *meta_flags_read(struct meta_flags *flags, struct slice key, struct slice words)
{
    *flags = (struct meta_flags){.key = key, .words = words, .delta = 1};
    const char *mistake = NULL;
    for (struct slice word = word_next(&words); word.size > 0; word = word_next(&words)) {
        char letter = word.data[0];
        bool known = slice_has(slice_of("vkcftsqhlubxCDEFIJLMNOPRT"), letter);
        if (known ? meta_has(flags, letter) : (uint8_t)letter >= 127)
            return "CLIENT_ERROR duplicate flag";
        if (!known)
            return "CLIENT_ERROR invalid flag";
        flags->letters |= 1ULL << (letter - 'A');
        const char *bad_token = read_token(flags, word);
        if (bad_token && (!mistake || letter != 'F')) /* the last one is reported, but F has no line of its own */
            mistake = bad_token;
    }
    return mistake;
}

const char *meta_flags_check_opaque(const struct meta_flags *flags)
{
    return flags->opaque.size > LONGEST_OPAQUE ? "CLIENT_ERROR opaque token too long" : NULL;
}
