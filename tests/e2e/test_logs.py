"""What the log and the endpoints say, and what they must not."""
import json
import re

import pytest

from harness.config import (embedded_cache, http_cache, memcached_cache, query_rule, redis_cache, set_rule, source,
                            watch)
from harness.daemon import run_stoker
from harness.database import PASSWORD
from harness.ports import address, reserve_port
from marks import on_mariadb

CANARY = "kanarienvogel"
PAGES = "/healthz", "/readyz", "/status", "/metrics", "/history"


def assert_discreet(daemon):
    said = daemon.log + "".join(daemon.get(path)[1] for path in PAGES if daemon.process)
    for secret in CANARY, CANARY.encode().hex(), PASSWORD:
        assert secret not in said.lower()


@on_mariadb
@pytest.mark.parametrize("log_format", ["text", "json"])
def test_any_name_stays_within_its_line(site, log_format):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    daemon = site.configure(set_rule("t", name="NAME"), log_format=log_format)
    daemon.config_path.write_text(daemon.config_path.read_text().replace("NAME", r'é\"\n\x1b[2J\xc2\x85\xff'))
    daemon.start()
    assert daemon.status()["rules"][0]["name"] == 'é"\n\x1b[2J\x85\\xff'
    daemon.stop()
    lines = daemon.log_path.read_bytes().decode().splitlines()
    if log_format == "json":
        lines = ["{time} {level}: {message}".format(**json.loads(line)) for line in lines]
    assert all(re.match(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z (info|warning|error): ", line) for line in lines)
    assert any(r'resync of rule "é"\x0a\x1b[2J\xc2\x85\xff"' in line for line in lines)


def test_row_values_are_not_told(site):
    site.sql("CREATE TABLE t (id VARCHAR(300) CHARSET ascii PRIMARY KEY, v LONGTEXT, n BIGINT UNSIGNED)")
    site.insert("t", [(CANARY, CANARY, 100)])
    quotes_its_argument = "n - LENGTH(:id)" if site.flavor.name == "mariadb" else "UUID_TO_BIN(IF(n = 1, v, NULL))"
    failing = query_rule("q:{id}", f"SELECT {quotes_its_argument} AS x FROM t WHERE id = :id", watch("t"), colons=True)
    daemon = site.start(set_rule("t", prefill=True), failing, audit_interval="50ms")
    site.cache.set(f"t:{CANARY}", CANARY)
    daemon.wait_logged("the audit found")
    site.insert("t", [(f"{CANARY}:colon", CANARY, 1), (CANARY * 22, CANARY, 1)])
    site.sql(f"INSERT INTO t VALUES ('{CANARY}2', REPEAT('{CANARY}', 100000), 1)")
    site.sql(f"SET binlog_format = STATEMENT; UPDATE t SET v = '{CANARY}' WHERE id = '{CANARY}';"
             f"ALTER TABLE t ADD c CHAR(20) DEFAULT '{CANARY}'; SET binlog_format = ROW")
    for message in "has ':'", "cannot hold", "has refused", "reads have failed.*error [1-9]", "as a statement", "ALTER":
        daemon.wait_logged(message)
    assert_discreet(daemon)


@on_mariadb
def test_wrong_passwords_are_not_told(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    site.expect_refusal(1, "check the user and password", set_rule("t"), source=source(site.db.port, password=CANARY))
    assert_discreet(site.daemon)

    site.redis.add_user()
    login = {"user": "stoker", "password": CANARY}
    caches = [redis_cache(site.redis.port, name="acl", **login),
              redis_cache(site.memcached.port, name="mistaken", **login),
              memcached_cache(site.redis.port, name="echoing") | login]
    daemon = site.configure(set_rule("t", caches=["local"]), caches=[embedded_cache(reserve_port()), *caches])
    daemon.launch()
    for cache in caches:
        daemon.wait_logged(f'cache "{cache["name"]}" is down')
    assert_discreet(daemon)


@pytest.mark.parametrize("settings", [
    {"source": source(1, password=[CANARY])},
    {"source": source(1, password="${" + CANARY)},
    {"source": source(1, pasword=CANARY)},
    {"caches": [http_cache(1, headers=[f"Authorization {CANARY}"])]},
], ids=["list", "unclosed", "misspelt", "header"])
def test_config_mistakes_do_not_tell_secrets(site_without_database, settings):
    site_without_database.expect_refusal(2, "stoker.conf", **{"source": None, **settings})
    assert_discreet(site_without_database.daemon)


@on_mariadb
def test_last_words_are_json_too(site):
    site.expect_refusal(1, "password", set_rule("t"), source=source(site.db.port, password="x"), log_format="json")
    assert [json.loads(line)["level"] for line in site.daemon.log.splitlines()][-1] == "error"


def test_check_escapes_what_would_command_a_terminal(tmp_path):
    (tmp_path / "a.conf").write_text(f'caches = {{ type = "embedded"; listen = "{address(reserve_port())}"; }};'
                                     r'log_format = "a\x1b[2J\xc2\x9b\nb";')
    assert r'not "a\x1b[2J\xc2\x9b b"' in run_stoker("check", "-c", tmp_path / "a.conf").stdout
