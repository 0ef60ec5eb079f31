/* The structs by which MySQL 5.7 to 9 and MariaDB call a function. Connector/C's copies of them are out of date. */
#pragma once

#include <stdbool.h>

enum udf_type { UDF_TEXT = 0, UDF_INTEGER = 2 };

enum { UDF_MESSAGE_SIZE = 81 }; /* as much of an error as every server shows */

struct udf_args {
    unsigned count;
    enum udf_type *types;
    char **values; /* NULL for NULL, and in init for what is not constant. Text has no NUL at its end. */
    unsigned long *sizes;
};

struct udf_init {
    bool maybe_null;
    unsigned decimals;
    unsigned long max_length;
    char *own; /* the function's */
    bool is_constant;
};
