#include "settings.h"

#include <errno.h>
#include <stdlib.h>

#include "failures.h"
#include "text.h"

/* The first value given stays. */
static bool offer(char **setting, struct text value)
{
    if (*setting || !value.data)
        return true;
    if (value.size >= 2 && (value.data[0] == '"' || value.data[0] == '\'') &&
        value.data[value.size - 1] == value.data[0])
        value = (struct text){value.data + 1, value.size - 2};
    return (*setting = strndup(value.data, value.size)) || failure("out of memory");
}

static bool read_line(struct settings *settings, struct text line)
{
    if (line.size >= 3 && memcmp(line.data, "\xEF\xBB\xBF", 3) == 0)
        line = (struct text){line.data + 3, line.size - 3};
    struct text value = text_cut(&line, '#'), name = text_cut(&value, '=');
    if (value.data && text_is_nocase(name, "STOKER_UDF_SERVERS"))
        return offer(&settings->servers, text_trim(value));
    if (value.data && text_is_nocase(name, "STOKER_UDF_BEHAVIORS"))
        return offer(&settings->behaviors, text_trim(value));
    return name.size == 0 && !value.data;
}

/* A carriage return ends a line too, or a comment would swallow the settings that follow it. */
static bool read_lines(struct settings *settings, struct text text)
{
    while (text.data)
        if (!read_line(settings, text_cut(&text, '\r')))
            return false;
    return true;
}

static bool read_file(struct settings *settings, const char *path, bool optional)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return (optional && errno == ENOENT) || failure("cannot read %s: %s", path, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    bool valid = true;
    ssize_t size;
    for (unsigned number = 1; valid && (size = getline(&line, &capacity, file)) >= 0; number++)
        valid = read_lines(settings, (struct text){line, (size_t)size}) ||
                failure("%s:%u: write STOKER_UDF_SERVERS=... or STOKER_UDF_BEHAVIORS=...", path, number);
    valid = valid && (!ferror(file) || failure("cannot read %s: %s", path, strerror(errno)));
    free(line);
    fclose(file);
    return valid;
}

bool settings_load(struct settings *settings)
{
    const char *path = getenv("STOKER_UDF_CONFIG");
    *settings = (struct settings){0};
    return offer(&settings->servers, text_of(getenv("STOKER_UDF_SERVERS"))) &&
           offer(&settings->behaviors, text_of(getenv("STOKER_UDF_BEHAVIORS"))) &&
           read_file(settings, path ? path : SETTINGS_FILE, !path) &&
           offer(&settings->servers, text_of("127.0.0.1:11211"));
}

void settings_free(struct settings *settings)
{
    free(settings->servers);
    free(settings->behaviors);
}
