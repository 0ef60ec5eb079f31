/*
 * GTID sets of both server families. MySQL's is ranges of transaction numbers for each UUID and tag. MariaDB's is the
 * last sequence number of each domain, kept here as the range from 0 to that number.
 */
#pragma once

#include "base/buf.h"

struct gtid_origin {
    uint8_t id[16]; /* a UUID, or a domain in the first four bytes (big-endian) */
    char tag[33];   /* padded with zeros */
};

struct gtid_range {
    struct gtid_origin origin;
    uint64_t first, last;
    uint32_t server_id; /* MariaDB only */
};

/* A zeroed struct is an empty MySQL set. */
struct gtid_set {
    struct gtid_range *ranges; /* sorted, and never touching */
    size_t count;
    bool mariadb;
};

struct gtid_range gtid_of_mariadb(uint32_t domain, uint32_t server_id, uint64_t sequence);
/* Returns false for a tag that is neither empty nor an identifier, since the text form could not hold it. */
bool gtid_origin_set_tag(struct gtid_origin *origin, struct slice tag);

void gtid_set_free(struct gtid_set *set);
void gtid_set_copy(struct gtid_set *to, const struct gtid_set *from);
void gtid_set_add(struct gtid_set *set, const struct gtid_range *range);
void gtid_set_add_all(struct gtid_set *set, const struct gtid_set *other);
bool gtid_set_covers(const struct gtid_set *set, const struct gtid_set *part);
/* Keeps only what `other` has too. MySQL only. */
void gtid_set_intersect(struct gtid_set *set, const struct gtid_set *other);

/* The servers' text form. Parsing replaces the set. */
bool gtid_set_parse(struct gtid_set *set, const char *text, bool mariadb);
void gtid_set_format(const struct gtid_set *set, struct buf *out);

/* MySQL's binary form, of the dump command and of PREVIOUS_GTIDS events. Decoding adds to the set. */
void gtid_set_encode(const struct gtid_set *set, struct buf *out);
bool gtid_set_decode(struct gtid_set *set, struct slice bytes);
