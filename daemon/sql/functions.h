/* The built-in functions of MySQL and MariaDB, by whether they give one value for a group of rows. */
#pragma once

enum function_kind {
    FUNCTION_SCALAR,
    FUNCTION_AGGREGATE,
    FUNCTION_UNKNOWN, /* a loadable function, or one of a later server. Its call looks the same if it aggregates. */
};

/* The name is in upper case. */
enum function_kind function_kind_of(const char *name);
