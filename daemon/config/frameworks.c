#include "config/frameworks.h"

#include <strings.h>

#include "base/alloc.h"

/*
 * A project keeps the config/cache.php and .env that it was created with. Laravel 11 stopped adding a ':' to the
 * prefix, and its .env sets an empty CACHE_PREFIX. On Redis, the connection's own prefix comes first.
 */
static const struct {
    const char *versions, *memcached, *redis;
} LARAVEL[] = {
    {"from 12.1", "laravel-cache-", "laravel-database-laravel-cache-"},
    {"in 11 and 12.0", "laravel_cache_", "laravel_database_laravel_cache_"},
    {"with 11's empty CACHE_PREFIX", "", "laravel_database_"},
    {"in 9 and 10", "laravel_cache_:", "laravel_database_laravel_cache_:"},
    {"up to 8", "laravel_cache:", "laravel_database_laravel_cache:"},
};

bool framework_is_laravel(const char *name)
{
    return name && strcasecmp(name, "laravel") == 0;
}

const char *framework_prefix(const char *name, bool is_redis)
{
    if (framework_is_laravel(name))
        return is_redis ? LARAVEL->redis : LARAVEL->memcached;
    return name && strcasecmp(name, "django") == 0 ? ":1:" : NULL;
}

void framework_add_advice(struct buf *out, const char *name, bool is_redis)
{
    if (!framework_is_laravel(name)) {
        buf_add_text(out, "In manage.py shell, django.core.cache.cache.make_key('') gives yours.\n"
                          "By default it is \":1:\".\n");
        return;
    }
    buf_printf(out, "In php artisan tinker, %sCache::getPrefix() gives yours.\n",
               is_redis ? "config('database.redis.options.prefix') . " : "");
    buf_add_text(out, "It follows APP_NAME, and by default is\n");
    for (size_t i = 0; i < COUNT(LARAVEL); i++)
        buf_printf(out, "\"%s\" %s%s\n", is_redis ? LARAVEL[i].redis : LARAVEL[i].memcached, LARAVEL[i].versions,
                   i + 1 < COUNT(LARAVEL) ? "," : ".");
    if (is_redis)
        buf_printf(out, "Laravel's cache is in db = %d.\n", LARAVEL_REDIS_DB);
}
