"""Tables that come late, cannot be read or cannot be followed. Each concerns only its own rules."""
import threading

import pytest

from harness import semisync
from harness.config import delete_rule, query_rule, set_rule, source, watch
from harness.database import USER
from harness.waiting import wait_until
from marks import on, on_mariadb, on_mysql

GOOD = set_rule("good", value="{v}")
TABLES = """CREATE TABLE good (id INT PRIMARY KEY, v INT); CREATE TABLE parent (id INT PRIMARY KEY);
            CREATE TABLE child (id INT PRIMARY KEY, p INT); INSERT INTO parent VALUES (1), (2);
            INSERT INTO child VALUES (1, 1), (2, 2)"""
CASCADE = "ALTER TABLE child ADD CONSTRAINT up FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE"
VERSIONED_BY_ID = """(id INT PRIMARY KEY, v INT, s BIGINT UNSIGNED AS ROW START, e BIGINT UNSIGNED AS ROW END,
                      PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING"""


def narrow_user(site, *tables):
    site.db.create_user("narrow", ["REPLICATION SLAVE", "REPLICATION CLIENT"])
    site.db.unlogged("; ".join(f"GRANT SELECT ON shop.{table} TO narrow" for table in tables))
    return source(site.db.port, user="narrow")


def wait_unhealthy(site, text):
    wait_until(lambda: text in site.daemon.get("/healthz")[1], lambda: f"{text!r} in {site.daemon.get('/healthz')}")
    assert site.daemon.get("/healthz")[0] == 503


def expect_good_rule_to_work(site, number):
    site.sql(f"REPLACE INTO good VALUES (1, {number})")
    site.expect({"good:1": str(number)})
    assert len(site.daemon.logged("streaming from")) == 1


def test_pattern_that_no_table_matches_yet(site):
    site.start(set_rule("tenant_{t}.orders", "order:{t}:{id}", value="{v}"), audit_interval="50ms")
    site.sql("CREATE TABLE other (id INT); INSERT INTO other VALUES (1)")
    site.wait_settled()
    for command in "check", "status", "verify":
        assert site.daemon.command(command).returncode == 0
    site.sql("CREATE DATABASE tenant_a; CREATE TABLE tenant_a.orders (id INT PRIMARY KEY, v INT)")
    site.wait_settled()
    site.sql("INSERT INTO tenant_a.orders VALUES (1, 7)")
    site.expect({"order:a:1": "7"})


@on_mysql
@pytest.mark.parametrize("statement", ["CREATE TABLE p_new (id INT PRIMARY KEY)", "RENAME TABLE staged TO p_new"])
def test_table_whose_event_arrives_before_it_is_listed(site, statement):
    """With semi-sync and no replica, a commit is in the binlog but invisible until semi-sync is switched off."""
    site.use_own_database()
    site.sql("CREATE TABLE p_old (id INT PRIMARY KEY); CREATE TABLE staged LIKE p_old")
    daemon = site.start(set_rule("p_{n}", "p:{n}:{id}", value="{id}"))
    prefix = semisync.enable(site.db, "AFTER_SYNC")
    ddl = threading.Thread(target=site.sql, args=[statement])
    ddl.start()
    wait_until(lambda: site.db.admin.sql("SELECT 1 FROM information_schema.processlist WHERE user = %s AND "
                                         "state LIKE '%%metadata lock'", [USER]), "stoker to wait for the DDL")
    site.db.admin.sql(f"SET GLOBAL {prefix}_enabled = OFF")
    ddl.join()
    daemon.wait_status(lambda status: {rule["key"] for rule in status["rules"]} == {"p:old:{id}", "p:new:{id}"},
                       "a rule for the new table")
    site.wait_settled()
    with site.no_resync():
        site.sql("INSERT INTO p_new VALUES (1)")
    site.expect({"p:new:1": "1"})
    assert not daemon.logged("not streaming")


def test_unreadable_parent_breaks_only_its_childs_rule_until_the_grant(site):
    site.sql(TABLES)
    daemon = site.start(GOOD, set_rule("child", value="{p}", prefill=True), source=narrow_user(site, "good", "child"))
    site.sql(CASCADE)
    wait_unhealthy(site, "shop.parent")
    assert "GRANT SELECT" in daemon.get("/healthz")[1] and "good_rule" not in daemon.get("/healthz")[1]
    expect_good_rule_to_work(site, 1)
    site.sql("DELETE FROM parent WHERE id = 1; UPDATE child SET id = 3 WHERE id = 2")
    site.expect_eventually({"child:1": None, "child:2": None, "child:3": "2"})
    site.db.unlogged("GRANT SELECT ON shop.parent TO narrow")
    daemon.wait_http("/healthz", 200)
    site.sql("DELETE FROM parent")
    site.expect_settled({"child:3": None})


@on_mariadb
def test_dropping_the_foreign_key_ends_the_trouble_and_a_restart_goes_on(site):
    site.sql(TABLES)
    daemon = site.start(GOOD, delete_rule("child"), source=narrow_user(site, "good", "child"))
    site.sql(CASCADE)
    wait_unhealthy(site, "shop.parent")
    daemon.stop()
    daemon.launch()
    wait_unhealthy(site, "shop.parent")
    site.sql("ALTER TABLE child DROP FOREIGN KEY up")
    daemon.wait_ready()


