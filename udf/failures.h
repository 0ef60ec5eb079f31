/* What has gone wrong in any connection. Every SQL user can read it, so it never holds a key or a value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { FAILURE_SIZE = 512 };

/* Counts a failed call, and returns false. */
bool failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
uint64_t failures_count(void);
/* Empty if there has been none. */
void failures_copy_last(char text[FAILURE_SIZE]);
