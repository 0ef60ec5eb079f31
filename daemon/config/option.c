#include "config/option.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "config/quantity.h"

void reader_blame(struct reader *reader, const config_setting_t *group, const char *name, const char *format, ...)
{
    const config_setting_t *member = name ? config_setting_get_member(group, name) : NULL;
    unsigned line = config_setting_source_line(member ? member : group);
    char text[sizeof reader->error->text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    error_set(reader->error, ERROR_CONFIG, "%s:%u: %s", reader->path, line ? line : 1, text);
}

void *reader_own(struct reader *reader, void *memory)
{
    *APPEND(reader->config->owned, reader->config->owned_count) = memory;
    return memory;
}

size_t groups_count(const config_setting_t *setting)
{
    return !setting ? 0 : config_setting_is_group(setting) ? 1 : (size_t)config_setting_length(setting);
}

const config_setting_t *groups_get(const config_setting_t *setting, size_t index)
{
    return config_setting_is_group(setting) ? setting : config_setting_get_elem(setting, (unsigned)index);
}

/* "$${" stands for a literal "${". */
static bool expand(struct reader *reader, const config_setting_t *setting, const char *text, struct buf *out)
{
    const char *option = config_setting_name(setting);
    bool is_secret = option && strcmp(option, "password") == 0 && strncmp(text, "${", 2) != 0;
    while (*text) {
        const char *end = strncmp(text, "${", 2) == 0 ? strchr(text, '}') : NULL;
        if (strncmp(text, "$${", 3) == 0) {
            buf_add_text(out, "${");
            text += 3;
        } else if (end) {
            char name[256];
            snprintf(name, sizeof name, "%.*s", (int)(end - text - 2), text + 2);
            const char *value = getenv(name);
            if (!value && is_secret) /* which may hold "${" by chance */
                return REJECT(reader, setting, NULL,
                              "password names an environment variable that is not set: export it, or write $${ for ${");
            if (!value)
                return REJECT(reader, setting, NULL, "the environment variable %s is not set: export it", name);
            buf_add_text(out, value);
            text = end + 1;
        } else {
            buf_add_char(out, *text++);
        }
    }
    return true;
}

static bool read_text(struct reader *reader, const config_setting_t *setting, const struct option *option, char **text)
{
    const char *written = config_setting_get_string(setting);
    if (!written)
        return REJECT(reader, setting, NULL, "%s takes text in double quotes", option->name);
    struct buf out = {0};
    bool verbatim = option->type == OPTION_TEMPLATE || option->type == OPTION_TEMPLATES || option->type == OPTION_PAIRS;
    if (verbatim)
        buf_add_text(&out, written);
    bool valid = verbatim || expand(reader, setting, written, &out);
    *text = reader_own(reader, (char *)buf_text(&out));
    return valid;
}

static bool read_texts(struct reader *reader, const config_setting_t *setting, const struct option *option)
{
    struct texts *texts = option->target;
    bool many = config_setting_is_array(setting) || config_setting_is_list(setting);
    texts->count = many ? (size_t)config_setting_length(setting) : 1;
    texts->at = reader_own(reader, xcalloc(texts->count, sizeof *texts->at));
    if (texts->count == 0 && option->required)
        return REJECT(reader, setting, NULL, "%s is empty: list at least one", option->name);
    for (unsigned i = 0; i < texts->count; i++)
        if (!read_text(reader, many ? config_setting_get_elem(setting, i) : setting, option, &texts->at[i]))
            return false;
    return true;
}

static bool read_pairs(struct reader *reader, const config_setting_t *setting, const struct option *option)
{
    struct pairs *pairs = option->target;
    if (!config_setting_is_group(setting))
        return REJECT(reader, setting, NULL, "%s takes { name = \"text\"; }", option->name);
    pairs->count = (size_t)config_setting_length(setting);
    pairs->at = reader_own(reader, xcalloc(pairs->count, sizeof *pairs->at));
    for (unsigned i = 0; i < pairs->count; i++) {
        const config_setting_t *member = config_setting_get_elem(setting, i);
        pairs->at[i].name = reader_own(reader, xstrdup(config_setting_name(member)));
        if (!read_text(reader, member, option, &pairs->at[i].text))
            return false;
    }
    return true;
}

static double parse_quantity(const char *text, enum option_type type)
{
    return quantity_parse(text, type == OPTION_DURATION ? QUANTITY_DURATION
                                : type == OPTION_SIZE   ? QUANTITY_SIZE
                                                        : QUANTITY_NUMBER);
}

static bool read_quantity(struct reader *reader, const config_setting_t *setting, const struct option *option)
{
    char written[32] = "", *text = written;
    if (config_setting_type(setting) == CONFIG_TYPE_FLOAT)
        snprintf(written, sizeof written, "%.15g", config_setting_get_float(setting));
    else if (config_setting_is_number(setting))
        snprintf(written, sizeof written, "%lld", config_setting_get_int64(setting));
    else if (config_setting_get_string(setting) && !read_text(reader, setting, option, &text))
        return false;

    double number = parse_quantity(text, option->type);
    if (isnan(number))
        return REJECT(reader, setting, NULL, "%s takes %s", option->name,
                      option->type == OPTION_DURATION ? "a duration such as \"2s\", in ms, s, m, h or d"
                      : option->type == OPTION_SIZE   ? "a size such as \"256MB\", in KB, MB or GB"
                                                      : "a whole number");
    if (number < parse_quantity(option->lowest, option->type) || number > parse_quantity(option->highest, option->type))
        return REJECT(reader, setting, NULL, "%s must be from %s to %s, not %s", option->name, option->lowest,
                      option->highest, text);
    *(int64_t *)option->target = (int64_t)number;
    return true;
}

static bool read_groups(struct reader *reader, const config_setting_t *setting, const struct option *option)
{
    bool valid = config_setting_is_aggregate(setting);
    for (size_t i = 0; valid && i < groups_count(setting); i++)
        valid = config_setting_is_group(groups_get(setting, i));
    *(const config_setting_t **)option->target = setting;
    return valid ||
           REJECT(reader, setting, NULL, "%s takes { ... }, or a list of them: ( { ... }, { ... } )", option->name);
}

static bool read_option(struct reader *reader, const config_setting_t *setting, const struct option *option)
{
    switch (option->type) {
    case OPTION_TEXT:
    case OPTION_TEMPLATE:
        return read_text(reader, setting, option, option->target);
    case OPTION_TEXTS:
    case OPTION_TEMPLATES:
        return read_texts(reader, setting, option);
    case OPTION_PAIRS:
        return read_pairs(reader, setting, option);
    case OPTION_FLAG:
        *(bool *)option->target = config_setting_get_bool(setting);
        return config_setting_type(setting) == CONFIG_TYPE_BOOL ||
               REJECT(reader, setting, NULL, "%s takes true or false, without quotes", option->name);
    case OPTION_GROUPS:
        return read_groups(reader, setting, option);
    default:
        return read_quantity(reader, setting, option);
    }
}

bool option_choose(struct reader *reader, const config_setting_t *group, const char *name, const char *text,
                   const char *const *choices, unsigned *index)
{
    struct buf all = {0};
    for (*index = 0; choices[*index] && strcasecmp(text, choices[*index]) != 0; ++*index)
        buf_printf(&all, "%s\"%s\"", *index == 0 ? "" : choices[*index + 1] ? ", " : " or ", choices[*index]);
    bool known = choices[*index] || REJECT(reader, group, name, "%s is %s, not \"%s\"", name, buf_text(&all), text);
    buf_free(&all);
    return known;
}

static void use_fallback(struct reader *reader, const struct option *option)
{
    if (option->type == OPTION_TEXT)
        *(char **)option->target = reader_own(reader, xstrdup(option->fallback));
    else
        *(int64_t *)option->target = (int64_t)parse_quantity(option->fallback, option->type);
}

static bool check_known(struct reader *reader, const config_setting_t *setting, const struct option *options)
{
    struct nearest nearest = {.wanted = config_setting_name(setting)};
    struct buf known = {0};
    for (; options->name && strcmp(options->name, nearest.wanted) != 0; options++) {
        nearest_offer(&nearest, options->name);
        buf_printf(&known, "%s%s", known.size ? ", " : "", options->name);
    }
    if (!options->name && nearest.best)
        reader_blame(reader, setting, NULL, "unknown option %s: did you mean %s?", nearest.wanted, nearest.best);
    else if (!options->name)
        reader_blame(reader, setting, NULL, "unknown option %s: the options here are %s", nearest.wanted,
                     buf_text(&known));
    buf_free(&known);
    return options->name != NULL;
}

bool options_read(struct reader *reader, const config_setting_t *group, const struct option *options)
{
    for (int i = 0; i < config_setting_length(group); i++)
        if (!check_known(reader, config_setting_get_elem(group, (unsigned)i), options))
            return false;
    for (; options->name; options++) {
        const config_setting_t *setting = config_setting_get_member(group, options->name);
        if (!setting && options->required)
            return REJECT(reader, group, NULL, "%s is missing: add it here", options->name);
        if (!setting && options->fallback)
            use_fallback(reader, options);
        if (setting && !read_option(reader, setting, options))
            return false;
    }
    return true;
}
