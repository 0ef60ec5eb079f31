/* What a monitor needs of an HTTP server. It sends no request: it keeps an idle connection, and notes where it led. */
#pragma once

#include "cache/protocol.h"

extern const struct protocol HTTP_PROBE;
