/*
 * What the database alone takes: PORT SELECT FIRST END runs a prepared statement on one connection, with each number
 * from FIRST to before END for all of its parameters. It prints the seconds taken and the rows returned.
 */
#include <mysql.h>
#include <string.h>

#include "load.h"

enum { MAX_PARAMETERS = 4 };

int main(int argc, char **argv)
{
    require(argc == 5, "usage: selects PORT SELECT FIRST END");
    MYSQL *database = mysql_init(NULL);
    require(mysql_real_connect(database, "127.0.0.1", "root", "", "shop", strtoul(argv[1], NULL, 10), NULL, 0),
            "cannot log in");
    MYSQL_STMT *select = mysql_stmt_init(database);
    require(mysql_stmt_prepare(select, argv[2], strlen(argv[2])) == 0, "cannot prepare the SELECT");
    require(mysql_stmt_param_count(select) <= MAX_PARAMETERS, "too many parameters");
    long long number = strtoll(argv[3], NULL, 10), end = strtoll(argv[4], NULL, 10), rows = 0;
    MYSQL_BIND parameters[MAX_PARAMETERS];
    for (size_t i = 0; i < MAX_PARAMETERS; i++)
        parameters[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &number};
    mysql_stmt_bind_param(select, parameters);
    double began = now();
    for (; number < end; number++) {
        require(mysql_stmt_execute(select) == 0, "the SELECT failed");
        while (mysql_stmt_fetch(select) == 0)
            rows++;
    }
    printf("%f %lld\n", now() - began, rows);
    mysql_stmt_close(select);
    mysql_close(database);
    return 0;
}
