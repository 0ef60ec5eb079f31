/* memcached's line protocols: the classic commands and the meta commands, which one connection may mix. */
#pragma once

#include "store/client.h"

enum { TEXT_MAX_LINE = 16 << 10, TEXT_MAX_GET_LINE = 1 << 20 };

/* Runs the first request of `input`, which is not empty, and takes it off if it finishes. */
enum client_status text_run_request(struct store_client *client, struct slice *input);
