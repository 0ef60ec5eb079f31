"""The Docker stack's own config and seed, on local servers. scripts/stack test runs the stack itself."""
import os
import pathlib
import shlex
import subprocess

import pytest

from harness import udf
from harness.database import SQL_DIR
from harness.ports import address
from harness.process import run
from marks import on_mysql, with_memcached
from stack import example

DOCKER = pathlib.Path(__file__).resolve().parents[2] / "docker"
PASSWORD = "it's \\ $a \"secret\" & more"

pytestmark = pytest.mark.skipif(not DOCKER.is_dir(), reason="docker/ is not beside the tests")


def seed(site):
    """As the image does: its files in one folder, and a mysql client that finds the server."""
    share = site.directory / "share"
    share.mkdir()
    (share / "sql").symlink_to(SQL_DIR)
    (share / "shop.sql").symlink_to(DOCKER / "mysql" / "shop.sql")
    (share / "mysql").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, site.db.client_command("mysql")))} "$@"\n')
    (share / "mysql").chmod(0o755)
    run([DOCKER / "mysql" / "seed.sh"], env={"PATH": f"{share}:{os.environ['PATH']}", "STOKER_SHARE": share,
                                             "MYSQL_ROOT_PASSWORD": "", "STOKER_PASSWORD": PASSWORD})


def configure(site):
    """The stack's config, at this site's addresses."""
    daemon = site.configure()
    text = (DOCKER / "stoker.conf").read_text()
    ports = {"mysql:3306": site.db.port, "memcached:11211": site.cache.port, "redis:6379": site.redis.port,
             "0.0.0.0:9321": daemon.admin_port}
    for theirs, port in ports.items():
        assert f'"{theirs}"' in text
        text = text.replace(theirs, address(port))
    daemon.config_path.write_text(f'{text}state_dir = "{daemon.state_dir}";\n')
    return daemon


def probe(daemon, path):
    return subprocess.run([DOCKER / "stoker-probe", path, str(daemon.admin_port)], capture_output=True, text=True)


@on_mysql
@with_memcached
def test_seeded_example(site):
    settings = (DOCKER / "mysql" / "stoker.cnf").read_text().partition("[mysqld]")[2].replace(" ", "").split()
    site.use_own_database(f"--plugin-dir={udf.plugin().parent}", *(f"--{each}" for each in settings), gtids=False,
                          environment={"STOKER_UDF_SERVERS": address(site.cache.port)})
    site.db.unlogged("DROP DATABASE shop; DROP USER stoker")
    seed(site)
    daemon = configure(site)
    assert probe(daemon, "/readyz").returncode == 1
    daemon.start(STOKER_PASSWORD=PASSWORD)
    assert probe(daemon, "/readyz").returncode == 0
    assert daemon.status()["checkpoint"]["gtids"]

    example.check(site.connection, site.cache, site.redis.connect())

    site.memcached.kill()
    daemon.wait_http("/readyz", 503)
    failure = probe(daemon, "/readyz")
    assert (failure.returncode, address(site.cache.port) in failure.stdout) == (1, True)


def test_ports_are_on_loopback_and_passwords_have_no_default():
    services = pytest.importorskip("yaml").safe_load((DOCKER / "compose.yaml").read_text())["services"]
    for name, service in services.items():
        assert "healthcheck" in service or "profiles" in service, name
        for port in service.get("ports", []):
            assert port.startswith("127.0.0.1:"), name
        for variable, value in service.get("environment", {}).items():
            assert "PASSWORD" not in variable or (value.startswith("${") and ":?" in value), name


@pytest.mark.parametrize("dockerfile", ["Dockerfile", "mysql/Dockerfile"])
def test_images_copy_only_what_the_build_context_has(dockerfile):
    sent = (DOCKER.parent / ".dockerignore").read_text().split()
    for words in map(str.split, (DOCKER / dockerfile).read_text().splitlines()):
        if words[:1] == ["COPY"] and not words[1].startswith("--from"):
            assert (DOCKER.parent / words[1]).exists()
            assert "!" + words[1].split("/")[0] in sent
