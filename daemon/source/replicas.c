#include "source/replicas.h"

#include <stdlib.h>

static size_t count_rows(struct sql *sql, const char *query)
{
    MYSQL_RES *result = sql_query(sql, query, &(struct error){0});
    size_t count = result ? mysql_num_rows(result) : 0;
    mysql_free_result(result);
    return count;
}

/* MariaDB lists its replicas only for an administrator. */
static size_t count_attached(struct sql *sql)
{
    if (!sql->mariadb)
        return count_rows(sql, sql->version < 80022 ? "SHOW SLAVE HOSTS" : "SHOW REPLICAS");
    MYSQL_RES *result = sql_query(sql, "SHOW GLOBAL STATUS LIKE 'Slaves_connected'", &(struct error){0});
    size_t count = result ? strtoul(sql_named(result, "Slaves_connected"), NULL, 10) : 0;
    mysql_free_result(result);
    return count;
}

/* The stream of a daemon that has stopped lasts until the server next writes to it. */
size_t replicas_count(struct sql *sql)
{
    size_t own = count_rows(sql, "SELECT 1 FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%' "
                                 "AND USER = SUBSTRING_INDEX(USER(), '@', 1)");
    size_t attached = count_attached(sql);
    return attached > own ? attached - own : 0;
}
