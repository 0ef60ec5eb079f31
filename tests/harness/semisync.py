"""Semi-synchronous replication on a source."""


def enable(database, wait_point="AFTER_COMMIT", timeout_ms=30000):
    """Returns the start of the names of its settings."""
    word = "master" if database.flavor.is_mariadb else "source"
    prefix = f"rpl_semi_sync_{word}"
    if not database.flavor.is_mariadb:
        database.unlogged(f"INSTALL PLUGIN {prefix} SONAME 'semisync_{word}.so'")
    database.admin.sql(f"SET GLOBAL {prefix}_wait_point = {wait_point}; SET GLOBAL {prefix}_timeout = {timeout_ms};"
                       f"SET GLOBAL {prefix}_enabled = ON")
    return prefix
