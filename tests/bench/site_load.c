/*
 * One web worker of a site: site_load sql|aside|through DATABASE_PORT CACHE_PORT TTL SELECT
 *
 * Each line of its input has a time on the monotonic clock, at which to fetch a page, and the page's number. For each
 * it prints when it began, how long it took, whether the cache had the page, and the highest stamp on the page.
 */
#include <mysql.h>
#include <string.h>
#include <time.h>

#include "load.h"

enum { MAX_PAGE = 16384, MAX_COLUMNS = 8, MAX_CELL = 512 };

struct worker {
    MYSQL_STMT *select;
    MYSQL_FIELD *columns;
    unsigned column_count;
    char cells[MAX_COLUMNS][MAX_CELL];
    int cache, ttl, number;
    char page[MAX_PAGE];
};

static void sleep_until(double due)
{
    struct timespec time = {(time_t)due, (long)((due - (double)(time_t)due) * 1e9)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void prepare(struct worker *worker, unsigned port, const char *select)
{
    MYSQL *database = mysql_init(NULL);
    require(mysql_real_connect(database, "127.0.0.1", "root", "", "shop", port, NULL, 0), "cannot log in");
    worker->select = mysql_stmt_init(database);
    require(mysql_stmt_prepare(worker->select, select, strlen(select)) == 0, "cannot prepare the SELECT");
    worker->columns = mysql_fetch_fields(mysql_stmt_result_metadata(worker->select));
    worker->column_count = mysql_stmt_field_count(worker->select);
    require(worker->column_count <= MAX_COLUMNS, "too many columns");
    MYSQL_BIND parameter = {.buffer_type = MYSQL_TYPE_LONG, .buffer = &worker->number}, cells[MAX_COLUMNS];
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        cells[i] =
            (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING, .buffer = worker->cells[i], .buffer_length = MAX_CELL};
    mysql_stmt_bind_param(worker->select, &parameter);
    mysql_stmt_bind_result(worker->select, cells);
}

/* The page is about the size of the JSON that stoker makes of the same rows. */
static void select_page(struct worker *worker)
{
    char *end = worker->page;
    require(mysql_stmt_execute(worker->select) == 0, "the SELECT failed");
    while (mysql_stmt_fetch(worker->select) == 0) {
        require(end - worker->page < MAX_PAGE - 2 * MAX_COLUMNS * MAX_CELL, "the page is too long");
        for (unsigned i = 0; i < worker->column_count; i++)
            end = stpcpy(stpcpy(stpcpy(stpcpy(end, ",\""), worker->columns[i].name), "\":"), worker->cells[i]);
    }
    *end = '\0';
}

/* Returns the size of the reply, which replaces the page. */
static size_t ask_cache(struct worker *worker, const char *request, const char *ending)
{
    size_t size = 0;
    require(send(worker->cache, request, strlen(request), 0) == (ssize_t)strlen(request), "cannot send");
    while (size < strlen(ending) || strcmp(worker->page + size - strlen(ending), ending) != 0) {
        ssize_t got = recv(worker->cache, worker->page + size, MAX_PAGE - 1 - size, 0);
        require(got > 0, "the cache does not answer");
        size += (size_t)got;
        worker->page[size] = '\0';
    }
    return size;
}

static bool get_page(struct worker *worker)
{
    char request[32];
    sprintf(request, "get page:%d\r\n", worker->number);
    return ask_cache(worker, request, "END\r\n") > strlen("END\r\n");
}

/* A TTL below 0 spreads the pages' TTLs evenly up to its size, as they are in a cache that has long been in use. */
static void set_page(struct worker *worker)
{
    char request[MAX_PAGE + 64];
    int ttl = worker->ttl < 0 ? 1 + worker->number * 37 % -worker->ttl : worker->ttl;
    int size = sprintf(request, "set page:%d 0 %d %zu noreply\r\n%s\r\n", worker->number, ttl, strlen(worker->page),
                       worker->page);
    require(send(worker->cache, request, size, 0) == size, "cannot send");
}

/* Returns whether the cache gave the page. */
static bool fetch_page(struct worker *worker, const char *way)
{
    if (strcmp(way, "sql") != 0 && get_page(worker))
        return true;
    select_page(worker);
    if (strcmp(way, "aside") == 0)
        set_page(worker);
    return false;
}

static long highest_stamp(const char *page)
{
    static const char name[] = "\"stamp\":";
    long highest = -1;
    while ((page = strstr(page, name))) {
        long stamp = strtol(page += strlen(name), NULL, 10);
        highest = stamp > highest ? stamp : highest;
    }
    return highest;
}

int main(int argc, char **argv)
{
    static struct worker worker;
    require(argc == 6, "usage: sql|aside|through DATABASE_PORT CACHE_PORT TTL SELECT");
    prepare(&worker, strtoul(argv[2], NULL, 10), argv[5]);
    if (strcmp(argv[1], "sql") != 0)
        worker.cache = connect_to(strtoul(argv[3], NULL, 10));
    worker.ttl = (int)strtol(argv[4], NULL, 10);
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        sleep_until(strtod(line, &rest));
        worker.number = (int)strtol(rest, NULL, 10);
        double began = now();
        bool hit = fetch_page(&worker, argv[1]);
        double seconds = now() - began;
        printf("%.9f %.9f %d %ld\n", began, seconds, hit, highest_stamp(worker.page));
    }
    return 0;
}
