/* The other parsers. The first part names one, and the second is its input. */
#include <sanitizer/lsan_interface.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cache/memcached/binary.h"
#include "cache/protocol.h"
#include "cache/redis/topology.h"
#include "config/normalize.h"
#include "fuzz/fuzz.h"
#include "rules/query.h"
#include "rules/rules.h"
#include "source/foreign_keys.h"
#include "sql/lexer.h"
#include "sql/statement.h"

/* libconfig 1.5 loses the string at which it finds a syntax error. */
const char *__lsan_default_suppressions(void) // NOLINT: the sanitizer chose the name
{
    return "leak:strbuf_append\nleak:libconfig_yylex";
}

/* A config can name files to read, and the fuzzer must not choose those. */
static bool names_a_file(struct slice text)
{
    static const char *const words[] = {"@", "_file", "tls_c", "tls_key"};
    struct buf normalized = {0};
    bool found = false;
    config_normalize(text, &normalized);
    for (size_t i = 0; i < COUNT(words); i++)
        found = found || strcasestr(buf_text(&normalized), words[i]);
    buf_free(&normalized);
    return found;
}

static void parse_config(struct slice text)
{
    static char *environment[] = {"SET=value", NULL};
    char **real_environment = environ;
    struct error error;
    environ = environment;
    struct config *config = names_a_file(text) ? NULL : config_parse(text, "fuzz.conf", &error);
    environ = real_environment;
    if (!config)
        return;
    struct rules rules = {0};
    struct problems problems = {.path = "fuzz.conf"};
    rules_salvage(&rules, config, &problems);
    if (problems.count == 0)
        rules_extend(&rules, slice_of("shop_7"), slice_of("users"));
    problems_free(&problems);
    rules_free(&rules);
    config_free(config);
}

static void parse_query(const char *text)
{
    struct query query;
    struct error error;
    if (query_parse(&query, text, &error)) {
        for (size_t i = 0; i < query.parameter_count; i++)
            REQUIRE(query.sql[query.parameters[i].at] == '?' && *query.parameters[i].name);
        query_may_use(query.sql, "id");
        lexer_find_clock(query.sql);
    }
    query_free(&query);
}

static void ignore_impact(void *context, enum impact impact, enum verb verb, struct slice database, struct slice name)
{
    (void)context, (void)impact, (void)verb, (void)database, (void)name;
}

static void parse_statement(struct slice sql)
{
    for (int mode = 0; mode < 3; mode++) {
        struct statement statement = {slice_of("shop"), sql, mode > 0, .ansi_quotes = mode > 1};
        statement_classify(&statement, ignore_impact, NULL);
        statement_redefines(&statement, "c");
    }
}

static void parse_foreign_keys(struct slice text)
{
    struct table *table = table_new("shop", "t");
    table_add_column(table, "a", "int", NULL);
    table_add_column(table, "b", "int", NULL);
    foreign_keys_parse(table, text);
    REQUIRE(table_fingerprint(table) != 0);
    table_release(table);
}

static void parse_column_type(const char *text)
{
    struct table *table = table_new("shop", "t");
    table_add_column(table, "a", text, NULL);
    REQUIRE(table_fingerprint(table) != 0);
    table_release(table);
}

static void parse_nodes(const char *text)
{
    struct error error;
    char *copy = xstrdup(text);
    struct topology *topology =
        topology_parse(copy, &(struct address){"asked", 1, "asked:1"}, strlen(text) % 2, &error);
    for (size_t slot = 0; topology && slot < SLOT_COUNT; slot++)
        REQUIRE(topology->owners[slot] < topology->master_count);
    topology_free(topology);
    free(copy);
}

static bool take_key(void *digest, struct slice key)
{
    *(uint64_t *)digest = browse_digest(&(struct effect){.value = key});
    return true;
}

static bool wants_members(void *context, struct slice key, enum structure structure)
{
    (void)context;
    return slice_has(key, (char)structure);
}

static void take_value(void *context, size_t index, uint64_t digest, uint64_t version)
{
    (void)context, (void)version;
    REQUIRE(index < 2 && digest != 0);
}

/* Asks one kind of question of a server that has sent `replies` and no more. */
static void ask(const struct protocol *protocol, struct slice replies, int question)
{
    struct cache_config config = {.prefix = slice_of("p:")};
    struct slice keys[] = {slice_of("a"), slice_of("b")};
    struct error error;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 && shutdown(ends[1], SHUT_WR) == 0);
    struct link link = {&(struct cache_setup){.config = &config}, .channel = {.fd = ends[0]}};
    buf_add_slice(&link.input, replies);
    if (question == 0 && protocol->ping(&link, &error))
        protocol->probe(&link, &(struct server_info){0}, &error);
    else if (question == 1 && protocol->list)
        protocol->list(&link, &(struct lister){take_key, wants_members, &(uint64_t){0}}, &error);
    else if (question == 2)
        protocol->fetch(&link, &(struct fetch){keys, COUNT(keys), .found = take_value}, &error);
    link_close(&link);
    close(ends[1]);
}

static void parse_replies(const struct protocol *protocol, struct slice input)
{
    bool makes_us_wait = memmem(input.data, input.size, "BUSY", 4) || memmem(input.data, input.size, "locked", 6);
    for (int question = 0; question < 3 && !makes_us_wait; question++)
        ask(protocol, input, question);
    struct reply reply;
    for (size_t size; (size = protocol->read_reply(input, &reply)) > 0; input = slice_after(input, size)) {
        REQUIRE(size <= input.size);
        if (reply.kind != REPLY_DONE)
            REQUIRE(reply_gist(reply.text).size <= reply.text.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    struct slice parser = parts_next(&parts);
    if (slice_is(parser, "config"))
        parse_config(parts_next(&parts));
    else if (slice_is(parser, "query"))
        parse_query(parts_next_text(&parts));
    else if (slice_is(parser, "statement"))
        parse_statement(parts_next(&parts));
    else if (slice_is(parser, "keys"))
        parse_foreign_keys(parts_next(&parts));
    else if (slice_is(parser, "type"))
        parse_column_type(parts_next_text(&parts));
    else if (slice_is(parser, "nodes"))
        parse_nodes(parts_next_text(&parts));
    else if (slice_is(parser, "redis") || slice_is(parser, "memcached"))
        parse_replies(*parser.data == 'r' ? &REDIS_PROTOCOL : &MEMCACHED_PROTOCOL, parts_next(&parts));
    else if (slice_is(parser, "binary"))
        parse_replies(&MEMCACHED_BINARY_PROTOCOL, parts_next(&parts));
    parts_free(&parts);
    return 0;
}
