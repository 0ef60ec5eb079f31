#include "config/option.h"

#include <math.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "config/difference.h"
#include "config/normalize.h"
#include "config/quantity.h"

void parser_blame(struct parser *parser, const config_setting_t *group, const char *name, const char *format, ...)
{
    const config_setting_t *member = name ? config_setting_get_member(group, name) : NULL;
    unsigned line = config_setting_source_line(member ? member : group);
    char text[sizeof(struct error){0}.text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    problems_add(parser->problems, ERROR_CONFIG, line ? line : 1, "%s", text);
}

void *parser_own(struct parser *parser, void *memory)
{
    *APPEND(parser->config->owned, parser->config->owned_count) = memory;
    return memory;
}

static char *own_name(struct parser *parser, const config_setting_t *setting)
{
    return parser_own(parser, config_written_name(config_setting_name(setting)));
}

struct origin parser_origin(struct parser *parser, const config_setting_t *group)
{
    struct origin origin = {config_setting_source_line(group), .option_count = (size_t)config_setting_length(group)};
    origin.options = parser_own(parser, xcalloc(origin.option_count, sizeof *origin.options));
    for (unsigned i = 0; i < origin.option_count; i++) {
        const config_setting_t *member = config_setting_get_elem(group, i);
        const char *name =
            config_setting_get_hook(member) ? config_setting_get_hook(member) : config_setting_name(member);
        origin.options[i] = (struct option_line){parser_own(parser, xstrdup(name)), config_setting_source_line(member)};
    }
    return origin;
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
static bool expand(struct parser *parser, const config_setting_t *setting, const char *text, struct buf *out)
{
    const char *option = config_setting_name(setting);
    bool is_secret = option && slice_ends(slice_of(option), slice_of("password")) && strncmp(text, "${", 2) != 0;
    while (*text) {
        const char *end = strncmp(text, "${", 2) == 0 ? strchr(text, '}') : NULL;
        if (strncmp(text, "$${", 3) == 0) {
            buf_add_text(out, "${");
            text += 3;
        } else if (end) {
            char name[256];
            snprintf(name, sizeof name, "%.*s", (int)(end - text - 2), text + 2);
            const char *value = getenv(name);
            if (!value && is_secret) /* a password may hold "${" by chance, so the name is not shown */
                return REJECT(parser, setting, NULL,
                              "%s names an environment variable that is not set: export it, or write $${ for ${",
                              option);
            if (!value)
                return REJECT(parser, setting, NULL, "the environment variable %s is not set: export it", name);
            buf_add_text(out, value);
            text = end + 1;
        } else {
            buf_add_char(out, *text++);
        }
    }
    return true;
}

static bool read_text(struct parser *parser, const config_setting_t *setting, const struct option *option, char **text)
{
    const char *written = config_setting_get_string(setting);
    *text = NULL;
    if (!written)
        return REJECT(parser, setting, NULL, "%s takes text in double quotes", option->name);
    struct buf out = {0};
    bool verbatim = option->type == OPTION_TEMPLATE || option->type == OPTION_TEMPLATES || option->type == OPTION_PAIRS;
    if (verbatim)
        buf_add_text(&out, written);
    bool valid = verbatim || expand(parser, setting, written, &out);
    char *owned = parser_own(parser, (char *)buf_text(&out));
    *text = valid ? owned : NULL;
    return valid;
}

static bool read_texts(struct parser *parser, const config_setting_t *setting, const struct option *option)
{
    struct texts *texts = option->target;
    bool many = config_setting_is_array(setting) || config_setting_is_list(setting);
    texts->count = many ? (size_t)config_setting_length(setting) : 1;
    texts->at = parser_own(parser, xcalloc(texts->count, sizeof *texts->at));
    if (texts->count == 0 && option->required)
        return REJECT(parser, setting, NULL, "%s is empty: list at least one", option->name);
    bool valid = true;
    for (unsigned i = 0; i < texts->count; i++)
        valid = read_text(parser, many ? config_setting_get_elem(setting, i) : setting, option, &texts->at[i]) && valid;
    return valid;
}

static bool read_pairs(struct parser *parser, const config_setting_t *setting, const struct option *option)
{
    struct pairs *pairs = option->target;
    if (!config_setting_is_group(setting))
        return REJECT(parser, setting, NULL, "%s takes { name = \"text\"; }", option->name);
    pairs->count = (size_t)config_setting_length(setting);
    pairs->at = parser_own(parser, xcalloc(pairs->count, sizeof *pairs->at));
    for (unsigned i = 0; i < pairs->count; i++) {
        const config_setting_t *member = config_setting_get_elem(setting, i);
        pairs->at[i].name = own_name(parser, member);
        if (!read_text(parser, member, option, &pairs->at[i].text))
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

static bool read_quantity(struct parser *parser, const config_setting_t *setting, const struct option *option)
{
    char written[32] = "", *text = written;
    if (config_setting_type(setting) == CONFIG_TYPE_FLOAT)
        snprintf(written, sizeof written, "%.15g", config_setting_get_float(setting));
    else if (config_setting_is_number(setting))
        snprintf(written, sizeof written, "%lld", config_setting_get_int64(setting));
    else if (config_setting_get_string(setting) && !read_text(parser, setting, option, &text))
        return false;

    double number = parse_quantity(text, option->type);
    if (isnan(number))
        return REJECT(parser, setting, NULL, "%s takes %s", option->name,
                      option->type == OPTION_DURATION ? "a duration such as \"2s\", in ms, s, m, h or d"
                      : option->type == OPTION_SIZE   ? "a size such as \"256MB\", in KB, MB or GB"
                                                      : "a whole number");
    if (number < parse_quantity(option->lowest, option->type) || number > parse_quantity(option->highest, option->type))
        return REJECT(parser, setting, NULL, "%s must be from %s to %s, not %s", option->name, option->lowest,
                      option->highest, text);
    *(int64_t *)option->target = (int64_t)number;
    return true;
}

static bool read_groups(struct parser *parser, const config_setting_t *setting, const struct option *option)
{
    bool valid = config_setting_is_aggregate(setting);
    for (size_t i = 0; valid && i < groups_count(setting); i++)
        valid = config_setting_is_group(groups_get(setting, i));
    *(const config_setting_t **)option->target = valid ? setting : NULL;
    return valid ||
           REJECT(parser, setting, NULL, "%s takes { ... }, or a list of them: ( { ... }, { ... } )", option->name);
}

static bool read_option(struct parser *parser, const config_setting_t *setting, const struct option *option)
{
    switch (option->type) {
    case OPTION_TEXT:
    case OPTION_TEMPLATE:
        return read_text(parser, setting, option, option->target);
    case OPTION_TEXTS:
    case OPTION_TEMPLATES:
        return read_texts(parser, setting, option);
    case OPTION_PAIRS:
        return read_pairs(parser, setting, option);
    case OPTION_FLAG:
        *(bool *)option->target = config_setting_get_bool(setting);
        return config_setting_type(setting) == CONFIG_TYPE_BOOL ||
               REJECT(parser, setting, NULL, "%s takes true or false, without quotes", option->name);
    case OPTION_GROUPS:
        return read_groups(parser, setting, option);
    default:
        return read_quantity(parser, setting, option);
    }
}

bool option_choose(struct parser *parser, const config_setting_t *group, const char *name, const char *text,
                   const char *const *choices, unsigned *index)
{
    struct buf all = {0};
    for (*index = 0; choices[*index] && strcasecmp(text, choices[*index]) != 0; ++*index)
        buf_printf(&all, "%s\"%s\"", *index == 0 ? "" : choices[*index + 1] ? ", " : " or ", choices[*index]);
    bool known = choices[*index] || REJECT(parser, group, name, "%s is %s, not \"%s\"", name, buf_text(&all), text);
    buf_free(&all);
    return known;
}

static void use_fallback(struct parser *parser, const struct option *option)
{
    if (option->type == OPTION_TEXT)
        *(char **)option->target = parser_own(parser, xstrdup(option->fallback));
    else
        *(int64_t *)option->target = (int64_t)parse_quantity(option->fallback, option->type);
}

static const struct option *find_option(const struct option *options, const char *name)
{
    while (options->name && strcmp(options->name, name) != 0)
        options++;
    return options->name ? options : NULL;
}

/* Returns the option that was meant, or NULL. */
static const struct option *blame_unknown(struct parser *parser, const config_setting_t *setting,
                                          const struct option *options)
{
    struct nearest nearest = {.wanted = own_name(parser, setting)};
    struct buf known = {0};
    for (const struct option *option = options; option->name; option++) {
        nearest_offer(&nearest, option->name);
        buf_printf(&known, "%s%s", known.size ? ", " : "", option->name);
    }
    if (nearest.best)
        parser_blame(parser, setting, NULL, "unknown option %s: did you mean %s?", nearest.wanted, nearest.best);
    else
        parser_blame(parser, setting, NULL, "unknown option %s: the options here are %s", nearest.wanted,
                     buf_text(&known));
    buf_free(&known);
    return nearest.best ? find_option(options, nearest.best) : NULL;
}

/*
 * Finds the setting for each option, and stores the option's name in the setting's hook, which corrects a misspelling.
 * Returns false if a setting is left over.
 */
static bool assign(struct parser *parser, const config_setting_t *group, const struct option *options,
                   const config_setting_t **settings)
{
    bool all = true;
    for (int i = 0; i < config_setting_length(group); i++) {
        config_setting_t *setting = config_setting_get_elem(group, (unsigned)i);
        const struct option *option = find_option(options, config_setting_name(setting));
        if (!option && (option = blame_unknown(parser, setting, options)) &&
            config_setting_get_member(group, option->name))
            option = NULL;
        if (option) {
            settings[option - options] = setting;
            config_setting_set_hook(setting, (void *)option->name);
        }
        all = all && option;
    }
    return all;
}

/* Replaces a bad flag or number by a harmless one, so that the rest of the group can be checked. */
static bool use_stand_in(const config_setting_t *setting, const struct option *option)
{
    const char *text = config_setting_get_string(setting);
    if (option->type == OPTION_FLAG)
        *(bool *)option->target = text ? strcasecmp(text, "true") == 0 : config_setting_get_int(setting) != 0;
    else if (option->highest && !option->fallback)
        *(int64_t *)option->target = (int64_t)parse_quantity(option->highest, option->type);
    return option->type == OPTION_FLAG || option->highest;
}

static bool read_group(struct parser *parser, const config_setting_t *group, const struct option *options,
                       bool salvages)
{
    size_t count = 0;
    while (options[count].name)
        count++;
    const config_setting_t **settings = xcalloc(count, sizeof *settings);
    bool usable = assign(parser, group, options, settings) || salvages;
    for (size_t i = 0; i < count; i++) {
        const struct option *option = &options[i];
        if (option->fallback)
            use_fallback(parser, option);
        if (!settings[i] && option->required)
            usable = REJECT(parser, group, NULL, "%s is missing: add it here", option->name);
        if (settings[i] && !read_option(parser, settings[i], option))
            usable = salvages && use_stand_in(settings[i], option) && usable;
        else
            difference_record(parser->config, group, option, settings[i] || option->fallback);
    }
    free(settings);
    return usable;
}

bool options_read(struct parser *parser, const config_setting_t *group, const struct option *options)
{
    return read_group(parser, group, options, false);
}

bool options_salvage(struct parser *parser, const config_setting_t *group, const struct option *options)
{
    return read_group(parser, group, options, true);
}