def test_broken_merge_table_under_a_pattern(site):
    site.sql(f"{TABLES}; CREATE TABLE p_a (id INT PRIMARY KEY)")
    daemon = site.start(GOOD, set_rule("p_{n}", "p:{n}:{id}", value="{id}"))
    site.sql("CREATE TABLE p_m (id INT PRIMARY KEY) ENGINE = MERGE UNION = (missing)")
    wait_unhealthy(site, "shop.p_m")
    expect_good_rule_to_work(site, 1)
    site.sql("INSERT INTO p_a VALUES (1)")
    site.expect({"p:a:1": "1"})
    site.sql("DROP TABLE p_m")
    daemon.wait_http("/healthz", 200)


@on_mariadb
def test_filtered_parent_breaks_only_its_childs_rule(site):
    site.use_own_database("--binlog-ignore-db=hidden")
    site.sql(f"{TABLES}; CREATE DATABASE hidden; RENAME TABLE parent TO hidden.parent")
    site.start(GOOD, delete_rule("child"))
    site.sql(CASCADE.replace("parent", "hidden.parent"))
    wait_unhealthy(site, "binlog_ignore_db=hidden")
    expect_good_rule_to_work(site, 1)


@on_mariadb
def test_query_that_is_denied_works_after_the_grant(site):
    site.sql(TABLES)
    count = query_rule("count", "SELECT COUNT(*) FROM child", watch("child"), prefill=True, **{"as": "scalar"})
    daemon = site.start(GOOD, count, source=narrow_user(site, "good", "child"))
    site.db.unlogged("REVOKE SELECT ON shop.child FROM narrow")
    site.sql("ALTER TABLE child ADD KEY (p); DELETE FROM child WHERE id = 1")
    wait_unhealthy(site, "shop.child")
    site.expect_eventually({"count": None})
    expect_good_rule_to_work(site, 1)
    site.db.unlogged("GRANT SELECT ON shop.child TO narrow")
    daemon.wait_http("/healthz", 200)
    site.expect_settled({"count": "1"})


@on_mariadb
@pytest.mark.parametrize("table", ["b", "child"])
def test_table_that_is_versioned_by_transaction_id_is_refused(site, table):
    site.sql(f"""CREATE TABLE b {VERSIONED_BY_ID};
                 CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES b (id) ON DELETE CASCADE)""")
    site.expect_refusal(2, "shop.b is system-versioned by transaction id.*TIMESTAMP", delete_rule(table))


@on_mariadb
def test_writes_to_such_a_table_cost_other_rules_nothing(site):
    site.sql(f"""{TABLES}; CREATE TABLE b {VERSIONED_BY_ID};
                 CREATE TRIGGER copy AFTER UPDATE ON b FOR EACH ROW INSERT INTO good VALUES (NEW.id, NEW.v)""")
    site.start(GOOD)
    with site.no_resync():
        site.sql("INSERT INTO b (id) VALUES (1); UPDATE b SET v = 5; DELETE FROM b WHERE id = 1; DELETE HISTORY FROM b")
    site.expect({"good:1": "5"})


@on_mariadb
def test_cached_virtual_column_that_is_not_deterministic_is_refused(site):
    site.sql("""CREATE TABLE t (id INT PRIMARY KEY, born DATE, age INT AS (DATEDIFF(NOW(), born)), old INT AS (age > 9),
                                who TEXT AS (CURRENT_USER()), year INT AS (YEAR(born)), note TEXT AS ('now()'))""")
    for rule in (set_rule("t"), set_rule("t", value="{old}"), set_rule("t", columns=["who"]),
                 delete_rule("t", "t:{age}"), query_rule("q:{id}", "SELECT old FROM t WHERE id = :id", watch("t"))):
        site.expect_refusal(2, "is a virtual column that is not deterministic", rule)
    site.start(set_rule("t", value="{year} {note}"), delete_rule("t", "page:{id}", name="page"))
    site.sql("INSERT INTO t (id, born) VALUES (1, '2001-02-03')")
    site.expect({"t:1": "2001 now()"})


@on("mariadb", "mysql-5.7", "mysql-8.4")
def test_memory_table_that_a_restart_emptied_costs_other_rules_nothing(site):
    site.use_own_database("--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")
    site.sql(f"{TABLES}; CREATE TABLE m (id INT PRIMARY KEY) ENGINE = MEMORY; INSERT INTO m VALUES (1)")
    site.db.stop()
    site.db.start()
    site.use(site.db)
    site.start(delete_rule("good"))
    end = site.db.binlog_end()
    with site.no_resync():
        site.sql("SELECT * FROM m")
    assert site.db.binlog_end() != end


@on_mariadb
def test_database_with_a_dot_in_its_name(site):
    site.sql("CREATE DATABASE `app.qa`; CREATE TABLE `app.qa`.items (id INT PRIMARY KEY)")
    site.expect_refusal(2, r"did you mean `app\.qa`\.items\?", delete_rule("app.qa.items"))
    site.start(set_rule("`app.qa`.items", value="{id}"))
    site.sql("INSERT INTO `app.qa`.items VALUES (1)")
    site.expect({"items:1": "1"})
