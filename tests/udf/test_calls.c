/* The plugin's code as a server calls it, against the embedded store, so that the sanitizers see leaks and overruns. */
#include <pthread.h>
#include <stdlib.h>

#include "base/fixture.h"
#include "store/server.h"
#include "udf/endpoint.h"
#include "udf/handlers.h"

struct entry {
    const char *name;
    bool returns_text;
    struct function function;
};

#define INTEGER(name, ...) {#name, false, {__VA_ARGS__}},
#define STRING(name, ...) {#name, true, {__VA_ARGS__}},
static const struct entry FUNCTIONS[] = {
#include "udf/functions.h"
};

enum { MAX_ARGUMENTS = 5, THREADS = 8, CALLS = 3000 };

static char allowed[32];

/* Text comes without a NUL after it, as from a server. Returns whether the result was other than NULL and 0. */
static bool call_at_random(const struct entry *entry, uint64_t *seed)
{
    const char *const texts[] = {NULL, "",    "k",       "n",         "7",    "a b", "k\r\nflush_all", allowed, "[::1",
                                 ",",  ":::", "/socket", "KETAMA",    "HASH", "MD5", "DISTRIBUTION",   "5",     "1",
                                 "0",  "pid", "h:1:0",   "SORT_HOSTS"};
    long long numbers[] = {0, 1, -1, 60, 1LL << 32, INT64_MAX, INT64_MIN};
    enum udf_type types[MAX_ARGUMENTS] = {0};
    char *values[MAX_ARGUMENTS] = {0}, *copies[MAX_ARGUMENTS] = {0}, message[UDF_MESSAGE_SIZE], is_null = 0;
    unsigned long sizes[MAX_ARGUMENTS] = {0}, size = 0;
    struct udf_args args = {(unsigned)strlen(entry->function.arguments), types, values, sizes};
    struct udf_init init = {0};
    if (call_init(&entry->function, entry->returns_text, &init, &args, message))
        abort();
    for (unsigned i = 0; i < args.count; i++) {
        const char *text = texts[random_below(seed, COUNT(texts))];
        sizes[i] = text ? strlen(text) : 0;
        values[i] = copies[i] = text ? exact_copy(slice_of(text)) : NULL;
        if (text && types[i] == UDF_INTEGER)
            values[i] = (char *)&numbers[random_below(seed, COUNT(numbers))];
    }
    bool answered = entry->returns_text ? call_for_text(&entry->function, &init, &args, &size, &is_null) != NULL
                                        : call_for_number(&entry->function, &args, &is_null) != 0;
    call_deinit(&init);
    for (unsigned i = 0; i < args.count; i++)
        free(copies[i]);
    return answered;
}

struct caller {
    pthread_t thread;
    uint64_t seed;
    unsigned answers[COUNT(FUNCTIONS)];
};

static void *keep_calling(void *context)
{
    struct caller *caller = context;
    for (int i = 0; i < CALLS; i++) {
        size_t index = random_below(&caller->seed, COUNT(FUNCTIONS));
        caller->answers[index] += call_at_random(&FUNCTIONS[index], &caller->seed);
    }
    return NULL;
}

static void any_arguments_from_many_threads(void **state)
{
    struct caller callers[THREADS] = {0};
    struct error error;
    struct store *store = store_new(STORE_MIN_MEMORY);
    struct fills *fills = fills_new(store);
    struct store_server *server = store_server_start(store, fills, &(struct address){.host = "127.0.0.1"}, 1, &error);
    (void)state;
    assert_non_null(server);
    snprintf(allowed, sizeof allowed, "127.0.0.1:%u", store_server_port(server));
    setenv("STOKER_UDF_SERVERS", allowed, true);
    setenv("STOKER_UDF_CONFIG", "/dev/null", true);
    for (size_t i = 0; i < THREADS; i++) {
        callers[i].seed = i;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, keep_calling, &callers[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(callers[i].thread, NULL);
    for (size_t i = 0; i < COUNT(FUNCTIONS); i++)
        if (strcmp(FUNCTIONS[i].name, "memc_set") == 0 || strcmp(FUNCTIONS[i].name, "memc_get") == 0)
            assert_true(callers[0].answers[i] > 0);
    assert_int_equal(store_flushes(store), 0);
    store_server_stop(server);
    fills_free(fills);
    store_free(store);
}

static void server_lists_are_read_or_refused(void **state)
{
    static const char *const cases[][2] = {
        {"cache", "cache 11211 1;"},
        {" a:1 , b:2:3,", "a 1 1;b 2 3;"},
        {"[::1],[::2]:5:6", "::1 11211 1;::2 5 6;"},
        {"/run/memcached.sock", "/run/memcached.sock 0 1;"},
        {"", "bad;"},
        {"a,,b", "a 11211 1;bad;b 11211 1;"},
        {"a:0,a:65536,a:1:0,a:1x,a:,a b,[::1,[::1]1,::1", "bad;bad;bad;bad;bad;bad;bad;bad;bad;"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct buf read = {0};
        struct endpoint endpoint;
        for (struct text list = text_of(cases[i][0]); list.data;) {
            if (endpoint_next(&list, &endpoint))
                buf_printf(&read, "%s %u %u;", endpoint.host, endpoint.port, endpoint.weight);
            else
                buf_add_text(&read, "bad;");
        }
        assert_drained(&read, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(server_lists_are_read_or_refused),
        cmocka_unit_test(any_arguments_from_many_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
