#include "config/secret.h"

#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "config/normalize.h"
#include "config/sections.h"

enum { LONGEST_FILE = 4096 };

/* Why the text cannot be a secret, or NULL. */
static const char *find_fault(struct slice text)
{
    if (text.size == 0)
        return "is empty: put the secret in it";
    if (slice_has(text, '\0'))
        return "is not UTF-8 text: save it as UTF-8";
    if (slice_has(text, '\n'))
        return "has several lines: leave only the secret in it";
    return NULL;
}

/* Drops the line ends that an editor or `echo` adds. Spaces stay, as they may be part of the secret. */
static bool read_file(const char *option, const char *path, struct buf *text, struct error *error)
{
    struct buf contents = {0};
    int failure = file_read(path, LONGEST_FILE, &contents) ? 0 : errno;
    normalize_text(text, buf_slice(&contents));
    buf_free(&contents);
    if (failure == EFBIG)
        return FAIL(error, "%s %s has over %d bytes: leave only the secret in it", option, path, LONGEST_FILE);
    if (failure) /* the path is not quoted, as it may be the secret itself, put in the wrong option */
        return FAIL(error, "cannot read %s: %s; give the path of a file that this user can read", option,
                    strerror(failure));
    while (text->size > 0 && text->data[text->size - 1] == '\n')
        text->size--;
    const char *fault = find_fault(buf_slice(text));
    return !fault || FAIL(error, "%s %s %s", option, path, fault);
}

bool check_secret(struct parser *parser, const config_setting_t *group, const char *name, struct secret *secret)
{
    char option[64];
    snprintf(option, sizeof option, "%s_file", name);
    bool has_text = config_setting_get_member(group, name), has_file = config_setting_get_member(group, option);
    if (has_text && has_file)
        return REJECT(parser, group, option, "there are both %s and %s: remove one", name, option);
    if (has_text)
        secret->file = NULL;
    if (!has_file)
        return true;
    secret->text = NULL;
    struct buf text = {0};
    struct error error;
    bool usable = read_file(option, secret->file, &text, &error);
    buf_free(&text);
    return usable || REJECT(parser, group, option, "%s", error.text);
}

bool secret_read(const struct secret *secret, struct buf *out, struct error *error)
{
    if (secret->file)
        return read_file("password_file", secret->file, out, error);
    buf_add_text(out, secret->text ? secret->text : "");
    return true;
}
