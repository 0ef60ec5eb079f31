/* What the kernel's buffers for a socket hold and can take. Where the kernel will not say, the answer is 0. */
#pragma once

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static inline size_t socket_unread(int fd)
{
    int count = 0;
    return ioctl(fd, SIOCINQ, &count) == 0 ? (size_t)count : 0;
}

/* An estimate on the low side: up to half of SO_SNDBUF goes to the kernel's own records. */
static inline size_t socket_send_room(int fd)
{
    int size = 0, queued = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof size}) != 0 ||
        ioctl(fd, SIOCOUTQ, &queued) != 0)
        return 0;
    return size / 2 > queued ? (size_t)(size / 2 - queued) : 0;
}

/* Makes the socket count as readable only with this many bytes, or at its end, or when it can take no more. */
static inline void socket_wake_at(int fd, size_t size)
{
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)size}, sizeof(int));
}

/*
 * Lets `size` bytes gather unread, as far as tcp_rmem allows. A high mark enlarges the buffer for good, which needs
 * slack not to count as full. Only a read, though, tells a blocked sender that there is room.
 */
static inline void socket_gather(int fd, size_t size)
{
    socket_wake_at(fd, 2 * size);
    socket_wake_at(fd, size);
    recv(fd, &(char){0}, 1, MSG_PEEK);
}
