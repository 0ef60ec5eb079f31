#include "cli/init/text.h"

#include <inttypes.h>

#include "base/printable.h"

enum { WIDTH = 116 };

void text_add_escaped(struct buf *out, struct slice text)
{
    struct buf literal = {0}, quoted = {0};
    for (; text.size > 0; text = slice_after(text, 1)) {
        if (slice_starts(text, slice_of("${")))
            buf_add_char(&literal, '$');
        buf_add_char(&literal, text.data[0]);
    }
    printable_add_quoted(&quoted, buf_slice(&literal));
    buf_add(out, quoted.data + 1, quoted.size - 2);
    buf_free(&literal);
    buf_free(&quoted);
}

static void add_setting(struct buf *out, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    buf_printf(out, "%s\"", before);
    text_add_escaped(out, slice_of(text));
    buf_printf(out, "\"%s", after);
}

static void add_source(struct buf *out, const struct settings *settings)
{
    buf_add_text(out, "# The user needs GRANT SELECT, SHOW VIEW, REPLICATION SLAVE, REPLICATION CLIENT ON *.*\n");
    add_setting(out, "source = {\n  host = ", settings->socket.size ? settings->socket.data : settings->host, ";\n");
    if (settings->port)
        buf_printf(out, "  port = %zu;\n", settings->port);
    add_setting(out, "  user = ", settings->user, ";\n");
    buf_printf(out, "  %spassword = \"${" PASSWORD_VARIABLE "}\";   # from the environment\n",
               settings->has_password ? "" : "# ");
    buf_add_text(out, settings->tls ? "  tls = true;\n" : "");
    add_setting(out, "  tls_ca = ", settings->tls_ca.data, ";\n");
    buf_add_text(out, "};\n\n");
}

static void add_prefix_advice(struct buf *out, const struct settings *settings, bool is_redis)
{
    if (!settings_assume_prefix(settings))
        return;
    struct buf advice = {0};
    buf_printf(&advice, "The prefix %s is that of a new project: check that it is your application's.\n",
               settings_embed(settings) ? "of each rule's key" : "below");
    framework_add_advice(&advice, settings->client, is_redis);
    for (char *rest = (char *)buf_text(&advice), *line; (line = strtok_r(NULL, "\n", &rest));)
        buf_printf(out, "  # %s\n", line);
    buf_free(&advice);
}

static void add_cache_login(struct buf *out, const struct settings *settings)
{
    add_setting(out, " user = ", settings->cache_user, ";");
    if (settings->has_cache_password)
        buf_add_text(out, " password = \"${" CACHE_PASSWORD_VARIABLE "}\";");
}

/* memcached has no login without a user, so a password alone is for the Redis beside it. */
static void add_pool(struct buf *out, const struct settings *settings)
{
    buf_add_text(out, "type = \"memcached\"; servers = [");
    for (size_t i = 0; i < settings->memcached.count; i++)
        add_setting(out, i ? ", " : "", settings->memcached.at[i], "");
    buf_add_text(out, "];");
    if (settings->cache_user)
        add_cache_login(out, settings);
}

static void add_redis_server(struct buf *out, const struct settings *settings, size_t db)
{
    add_setting(out, "type = \"redis\"; servers = [", settings->redis, "];");
    if (settings->is_redis_cluster)
        buf_add_text(out, " cluster = true;");
    else
        buf_printf(out, " db = %zu;", db);
    add_cache_login(out, settings);
}

void text_add_connection(struct buf *out, const struct settings *settings, size_t redis_db)
{
    if (settings->redis)
        add_redis_server(out, settings, redis_db);
    else
        add_pool(out, settings);
    add_setting(out, " client = ", settings->client, ";");
}

static void add_memcached(struct buf *out, const struct settings *settings)
{
    add_prefix_advice(out, settings, false);
    buf_add_text(out, "  { name = \"memcached\"; ");
    add_pool(out, settings);
    add_setting(out, " client = ", settings->client, ";");
    add_setting(out, " prefix = ", settings_prefix(settings, false), ";");
    buf_add_text(out, settings->redis ? " },\n" : " }\n");
}

/* Beside memcached, a client is the pool's library. Only a framework is the client of both. */
static void add_redis(struct buf *out, const struct settings *settings)
{
    bool has_client = settings->memcached.count == 0 || framework_prefix(settings->client, true);
    add_prefix_advice(out, settings, true);
    buf_add_text(out, "  # This also takes user, password, tls, cluster and sentinel.\n");
    buf_add_text(out, "  { name = \"redis\"; ");
    add_redis_server(out, settings, settings->redis_db);
    add_setting(out, " client = ", has_client ? settings->client : NULL, ";");
    add_setting(out, " prefix = ", settings_prefix(settings, true), ";");
    buf_add_text(out, " }\n");
}

static void add_caches(struct buf *out, const struct settings *settings)
{
    buf_add_text(out, "caches = (\n");
    if (settings_embed(settings)) {
        buf_add_text(out, "  # stoker's own store, which any memcached client can read. It asks for no password.\n");
        add_prefix_advice(out, settings, false);
        add_setting(out, "  { name = \"local\"; type = \"embedded\"; listen = ", settings->listen.text, ";");
        add_setting(out, " client = ", settings->client, ";");
        buf_add_text(out, " memory = \"256MB\"; }\n");
    }
    if (settings->memcached.count > 0)
        add_memcached(out, settings);
    if (settings->redis)
        add_redis(out, settings);
    buf_add_text(out, ");\n\n");
}

