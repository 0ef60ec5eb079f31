/*
 * A load generator for a memcached server: store_load PORT PROTOCOL CONNECTIONS DEPTH OPERATIONS KEYS VALUE_SIZE
 *
 * It stores every key if OPERATIONS is 0. Otherwise each connection in turn sends DEPTH requests for random keys, one
 * in ten a set and the rest gets, and then each reads its replies. Every get must hit, so the replies' size is known.
 */
#include <string.h>
#include <unistd.h>

#include "load.h"

#define KEY "item:#########"

enum { MAX_CONNECTIONS = 1000, MAX_DEPTH = 100, MAX_VALUE = 4096, MAX_REQUEST = MAX_VALUE + 100 };
enum { KEY_SIZE = sizeof KEY - 1, DIGITS = 9, HEADER_SIZE = 24 };

/* A request is made once, and only its key's digits change, so that the generator leaves the cores to the server. */
struct request {
    char bytes[MAX_REQUEST];
    size_t size, key_end, reply_size;
};

struct load {
    struct request get, set;
    unsigned long connections, depth, operations, keys, value_size;
    unsigned long sent;
    uint64_t random;
};

static void add_filler(struct request *request, size_t size)
{
    memset(request->bytes + request->size, 'v', size);
    request->size += size;
}

static void finish_text(struct request *request, bool set, size_t value_size)
{
    request->key_end = (size_t)(strstr(request->bytes, KEY) - request->bytes) + KEY_SIZE;
    if (!set)
        return;
    add_filler(request, value_size);
    request->size += sprintf(request->bytes + request->size, "\r\n");
}

static void make_classic(struct request *request, bool set, size_t value_size)
{
    char *out = request->bytes;
    request->size = set ? sprintf(out, "set " KEY " 0 0 %zu\r\n", value_size) : sprintf(out, "get " KEY "\r\n");
    request->reply_size =
        set ? strlen("STORED\r\n") : snprintf(NULL, 0, "VALUE " KEY " 0 %zu\r\n\r\nEND\r\n", value_size) + value_size;
    finish_text(request, set, value_size);
}

static void make_meta(struct request *request, bool set, size_t value_size)
{
    char *out = request->bytes;
    request->size = set ? sprintf(out, "ms " KEY " %zu\r\n", value_size) : sprintf(out, "mg " KEY " v f\r\n");
    request->reply_size = set ? strlen("HD\r\n") : snprintf(NULL, 0, "VA %zu f0\r\n\r\n", value_size) + value_size;
    finish_text(request, set, value_size);
}

static void make_binary(struct request *request, bool set, size_t value_size)
{
    size_t extras = set ? 8 : 0, body = extras + KEY_SIZE + (set ? value_size : 0);
    unsigned char start[HEADER_SIZE + 8] = {0x80, set, 0, KEY_SIZE, extras, [10] = body >> 8, body & 0xff};
    memcpy(request->bytes, start, HEADER_SIZE + extras);
    memcpy(request->bytes + HEADER_SIZE + extras, KEY, KEY_SIZE);
    request->size = request->key_end = HEADER_SIZE + extras + KEY_SIZE;
    add_filler(request, set ? value_size : 0);
    request->reply_size = HEADER_SIZE + (set ? 0 : 4 + value_size);
}

static char *put_request(char *out, const struct request *request, unsigned long key)
{
    memcpy(out, request->bytes, request->size);
    for (size_t i = 1; i <= DIGITS; i++, key /= 10)
        out[request->key_end - i] = (char)('0' + key % 10);
    return out + request->size;
}

/* Returns the size of the replies. */
static size_t send_batch(struct load *load, int fd)
{
    static char batch[MAX_DEPTH * MAX_REQUEST];
    char *end = batch;
    size_t reply_size = 0;
    for (unsigned long i = 0; i < load->depth; i++, load->sent++) {
        const struct request *request = !load->operations || load->sent % 10 == 0 ? &load->set : &load->get;
        load->random = load->random * 6364136223846793005U + 1442695040888963407U;
        end = put_request(end, request, (load->operations ? load->random >> 33 : load->sent) % load->keys);
        reply_size += request->reply_size;
    }
    require(send(fd, batch, (size_t)(end - batch), 0) == end - batch, "cannot send");
    return reply_size;
}

static void receive_batch(int fd, size_t size)
{
    static char replies[MAX_DEPTH * MAX_REQUEST];
    require(recv(fd, replies, size, MSG_WAITALL) == (ssize_t)size, "a reply is short: did a get miss?");
}

static void read_arguments(char **argv, struct load *load)
{
    unsigned long *numbers[] = {&load->connections, &load->depth, &load->operations, &load->keys, &load->value_size};
    for (size_t i = 0; i < 5; i++)
        *numbers[i] = strtoul(argv[3 + i], NULL, 10);
    require(load->connections && load->connections <= MAX_CONNECTIONS && load->depth && load->depth <= MAX_DEPTH &&
                load->keys && load->value_size <= MAX_VALUE,
            "a number is out of range");
    void (*make)(struct request *, bool, size_t) = strcmp(argv[2], "binary") == 0 ? make_binary
                                                   : strcmp(argv[2], "meta") == 0 ? make_meta
                                                                                  : make_classic;
    make(&load->get, false, load->value_size);
    make(&load->set, true, load->value_size);
    load->random = (uint64_t)getpid(); /* generators that run together must not ask for the same keys in step */
}

/* Prints how many requests it made. */
int main(int argc, char **argv)
{
    static struct load load;
    require(argc == 8, "usage: PORT classic|meta|binary CONNECTIONS DEPTH OPERATIONS KEYS VALUE_SIZE");
    read_arguments(argv, &load);
    int fds[MAX_CONNECTIONS] = {0};
    size_t reply_sizes[MAX_CONNECTIONS] = {0};
    for (unsigned long i = 0; i < load.connections; i++)
        fds[i] = connect_to(strtoul(argv[1], NULL, 10));
    while (load.sent < (load.operations ? load.operations : load.keys)) {
        for (unsigned long i = 0; i < load.connections; i++)
            reply_sizes[i] = send_batch(&load, fds[i]);
        for (unsigned long i = 0; i < load.connections; i++)
            receive_batch(fds[i], reply_sizes[i]);
    }
    printf("%lu\n", load.sent);
    return 0;
}
