/* The parts of a meta command's reply: a code, flags that each start with a space, and perhaps a value. */
#pragma once

#include "store/meta_flags.h"
#include "store/update.h"

void meta_add_number(struct buf *output, char letter, uint64_t number);
void meta_add_ttl(struct buf *output, const struct slot *slot);

/* memcached echoes a key as it was stored. One that the binary protocol stored must not break the line, though. */
bool meta_shows_as_base64(const struct item *item);

/* Answers `word` if it is k or O, which every command echoes. */
void meta_add_echo(struct buf *output, struct slice word, struct slice key, bool base64_key);

/* A whole reply that describes no item. With `stored`, the flags c and s are answered too. */
void meta_add_outcome(struct buf *output, const char *code, const struct meta_flags *flags,
                      const struct stored *stored);

/* What goes before and after the flags of a reply that describes an item. */
void meta_begin_hit(struct buf *output, bool with_value, struct slice value);
void meta_end_hit(struct buf *output, bool with_value, struct slice value);
