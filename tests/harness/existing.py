"""Servers that run already, named by address in the environment.

Scenarios drop schemas, change global settings and flush the cache. So a server is taken only if its owner has put MARK
on it, and a database only if it also holds nothing. A refusal changes nothing.

Each server is reached through a relay on loopback, so that scenarios need only a port wherever it runs.
"""
import contextlib
import dataclasses
import os
import shutil
import tempfile
import unittest

import pymysql

from .cache_client import CacheClient
from .database import GRANTS, SCHEMA, SYSTEM_SCHEMAS, USER, Database
from .flavors import FLAVORS
from .ports import HOST
from .proxy import Proxy

MARK = "stoker_tests_may_erase_this_server"
DATABASE = "STOKER_TEST_DATABASE"
ROOT_PASSWORD = "STOKER_TEST_ROOT_PASSWORD"
MEMCACHED = "STOKER_TEST_MEMCACHED"


class Refusal(Exception):
    """The scenarios will not run on this server."""


def skip(need):
    raise unittest.SkipTest(f"needs {need}, but runs on existing servers")


def relay(variable):
    """To the HOST:PORT in an environment variable."""
    host, _, port = os.environ[variable].rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise Refusal(f"{variable} must be HOST:PORT")
    return Proxy(int(port), host.strip("[]"))


class ExistingServer:
    """`_claim` makes its checks, then prepares the server and says on `_cleanup` how to hand it back."""

    variable = None

    def __enter__(self):
        self.address = os.environ[self.variable]
        with contextlib.ExitStack() as self._cleanup:
            self.port = self._cleanup.enter_context(relay(self.variable)).port
            try:
                self._claim()
            except (OSError, pymysql.MySQLError) as error:
                raise Refusal(f"cannot use {self.variable}={self.address}: {error}") from error
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self):
        skip("to stop or start a server")

    stop = kill = restart = start_blank = start
    process = directory = property(lambda self: skip("a server's process or files"))


class ExistingMemcached(ExistingServer):
    variable = MEMCACHED

    def _claim(self):
        self._client = CacheClient(self.port)
        if self._client.get(MARK) is None:
            raise Refusal(f"the scenarios would flush the memcached at {self.address}. "
                          f"If it is a throwaway one, say so by storing any value under the key {MARK}")
        self._cleanup.callback(self._client.set, MARK, "yes")
        self._cleanup.callback(self.reset)
        self.reset()

    def reset(self):
        assert self._client.command("flush_all") == b"OK"


class ExistingDatabase(ExistingServer, Database):
    variable = DATABASE
    kept_schemas = (*SYSTEM_SCHEMAS, MARK)

    def __init__(self):
        self.root_password = os.environ.get(ROOT_PASSWORD, "")

    def _claim(self):
        self.admin = self._cleanup.enter_context(self.connect(schema=None))
        self._check_disposable()
        self._learn_flavor()
        self._write_client_options()

        self._cleanup.callback(self._hand_back, self._accounts(), self.admin.value("SELECT @@max_allowed_packet"))
        self.admin.sql("SET GLOBAL max_allowed_packet = 128 * 1024 * 1024")
        self.create_user(USER, GRANTS)
        self.unlogged(f"CREATE DATABASE {SCHEMA} CHARSET utf8mb4")

    def _check_disposable(self):
        server = f"the database at {self.address}"
        if not self.admin.value("SELECT GET_LOCK(%s, 0)", [MARK]):
            raise Refusal(f"another run is using {server}")
        schemas = {name for (name,) in self.admin.sql("SHOW DATABASES")}
        held = [f"the schema {name}" for name in sorted(schemas - set(self.kept_schemas))]
        held += [f"the account {user}" for user, _ in self._accounts() if user == USER]
        if held:
            raise Refusal(f"the scenarios need an empty server, and {server} has {', '.join(held)}")
        if MARK not in schemas:
            raise Refusal(f"the scenarios would erase {server}. "
                          f"If it is a throwaway one, say so with: CREATE DATABASE {MARK}")

    def _learn_flavor(self):
        version = self.admin.value("SELECT VERSION()")
        name = "mariadb" if "MariaDB" in version else "mysql-" + ".".join(version.split(".")[:2])
        if name not in FLAVORS:
            raise Refusal(f"the database at {self.address} is {version}, and the scenarios know {', '.join(FLAVORS)}")
        self.gtids = name == "mariadb" or self.admin.value("SELECT @@gtid_mode") == "ON"
        self.flavor = dataclasses.replace(FLAVORS[name], gtids=self.gtids)

    def _write_client_options(self):
        """Keeps the password off command lines."""
        self._client_options = self._cleanup.enter_context(tempfile.NamedTemporaryFile("w", suffix=".cnf"))
        password = self.root_password.replace("\\", "\\\\").replace('"', '\\"')
        print(f'[client]\nuser=root\npassword="{password}"', file=self._client_options, flush=True)

    def _accounts(self):
        return set(self.admin.sql("SELECT CONVERT(user USING utf8mb4), CONVERT(host USING utf8mb4) FROM mysql.user"))

    def _hand_back(self, accounts, max_allowed_packet):
        """Fit for another run, and without the scenarios' accounts, whose password is no secret."""
        for account in self._accounts() - accounts:
            self.admin.sql("DROP USER %s@%s", account)
        self.reset()
        self.admin.sql(f"DROP DATABASE {SCHEMA}; SET GLOBAL max_allowed_packet = {max_allowed_packet}")

    def client_command(self, program, *arguments):
        path = shutil.which(self.flavor.program(program)) or shutil.which(FLAVORS["mariadb"].program(program))
        return [path or skip(f"the program {program}"), f"--defaults-file={self._client_options.name}",
                "-h", HOST, "-P", self.port, *arguments]
