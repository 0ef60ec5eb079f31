"""The ways to reach the database and to give its password."""
import pytest

from harness import config
from harness.authority import Authority
from harness.config import set_rule
from harness.daemon import Daemon, run_stoker
from harness.database import GRANTS, PASSWORD
from harness.ports import reserve_port
from harness.waiting import wait_until
from marks import on_mariadb

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old')"
RULE = set_rule("t", value="{v}", prefill=True)


def expect_streaming(site):
    site.expect_now({"t:1": "old"})
    site.sql("UPDATE t SET v = 'new'")
    site.expect_settled({"t:1": "new"})


def refusal(directory, **settings):
    """What the daemon says of a source with these settings."""
    daemon = Daemon(directory, source=config.source(reserve_port(), **settings), rules=[RULE])
    result = run_stoker("run", "-c", daemon.config_path)
    assert result.returncode == 2 and f"{daemon.config_path}:" in result.stderr
    return result.stderr


@on_mariadb
@pytest.mark.parametrize("saved", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n\r\n"])
def test_password_file_as_people_save_it(site, saved):
    site.sql(TABLE)
    (site.directory / "secret").write_bytes(saved.format(PASSWORD).encode())
    source = config.source(site.db.port, password=None, password_file="${CREDENTIALS}/secret")
    site.configure(RULE, source=source, readers=[config.reader(site.db.port)]).start(CREDENTIALS=str(site.directory))
    expect_streaming(site)


def test_a_readers_own_password_file_is_taken_as_it_is(site):
    password = " pä${ss}wörd# "
    site.sql(TABLE)
    site.db.create_user("looker", GRANTS)
    site.db.unlogged(f"ALTER USER looker IDENTIFIED BY '{password}'")
    path = site.directory / "secret"
    path.write_bytes(password.encode() + b"\n")
    site.start(RULE, readers=[{**config.reader(site.db.port), "user": "looker", "password_file": str(path)}])
    expect_streaming(site)


@pytest.mark.parametrize("content, message", [
    (None, "cannot read password_file: No such file"), (b"\n", "is empty"), (b"user\nhunter2\n", "several lines"),
    ("hunter2\r\n".encode("utf-16"), "save it as UTF-8"), (b"hunter2" * 1000, "over 4096 bytes")],
    ids=["missing", "empty", "two lines", "UTF-16", "long"])
def test_unusable_password_file(tmp_path, content, message):
    path = tmp_path / ("secret" if content else "hunter2")
    if content:
        path.write_bytes(content)
    said = refusal(tmp_path, password=None, password_file=str(path))
    assert message in said and "hunter2" not in said


@pytest.mark.parametrize("settings, message", [
    ({"password_file": "secret"}, "both password and password_file"),
    ({"tls_name": "db"}, "need tls = true"),
    ({"tls": True, "host": "/run/none.sock"}, "no TLS on a Unix socket"),
    ({"tls": True, "tls_name": ""}, "whole name"),
    ({"tls": True, "tls_ca": "/none.pem"}, "cannot read tls_ca /none.pem: No such file"),
    ({"host": "/" + "x" * 200}, "too long")])
def test_settings_that_cannot_work(tmp_path, settings, message):
    assert message in refusal(tmp_path, **settings)


@pytest.mark.parametrize("option", ["tls_ca", "tls_certificate", "tls_key"])
def test_tls_file_with_other_contents(tmp_path, option):
    authority = Authority(tmp_path)
    files = dict(zip(["tls_certificate", "tls_key"], authority.issue("stoker")))
    other_key = authority.issue("other")[1]
    assert f"{option}: {other_key} must hold" in refusal(tmp_path, tls=True, **{**files, option: other_key})


@on_mariadb
def test_every_source_setting_from_the_environment(site):
    site.sql(TABLE)
    source = config.source("${DB_PORT}", host="${DB_HOST}", user="${DB_USER}")
    site.configure(RULE, source=source).start(DB_HOST="127.0.0.1", DB_PORT=str(site.db.port), DB_USER="stoker")
    expect_streaming(site)


def test_unix_socket(site):
    if not hasattr(site.db, "directory"):
        pytest.skip("needs a database server of its own")
    site.sql(TABLE)
    path = str(site.db.directory / "socket")
    site.start(RULE, source=config.source(reserve_port(), host=path), readers=[{"host": path}])
    expect_streaming(site)
    assert site.daemon.logged("streaming from", path)
    assert site.daemon.verify().returncode == 0


@on_mariadb
def test_password_file_of_a_cache(site):
    site.sql(TABLE)
    site.redis.ask("ACL", "SETUSER", "filler", "on", ">hunter2", "~*", "+@all")
    (site.directory / "secret").write_bytes(b"hunter2\r\n")
    cache = config.redis_cache(site.redis.port, user="filler", password_file=str(site.directory / "secret"))
    site.start(RULE, caches=[cache])
    assert site.redis.ask("GET", "t:1") == b"old"


@on_mariadb
def test_rotated_password_file_is_read_by_new_connections(site):
    site.sql(TABLE)
    site.db.create_user("rotated", GRANTS)
    path = site.directory / "secret"
    path.write_text(PASSWORD)
    site.redis.ask("ACL", "SETUSER", "rotated", "on", f">{PASSWORD}", "~*", "+@all")
    database, redis = site.proxy_to(site.db), site.proxy_to(site.redis)
    login = {"user": "rotated", "password": None, "password_file": str(path)}
    site.start(RULE, source=config.source(database.port, **login), readers=[config.reader(database.port)],
               caches=[config.redis_cache(redis.port, **login)])
    site.db.unlogged("ALTER USER rotated IDENTIFIED BY 'second'")
    site.redis.ask("ACL", "SETUSER", "rotated", "resetpass", ">second")
    path.write_text("")
    database.cut()
    site.daemon.wait_logged("not streaming", "password_file .* is empty")
    path.write_text("second")
    redis.cut()
    site.sql("UPDATE t SET v = 'new'")
    wait_until(lambda: site.redis.ask("GET", "t:1") == b"new", "the update")
    site.wait_settled()
    assert "reloaded" in site.daemon.reload()


@on_mariadb
def test_rotated_password_file_of_memcached(site):
    site.sql(TABLE)
    path = site.directory / "secret"
    servers = []
    for password in "first", "second":
        (site.directory / password).write_text(f"filler:{password}\n")
        servers.append(site.new_memcached(64, "-Y", site.directory / password))
    path.write_text("first")
    proxy = site.proxy_to(servers[0])
    site.start(RULE, caches=[{**config.memcached_cache(proxy.port), "user": "filler", "password_file": str(path)}])
    path.write_text("second")
    with site.resync("t_rule", "restarted or replaced"):
        proxy.redirect(servers[1].port)
