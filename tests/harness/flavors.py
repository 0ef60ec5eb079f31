"""The supported database servers: where each is installed, and a blank data directory to copy."""
import dataclasses
import fcntl
import functools
import getpass
import hashlib
import os
import pathlib
import shutil

from .process import run

CACHE_DIR = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache") / "stoker"

# Small and quick rather than durable. These must agree between initialising a data directory and running on it.
STORAGE_OPTIONS = [
    "--innodb-buffer-pool-size=32M", "--innodb-log-file-size=16M", "--innodb-doublewrite=0",
    "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-use-native-aio=0",
    "--innodb-read-io-threads=2", "--innodb-write-io-threads=2", "--performance-schema=OFF",
]


@dataclasses.dataclass(frozen=True)
class Flavor:
    name: str
    mysql_version: tuple = ()
    gtids: bool = True  # unless a test says otherwise

    @property
    def is_mariadb(self):
        return not self.mysql_version

    @property
    def is_installed(self):
        return self.program("mysqld").exists()

    def program(self, name):
        """The path of mysqld, mysql or mysqlbinlog."""
        if not self.is_mariadb:
            return CACHE_DIR / self.name / "bin" / name
        return pathlib.Path({"mysqld": "/usr/sbin/mariadbd", "mysql": "/usr/bin/mariadb",
                             "mysqlbinlog": "/usr/bin/mariadb-binlog"}[name])

    def server_options(self, data_dir):
        options = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={data_dir}", *STORAGE_OPTIONS]
        if self.is_mariadb:
            return options + ["--debug-no-sync"]
        if self.mysql_version >= (8, 0):
            options.remove("--innodb-log-file-size=16M")
            options += ["--innodb-redo-log-capacity=32M", "--mysqlx=OFF", "--innodb-log-writer-threads=OFF"]
        return options

    @functools.cache
    def blank_data_dir(self):
        """Made once for each build of the server, since copying is much faster than initialising."""
        identity = run([self.program("mysqld"), "--no-defaults", "--version"]) + str(self.server_options(""))
        path = CACHE_DIR / "blank" / f"{self.name}-{hashlib.sha1(identity.encode()).hexdigest()[:8]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path.parent / f"{self.name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                self._initialise(path.parent / f"{self.name}.new").rename(path)
        return path

    def _initialise(self, path):
        shutil.rmtree(path, ignore_errors=True)
        options = self.server_options(path)
        if self.is_mariadb:
            run(["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"])
        else:
            run([self.program("mysqld"), *options, "--initialize-insecure"])
            (path / "auto.cnf").unlink()  # each copy gets its own server UUID
        return path


FLAVORS = {flavor.name: flavor for flavor in [
    Flavor("mariadb"),
    Flavor("mysql-5.7", (5, 7), gtids=False),
    Flavor("mysql-8.0", (8, 0), gtids=False),
    Flavor("mysql-8.4", (8, 4)),
    Flavor("mysql-9.6", (9, 6)),
]}


def preferred_flavor():
    return FLAVORS["mysql-8.4" if FLAVORS["mysql-8.4"].is_installed else "mariadb"]
