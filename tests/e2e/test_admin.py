"""The HTTP endpoints."""
import json

from harness.config import set_rule
from harness.ports import address
from marks import on_mariadb, with_memcached

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"


def test_healthy_but_not_ready_while_the_first_resync_is_owed(site):
    site.sql(TABLE)
    site.configure(set_rule("t", prefill=True), fill_window="3s").launch()
    site.daemon.wait_http("/healthz", 200)
    code, reasons = site.daemon.get("/readyz")
    assert code == 503
    assert "t_rule" in reasons
    site.daemon.wait_ready()


@with_memcached
def test_status_describes_the_source_rules_and_caches(site):
    site.sql(TABLE)
    site.start(set_rule("t", ["a:{id}", "b:{id}"]))
    site.sql("INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)")
    status = site.wait_settled()
    assert (status["healthy"], status["problems"], status["rows"]) == (True, [], 3)
    assert status["effects"] >= 6
    assert (status["source"]["address"], status["source"]["streaming"]) == (address(site.db.port), True)
    assert status["checkpoint"]["gtids"] == site.db.gtid_position()
    assert status["ledger"]["entries"] == 0
    assert [(rule["name"], rule["key"], rule["cache"], rule["state"]) for rule in status["rules"]] == [
        ("t_rule", "a:{id}", "pool", "live"), ("t_rule", "b:{id}", "pool", "live")]
    assert status["caches"] == [{"name": "pool", "server": address(site.cache.port), "up": True, "refused": 0,
                                 "writes": status["effects"] + status["second_passes"], "backlog": 0, "problem": ""}]


def test_unknown_path_is_not_found(site_without_database):
    assert site_without_database.start(source=None).get("/shovel")[0] == 404


@on_mariadb
def test_history_adds_up_in_every_span(site):
    site.sql(TABLE)
    site.start(set_rule("t", ["a:{id}", "b:{id}"]))
    site.sql("INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)")
    site.wait_settled()
    history = json.loads(site.daemon.get("/history")[1])
    assert [span["length_ms"] for span in history["spans"]] == [300_000, 3_600_000, 86_400_000]
    for span in history["spans"]:
        columns = dict(zip(history["fields"], zip(*span["samples"]), strict=True))
        assert (sum(columns["rows"]), sum(columns["effects"]), any(columns["interrupted"])) == (3, 6, False)
        assert max(columns["latency_us"]) > 0
