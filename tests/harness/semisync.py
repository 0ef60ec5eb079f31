"""Semi-synchronous replication on a source."""


def server_options(flavor):
    """MySQL 5.7's build looks for its plugins where it was compiled."""
    is_lost = flavor.mysql_version == (5, 7)
    return [f"--plugin-dir={flavor.program('mysqld').parents[1]}/lib/plugin"] if is_lost else []


def enable(database, wait_point="AFTER_COMMIT", timeout_ms=30000):
    """Returns the start of the names of its settings."""
    word = "master" if database.flavor.mysql_version < (8, 0) else "source"
    prefix = f"rpl_semi_sync_{word}"
    if not database.flavor.is_mariadb:
        database.unlogged(f"INSTALL PLUGIN {prefix} SONAME 'semisync_{word}.so'")
    database.admin.sql(f"SET GLOBAL {prefix}_wait_point = {wait_point}; SET GLOBAL {prefix}_timeout = {timeout_ms};"
                       f"SET GLOBAL {prefix}_enabled = ON")
    return prefix
