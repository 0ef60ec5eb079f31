/* memcached's rules for changing an item, apart from any wire format. */
#pragma once

#include "store/service.h"

enum update_mode { UPDATE_SET, UPDATE_ADD, UPDATE_REPLACE, UPDATE_APPEND, UPDATE_PREPEND, UPDATE_CAS };

enum update_result { UPDATE_STORED, UPDATE_NOT_STORED, UPDATE_EXISTS, UPDATE_NOT_FOUND, UPDATE_NOT_A_NUMBER };

struct update {
    enum update_mode mode;
    struct slice key, value; /* within the store's limits */
    uint32_t flags;
    int32_t exptime;
    uint64_t cas; /* for UPDATE_CAS */
};

/* When an item ends: 0 is never, a negative number is now, up to 30 days counts from now, and more is a Unix time. */
uint32_t update_expiry(int32_t exptime, uint32_t now);

enum update_result update_value(struct service *service, const struct update *update);

/* Adds to a decimal value, wrapping at 2^64, or subtracts from it, stopping at 0. */
enum update_result update_number(struct service *service, struct slice key, bool increase, uint64_t delta,
                                 uint64_t *number);
