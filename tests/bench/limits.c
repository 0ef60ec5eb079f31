/*
 * What no binlog reader can beat. Each prints its seconds and its CPU seconds.
 *
 *     receive PORT FILE    takes a server's binlog from FILE to its end, and discards it
 *     send PORT COUNT      pipelines that many ready-made sets of 220 bytes to memcached, and reads the replies
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <mysql.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CHUNK = 256 << 10, VALUE_SIZE = 220, COMMAND_DUMP = 18, HEADER_SIZE = 4 };

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void report(bool prints)
{
    static double wall, cpu;
    if (prints)
        printf("%f %f\n", seconds(CLOCK_MONOTONIC) - wall, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu);
    wall = seconds(CLOCK_MONOTONIC);
    cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
}

/* Steps from packet to packet, up to the one that is no event. */
static bool discard_events(int fd)
{
    static unsigned char input[CHUNK];
    for (size_t size = 0, next = 0;;) {
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        ssize_t got = recv(fd, input + size, sizeof input - size, 0);
        if (got <= 0)
            return false;
        for (size += (size_t)got; next + HEADER_SIZE < size;
             next += HEADER_SIZE + (input[next] | input[next + 1] << 8 | input[next + 2] << 16))
            if (input[next + HEADER_SIZE] != 0)
                return input[next + HEADER_SIZE] == 0xFE;
        size_t used = next < size ? next : size;
        memmove(input, input + used, size - used);
        size -= used;
        next -= used;
    }
}

static bool receive(unsigned port, const char *file)
{
    char dump[600] = {4, 0, 0, 0, 1}; /* from offset 4, without waiting at the end, as server 0 */
    size_t size = 10 + (size_t)snprintf(dump + 10, sizeof dump - 10, "%.500s", file);
    MYSQL *mysql = mysql_init(NULL);
    report(false);
    return mysql_real_connect(mysql, "127.0.0.1", "root", "", NULL, port, NULL, 0) &&
           mysql_query(mysql, "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = "
                              "@@global.binlog_checksum, @mariadb_slave_capability = 4") == 0 &&
           mysql->methods->db_command(mysql, (enum enum_server_command)COMMAND_DUMP, dump, size, 1, NULL) == 0 &&
           discard_events(mysql_get_socket(mysql));
}

static bool pipeline(int fd, const char *sets, size_t size, size_t reply_size)
{
    static char replies[CHUNK];
    while (reply_size > 0) {
        struct pollfd ready = {.fd = fd, .events = size ? POLLIN | POLLOUT : POLLIN};
        poll(&ready, 1, -1);
        ssize_t sent = ready.revents & POLLOUT ? send(fd, sets, size < CHUNK ? size : CHUNK, 0) : 0;
        ssize_t got = ready.revents & ~POLLOUT ? recv(fd, replies, sizeof replies, 0) : 0;
        if (sent < 0 || got < 0 || (ready.revents & ~POLLOUT && got == 0) || memchr(replies, '_', (size_t)got))
            return false;
        sets += sent;
        size -= (size_t)sent;
        reply_size -= (size_t)got;
    }
    return true;
}

static bool send_sets(unsigned port, size_t count)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    char *sets = malloc(count * (VALUE_SIZE + 64)), *end = sets;
    for (size_t i = 0; sets && i < count; i++)
        end += sprintf(end, "set sbtest:%zu 0 0 %d\r\n%0*zu\r\n", i, VALUE_SIZE, VALUE_SIZE, i);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    report(false);
    bool sent = sets && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
                pipeline(fd, sets, (size_t)(end - sets), count * strlen("STORED\r\n"));
    free(sets);
    return sent;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    unsigned port = (unsigned)strtoul(argv[2], NULL, 10);
    bool done = strcmp(argv[1], "send") == 0 ? send_sets(port, strtoul(argv[3], NULL, 10)) : receive(port, argv[3]);
    report(true);
    return !done;
}
