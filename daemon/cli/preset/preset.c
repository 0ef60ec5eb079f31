#include "cli/preset/preset.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "config/normalize.h"

enum { MAX_FILE_SIZE = 1 << 20, MAX_NESTING = 16 };

static const struct {
    const char *name, *text;
} BUILT_IN[] = {
#include "preset_files.h"
};

const char *preset_built_in(size_t index)
{
    return index < COUNT(BUILT_IN) ? BUILT_IN[index].name : NULL;
}

bool preset_blame(const struct preset *preset, size_t index, struct error *error)
{
    return WRAP(error, "%s:%zu", preset->name, index + 1);
}

static bool read_text(struct preset *preset, struct error *error)
{
    for (size_t i = 0; i < COUNT(BUILT_IN); i++) {
        if (strcmp(BUILT_IN[i].name, preset->name) == 0) {
            buf_add_text(&preset->storage, BUILT_IN[i].text);
            return true;
        }
    }
    struct buf contents = {0};
    const char *cause = file_read(preset->name, MAX_FILE_SIZE, &contents) ? NULL : strerror(errno);
    normalize_text(&preset->storage, buf_slice(&contents));
    buf_free(&contents);
    if (!cause)
        return true;
    struct buf names = {0};
    for (size_t i = 0; i < COUNT(BUILT_IN); i++)
        buf_printf(&names, "%s, ", BUILT_IN[i].name);
    error_set(error, ERROR_CONFIG, "cannot read the preset %s: %s; --preset takes %sor the path of a file",
              preset->name, cause, buf_text(&names));
    buf_free(&names);
    return false;
}

static void split_lines(struct preset *preset)
{
    char *rest = (char *)buf_text(&preset->storage);
    for (char *text; (text = strsep(&rest, "\n")) && (rest || text[0]);) {
        for (char *end = text + strlen(text); end > text && strchr(" \t", end[-1]);)
            *--end = '\0';
        struct preset_line line = {"", text, 0};
        text += strspn(text, " \t");
        if (*text++ == '%') {
            line.directive = strsep(&text, " \t");
            line.text = text ? text + strspn(text, " \t") : "";
        }
        *APPEND(preset->lines, preset->line_count) = line;
    }
}

static bool check_format(const struct preset *preset, struct error *error)
{
    if (preset->line_count == 0 || strcmp(preset->lines->directive, "format") != 0)
        return MISCONFIGURED(error, "%s is no preset: its first line must be %%format 1", preset->name);
    return strcmp(preset->lines->text, "1") == 0 ||
           MISCONFIGURED(error, "%s has format %s, and this stoker reads format 1: upgrade stoker", preset->name,
                         preset->lines->text);
}

static bool pair_ends(struct preset *preset, struct error *error)
{
    size_t open[MAX_NESTING], depth = 0;
    for (size_t i = 0; i < preset->line_count; i++) {
        struct slice directive = slice_of(preset->lines[i].directive);
        bool is_else = slice_is(directive, "else");
        if (is_else || slice_is(directive, "end")) {
            if (depth == 0 || (is_else && strcmp(preset->lines[open[depth - 1]].directive, "if") != 0))
                return MISCONFIGURED(error, "%s:%zu: this %%%s belongs to no %%if", preset->name, i + 1,
                                     directive.data);
            preset->lines[open[--depth]].end = i;
        }
        if (!is_else && !slice_is(directive, "if") && !slice_is(directive, "block"))
            continue;
        if (depth == MAX_NESTING)
            return MISCONFIGURED(error, "%s:%zu: this is nested more than %d deep", preset->name, i + 1, MAX_NESTING);
        open[depth++] = i;
    }
    return depth == 0 || MISCONFIGURED(error, "%s:%zu: this has no %%end", preset->name, open[depth - 1] + 1);
}

static bool read_header(struct preset *preset, struct error *error)
{
    for (const struct preset_line *line = preset->lines; line < preset->lines + preset->line_count; line++) {
        if (strcmp(line->directive, "application") == 0)
            preset->application = line->text;
        if (strcmp(line->directive, "tables") == 0)
            for (char *rest = (char *)line->text, *name; (name = strtok_r(NULL, " \t", &rest));)
                *APPEND(preset->tables.at, preset->tables.count) = name;
    }
    return (preset->application && preset->tables.count > 0) ||
           MISCONFIGURED(error, "%s must name its application and its tables: add %%application and %%tables",
                         preset->name);
}

bool preset_load(struct preset *preset, const char *name, struct error *error)
{
    *preset = (struct preset){.name = name};
    if (!read_text(preset, error))
        return false;
    if (slice_has(buf_slice(&preset->storage), '\0'))
        return MISCONFIGURED(error, "%s has a NUL byte: save it as plain text, in UTF-8", name);
    split_lines(preset);
    return check_format(preset, error) && pair_ends(preset, error) && read_header(preset, error);
}

void preset_free(struct preset *preset)
{
    free(preset->tables.at);
    free(preset->lines);
    buf_free(&preset->storage);
}
