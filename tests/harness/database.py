"""A throwaway MySQL or MariaDB server."""
import os
import pathlib
import shutil
import tempfile

import pymysql
from pymysql.constants import CLIENT

from .ports import HOST, reserve_port
from .process import run, spawn, wait_listening
from .waiting import wait_until

SQL_DIR = pathlib.Path(__file__).resolve().parents[2] / "sql"
SCHEMA = "shop"
SYSTEM_SCHEMAS = ("mysql", "sys", "information_schema", "performance_schema")
USER = "stoker"
PASSWORD = "coal & steam"
GRANTS = ("SELECT", "SHOW VIEW", "REPLICATION SLAVE", "REPLICATION CLIENT")


class Connection(pymysql.Connection):
    def sql(self, statements, arguments=None):
        """Runs statements separated by semicolons, and returns the rows of the last."""
        with self.cursor() as cursor:
            cursor.execute(statements.strip(), arguments)
            while cursor.nextset():
                pass
            return list(cursor.fetchall())

    def value(self, query, arguments=None):
        return self.sql(query, arguments)[0][0]


class Database:
    """Has an empty schema and the daemon's account. `options` are more arguments for mysqld."""

    root_password = ""
    kept_schemas = SYSTEM_SCHEMAS

    def __init__(self, flavor, *options, gtids=None, binlog=True, environment=None):
        self.flavor = flavor
        self.gtids = flavor.gtids if gtids is None else gtids
        self.port = reserve_port()
        self.directory = pathlib.Path(tempfile.mkdtemp(prefix=f"stoker-{flavor.name}-"))
        self.options = [*self._binlog_options(binlog), *options]
        self.environment = {**os.environ, **(environment or {})}
        self.process = None
        self.admin = None

    def __enter__(self):
        self.start_blank()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory)

    def _binlog_options(self, binlog):
        if not binlog:
            return ["--skip-log-bin"]
        options = ["--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--log-slave-updates=ON"]
        if not self.flavor.is_mariadb:
            options += ["--gtid-mode=" + ("ON" if self.gtids else "OFF"), f"--enforce-gtid-consistency={self.gtids:d}"]
        return options

    def start_blank(self):
        shutil.rmtree(self.directory / "data", ignore_errors=True)
        run(["cp", "-r", "--sparse=always", self.flavor.blank_data_dir(), self.directory / "data"])
        self.start()
        self.create_user(USER, GRANTS)
        self.unlogged(f"CREATE DATABASE {SCHEMA} CHARSET utf8mb4")

    def start(self):
        log = self.directory / "log"
        self.process = spawn([
            self.flavor.program("mysqld"), *self.flavor.server_options(self.directory / "data"),
            f"--bind-address={HOST}", f"--port={self.port}", f"--socket={self.directory}/socket",
            f"--tmpdir={self.directory}", f"--server-id={self.port}", "--relay-log=relay", "--secure-file-priv=",
            "--max-allowed-packet=128M", "--max-connect-errors=1000000", *self.options], log, self.environment)
        wait_listening(self.process, log, self.port)
        self.admin = self.connect(schema=None)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self, schema=SCHEMA, **options):
        return Connection(host=HOST, port=self.port, user="root", password=self.root_password, database=schema,
                          charset="utf8mb4", autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS, **options)

    def client_command(self, program, *arguments):
        """A command line for mysql or mysqlbinlog."""
        return [self.flavor.program(program), "--no-defaults", "-h", HOST, "-P", self.port, "-u", "root", *arguments]

    def run_script(self, name):
        """One of sql/, through the server's own client."""
        with open(SQL_DIR / name, "rb") as script:
            run(self.client_command("mysql"), stdin=script)

    def unlogged(self, statements):
        """Changes the database behind the daemon's back."""
        with self.connect(schema=None) as connection:
            connection.sql(f"SET sql_log_bin = 0; {statements}")

    def create_user(self, name, grants):
        self.unlogged(f"DROP USER IF EXISTS {name}; CREATE USER {name} IDENTIFIED BY '{PASSWORD}';"
                      f"GRANT {', '.join(grants)} ON *.* TO {name}")

    def reset(self):
        """Ends what a test left open and drops its schemas, so that the next test can use this server."""
        for (thread,) in self.admin.sql("SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() "
                                        "AND (user = 'root' OR id = IS_USED_LOCK('stoker:shop'))"):
            self.kill_connection(thread)
        for *_, xid in self.admin.sql("XA RECOVER"):
            self.admin.sql("XA ROLLBACK %s", [xid])
        for (name,) in self.admin.sql("SHOW DATABASES"):
            if name not in self.kept_schemas:
                self.admin.sql(f"SET foreign_key_checks = 0; DROP DATABASE `{name.replace('`', '``')}`")
        self.admin.sql(f"CREATE DATABASE {SCHEMA} CHARSET utf8mb4")

    def kill_connection(self, thread):
        try:
            self.admin.sql(f"KILL {thread}")
        except pymysql.MySQLError as error:
            if error.args[0] != pymysql.constants.ER.NO_SUCH_THREAD:
                raise

    def binlog_end(self):
        statement = "SHOW BINARY LOG STATUS" if self.flavor.mysql_version >= (8, 4) else "SHOW MASTER STATUS"
        return self.admin.sql(statement)[0][:2]

    def gtid_position(self):
        return self.admin.value("SELECT @@gtid_binlog_pos" if self.flavor.is_mariadb else "SELECT @@gtid_executed")

    def purge_binlogs(self, keeps_current=False):
        """Leaves only a new, empty file, or the current one. It retries, as a server keeps files in use."""
        def purged():
            self.admin.sql(f"FLUSH ENGINE LOGS; PURGE BINARY LOGS TO '{self.binlog_end()[0]}'")
            return len(self.admin.sql("SHOW BINARY LOGS")) == 1
        if not keeps_current:
            self.admin.sql("FLUSH BINARY LOGS")
        wait_until(purged, "the old binlogs to go")

    def reset_binlogs(self):
        self.admin.sql("RESET BINARY LOGS AND GTIDS" if self.flavor.mysql_version >= (8, 4) else "RESET MASTER")
