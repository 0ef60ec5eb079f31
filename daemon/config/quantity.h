/* Numbers with units, as users write them. */
#pragma once

enum quantity { QUANTITY_NUMBER, QUANTITY_DURATION, QUANTITY_SIZE };

/* A whole number, milliseconds or bytes; NAN if `text` is no such quantity. A bare duration is seconds. */
double quantity_parse(const char *text, enum quantity type);
