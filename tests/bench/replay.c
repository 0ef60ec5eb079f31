/*
 * replay PORT FILE [PORT FILE]...
 *
 * Sends each file of ready-made commands to its server, all at once and without waiting for replies, and prints the
 * seconds until every server has hung up. So a file must end with the command that makes its server do that.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "load.h"

enum { CHUNK = 256 << 10, MAX_SERVERS = 16 };

struct commands {
    const char *unsent;
    size_t size;
};

static struct commands load(const char *path)
{
    int fd = open(path, O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    require(bytes != MAP_FAILED, "cannot read the commands");
    close(fd);
    return (struct commands){bytes, size};
}

/* Returns whether the server has hung up. */
static bool serve(struct pollfd *server, struct commands *commands)
{
    static char replies[CHUNK];
    if (server->revents & POLLOUT) {
        ssize_t sent =
            send(server->fd, commands->unsent, commands->size < CHUNK ? commands->size : CHUNK, MSG_DONTWAIT);
        require(sent > 0, "cannot send");
        commands->unsent += sent;
        commands->size -= (size_t)sent;
    }
    server->events = commands->size > 0 ? POLLIN | POLLOUT : POLLIN;
    if (!(server->revents & ~POLLOUT) || recv(server->fd, replies, sizeof replies, 0) > 0)
        return false;
    require(commands->size == 0, "a server hung up early");
    server->fd = -1;
    return true;
}

int main(int argc, char **argv)
{
    struct pollfd servers[MAX_SERVERS];
    struct commands commands[MAX_SERVERS];
    size_t count = (size_t)argc / 2;
    require(argc % 2 == 1 && count <= MAX_SERVERS, "usage: replay PORT FILE [PORT FILE]...");
    for (size_t i = 0; i < count; i++) {
        commands[i] = load(argv[2 * i + 2]);
        servers[i] = (struct pollfd){connect_to(strtoul(argv[2 * i + 1], NULL, 10)), .events = POLLOUT};
    }
    double started = now();
    for (size_t left = count; left > 0;) {
        require(poll(servers, count, PATIENCE * 1000) > 0, "no server answers");
        for (size_t i = 0; i < count; i++)
            left -= serve(&servers[i], &commands[i]);
    }
    printf("%f\n", now() - started);
    return 0;
}
