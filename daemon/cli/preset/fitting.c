#include "cli/preset/fitting.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/printable.h"
#include "cli/preset/expansion.h"
#include "cli/preset/key_search.h"

/* What the steps of one fitting share. */
struct job {
    struct fitting *fitting;
    struct settings *settings; /* a shallow copy, as the cache may turn out to be a cluster */
    struct sql *sql;
    struct error *error;
};

static bool expand(const struct job *job, const struct install *install, struct expansion *expansion)
{
    const struct installs *all = &job->fitting->installs;
    bool names_database = strcmp(all->at[0].database, all->at[all->count - 1].database) != 0;
    return expansion_make(expansion, &job->fitting->preset, install, job->settings, names_database, job->error);
}

/* A preset puts these names into SQL, templates and the config's strings as they are. */
static bool is_plain(const char *name)
{
    for (struct slice rest = slice_of(name); rest.size > 0; rest = slice_after(rest, printable_size(rest)))
        if (printable_size(rest) == 0)
            return false;
    return !strpbrk(name, "`'\"\\{}");
}

static void add_name(struct buf *out, const struct install *install)
{
    printable_add(out, slice_of(install->database));
    buf_add_char(out, '.');
    printable_add(out, slice_of(install->table_prefix));
    buf_add_char(out, '*');
}

static bool find_installs(const struct job *job, const struct choice *choice)
{
    struct fitting *fitting = job->fitting;
    struct proposals chosen = {0};
    bool listed =
        survey_list(&fitting->schema, &(struct choice){.databases = choice->databases}, job->sql, job->error) &&
        (choice->tables.count == 0 || survey_list(&chosen, choice, job->sql, job->error));
    fitting->installs = installs_find(&fitting->preset, &fitting->schema);
    if (choice->tables.count > 0)
        installs_narrow(&fitting->installs, &fitting->preset, &chosen);
    proposals_free(&chosen);
    return listed && (fitting->installs.count > 0 ||
                      MISCONFIGURED(job->error,
                                    "this user sees no tables of %s, such as one whose name ends in \"%s\": check "
                                    "--host, --database and --table, and that the user has SELECT on them",
                                    fitting->preset.application, fitting->preset.tables.at[0]));
}

static bool read_proof(const struct job *job, const char *query, struct key_search *search)
{
    MYSQL_RES *result = sql_query(job->sql, query, job->error);
    if (!result)
        return WRAP(job->error, "the preset's %%proof");
    MYSQL_ROW row = mysql_fetch_row(result);
    if (row && mysql_num_fields(result) == 2 && row[0] && row[1]) {
        buf_add_text(&search->marker, row[0]);
        buf_add_text(&search->proof, row[1]);
    }
    mysql_free_result(result);
    return true;
}

/* Adds a search, unless it is known without one where the install's keys are, or that it can have no rules. */
static bool plan_search(const struct job *job, struct install *install, struct key_search **searches, size_t *count)
{
    if (!is_plain(install->database) || !is_plain(install->table_prefix)) {
        buf_add_text(&install->why_not, "its name has a quote, a brace or the like, which a preset cannot spell");
        return true;
    }
    struct expansion expansion;
    bool planned = expand(job, install, &expansion);
    if (job->settings->prefix || expansion.key.size == 0) {
        install->has_keys = true;
        install->redis_db = job->settings->redis_db;
        buf_add_text(&install->key_prefix, job->settings->prefix ? job->settings->prefix : "");
    } else if (planned) {
        struct key_search *search = APPEND(*searches, *count);
        search->install = install;
        buf_add_slice(&search->key, buf_slice(&expansion.key));
        planned = expansion.proof.size == 0 || read_proof(job, buf_text(&expansion.proof), search);
    }
    expansion_free(&expansion);
    return planned;
}

static bool search_cache(const struct job *job, struct cache_config cache, struct key_search *searches, size_t count)
{
    struct keyspace keyspace = {0};
    cache.prefix = slice_of(""); /* the search finds the whole prefix, so it must not assume a framework's */
    bool going = settings_find_databases(job->settings, &cache, &keyspace, job->error) &&
                 key_searches_run(searches, count, &cache, keyspace.databases, keyspace.database_count, job->error);
    free(keyspace.databases);
    return going;
}

