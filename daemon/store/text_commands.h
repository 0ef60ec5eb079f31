/* The commands that text.c dispatches to. It has checked the number of arguments. */
#pragma once

#include "store/text.h"

enum { REQUEST_MAX_ARGUMENTS = 6 };

#define REPLY_BAD_FORMAT "CLIENT_ERROR bad command line format"
#define REPLY_BAD_EXPTIME "CLIENT_ERROR invalid exptime argument"

struct request {
    struct text_client *client;
    int variant;       /* which of a function's commands this is: an update_mode, or one of the constants below */
    struct slice line; /* after the command's name, without the line end */
    struct slice arguments[REQUEST_MAX_ARGUMENTS];
    unsigned count; /* of arguments, with any "noreply"; one above the maximum stands for more */
    bool noreply;
    struct slice rest; /* the input after the line; a command takes its data block off it */
};

enum { GET_WITH_CAS = 1, GET_AND_TOUCH = 2 };
enum { NUMBER_DECREASE, NUMBER_INCREASE };

/* Finishes a request with a line, unless the client asked for none: like memcached, that silences errors too. */
static inline enum text_status request_reply(const struct request *request, const char *line)
{
    if (!request->noreply) {
        buf_add_text(&request->client->output, line);
        buf_add_text(&request->client->output, "\r\n");
    }
    return TEXT_READY;
}

/* text_items.c */
enum text_status text_get(struct request *request);
enum text_status text_update(struct request *request);
enum text_status text_number(struct request *request);
enum text_status text_touch(struct request *request);
enum text_status text_delete(struct request *request);

/* text_admin.c */
enum text_status text_flush_all(struct request *request);
enum text_status text_stats(struct request *request);
enum text_status text_lru_crawler(struct request *request);
enum text_status text_version(struct request *request);
enum text_status text_verbosity(struct request *request);
enum text_status text_quit(struct request *request);
