/* The parts of a meta command's reply: a code, flags that each start with a space, and perhaps a value. */
#pragma once

#include "store/meta_flags.h"
#include "store/slot.h"

void meta_add_number(struct buf *output, char letter, uint64_t number);
void meta_add_ttl(struct buf *output, const struct slot *slot);

/* Answers `word` if it is k or O, which every command echoes. */
void meta_add_echo(struct buf *output, struct slice word, struct slice key, bool base64_key);

/* A whole reply that describes no item. With `cas`, the flag c is answered too. */
void meta_add_outcome(struct buf *output, const char *code, const struct meta_flags *flags, const uint64_t *cas);

/* What goes before and after the flags of a reply that has a value if the flag v asks for it. */
void meta_begin_hit(struct buf *output, const struct meta_flags *flags, struct slice value);
void meta_end_hit(struct buf *output, const struct meta_flags *flags, struct slice value);
