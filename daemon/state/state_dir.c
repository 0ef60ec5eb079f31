#include "state/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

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
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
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
    dir->listener = open_socket(dir->lock, bind);
    if (dir->listener < 0 || fchmodat(dir->lock, SOCKET_NAME, 0600, 0) != 0 || listen(dir->listener, SOMAXCONN) != 0)
        return REFUSE(error, "cannot make a socket in state_dir %s: %s", path, strerror(errno));
    return true;
}

void state_dir_close(struct state_dir *dir)
{
    if (dir->listener >= 0) {
        unlinkat(dir->lock, SOCKET_NAME, 0);
        close(dir->listener);
    }
    if (dir->lock >= 0)
        close(dir->lock);
}

int state_dir_connect(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    int fd = open_socket(directory, connect);
    close(directory);
    return fd;
}

bool state_dir_has_daemon(const char *path)
{
    int fd = state_dir_connect(path);
    return fd >= 0 && close(fd) == 0;
}

bool state_dir_read(const char *path, const char *name, struct buf *out)
{
    enum { MAX_FILE_SIZE = 256 << 20 };
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/%s", path, name);
    return file_read(file, MAX_FILE_SIZE, out);
}

bool state_dir_write(const char *path, const char *name, struct slice contents, struct error *error)
{
    return file_replace(path, name, contents) ||
           FAIL(error, "cannot write %s/%s: %s%s", path, name, strerror(errno), file_advice(errno));
}
