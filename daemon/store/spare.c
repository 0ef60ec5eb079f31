#include "store/spare.h"

enum { LARGEST_SPARE = 256 << 10 };

void spare_borrow(struct buf *buf, struct buf *spare)
{
    if (buf->capacity >= spare->capacity)
        return;
    buf_add_slice(spare, buf_slice(buf));
    buf_free(buf);
    *buf = *spare;
    *spare = (struct buf){0};
}

void spare_give_back(struct buf *buf, struct buf *spare)
{
    if (buf->size > buf->capacity / 4 * 3)
        return;
    struct buf roomy = *buf;
    *buf = (struct buf){0};
    buf_add_slice(buf, buf_slice(&roomy));
    roomy.size = 0;
    if (roomy.capacity > spare->capacity && roomy.capacity <= LARGEST_SPARE) {
        buf_free(spare);
        *spare = roomy;
    } else {
        buf_free(&roomy);
    }
}
