#include "model/real.h"

#include <math.h>

#include "base/per_row.h"
#include "model/shortest.h"

static void add_zeros(struct buf *out, int count)
{
    while (count-- > 0)
        buf_add_char(out, '0');
}

static void add_digits(struct buf *out, struct slice digits, int point)
{
    int count = (int)digits.size;
    if (point < -14 || (point > 15 && count <= point)) {
        buf_printf(out, "%c%s%.*se%d", digits.data[0], count > 1 ? "." : "", count - 1, digits.data + 1, point - 1);
    } else if (point <= 0) {
        buf_add_text(out, "0.");
        add_zeros(out, -point);
        buf_add_slice(out, digits);
    } else if (point >= count) {
        buf_add_slice(out, digits);
        add_zeros(out, point - count);
    } else {
        buf_add(out, digits.data, (size_t)point);
        buf_add_char(out, '.');
        buf_add_slice(out, slice_after(digits, (size_t)point));
    }
}

OUT_OF_LINE static bool add_real(struct buf *out, double number, bool single)
{
    if (!isfinite(number))
        return false;
    if (signbit(number))
        buf_add_char(out, '-');
    if (number == 0) {
        buf_add_char(out, '0');
        return true;
    }
    struct decimal decimal = shortest_decimal(fabs(number), single);
    char text[MAX_DIGITS];
    size_t count = (size_t)(put_digits(text, decimal.digits) - text);
    add_digits(out, (struct slice){text, count}, (int)count + decimal.exponent);
    return true;
}

bool real_add_double(struct buf *out, double number)
{
    return add_real(out, number, false);
}

bool real_add_float(struct buf *out, float number)
{
    return add_real(out, number, true);
}
