/*
 * A roomy buffer that connections borrow for a turn. Between turns each holds only about the bytes that it has left
 * over, and an idle one holds nothing.
 */
#pragma once

#include "base/buf.h"

/* Both keep the contents of `buf`. */
void spare_borrow(struct buf *buf, struct buf *spare);
void spare_give_back(struct buf *buf, struct buf *spare);
