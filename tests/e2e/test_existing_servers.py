"""The scenario runner on servers given by address: it runs what it can, and harms none that is not meant for it."""
import os
import pathlib
import subprocess
import sys

import pytest

from harness import existing
from harness.existing import MARK
from harness.ports import address, reserve_port
from marks import on_mariadb, with_memcached

ROOT_PASSWORD = "a \"root's\" \\ #secret"
RUNS = "test_admin.py::test_status_describes_the_source_rules_and_caches"
SKIPS = {
    "test_server_refusals.py::test_binlog_switched_off": "needs a database server of its own",
    "test_connections.py::test_cache_that_is_down_at_start_is_retried": "needs to stop or start a server",
    "test_statement_writes.py::test_load_data": "needs a database server that can read its files",
}


@pytest.fixture
def servers(site):
    """Empty and marked, as their owner would hand them over."""
    site.use_own_database()
    site.db.admin.sql(f"DROP DATABASE shop; DROP USER stoker; CREATE DATABASE {MARK}")
    site.db.admin.sql("ALTER USER root@localhost IDENTIFIED BY %s", [ROOT_PASSWORD])
    if site.flavor.is_mariadb:
        site.db.admin.sql("ALTER USER root@'127.0.0.1' IDENTIFIED BY %s", [ROOT_PASSWORD])
    site.db.root_password = ROOT_PASSWORD
    site.cache.set_many({MARK: "yes", "precious": "kept"})
    return site


def run_scenarios(site, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment.update({existing.DATABASE: address(site.db.port), existing.ROOT_PASSWORD: ROOT_PASSWORD,
                        existing.MEMCACHED: address(site.cache.port), **variables})
    command = [sys.executable, "-m", "pytest", "-q", "-rs", f"--basetemp={site.directory}/inner", *arguments]
    return subprocess.run(command, cwd=pathlib.Path(__file__).parent, env=environment, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def contents(connection):
    return connection.sql("SHOW DATABASES"), connection.sql("SELECT user, host FROM mysql.user ORDER BY 1, 2")


def expect_refusal(site, reason, *arguments, **variables):
    before = contents(site.db.admin), site.db.binlog_end()
    result = run_scenarios(site, RUNS, *arguments, **variables)
    assert (result.returncode, reason in result.stdout) == (pytest.ExitCode.USAGE_ERROR, True), result.stdout
    assert site.cache.get("precious") == b"kept"
    assert (contents(site.db.admin), site.db.binlog_end()) == before


@with_memcached
def test_runs_what_it_can_and_leaves_the_servers_fit_for_another_run(servers):
    before = contents(servers.db.admin)
    result = run_scenarios(servers, RUNS, *SKIPS)
    assert (result.returncode, "1 passed" in result.stdout) == (0, True), result.stdout
    for reason in *SKIPS.values(), "the existing database is not":
        assert reason in result.stdout
    assert servers.cache.stat("cmd_set") > 6, "the scenario used another cache"
    assert contents(servers.db.connect(schema=None)) == before
    assert servers.cache.get(MARK)


@on_mariadb
@with_memcached
def test_refuses_servers_that_are_not_meant_for_it(servers):
    for change, undo, reason in [
        (f"DROP DATABASE {MARK}", f"CREATE DATABASE {MARK}", f"CREATE DATABASE {MARK}"),
        ("CREATE DATABASE shop", "DROP DATABASE shop", "has the schema shop"),
        ("CREATE USER stoker", "DROP USER stoker", "has the account stoker"),
        (f"DO GET_LOCK('{MARK}', 0)", f"DO RELEASE_LOCK('{MARK}')", "another run"),
    ]:
        servers.db.admin.sql(change)
        expect_refusal(servers, reason)
        servers.db.admin.sql(undo)
    expect_refusal(servers, "pass -n 0", "-n", "2")
    expect_refusal(servers, "Access denied", **{existing.ROOT_PASSWORD: "wrong"})
    expect_refusal(servers, "must be HOST:PORT", **{existing.DATABASE: "3306"})
    expect_refusal(servers, "cannot use", **{existing.DATABASE: address(reserve_port())})
    servers.cache.delete(MARK)
    expect_refusal(servers, "would flush", **{existing.DATABASE: ""})
