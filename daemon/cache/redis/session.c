#include "cache/redis/session.h"

#include <stdio.h>

#include "cache/redis/resp.h"
#include "config/secret.h"

static bool log_in(struct link *link, const char *user, const struct secret *secret, struct error *error)
{
    if (!secret_is_given(secret))
        return true;
    struct resp reply;
    struct buf text = {0};
    bool read = secret_read(secret, &text, error);
    const char *password = buf_text(&text);
    bool accepted =
        read && resp_ask(link, (const char *[]){"AUTH", user ? user : password, user ? password : NULL, NULL}, '+',
                         &reply, error);
    buf_free(&text);
    return accepted;
}

static bool ask_sentinel(struct link *link, struct address *master, struct error *error)
{
    const struct cache_config *config = link->setup->config;
    struct resp reply;
    struct buf text = {0};
    if (!log_in(link, config->sentinel_user, &config->sentinel_password, error) ||
        !resp_ask(link, (const char *[]){"SENTINEL", "get-master-addr-by-name", config->sentinel, NULL}, '*', &reply,
                  error))
        return false;
    if (reply.number != 2)
        return FAIL(error, "the sentinel %s knows no master named \"%s\"", link->address.text, config->sentinel);
    bool read = resp_expect(link, '$', "SENTINEL", &reply, error);
    if (read)
        buf_printf(&text, "[%.*s]:", SLICE_ARGS(reply.text));
    if ((read = read && resp_expect(link, '$', "SENTINEL", &reply, error)))
        buf_add_slice(&text, reply.text);
    read = read &&
           (address_parse(master, buf_text(&text), 0, error) || FAIL(error, "%s names no address", link->address.text));
    buf_free(&text);
    return read;
}

static bool find_master(const struct cache_setup *setup, struct address *master, struct error *error)
{
    bool found = false;
    for (size_t i = 0; !found && i < setup->config->servers.count; i++) {
        struct link link;
        found = link_open(&link, setup, &setup->config->servers.at[i], error) && ask_sentinel(&link, master, error);
        link_close(&link);
    }
    return found;
}

bool redis_connect(struct link *link, const struct cache_setup *setup, const struct address *address,
                   struct error *error)
{
    const struct cache_config *config = setup->config;
    struct address master;
    struct resp reply;
    char db[24];
    snprintf(db, sizeof db, "%lld", (long long)config->db);
    return (!config->sentinel || find_master(setup, &master, error)) &&
           link_open(link, setup, config->sentinel ? &master : address, error) &&
           log_in(link, config->user, &config->password, error) &&
           (config->db == 0 || resp_ask(link, (const char *[]){"SELECT", db, NULL}, '+', &reply, error));
}

bool redis_ping(struct link *link, struct error *error)
{
    struct resp reply = {0};
    if (resp_ask(link, (const char *[]){"PING", NULL}, '+', &reply, error))
        return true;
    if (reply.type == '-' && slice_starts(reply.text, slice_of("NOAUTH")))
        return FAIL(error, "%s wants a login: give the cache a password", link->address.text);
    return link->hung_up ? WRAP(error, "perhaps for want of tls = true") : false;
}

/* A master that has been replaced can go on taking writes for a while. If no sentinel answers, none has promoted. */
bool redis_is_still_master(const struct link *link, struct error *error)
{
    struct address master;
    struct error ignored;
    return !link->setup->config->sentinel || !find_master(link->setup, &master, &ignored) ||
           strcmp(master.text, link->address.text) == 0 || FAIL(error, "the master is now %s", master.text);
}
