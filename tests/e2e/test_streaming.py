"""Attaching to each server as a replica, and the forms that its binlog takes."""
import pytest

from harness.config import set_rule, source
from marks import on, on_all_mysql, on_all_servers, on_mariadb, on_mysql_from_8, with_both_caches, with_memcached

pytestmark = on_all_servers

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"


def check_follows_and_resumes(site):
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, 1), (2, 1), (3, 1)")
    site.expect_settled({"t:1": '{"id":1,"v":1}', "t:2": '{"id":2,"v":1}', "t:3": '{"id":3,"v":1}'})

    site.daemon.stop()
    site.sql("UPDATE t SET v = 2 WHERE id = 1; FLUSH BINARY LOGS; DELETE FROM t WHERE id = 2;"
             "INSERT INTO t VALUES (4, 1)")
    site.daemon.start()
    site.expect_settled({"t:1": '{"id":1,"v":2}', "t:2": None, "t:3": '{"id":3,"v":1}', "t:4": '{"id":4,"v":1}'})
    assert site.daemon.resyncs() == {"t_rule": 0}


@with_memcached
def test_follows_and_resumes(site):
    check_follows_and_resumes(site)


@on_all_mysql
@with_memcached
def test_follows_and_resumes_with_gtid_mode_switched(site):
    site.use_own_database(gtids=not site.flavor.gtids)
    check_follows_and_resumes(site)
    assert bool(site.daemon.status()["checkpoint"]["gtids"]) == site.db.gtids


@with_memcached
def test_follows_and_resumes_without_checksums(site):
    site.set_global("binlog_checksum", "NONE")
    check_follows_and_resumes(site)


def test_checksums_switched_while_streaming(site):
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.set_global("binlog_checksum", "NONE")
    site.sql("INSERT INTO t VALUES (1, 1); SET GLOBAL binlog_checksum = CRC32; INSERT INTO t VALUES (2, 2)")
    site.expect({"t:1": '{"id":1,"v":1}', "t:2": '{"id":2,"v":2}'})


def test_rotation_loses_nothing(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    site.set_global("max_binlog_size", 4096)
    site.start(set_rule("t"))
    first_file, _ = site.db.binlog_end()
    with site.no_resync():
        for row_id in range(20):
            site.insert("t", [(row_id, "x" * 3000)])
        site.expect(site.selected())
    assert site.daemon.status()["checkpoint"]["file"] > first_file


def test_other_tables_touch_no_key(site):
    site.sql(f"{TABLE}; CREATE TABLE t2 LIKE t; CREATE DATABASE other; CREATE TABLE other.t LIKE t")
    site.start(set_rule("t"))
    with site.no_resync():
        site.sql("INSERT INTO t VALUES (1, 1); INSERT INTO t2 VALUES (1, 2), (2, 2); INSERT INTO other.t VALUES (1, 3);"
                 "CREATE TABLE odd (g GEOMETRY, j JSON, b BIT(7)); INSERT INTO odd VALUES (POINT(1, 2), '[]', 1)")
    site.expect({"t:1": '{"id":1,"v":1}', "t:2": None})


@on("mysql-9.6")
def test_vector_in_a_table_without_a_rule_is_passed_over(site):
    site.sql(f"{TABLE}; CREATE TABLE embeddings (v VECTOR(2))")
    site.start(set_rule("t"))
    site.sql("BEGIN; INSERT INTO embeddings VALUES (STRING_TO_VECTOR('[1,2]')); INSERT INTO t VALUES (1, 1); COMMIT")
    site.expect({"t:1": '{"id":1,"v":1}'})


def test_one_statement_that_changes_two_tables(site):
    site.sql(f"{TABLE}; CREATE TABLE u LIKE t; INSERT INTO t VALUES (1, 1); INSERT INTO u VALUES (1, 1)")
    site.start(set_rule("t"), set_rule("u"))
    site.sql("UPDATE t JOIN u USING (id) SET t.v = 2, u.v = 3")
    site.expect({"t:1": '{"id":1,"v":2}', "u:1": '{"id":1,"v":3}'})


def test_logged_query_text_is_not_a_statement_write(site):
    site.sql(TABLE)
    site.start(set_rule("t"))
    setting = "binlog_annotate_row_events" if site.flavor.is_mariadb else "binlog_rows_query_log_events"
    with site.no_resync():
        site.sql(f"SET {setting} = ON; INSERT INTO t VALUES (1, 1)")
        site.expect({"t:1": '{"id":1,"v":1}'})


@on_mysql_from_8
@with_memcached
def test_compressed_transactions(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, t TEXT); SET binlog_transaction_compression = ON")
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, REPEAT('z', 5000)), (2, REPEAT('y', 5000))")
    site.expect(site.selected())
    site.wait_settled()

    site.daemon.stop()
    site.insert("t", ((row_id, "x" * 5000) for row_id in range(3, 300)))
    site.daemon.start()
    site.expect(site.selected())
    assert site.daemon.status()["rows"] == 297


