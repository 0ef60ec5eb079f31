"""What goes wrong. Each fault is over when its method returns, though the daemon may still be recovering."""
import time

import pymysql

from .cluster import CUSTOMERS

QUICK = ["kill_daemon", "restart_memcached", "cut_connections", "freeze_connections", "pause_replica", "alter_table",
         "swap_table", "truncate", "cascade", "write_statement", "purge_binlogs", "fail_over"]
HARMLESS = ["migrate", "switch_over", "restart_source"]  # these must cost no resync, and no key of an unchanged row
ALL = QUICK + HARMLESS + ["restart_daemon", "refuse_connections", "leave_half_open", "write_minimal_image",
                          "reload_rules"]

MIGRATED_TABLES = ["users", "teams", "labels", "boards", "cards"]  # no rule on them has columns = "*"
MIGRATIONS = ["ALTER TABLE {table} COMMENT '{name}'", "ALTER TABLE {table} FORCE",
              "ALTER TABLE {table} ALTER id SET DEFAULT 0", "ALTER TABLE {table} ADD {name} INT",
              "CREATE INDEX {name} ON {table} (id)"]
MAX_COLUMNS = 12


class Faults:
    def __init__(self, cluster, workload, rng):
        self.cluster = cluster
        self.workload = workload
        self.rng = rng

    def _last_a_while(self):
        time.sleep(self.rng.uniform(0.1, 1.5))

    def _some_proxy(self):
        return self.rng.choice([self.cluster.cache_proxy, *self.cluster.database_proxies.values()])

    def _sql(self, *statements):
        with self.cluster.primary.connect() as connection:
            for statement in statements:
                while _loses_to_a_writer(connection, statement):
                    pass

    def kill_daemon(self):
        self.cluster.daemon.kill()
        self._last_a_while()
        self.cluster.relaunch_daemon()

    def restart_daemon(self):
        self.cluster.daemon.stop()
        self.cluster.relaunch_daemon()

    def reload_rules(self):
        """One rule gets another fingerprint, though its keys and values stay the same."""
        daemon = self.cluster.daemon
        rules = list(daemon.settings["rules"])
        index = self.rng.randrange(len(rules))
        rules[index] = rules[index] | {"owns": None if rules[index].get("owns") else "TRUE"}
        daemon.reload(rules=rules)

    def restart_memcached(self):
        self.cluster.site.memcached.restart()
        self.cluster.plant_bystanders(self.cluster.pool)

    def cut_connections(self):
        for proxy in self.cluster.cache_proxy, *self.cluster.database_proxies.values():
            proxy.cut_after(self.rng.randrange(2000))

    def freeze_connections(self):
        proxy = self._some_proxy()
        proxy.freeze()
        self._last_a_while()
        self.rng.choice([proxy.thaw, proxy.cut])()

    def refuse_connections(self):
        proxy = self._some_proxy()
        proxy.close()
        self._last_a_while()
        proxy.open()

    def leave_half_open(self):
        self._some_proxy().freeze(new_connections_too=False)

    def pause_replica(self):
        self.cluster.replication.pause()
        self._last_a_while()
        self.cluster.replication.resume()

    def alter_table(self):
        table = self.rng.choice(["users", "orders"])
        if self.cluster.site.sql(f"SHOW COLUMNS FROM {table} LIKE 'extra'"):
            self._sql(f"ALTER TABLE {table} DROP extra, ALGORITHM = COPY")
        else:
            self._sql(f"ALTER TABLE {table} ADD extra INT DEFAULT 7 FIRST, ALGORITHM = COPY")

    def migrate(self):
        """A burst of DDL that changes no cached value. Tables stop growing in the end, for the sake of a long run."""
        for table in self.rng.choices(MIGRATED_TABLES, k=4):
            name = f"added_{self.rng.getrandbits(32)}"
            migration = self.rng.choice(MIGRATIONS)
            if "ADD" not in migration or len(self.cluster.site.sql(f"SHOW COLUMNS FROM {table}")) < MAX_COLUMNS:
                self._sql(migration.format(table=table, name=name))
            if "INDEX" in migration:
                self._sql(f"DROP INDEX {name} ON {table}")

    def swap_table(self):
        self._sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
                  "CREATE TABLE _users_new LIKE users", "INSERT INTO _users_new SELECT * FROM users",
                  "RENAME TABLE users TO _users_old, _users_new TO users", "DROP TABLE _users_old")

    def truncate(self):
        self._sql("TRUNCATE orders")

    def cascade(self):
        customer = self.rng.choice(CUSTOMERS)
        self._sql(f"DELETE FROM customers WHERE id = {customer}", f"INSERT INTO customers VALUES ({customer})")

    def write_statement(self):
        self._sql("SET binlog_format = STATEMENT", "UPDATE users SET version = version + 1")

    def write_minimal_image(self):
        self._sql("SET binlog_row_image = MINIMAL", "UPDATE users SET version = version + 1 WHERE id > 1500",
                  "DELETE FROM users WHERE id BETWEEN 1900 AND 1999")

    def purge_binlogs(self):
        """Takes away what the daemon has yet to read."""
        self.cluster.daemon.kill()
        self._last_a_while()
        self.workload.stop()
        self.cluster.replication.catch_up()
        self.cluster.primary.purge_binlogs()
        self.workload.start()
        self.cluster.relaunch_daemon()

    def switch_over(self):
        with self.workload.writers_stopped():
            self.cluster.switch_over()

    def restart_source(self):
        self.cluster.restart_primary()

    def fail_over(self):
        """The replica lags, so the last commits are lost."""
        self.cluster.promote_replica()
        self._last_a_while()
        self.workload.stop()
        self.cluster.rebuild_replica()
        self.workload.start()


def _loses_to_a_writer(connection, statement):
    """InnoDB fails an online rebuild with a duplicate key that a writer meets meanwhile, even under INSERT IGNORE."""
    try:
        connection.sql(statement)
    except pymysql.DatabaseError as error:
        is_rebuild = error.args[0] == pymysql.constants.ER.DUP_ENTRY and statement.startswith(("ALTER", "OPTIMIZE"))
        if error.args[0] != pymysql.constants.ER.LOCK_DEADLOCK and not is_rebuild:
            raise
        return True
    return False
