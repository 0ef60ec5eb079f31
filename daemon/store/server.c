#include "store/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/wait.h"
#include "store/worker.h"

enum {
    USUAL_THREADS = 4,
    MAX_CONNECTIONS = 65536,
    RESERVED_FILES = 128, /* clients must not take the descriptors that the checkpoint and the source need */
    FILES_PER_THREAD = 6,
    REST_MS = 1000,
};

struct store_server {
    struct thread acceptor;
    int listener;
    int64_t next_warning_ms;
    struct service_group group;
    struct budget budget;
    struct store_worker *workers; /* as many as the group has members */
};

static unsigned default_threads(void)
{
    cpu_set_t cores;
    bool has_few = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < USUAL_THREADS;
    return has_few ? (unsigned)CPU_COUNT(&cores) : USUAL_THREADS;
}

static unsigned connection_limit(unsigned threads)
{
    unsigned reserved = RESERVED_FILES + FILES_PER_THREAD * threads;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= MAX_CONNECTIONS + reserved)
        return MAX_CONNECTIONS;
    return (unsigned)(files.rlim_cur / 2 > reserved ? files.rlim_cur - reserved : files.rlim_cur / 2);
}

static unsigned bound_port(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } name = {.v6 = {0}};
    getsockname(fd, &name.any, &(socklen_t){sizeof name});
    return ntohs(name.any.sa_family == AF_INET6 ? name.v6.sin6_port : name.v4.sin_port);
}

static void turn_away(struct store_server *server, int fd)
{
    static const char reply[] = "ERROR Too many open connections\r\n";
    server->group.members[0]->counters.rejected_connections++;
    send(fd, reply, sizeof reply - 1, MSG_NOSIGNAL);
    close(fd);
    if (log_due(&server->next_warning_ms))
        log_warn("the store on port %u is refusing clients beyond %u; raise the limit on open files (ulimit -n)",
                 server->group.port, server->group.max_connections);
}

static struct store_worker *least_busy(const struct store_server *server)
{
    struct service *const *services = server->group.members;
    unsigned least = 0;
    for (unsigned i = 1; i < server->group.count; i++)
        if (services[i]->connections < services[least]->connections)
            least = i;
    return &server->workers[least];
}

/* Only this thread adds connections, so the limit is exact. */
static void admit(struct store_server *server, int fd)
{
    if (service_group_connections(&server->group) >= server->group.max_connections) {
        turn_away(server, fd);
        return;
    }
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    store_worker_add(least_busy(server), fd);
}

/* The listener stays readable while accept() lacks resources, so polling it would spin. */
static void rest(struct store_server *server, int cause)
{
    if (log_due(&server->next_warning_ms))
        log_warn("the store on port %u cannot accept a client: %s", server->group.port, strerror(cause));
    wait_ms(REST_MS);
}

static void accept_clients(void *context)
{
    struct store_server *server = context;
    while (!server->acceptor.stopping) {
        int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            admit(server, fd);
        else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            rest(server, errno);
        else
            wait_fd(server->listener, POLLIN, -1);
    }
}

static void start_workers(struct store_server *server, struct store *store, struct fills *fills, unsigned threads)
{
    server->workers = xcalloc(threads, sizeof *server->workers);
    for (unsigned i = 0; i < threads; i++) {
        struct connections *connections = &server->workers[i].connections;
        *connections = (struct connections){.service = {store, .fills = fills}, .budget = &server->budget};
        service_join(&connections->service, &server->group);
        store_worker_start(&server->workers[i]);
    }
}

struct store_server *store_server_start(struct store *store, struct fills *fills, const struct address *listen,
                                        unsigned threads, struct error *error)
{
    int listener = net_listen(listen, error);
    if (listener < 0)
        return NULL;
    threads = threads ? threads : default_threads();
    struct store_server *server = xcalloc(1, sizeof *server);
    server->listener = listener;
    server->group =
        (struct service_group){store_now(store), bound_port(listener), .max_connections = connection_limit(threads)};
    budget_init(&server->budget);
    start_workers(server, store, fills, threads);
    thread_start(&server->acceptor, "store-accept", accept_clients, server);
    return server;
}

void store_server_stop(struct store_server *server)
{
    if (!server)
        return;
    thread_stop(&server->acceptor);
    close(server->listener);
    for (unsigned i = 0; i < server->group.count; i++)
        store_worker_stop(&server->workers[i]);
    free(server->workers);
    free(server);
}

unsigned store_server_port(const struct store_server *server)
{
    return server->group.port;
}
