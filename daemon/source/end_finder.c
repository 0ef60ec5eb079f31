#include "source/end_finder.h"

#include "base/alloc.h"
#include "base/thread.h"

enum { RETRY_MS = 100 };

struct end_finder {
    struct thread thread;
    struct sql *sql;
    struct server connected;

    /* Under the thread's lock */
    struct server server;
    uint64_t asked, answered;
    struct position end;
    char identity[SERVER_IDENTITY_SIZE];
};

static bool find(struct end_finder *finder, const struct server *server, struct position *end)
{
    struct error error;
    if (finder->sql && strcmp(server->identity, finder->connected.identity) == 0 &&
        server_end(finder->sql, server, end, &error))
        return true;
    sql_close(finder->sql);
    finder->connected = *server;
    finder->sql = server_connect(server, SQL_QUICK_TIMEOUT_S, &error);
    return finder->sql && server_end(finder->sql, server, end, &error);
}

static void run(void *context)
{
    struct end_finder *finder = context;
    struct position end = {0};
    for (int pause_ms = -1; thread_idle(&finder->thread, pause_ms);) {
        pthread_mutex_lock(&finder->thread.lock);
        struct server server = finder->server;
        uint64_t ticket = finder->asked;
        pthread_mutex_unlock(&finder->thread.lock);
        pause_ms = ticket == finder->answered || find(finder, &server, &end) ? -1 : RETRY_MS;
        pthread_mutex_lock(&finder->thread.lock);
        if (pause_ms < 0 && ticket > finder->answered) {
            finder->answered = ticket;
            position_copy(&finder->end, &end);
            memcpy(finder->identity, server.identity, sizeof finder->identity);
        }
        pthread_mutex_unlock(&finder->thread.lock);
    }
    position_free(&end);
    sql_close(finder->sql);
}

struct end_finder *end_finder_start(void)
{
    struct end_finder *finder = xcalloc(1, sizeof *finder);
    thread_start(&finder->thread, "end finder", run, finder);
    return finder;
}

void end_finder_stop(struct end_finder *finder)
{
    if (!finder)
        return;
    thread_stop(&finder->thread);
    position_free(&finder->end);
    free(finder);
}

uint64_t end_finder_ask(struct end_finder *finder, const struct server *server)
{
    pthread_mutex_lock(&finder->thread.lock);
    finder->server = *server;
    uint64_t ticket = ++finder->asked;
    pthread_mutex_unlock(&finder->thread.lock);
    thread_wake(&finder->thread);
    return ticket;
}

bool end_finder_answer(struct end_finder *finder, uint64_t ticket, struct position *end,
                       char identity[SERVER_IDENTITY_SIZE])
{
    pthread_mutex_lock(&finder->thread.lock);
    bool answered = finder->answered >= ticket;
    if (answered) {
        position_copy(end, &finder->end);
        memcpy(identity, finder->identity, sizeof finder->identity);
    }
    pthread_mutex_unlock(&finder->thread.lock);
    return answered;
}
