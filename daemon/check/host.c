#include "check/host.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "state/checkpoint_file.h"
#include "state/state_dir.h"

enum { CONNECT_MS = 1000 };

/* Whether the directory can be written to, or made. Returns 0 or an errno value. */
static int find_obstacle(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return !S_ISDIR(status.st_mode) ? ENOTDIR : access(path, W_OK | X_OK) == 0 ? 0 : errno;
    if (errno != ENOENT || !path[0] || strcmp(path, ".") == 0)
        return errno;
    char *copy = xstrdup(path);
    int obstacle = find_obstacle(dirname(copy));
    free(copy);
    return obstacle;
}

static void check_state_dir(const struct inspection *inspection)
{
    const char *path = inspection->config->state_dir;
    unsigned line = origin_line(&inspection->config->origin, "state_dir");
    struct checkpoint checkpoint = {0};
    struct error error;
    int obstacle = find_obstacle(path);
    enum checkpoint_result result = obstacle ? CHECKPOINT_ABSENT : checkpoint_load(&checkpoint, path, &error);
    checkpoint_free(&checkpoint);
    if (obstacle)
        problems_add(inspection->problems, ERROR_REFUSED, line,
                     "cannot use state_dir %s: %s; set state_dir to a directory that this user can write to, or run "
                     "check as the daemon's user",
                     path, strerror(obstacle));
    else if (result == CHECKPOINT_UNUSABLE)
        problems_add(inspection->problems, ERROR_REFUSED, line, "%s", error.text);
    else if (result == CHECKPOINT_DAMAGED)
        problems_warn(inspection->problems, line,
                      "the checkpoint in %s is damaged, so the next start resyncs every rule", path);
}

struct port {
    const struct address *address;
    unsigned line;
    int fd;
};

/* Binding a port could take it from a daemon that is just starting, so if one is running, this only connects. */
static void check_port(const struct inspection *inspection, struct port *port, bool has_daemon)
{
    struct error error;
    port->fd = has_daemon ? net_connect(port->address, CONNECT_MS, &error) : net_listen(port->address, &error);
    if (port->fd < 0 && has_daemon)
        problems_warn(inspection->problems, port->line,
                      "a stoker is running with state_dir %s, and does not listen on %s: restart it, or if it has "
                      "another config, give this one its own state_dir",
                      inspection->config->state_dir, port->address->text);
    else if (port->fd < 0)
        problems_add(inspection->problems, ERROR_REFUSED, port->line, "%s", error.text);
}

static void check_ports(const struct inspection *inspection, bool has_daemon)
{
    const struct config *config = inspection->config;
    struct port *ports = NULL;
    size_t count = 0;
    for (const struct cache_config *cache = config->caches; cache < config->caches + config->cache_count; cache++)
        if (cache->kind == CACHE_EMBEDDED)
            *APPEND(ports, count) = (struct port){cache->servers.at, origin_line(&cache->origin, "listen"), -1};
    if (config->admin.count > 0)
        *APPEND(ports, count) = (struct port){config->admin.at, origin_line(&config->origin, "admin"), -1};
    for (size_t i = 0; i < count; i++) {
        size_t twin = 0;
        while (strcmp(ports[twin].address->text, ports[i].address->text) != 0)
            twin++;
        if (twin < i)
            problems_add(inspection->problems, ERROR_REFUSED, ports[i].line,
                         "the config has two things listen on %s: choose another port", ports[i].address->text);
        else
            check_port(inspection, &ports[i], has_daemon);
    }
    for (size_t i = 0; i < count; i++)
        if (ports[i].fd >= 0)
            close(ports[i].fd);
    free(ports);
}

void host_check(const struct inspection *inspection)
{
    const char *state_dir = inspection->config->state_dir;
    if (state_dir)
        check_state_dir(inspection);
    check_ports(inspection, state_dir && state_dir_has_daemon(state_dir));
}
