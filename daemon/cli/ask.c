#include "cli/ask.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/wait.h"
#include "cli/progress_bar.h"
#include "state/state_dir.h"

enum { PATIENCE_MS = 10000, POLL_MS = 50, READ_SIZE = 64 << 10 };

static void add_parameter(struct buf *request, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(request, "%c%s=", slice_has(buf_slice(request), '?') ? '&' : '?', name);
    encode_url(request, slice_of(value));
}

/* With HTTP/1.0, the answer ends with the connection. */
static bool exchange(int fd, const struct question *question, struct buf *answer)
{
    struct buf request = {0};
    buf_printf(&request, "GET %s", question->path);
    add_parameter(&request, "rule", question->rule);
    add_parameter(&request, "cache", question->cache);
    add_parameter(&request, "gtid", question->gtid);
    add_parameter(&request, "timeout", question->timeout);
    buf_add_text(&request, " HTTP/1.0\r\n\r\n");
    ssize_t got = send(fd, request.data, request.size, MSG_NOSIGNAL);
    buf_free(&request);
    while (got > 0 && wait_fd(fd, POLLIN, (int)(PATIENCE_MS + question->patience_ms))) {
        got = recv(fd, buf_reserve(answer, READ_SIZE), READ_SIZE, 0);
        answer->size += got > 0 ? (size_t)got : 0;
    }
    return got == 0 && strstr(buf_text(answer), "\r\n\r\n");
}

static enum answer read_answer(const char *answer, struct buf *body, struct error *error)
{
    enum { OK = 200, BAD_REQUEST = 400, UNAVAILABLE = 503 };
    long code = strtol(answer + strcspn(answer, " "), NULL, 10);
    const char *text = strstr(answer, "\r\n\r\n") + 4;
    if (code != OK && code != UNAVAILABLE) {
        error_set(error, code == BAD_REQUEST ? ERROR_CONFIG : ERROR_REFUSED, "%.*s", (int)strcspn(text, "\n"), text);
        return ANSWER_FAILED;
    }
    if (body) {
        body->size = 0;
        buf_add_text(body, text);
    }
    return code == OK ? ANSWER_YES : ANSWER_NO;
}

enum answer ask_daemon_in(const char *state_dir, const struct question *question, struct buf *body, struct error *error)
{
    int fd = state_dir_connect(state_dir);
    if (fd < 0) {
        bool is_denied = errno == EACCES;
        error_set(error, ERROR_REFUSED, "no daemon answers in state_dir \"%s\"%s: %s", state_dir,
                  state_dir[0] == '/' ? "" : ", which is relative to the current directory",
                  is_denied ? "run this as its user" : "start it, or run this on its host");
        return is_denied ? ANSWER_FAILED : ANSWER_NO_DAEMON;
    }
    struct buf text = {0};
    enum answer answer = exchange(fd, question, &text) ? read_answer(buf_text(&text), body, error) : ANSWER_NO_DAEMON;
    if (answer == ANSWER_NO_DAEMON)
        error_set(error, ERROR_REFUSED, "the daemon in %s has stopped, or does not answer", state_dir);
    buf_free(&text);
    close(fd);
    return answer;
}

bool ask_has_source(const struct config *config, struct error *error)
{
    return config->source.hosts.count > 0 ||
           MISCONFIGURED(error, "with no source, the daemon has no state to ask about: use its admin address");
}

enum answer ask_daemon(const struct config *config, const struct question *question, struct buf *body,
                       struct error *error)
{
    return ask_has_source(config, error) ? ask_daemon_in(config->state_dir, question, body, error) : ANSWER_FAILED;
}

bool ask_finds_daemon(const struct config *config)
{
    return config && config->state_dir && state_dir_has_daemon(config->state_dir);
}

/* Takes the page of /progress, and returns its lines that say why the daemon is not ready. */
static const char *show_progress(struct progress_bar *bar, struct buf *page)
{
    char *rest;
    uint64_t done = strtoull(buf_text(page), &rest, 10), total = strtoull(rest, &rest, 10);
    rest += strspn(rest, "\n");
    progress_bar_show(bar, done, total, rest);
    return rest;
}

bool ask_until_ready(const char *state_dir, int64_t timeout_ms, bool may_start, struct error *error)
{
    struct progress_bar bar = {0};
    struct buf page = {0};
    enum answer answer;
    for (int64_t began_ms = clock_ms();; wait_ms(POLL_MS)) {
        answer = ask_daemon_in(state_dir, &(struct question){.path = "/progress"}, &page, error);
        if (answer == ANSWER_NO) {
            const char *reasons = show_progress(&bar, &page);
            error_set(error, ERROR_REFUSED, "the daemon is not ready yet:\n%.*s", (int)strlen(reasons) - 1, reasons);
        }
        if (!(answer == ANSWER_NO || (answer == ANSWER_NO_DAEMON && may_start)) || clock_ms() - began_ms >= timeout_ms)
            break;
    }
    progress_bar_end(&bar);
    buf_free(&page);
    return answer == ANSWER_YES;
}
