"""The commands that talk to the running daemon, and what it tells systemd."""
import json
import os
import pty
import socket
import subprocess

from harness.config import delete_rule, memcached_cache, query_rule, set_rule, source, watch
from harness.daemon import binary
from harness.database import PASSWORD
from harness.ports import HOST
from marks import on_all_servers, on_mariadb, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)"
VALUES = set_rule("t", name="values", value="{v}", prefill=True)
PAGES = delete_rule("t", "page:{id}", name="pages")


def last_gtid(site):
    return site.connection.value("SELECT @@last_gtid" if site.flavor.is_mariadb else "SELECT @@global.gtid_executed")


@on_mariadb
@with_memcached
def test_status(site):
    site.sql(TABLE)
    assert "no daemon answers" in site.configure(VALUES).command("status").stderr
    site.daemon.start()
    shown = site.daemon.command("status")
    assert shown.returncode == 0 and "healthy and ready" in shown.stdout
    row = ["values", "t:{id}", f"127.0.0.1:{site.cache.port}", "0", "2", "-", "-", "1", "live"]
    assert row in map(str.split, shown.stdout.splitlines())
    site.memcached.kill()
    site.daemon.wait_http("/healthz", 503)
    site.daemon.configure(source=source(site.db.port, password="${ONLY_THE_DAEMON_HAS_THIS}"))
    shown = site.daemon.command("status", "--json")
    assert (shown.returncode, json.loads(shown.stdout)["healthy"]) == (1, False)


@on_mariadb
@with_memcached
def test_wait_needs_no_password_while_the_daemon_runs(site):
    site.sql(TABLE)
    site.start(VALUES)
    site.daemon.configure(source=source(site.db.port, password="${ONLY_THE_DAEMON_HAS_THIS}"))
    site.sql("DELETE FROM t WHERE id = 1")
    for options in [], ["--ready"]:
        waited = site.daemon.command("wait", *options)
        assert (waited.returncode, waited.stderr) == (0, "")
    assert "rows read: 1; keys changed: 1;" in site.daemon.command("status").stdout
    site.daemon.stop()
    refused = site.daemon.command("wait")
    assert refused.returncode == 2 and "ONLY_THE_DAEMON_HAS_THIS is not set" in refused.stderr


@on_mariadb
@with_memcached
def test_the_log_gives_a_key_only_where_it_is_not_the_name(site):
    site.sql(TABLE)
    site.start(VALUES, delete_rule("t", "page:{id}", name="page:{id}"))
    log = "\n".join(site.daemon.logged("resync of"))
    assert 'rule "values" (t:{id}) on ' in log and 'rule "page:{id}" on ' in log


@on_mariadb
@with_memcached
def test_resync_and_its_dry_run(site):
    site.sql(TABLE)
    site.start(VALUES, PAGES)
    wrong = {"t:1": "stale", "t:9": "orphan", "page:1": "html", "page:x": "not the rule's"}
    site.cache.set_many(wrong)
    preview = json.loads(site.daemon.command("resync", "--dry-run", "--json").stdout)["rules"]
    assert [(each["action"], each["keys"]) for each in preview] == [("rewrite", 3), ("delete", 1)]
    assert 'would delete 1 keys, such as "page:1"' in site.daemon.command("resync", "pages", "--dry-run").stdout
    site.expect_now(wrong)
    assert site.daemon.command("resync", "values").returncode == 0
    site.expect_now(wrong | {"t:1": "0", "t:9": None})
    assert site.daemon.command("resync").returncode == 0
    site.expect_now({"page:1": None, "page:x": "not the rule's"})
    mistake = site.daemon.command("resync", "page")
    assert mistake.returncode == 2 and 'did you mean "pages"' in mistake.stderr


@on_all_servers
@with_memcached
def test_wait_returns_once_the_commit_is_in_the_cache(site):
    site.sql(TABLE)
    count = query_rule("sum", "SELECT SUM(v) FROM t", watch("t"), **{"as": "scalar"})
    site.start(VALUES, count)
    for value in range(1, 6):
        site.sql(f"UPDATE t SET v = {value} WHERE id = 1")
        by_gtid = ["--gtid", last_gtid(site)] if site.db.gtids and value % 2 else []
        assert site.daemon.command("wait", *by_gtid).returncode == 0
        assert site.cache.get("t:1") == b"%d" % value and site.cache.get("sum") in (None, b"%d" % value)
        site.sql(f"UPDATE t SET v = {value}, v = v - 1 WHERE id = 2")
        assert site.daemon.get("/wait?timeout=30s") == (200, "ok\n") and site.cache.get("t:2") == b"%d" % (value - 1)
        site.sql("UPDATE t SET v = 0 WHERE id = 2")
    site.sql("TRUNCATE t")
    assert site.daemon.command("wait").returncode == 0
    site.expect_now({"t:1": None})


