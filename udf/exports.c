/* The three symbols that a server looks up for each function. They only pass the call on. */
#include "handlers.h"

#define COMMON(name, returns_text, ...)                                                                                \
    static const struct function name##_function = {__VA_ARGS__};                                                      \
    bool name##_init(struct udf_init *init, struct udf_args *args, char *message);                                     \
    bool name##_init(struct udf_init *init, struct udf_args *args, char *message)                                      \
    {                                                                                                                  \
        return call_init(&name##_function, returns_text, init, args, message);                                         \
    }                                                                                                                  \
    void name##_deinit(struct udf_init *init);                                                                         \
    void name##_deinit(struct udf_init *init)                                                                          \
    {                                                                                                                  \
        call_deinit(init);                                                                                             \
    }

#define INTEGER(name, ...)                                                                                             \
    COMMON(name, false, __VA_ARGS__)                                                                                   \
    long long name(struct udf_init *init, struct udf_args *args, char *is_null, char *error);                          \
    long long name(struct udf_init *init, struct udf_args *args, char *is_null, char *error)                           \
    {                                                                                                                  \
        (void)init, (void)error;                                                                                       \
        return call_for_number(&name##_function, args, is_null);                                                       \
    }

#define STRING(name, ...)                                                                                              \
    COMMON(name, true, __VA_ARGS__)                                                                                    \
    char *name(struct udf_init *init, struct udf_args *args, char *room, unsigned long *size, char *is_null,           \
               char *error);                                                                                           \
    char *name(struct udf_init *init, struct udf_args *args, char *room, unsigned long *size, char *is_null,           \
               char *error)                                                                                            \
    {                                                                                                                  \
        (void)room, (void)error;                                                                                       \
        return call_for_text(&name##_function, init, args, size, is_null);                                             \
    }

#include "functions.h"