@on_mariadb
def test_compressed_events(site):
    site.set_global("log_bin_compress", "ON")
    site.set_global("log_bin_compress_min_len", 10)
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, t TEXT)")
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, REPEAT('z', 5000)), (2, REPEAT('y', 5000));"
             "UPDATE t SET t = REPEAT('x', 5000) WHERE id = 1; DELETE FROM t WHERE id = 2")
    site.expect(site.selected() | {"t:2": None})
    site.sql("TRUNCATE TABLE t /* long enough to be compressed */")
    site.expect_settled({"t:1": None})


@with_both_caches
def test_huge_row_deletes_its_key_and_the_stream_goes_on(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, p LONGBLOB)")
    site.start(set_rule("t", value="{p}"))
    site.sql("INSERT INTO t VALUES (1, 'small')")
    site.expect({"t:1": "small"})
    site.sql("UPDATE t SET p = REPEAT('x', 40000000); INSERT INTO t VALUES (2, 'next')")
    site.expect_settled({"t:1": None, "t:2": "next"})


@on("mysql-8.4", "mysql-9.6")
@with_memcached
def test_tagged_gtids_are_saved_and_resumed_from(site):
    site.use_own_database()
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.sql("SET gtid_next = 'AUTOMATIC:batch_7'; INSERT INTO t VALUES (1, 1);"
             "SET gtid_next = 'AUTOMATIC'; INSERT INTO t VALUES (2, 1); FLUSH BINARY LOGS")
    assert "batch_7:1" in site.wait_settled()["checkpoint"]["gtids"]

    site.daemon.restart()
    site.sql("INSERT INTO t VALUES (3, 1)")
    site.expect_settled(site.selected())
    assert site.daemon.status()["rows"] == 1
    assert site.daemon.resyncs() == {"t_rule": 0}


@on_mariadb
@with_memcached
def test_several_gtid_domains_are_resumed_from(site):
    site.use_own_database()
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, 1); SET gtid_domain_id = 7; INSERT INTO t VALUES (2, 1)")
    site.wait_settled()

    site.daemon.stop()
    site.sql("INSERT INTO t VALUES (3, 1); SET gtid_domain_id = 9; INSERT INTO t VALUES (4, 1)")
    site.daemon.start()
    site.expect_settled(site.selected())
    assert site.daemon.status()["rows"] == 2


@on("mariadb", "mysql-8.4")
def test_follows_a_replica_that_logs_its_updates(site):
    site.sql(TABLE)
    replication = site.new_replica()
    site.start(set_rule("t"), source=source(replication.replica.port))
    site.sql("INSERT INTO t VALUES (1, 1)")
    replication.catch_up()
    site.daemon.wait_applied(replication.replica)
    site.expect_now({"t:1": '{"id":1,"v":1}'})


@pytest.mark.parametrize("engine", ["MyISAM", "MEMORY"])
@on("mariadb", "mysql-8.4")
def test_table_without_transactions(site, engine):
    site.sql(f"{TABLE} ENGINE = {engine}")
    site.start(set_rule("t"))
    site.sql("INSERT INTO t VALUES (1, 1), (2, 1); BEGIN; DELETE FROM t WHERE id = 2; ROLLBACK")
    site.expect_settled({"t:1": '{"id":1,"v":1}', "t:2": None})
