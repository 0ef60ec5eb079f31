/* Asks for a secret on the terminal that is standard input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns false if the person gives up, or the answer does not fit. */
bool prompt_without_echo(const char *question, char *answer, size_t size);
