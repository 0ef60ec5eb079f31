/* Redis's wire format, version 2. A command is an array of strings; a reply starts with one of + - : $ *. */
#pragma once

#include "cache/link.h"

void resp_begin(struct buf *out, size_t word_count);
void resp_word(struct buf *out, struct slice word);
/* One word of two parts. */
void resp_key(struct buf *out, struct slice prefix, struct slice key);

/* The size of the first reply in `input`; 0 if it is not all there, or SIZE_MAX if malformed. Sets its first error. */
size_t resp_measure(struct slice input, struct slice *error_text);

/* One element of a reply. For an array, `number` more follow. */
struct resp {
    char type;
    int64_t number;    /* -1 for nil */
    struct slice text; /* valid until the link is next read */
};

/* Blocks. An error reply is an element like any other. */
bool resp_read(struct link *link, struct resp *element, struct error *error);
/* Fails unless the next element is of this type. `what` names the command. */
bool resp_expect(struct link *link, char type, const char *what, struct resp *element, struct error *error);
/* Sends a command of words that end with NULL, and expects a reply of this type. */
bool resp_ask(struct link *link, const char *const *words, char type, struct resp *element, struct error *error);
