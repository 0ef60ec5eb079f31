/* MD5 and SHA-1, by which applications name their keys and place them on servers. */
#pragma once

#include "base/slice.h"

enum checksum_kind { CHECKSUM_MD5, CHECKSUM_SHA1 };
enum { MAX_CHECKSUM_SIZE = 20 };

/* The result is in `room`. */
struct slice checksum_of(enum checksum_kind kind, struct slice text, char room[MAX_CHECKSUM_SIZE]);
