#include "base/fixture.h"
#include "cache/redis/topology.h"
#include "cache/setup.h"

static const struct {
    const char *client, *prefix, *servers, *homes;
} VECTORS[] = {
#include "cache/placement_vectors.h"
};

/* Apostrophes stand for double quotes. */
static struct config *parse_cache(const char *format, const char *a, const char *b, const char *c)
{
    char text[512];
    struct error error;
    snprintf(text, sizeof text, format, a, b, c);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    struct config *config = config_parse(slice_of(text), "test", &error);
    if (!config)
        fail_msg("%s", error.text);
    return config;
}

static void keys_go_where_the_real_clients_put_them(void **state)
{
    struct buf wrong = {0};
    (void)state;
    assert_int_equal(COUNT(VECTORS), 2 * CLIENT_SPYMEMCACHED_KETAMA);
    for (size_t i = 0; i < COUNT(VECTORS); i++) {
        struct config *config =
            parse_cache("caches = { type = 'memcached'; client = '%s'; prefix = '%s'; servers = [%s]; };",
                        VECTORS[i].client, VECTORS[i].prefix, VECTORS[i].servers);
        struct cache_setup setup;
        struct error error;
        size_t misplaced = 0;
        assert_true(cache_setup_init(&setup, config->caches, &error));
        for (size_t number = 0; VECTORS[i].homes[number]; number++) {
            char key[40];
            snprintf(key, sizeof key, number % 5 ? "user:%zu" : "ключ😀%zu", number);
            misplaced +=
                VECTORS[i].homes[number] != '-' &&
                cache_home((struct cache_server){&setup, 0}, slice_of(key)) != (size_t)(VECTORS[i].homes[number] - '0');
        }
        if (misplaced)
            buf_printf(&wrong, "%s with prefix \"%s\": %zu; ", VECTORS[i].client, VECTORS[i].prefix, misplaced);
        cache_setup_free(&setup);
        config_free(config);
    }
    assert_drained(&wrong, "");
}

/* The first is the check value of CRC-16/XMODEM, 0x31C3; the rest follow from the rule for braces. */
static void redis_slots_follow_braces_the_prefix_and_the_holder(void **state)
{
    static const char *const same[][2] = {
        {"", "123456789"},    {"", "a{123456789}b{c}"},        {"1234", "56789"},
        {"{123", "456789}x"}, {"", "123456789:\x1fs\x1f:{m}"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(same); i++)
        assert_int_equal(topology_slot(&(struct cache_config){.prefix = slice_of(same[i][0])}, slice_of(same[i][1])),
                         0x31C3);
    assert_int_not_equal(topology_slot(&(struct cache_config){.prefix = slice_of("")}, slice_of("{}{123456789}")),
                         0x31C3);
}

static void cluster_nodes_are_read(void **state)
{
    char nodes[] = "b2 ::1:7002@17002,name master - 0 0 2 connected 100-16383 [5-<-a1]\n"
                   "c3 10.0.0.3:7003@17003 slave a1 0 0 1 connected\n"
                   "d4 :0@0 master,fail,noaddr - 0 0 0 disconnected\n"
                   "a1 :7001@17001 myself,master - 0 0 1 connected 0-98 99\n",
         partial[] = "a1 :7001@17001 myself,master - 0 0 1 connected 0-98\n";
    struct address asked = {"seed", 7001, "seed:7001"};
    struct error error;
    struct topology *topology = topology_parse(nodes, &asked, false, &error);
    (void)state;
    assert_non_null(topology);
    assert_int_equal(topology->master_count, 2);
    assert_string_equal(topology->masters[topology->owners[99]].text, "seed:7001");
    assert_string_equal(topology->masters[topology->owners[100]].text, "[::1]:7002");
    assert_true(topology->migrating);
    topology_free(topology);
    assert_null(topology_parse(partial, &asked, false, &error));
    assert_contains(error.text, "slot 99");
}

static void cluster_nodes_are_read_by_name(void **state)
{
    char nodes[] = "a1 10.0.0.1:7001@17001,one.example,shard-id=5 master - 0 0 1 connected 0-99\n"
                   "b2 10.0.0.2:7002@17002,,shard-id=6 master - 0 0 2 connected 100-16383\n";
    struct topology *topology = topology_parse(nodes, &(struct address){"seed", 1, "seed:1"}, true, &(struct error){0});
    (void)state;
    assert_non_null(topology);
    assert_string_equal(topology->masters[topology->owners[99]].text, "one.example:7001");
    assert_string_equal(topology->masters[topology->owners[100]].text, "10.0.0.2:7002");
    topology_free(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_go_where_the_real_clients_put_them),
        cmocka_unit_test(redis_slots_follow_braces_the_prefix_and_the_holder),
        cmocka_unit_test(cluster_nodes_are_read),
        cmocka_unit_test(cluster_nodes_are_read_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
