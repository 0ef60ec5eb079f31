#include "engine/state/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"

#define SOCKET_NAME "control"

static void make_directories(const char *path)
{
    char *partial = xstrdup(path);
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial, 0755);
    }
    free(partial);
}

/* A socket's path is limited to 107 bytes, so it is reached through the open directory. */
static int open_socket(int directory, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, directory);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && attach(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

bool state_dir_open(struct state_dir *dir, const char *path, struct error *error)
{
    *dir = (struct state_dir){-1, -1};
    make_directories(path);
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || access(path, W_OK | X_OK) != 0 ||
        (dir->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return REFUSE(error, "cannot use state_dir %s: %s; set state_dir to a directory that this user can write to",
                      path, strerror(errno));
    if (flock(dir->lock, LOCK_EX | LOCK_NB) != 0)
        return REFUSE(error, "another stoker is running with state_dir %s: stop it, or give this one its own", path);
    unlinkat(dir->lock, SOCKET_NAME, 0);
    dir->requests = open_socket(dir->lock, bind);
    if (dir->requests < 0 || fchmodat(dir->lock, SOCKET_NAME, 0600, 0) != 0)
        return REFUSE(error, "cannot make a socket in state_dir %s: %s", path, strerror(errno));
    return true;
}

void state_dir_close(struct state_dir *dir)
{
    if (dir->requests >= 0) {
        unlinkat(dir->lock, SOCKET_NAME, 0);
        close(dir->requests);
    }
    if (dir->lock >= 0)
        close(dir->lock);
}

bool state_dir_take_request(struct state_dir *dir, enum request *request, struct buf *name)
{
    enum { MAX_REQUEST = 4096 };
    name->size = 0;
    ssize_t got = recv(dir->requests, buf_reserve(name, MAX_REQUEST), MAX_REQUEST, MSG_DONTWAIT);
    name->size = got > 0 ? (size_t)got : 0;
    *request = got > 0 ? (enum request)name->data[0] : 0;
    if (got > 0)
        buf_consume(name, 1);
    return got >= 0;
}

/* An empty request asks for nothing. */
static bool send_request(const char *path, const char *request)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int fd = directory < 0 ? -1 : open_socket(directory, connect);
    bool sent = fd >= 0 && (!*request || send(fd, request, strlen(request), MSG_DONTWAIT) >= 0);
    if (fd >= 0)
        close(fd);
    if (directory >= 0)
        close(directory);
    return sent;
}

bool state_dir_has_daemon(const char *path)
{
    return send_request(path, "");
}

bool state_dir_request(const char *path, enum request request, const char *name)
{
    struct buf text = {0};
    buf_printf(&text, "%c%s", request, name);
    bool sent = send_request(path, buf_text(&text));
    buf_free(&text);
    return sent;
}