@on_mariadb
@with_memcached
def test_wait_says_why_the_time_is_up(site):
    site.sql(TABLE)
    proxy = site.proxy_to(site.memcached)
    daemon = site.start(VALUES, caches=[memcached_cache(proxy.port)])
    assert "not yet applied" in daemon.command("wait", "--gtid", "0-1-99999999", "--timeout", "50ms").stderr
    for gtid, message in [("junk", "no GTID"), ("3e11fa47-71ca-11e1-9e33-c80aa9429562:23", "no such GTIDs")]:
        refused = daemon.command("wait", "--gtid", gtid)
        assert refused.returncode == 2 and message in refused.stderr
    assert [daemon.get(path)[0] for path in ("/wait?gitd=1", "/wait?timeout=soon", "/resync")] == [400, 400, 404]
    proxy.freeze()
    site.sql("UPDATE t SET v = 1")
    assert daemon.command("wait", "--timeout", "300ms").returncode == 1
    proxy.thaw()
    assert daemon.command("wait").returncode == 0
    site.expect_now({"t:1": "1"})


@on_mariadb
def test_wait_ready_outlasts_the_start_and_draws_a_bar_on_a_terminal(site):
    site.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT seq, 0 FROM seq_1_to_3000; ANALYZE TABLE t")
    daemon = site.configure(VALUES, prefill_rate=2000)
    assert daemon.command("wait", "--ready", "--timeout", "0").returncode == 1
    screen, terminal = pty.openpty()
    with subprocess.Popen([binary(), "wait", "--ready", "--timeout", "40s", "-c", daemon.config_path], stderr=terminal,
                          env=os.environ | {"STOKER_PASSWORD": PASSWORD}) as waiter:
        daemon.launch()
        assert waiter.wait() == 0
    site.expect_now({"t:3000": "0"})
    assert b"[###" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


@on_mariadb
def test_systemd_hears_of_the_start_the_watchdog_and_the_stop(site):
    site.sql(TABLE)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(40)
        site.configure(VALUES).launch(NOTIFY_SOCKET="@" + systemd.getsockname()[1:].decode())
        while b"READY=1" not in (heard := systemd.recv(4096)):
            assert b"WATCHDOG=1" in heard
        assert site.daemon.logged("streaming from")
        while b"STATUS=ready" not in systemd.recv(4096):
            pass


@on_mariadb
@with_memcached
def test_wait_is_not_misled_by_a_gtid_that_is_out_of_order(site):
    site.use_own_database()
    site.sql(TABLE)
    proxy = site.proxy_to(site.memcached)
    daemon = site.start(VALUES, caches=[memcached_cache(proxy.port)])
    site.sql("SET gtid_domain_id = 7, gtid_seq_no = 100; UPDATE t SET v = 1")
    assert daemon.get(f"/wait?gtid={site.db.gtid_position()}")[0] == 200
    proxy.freeze()
    site.sql("SET gtid_seq_no = 5; UPDATE t SET v = 2")
    assert daemon.get("/wait?timeout=200ms")[0] == 503
    proxy.thaw()
    assert daemon.get("/wait")[0] == 200


@on_mariadb
def test_waiters_that_hang_up_make_room_and_the_rest_hear_of_a_stop(site):
    def ask():
        client = socket.create_connection((HOST, daemon.admin_port), 10)
        client.sendall(b"GET /wait?gtid=9-9-9&timeout=1h HTTP/1.0\r\n\r\n")
        return client
    site.sql(TABLE)
    daemon = site.start(VALUES)
    with ask() as patient:
        for number in range(1000):
            ask().close()
            if number % 100 == 0:
                daemon.get("/healthz")  # so that the listener's queue does not overflow
        daemon.wait_http("/wait", 200)
        daemon.stop()
        assert b"stoker is stopping" in patient.makefile("rb").read()