void text_add_daemon(struct buf *out, const struct settings *settings)
{
    buf_add_text(out, "# Written by stoker init. After a change, stoker check says what is wrong, and\n"
                      "# stoker tail shows what the rules would do.\n\n");
    add_source(out, settings);
    buf_add_text(out, "# Where stoker keeps its place in the binlog, so that a restart misses nothing.\n");
    add_setting(out, "state_dir = ", settings->state_dir.data, ";\n\n");
    buf_add_text(out, "# Read-only HTTP: /healthz, /readyz, /status and /metrics.\n");
    add_setting(out, "admin = ", settings->admin.text, ";\n\n");
    buf_add_text(out,
                 "# How long your application may normally take from reading a row to caching it. stoker corrects\n"
                 "# each changed key again after this time, and once more after a minute.\n"
                 "fill_window = \"2s\";\n\n");
}

void text_add_head(struct buf *out, const struct settings *settings)
{
    text_add_daemon(out, settings);
    add_caches(out, settings);
}

/* With commas between them, on lines that each start with `margin` but the first. */
static void add_columns(struct buf *out, const struct table *table, const struct column_list *columns,
                        const char *margin)
{
    struct buf name = {0};
    for (size_t i = 0; i < columns->count; i++) {
        name.size = 0;
        printable_add_quoted(&name, slice_of(table->columns[columns->at[i]].name));
        size_t used = (size_t)(out->data + out->size - (char *)memrchr(out->data, '\n', out->size));
        if (i > 0)
            buf_printf(out, ",%s%s", used + name.size > WIDTH ? "\n" : " ", used + name.size > WIDTH ? margin : "");
        buf_add_slice(out, buf_slice(&name));
    }
    buf_free(&name);
}

static void add_left_out(struct buf *out, const char *why, const struct table *table, const struct column_list *columns)
{
    if (columns->count == 0)
        return;
    buf_printf(out, "  # Left out, %s: ", why);
    add_columns(out, table, columns, "  #   ");
    buf_add_char(out, '\n');
}

static void add_name_in_comment(struct buf *out, const char *database, const char *name)
{
    printable_add(out, slice_of(database));
    buf_add_char(out, '.');
    printable_add(out, slice_of(name));
}

void text_add_table(struct buf *out, const struct table_name *table)
{
    struct buf text = {0};
    const char *quote = strpbrk(table->database, ".`") ? "`" : "", *other = table->name[0] == '`' ? "`" : "";
    buf_printf(&text, "%s%s%s.%s%s%s", quote, table->database, quote, other, table->name, other);
    add_setting(out, " table = ", buf_text(&text), ";");
    buf_free(&text);
}

static void add_rule(struct buf *out, const struct settings *settings, const struct proposal *proposal)
{
    add_left_out(out, "as they may hold secrets", proposal->table, &proposal->secrets);
    add_left_out(out, "as they may be too large", proposal->table, &proposal->bulk);
    if (!proposal->prefills)
        buf_printf(out,
                   "  # Rows are cached as they change. All of them (about %" PRIu64 ") would take about %" PRIu64
                   " MB:\n  # if the cache has room for that, add prefill = true.\n",
                   proposal->table->estimated_rows, (proposal->cached_bytes >> 20) + 1);
    buf_add_text(out, "  { name = ");
    printable_add_quoted(out, buf_slice(&proposal->rule_name));
    buf_add_char(out, ';');
    text_add_table(out, &proposal->name);
    buf_add_text(out, " key = ");
    printable_add_quoted(out, buf_slice(&proposal->key));
    buf_printf(out, ";\n    action = \"set\";%s%s\n    columns = [", proposal->prefills ? " prefill = true;" : "",
               settings->redis && settings->memcached.count ? " caches = [\"memcached\", \"redis\"];" : "");
    add_columns(out, proposal->table, &proposal->columns, "               ");
    buf_add_text(out, "]; }");
}

static void add_tables_left_out(struct buf *out, const struct proposal *proposals, size_t count)
{
    const char *heading = "\n# These have no rule:\n";
    for (const struct proposal *proposal = proposals; proposal < proposals + count; proposal++) {
        if (proposal_has_rule(proposal))
            continue;
        buf_printf(out, "%s#   ", heading);
        add_name_in_comment(out, proposal->name.database, proposal->name.name);
        buf_add_text(out, ": ");
        printable_add(out, buf_slice(&proposal->why_not));
        buf_add_char(out, '\n');
        heading = "";
    }
}

void text_add_rules(struct buf *out, const struct settings *settings, const struct proposal *proposals, size_t count)
{
    const char *separator = "";
    buf_add_text(out,
                 "# Each rule keeps a table's rows in the cache, each under its key. stoker takes over every key that\n"
                 "# fits a rule's template. Secrets were told by names and types alone, so read the columns.\n"
                 "#\n"
                 "# If your application caches something of its own, have stoker delete that when the row changes:\n"
                 "#   { table = \"shop.posts\"; key = \"post_html:{id}\"; },\n"
                 "rules = (\n");
    for (const struct proposal *proposal = proposals; proposal < proposals + count; proposal++) {
        if (!proposal_has_rule(proposal))
            continue;
        buf_add_text(out, separator);
        add_rule(out, settings, proposal);
        separator = ",\n\n";
    }
    buf_add_text(out, "\n);\n");
    add_tables_left_out(out, proposals, count);
}
