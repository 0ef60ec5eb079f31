"""A virtual column that is made from a TIMESTAMP has the writer's time zone in the binlog, but UTC in a read."""
from harness.config import query_rule, set_rule
from marks import on_all_servers

VISITS = """CREATE TABLE visits (id INT PRIMARY KEY, day CHAR(12) AS (CONCAT('on', DATE(at))) VIRTUAL,
                                 at TIMESTAMP NULL);
            SET time_zone = '+05:00'"""


@on_all_servers
def test_value_is_the_one_in_utc_whoever_wrote_the_row(site):
    site.sql(VISITS)
    site.start(set_rule("visits", value="{day}"),
               set_rule("visits", "new:{id}", value="{id}", where="day = 'on2024-01-01'", name="new"),
               query_rule("day:{id}", "SELECT day FROM visits WHERE id = :id", database="shop", **{"as": "scalar"}))
    site.wait_settled()
    with site.no_resync():
        site.sql("INSERT INTO visits (id, at) VALUES (1, '2024-01-02 01:00')")
        site.expect_eventually({"visits:1": "on2024-01-01", "new:1": "1", "day:1": "on2024-01-01"})
        site.wait_settled()
        site.sql("UPDATE visits SET at = '2024-01-02 09:00'")  # the same day for the writer
        site.expect_eventually({"visits:1": "on2024-01-02", "new:1": None, "day:1": "on2024-01-02"})


@on_all_servers
def test_timestamp_is_found_however_the_server_prints_the_expression(site):
    site.sql("""CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, à TIMESTAMP NULL,
                                quote CHAR(15) AS (CONCAT('it''s ', DATE(at))) VIRTUAL,
                                accent DATE AS (DATE(à)) VIRTUAL);
                SET time_zone = '+05:00'""")
    site.start(*(set_rule("t", name + ":{id}", value=f"{{{name}}}", name=name) for name in ("quote", "accent")))
    site.wait_settled()
    site.sql("INSERT INTO t (id, at, à) VALUES (1, '2024-01-02 01:00', '2024-01-02 01:00')")
    site.expect_settled({"quote:1": "it's 2024-01-01", "accent:1": "2024-01-01"})