static bool find_keys(const struct job *job, const struct cache_config *cache)
{
    struct key_search *searches = NULL;
    size_t count = 0;
    bool going = true;
    for (size_t i = 0; going && i < job->fitting->installs.count; i++)
        going = plan_search(job, &job->fitting->installs.at[i], &searches, &count);
    going = going && (count == 0 || search_cache(job, *cache, searches, count) ||
                      WRAP(job->error, "cannot look for the keys in the cache, which --prefix would spare"));
    for (size_t i = 0; i < count; i++)
        key_search_free(&searches[i]);
    free(searches);
    return going;
}

static bool explain_emptiness(const struct job *job)
{
    struct install *install = job->fitting->installs.at;
    struct expansion expansion;
    struct buf name = {0};
    add_name(&name, install);
    if (expand(job, install, &expansion))
        error_set(job->error, ERROR_REFUSED, "%s is in %s, but %s. %s", job->fitting->preset.application,
                  buf_text(&name), buf_text(&install->why_not), buf_text(&expansion.advice));
    expansion_free(&expansion);
    buf_free(&name);
    return false;
}

static bool write_rules(const struct job *job, struct buf *out)
{
    const struct installs *installs = &job->fitting->installs;
    struct buf caches = {0}, rules = {0};
    bool going = true;
    for (const struct install *install = installs->at; going && install < installs->at + installs->count; install++) {
        struct expansion expansion = {0};
        going = !install->has_keys || expand(job, install, &expansion);
        buf_add_slice(&caches, buf_slice(&expansion.caches));
        buf_add_slice(&rules, buf_slice(&expansion.rules));
        expansion_free(&expansion);
    }
    going = going && (rules.size > 0 || explain_emptiness(job));
    buf_printf(out, "caches = (\n%s);\n\nrules = (\n%s);\n", buf_text(&caches), buf_text(&rules));
    buf_free(&caches);
    buf_free(&rules);
    return going;
}

bool fitting_make(struct fitting *fitting, const struct settings *settings, const struct choice *choice,
                  const struct cache_config *cache, struct sql *sql, struct buf *out, struct error *error)
{
    struct settings copy = *settings;
    const struct job job = {fitting, &copy, sql, error};
    return find_installs(&job, choice) && find_keys(&job, cache) && write_rules(&job, out);
}

void fitting_free(struct fitting *fitting)
{
    installs_free(&fitting->installs);
    proposals_free(&fitting->schema);
    preset_free(&fitting->preset);
}

void fitting_add_text(const struct fitting *fitting, const struct settings *settings, struct buf *out)
{
    for (const struct install *each = fitting->installs.at; each < fitting->installs.at + fitting->installs.count;
         each++) {
        buf_add_text(out, "  ");
        add_name(out, each);
        if (!each->has_keys) {
            buf_printf(out, " has no rules, as %.*s\n", SLICE_ARGS(buf_slice(&each->why_not)));
            continue;
        }
        buf_add_text(out, each->key_prefix.size ? " has keys with the prefix " : " has keys with no prefix");
        if (each->key_prefix.size)
            printable_add_quoted(out, buf_slice(&each->key_prefix));
        if (settings->redis)
            buf_printf(out, ", in Redis database %zu", each->redis_db);
        buf_add_char(out, '\n');
    }
}

void fitting_add_json(const struct fitting *fitting, const struct settings *settings, struct buf *out)
{
    json_begin_array(out, "installs");
    for (const struct install *each = fitting->installs.at; each < fitting->installs.at + fitting->installs.count;
         each++) {
        json_begin_object(out, NULL);
        json_text(out, "database", each->database);
        json_text(out, "table_prefix", each->table_prefix);
        json_bytes(out, each->has_keys ? "prefix" : "left_out",
                   buf_slice(each->has_keys ? &each->key_prefix : &each->why_not));
        if (each->has_keys && settings->redis)
            json_number(out, "redis_db", each->redis_db);
        json_end_object(out);
    }
    json_end_array(out);
}

bool fitting_recognize(struct preset *preset, const struct proposals *schema)
{
    bool found = false;
    for (size_t i = 0; !found && preset_built_in(i); i++) {
        preset_free(preset);
        struct installs installs = {0};
        if (preset_load(preset, preset_built_in(i), &(struct error){0}))
            installs = installs_find(preset, schema);
        found = installs.count > 0;
        installs_free(&installs);
    }
    return found;
}
