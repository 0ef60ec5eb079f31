"""A table shaped like sysbench's, whose rows make about 220 bytes of JSON."""
from harness import oracle
from harness.config import set_rule

RULE = set_rule("sbtest")
BATCH = 1000


def create(site):
    site.sql("""
        CREATE TABLE sbtest (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL);
        CREATE TABLE numbers (n INT PRIMARY KEY);
        CREATE PROCEDURE update_each(total INT) BEGIN
            WHILE total > 0 DO
                SET total = total - 1;
                UPDATE sbtest SET k = k + 1 WHERE id = total;
            END WHILE;
        END""")
    site.insert("numbers", ([number] for number in range(BATCH)))


def insert(site, first, end, name="sbtest"):
    """One statement for each thousand rows."""
    for start in range(first, end, BATCH):
        site.sql(f"INSERT INTO {name} SELECT {start} + n, CRC32({start} + n) % 1000000,"
                 f"RPAD('', 119, MD5({start} + n)), RPAD('', 59, MD5(-{start} - n)) "
                 f"FROM numbers WHERE {start} + n < {end}")


def insert_unlogged(site, first, end):
    site.sql("SET sql_log_bin = 0")
    insert(site, first, end)
    site.sql("SET sql_log_bin = 1")


def update_each(site, rows):
    """One transaction for each row."""
    site.sql(f"CALL update_each({rows})")


def held(cache):
    return cache.stat("curr_items")


def passed(cache):
    """A memcached that is evicting at full speed refuses a few values for want of memory."""
    return cache.stat("total_items") + cache.stat("store_no_memory")


def check_arrival(site, cache, rows):
    """The cache holds every row, and a sample of them equals SELECT."""
    assert held(cache) >= rows, f"only {held(cache)} of {rows} rows arrived"
    site.expect_now(oracle.expected_values(site.db, RULE, where=f"id % {rows // 1000 + 1} = 0"), cache)


def check_passage(site, cache, rows):
    """For a cache too small to hold them: it was sent every row, and the last ones equal SELECT."""
    assert passed(cache) >= rows, f"only {passed(cache)} of {rows} rows arrived"
    site.expect_now(oracle.expected_values(site.db, RULE, where=f"id >= {rows - 1000}"), cache)
