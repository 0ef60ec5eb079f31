"""The HTTP endpoints."""
from harness.config import set_rule
from harness.ports import address
from marks import with_memcached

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
    assert status["caches"] == [{"name": "pool", "server": address(site.cache.port), "up": True, "refused": 0}]


def test_unknown_path_is_not_found(site_without_database):
    assert site_without_database.start(source=None).get("/shovel")[0] == 404
