#include "cli/init/settings.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

void settings_free(struct settings *settings)
{
    free(settings->memcached.at);
    buf_free(&settings->state_dir);
    buf_free(&settings->socket);
    buf_free(&settings->tls_ca);
}

static bool is_free(const struct address *address, const struct address *taken, struct error *error)
{
    if (strcmp(address->text, taken->text) == 0)
        return MISCONFIGURED(error, "--listen and --admin are both %s: choose another", address->text);
    int fd = net_listen(address, error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool settings_choose_address(struct address *address, const char *wanted, unsigned usual, const struct address *taken,
                             struct error *error)
{
    enum { ATTEMPTS = 100 };
    if (wanted)
        return address_parse(address, wanted, usual, error) && is_free(address, taken, error);
    for (unsigned port = usual; port < usual + ATTEMPTS; port++)
        if (address_parse(address, "127.0.0.1", port, error) && is_free(address, taken, error))
            return true;
    return false;
}

bool settings_add_path(struct buf *out, const char *path, struct error *error)
{
    if (!path)
        return true;
    char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (path[0] != '/' && !current)
        return REFUSE(error, "cannot tell the current directory: %s", strerror(errno));
    for (char *slash; current && strncmp(path, "../", 3) == 0 && (slash = strrchr(current, '/'));
         path += 3 + strspn(path + 3, "/"))
        *slash = '\0'; /* as a socket's path has to be short */
    if (current)
        buf_printf(out, "%s/", strcmp(current, "/") == 0 ? "" : current);
    buf_printf(out, "%s", path + (strncmp(path, "./", 2) == 0 ? 2 : 0));
    free(current);
    return true;
}

/* The daemon makes what is missing of the path. */
static bool check_writable(const char *path, struct error *error)
{
    char *copy = xstrdup(path), *existing = copy;
    struct stat status;
    while (stat(existing, &status) != 0 && errno == ENOENT)
        existing = dirname(existing);
    bool writable = access(existing, W_OK | X_OK) == 0 && stat(existing, &status) == 0 && S_ISDIR(status.st_mode);
    free(copy);
    return writable || REFUSE(error, "this user cannot keep the state in %s: give another --state-dir", path);
}

/* A directory that exists already may be another daemon's. */
static void make_new(struct buf *path)
{
    size_t size = path->size;
    for (unsigned number = 2; access(buf_text(path), F_OK) == 0; number++) {
        path->size = size;
        buf_printf(path, "%u", number);
    }
}

bool settings_choose_state_dir(struct buf *path, const char *wanted, const char *config_path, struct error *error)
{
    static const char suffix[] = ".conf";
    if (!settings_add_path(path, wanted ? wanted : config_path, error))
        return false;
    if (wanted)
        return check_writable(buf_text(path), error);
    if (slice_starts(buf_slice(path), slice_of("/etc/")) && geteuid() == 0) { /* the service's own */
        path->size = 0;
        buf_printf(path, "/var/lib/stoker");
        return true;
    }
    if (slice_ends(buf_slice(path), slice_of(suffix)))
        path->size -= strlen(suffix);
    buf_add_text(path, ".state");
    make_new(path);
    return check_writable(buf_text(path), error);
}

bool settings_find_databases(struct settings *settings, struct cache_config *cache, struct keyspace *keyspace,
                             struct error *error)
{
    bool found = true;
    if (settings->redis) {
        struct cache_setup setup;
        cache->db = 0; /* a cluster has no other */
        found = cache_setup_init(&setup, cache, error) && keyspace_read(keyspace, &setup, error);
        cache_setup_free(&setup);
    }
    settings->is_redis_cluster = cache->cluster = keyspace->is_cluster;
    if (keyspace->is_cluster || settings->has_redis_db || keyspace->database_count == 0) {
        keyspace->database_count = 0;
        *APPEND(keyspace->databases, keyspace->database_count) = keyspace->is_cluster ? 0 : settings->redis_db;
    }
    return found;
}
