#include "cli/database.h"

struct sql *database_connect(const struct config *config, struct server *server, struct error *error)
{
    struct sql *quick = server_choose(config, "", server, error);
    if (!quick)
        return NULL;
    sql_close(quick);
    return server_connect(server, SQL_READ_TIMEOUT_S, error);
}

struct sql *database_open(const struct invocation *invocation, struct server *server, struct catalog *catalog,
                          struct error *error)
{
    struct sql *sql = database_connect(invocation->config, server, error);
    if (!sql)
        return NULL;
    catalog_init(catalog, invocation->rules, server);
    if (catalog_refresh(catalog, sql, server, error))
        return sql;
    sql_close(sql);
    return NULL;
}
