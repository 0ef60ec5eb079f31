/* The limit for memc_set(): PORT COUNT SIZE makes that many sets through libmemcached, and prints the seconds taken. */
#include <libmemcached/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    static const char value[4096];
    if (argc != 4 || strtoul(argv[3], NULL, 10) > sizeof value)
        return 2;
    long count = strtol(argv[2], NULL, 10), stored = 0;
    size_t size = strtoul(argv[3], NULL, 10);
    memcached_st *client = memcached_create(NULL);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    memcached_server_add(client, "127.0.0.1", (in_port_t)strtoul(argv[1], NULL, 10));
    double began = seconds();
    for (long i = 0; i < count; i++) {
        char key[32];
        size_t key_size = (size_t)snprintf(key, sizeof key, "bare:%ld", i);
        stored += memcached_set(client, key, key_size, value, size, 0, 0) == MEMCACHED_SUCCESS;
    }
    printf("%f\n", seconds() - began);
    memcached_free(client);
    return stored != count;
}
