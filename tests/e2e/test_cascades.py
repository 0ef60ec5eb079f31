"""A cascade changes only its children's keys, which the daemon finds in a snapshot from before it."""
import contextlib
import time

import pymysql
import pytest

from harness.config import delete_rule, memcached_cache, query_rule, set_rule, watch
from harness.servers import Twemproxy
from harness.waiting import wait_until
from marks import on, on_mariadb, with_every_cache, with_memcached

on_hiding_servers = on("mariadb", "mysql-5.7", "mysql-8.0", "mysql-8.4")
BLOG = """CREATE TABLE users (id INT PRIMARY KEY);
          CREATE TABLE posts (id INT PRIMARY KEY, author INT,
                              FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE ON UPDATE CASCADE);
          CREATE TABLE comments (id INT PRIMARY KEY, post INT,
                                 FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE);
          INSERT INTO users VALUES (1), (2), (3); INSERT INTO posts VALUES (10, 1), (20, 2), (30, 3);
          INSERT INTO comments VALUES (11, 10), (12, 10), (21, 20), (31, 30)"""
COMMENTS = [11, 12, 21, 31]


def rows_read(site):
    return sum(int(count) for _, count in site.db.admin.sql(
        "SHOW GLOBAL STATUS WHERE Variable_name IN ('Handler_read_key', 'Handler_read_next')"))


@contextlib.contextmanager
def only_these_go(site, prefix, ids, gone):
    """The application has cached all of `ids`, and the steps inside cost just the keys of `gone`."""
    site.cache.set_many({f"{prefix}:{each}": "cached" for each in ids})
    with site.no_resync():
        yield
    site.expect_now({f"{prefix}:{each}": None if each in gone else "cached" for each in ids})


@on_hiding_servers
@with_memcached
@pytest.mark.parametrize("writes, gone", [
    ("DELETE FROM users WHERE id = 1", [11, 12]),
    ("INSERT INTO users VALUES (4); DELETE FROM users WHERE id = 4", []),
    ("DELETE FROM users WHERE id < 3", [11, 12, 21]),
    ("UPDATE posts SET author = 1 WHERE id = 20; DELETE FROM users WHERE id = 1", [11, 12, 21]),
    ("BEGIN; UPDATE posts SET author = 2 WHERE id = 30; DELETE FROM users WHERE id = 2; COMMIT", [21, 31]),
    ("UPDATE users SET id = 7 WHERE id = 2; UPDATE users SET id = 8 WHERE id = 7; DELETE FROM users WHERE id = 8",
     [21]),
    ("BEGIN; UPDATE users SET id = 7 WHERE id = 2; DELETE FROM users WHERE id = 7; COMMIT", [21]),
    ("XA START 'x'; DELETE FROM users WHERE id = 3; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'", [31]),
    ("UPDATE posts SET author = 2 WHERE id = 10; DELETE FROM users WHERE id = 1", []),
    ("BEGIN; UPDATE posts SET author = 1 WHERE id = 20; UPDATE posts SET author = 3 WHERE id = 20;"
     "DELETE FROM users WHERE id = 1; COMMIT", [11, 12]),
    ("UPDATE posts SET author = 2 WHERE id = 10; UPDATE posts SET author = 1 WHERE id = 10;"
     "DELETE FROM users WHERE id = 1", [11, 12]),
    ("XA START 'x'; UPDATE posts SET author = 2 WHERE id = 10; XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x';"
     "DELETE FROM users WHERE id = 1", [11, 12]),
], ids=["one", "childless", "two", "moved", "moved within", "re-keyed", "re-keyed within", "prepared", "moved away",
        "passed through", "moved back", "move rolled back"])
def test_grandchildren_lose_their_keys_and_no_others_do(site, writes, gone):
    site.sql(BLOG)
    site.start(delete_rule("comments"))
    with only_these_go(site, "comments", COMMENTS, gone):
        site.sql(writes)


@on_mariadb
@with_every_cache
def test_storing_and_query_rules_follow_without_a_resync(site):
    site.sql(BLOG)
    count = query_rule("count:{post}", "SELECT COUNT(*) FROM comments WHERE post = :post", watch("comments"),
                       **{"as": "scalar"})
    site.start(set_rule("posts", "post:{author}:{id}", value="{id}", prefill=True), count)
    with site.no_resync():
        site.sql("INSERT INTO comments VALUES (13, 10); DELETE FROM users WHERE id = 1;"
                 "UPDATE users SET id = 5 WHERE id = 2")
    site.expect_now({"post:1:10": None, "post:2:20": None, "post:5:20": "20", "post:3:30": "30", "count:10": "0"})


@with_memcached
@pytest.mark.parametrize("parent, child, other", [("ann", "ANN", "anne"), ("café", "CAFE", "cafés"), ("a", "a ", "á1")])
def test_text_keys_are_compared_as_the_server_does(site, parent, child, other):
    text = "VARCHAR(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
    site.sql(f"""CREATE TABLE p (n INT, name {text}, PRIMARY KEY (n, name));
                 CREATE TABLE c (id INT PRIMARY KEY, n INT, name {text},
                                 FOREIGN KEY (n, name) REFERENCES p (n, name) ON DELETE CASCADE);
                 CREATE TABLE g (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE)""")
    site.insert("p", [(1, parent), (1, other), (2, parent)])
    site.insert("c", [(1, 1, child), (2, None, None), (3, None, None), (4, 2, parent)])
    site.insert("g", [(each, each) for each in range(1, 5)])
    site.start(delete_rule("g"))
    with only_these_go(site, "g", range(1, 5), [1, 2]):
        site.sql("BEGIN; UPDATE c SET n = 1, name = %s WHERE id = 2; UPDATE c SET n = 1, name = %s WHERE id = 3;"
                 "DELETE FROM p WHERE n = 1 AND name = %s; COMMIT", (child, other, parent))


@with_memcached
def test_cascade_reads_only_its_children(site):
    site.sql(BLOG)
    site.insert("comments", [(each, 30) for each in range(100, 5000)])
    site.start(delete_rule("comments"))
    before = rows_read(site)
    with only_these_go(site, "comments", COMMENTS, [11, 12, 21]):
        site.sql("DELETE FROM users WHERE id < 3")
    assert rows_read(site) - before < 300


@with_memcached
def test_cascade_during_a_stop_costs_only_the_keys_that_have_no_row(site):
    site.sql(BLOG)
    daemon = site.start(delete_rule("comments"), set_rule("posts", value="{author}", prefill=True))
    daemon.stop()
    site.cache.set_many({f"comments:{each}": "cached" for each in COMMENTS} | {"posts:20": "not rewritten"})
    site.sql("DELETE FROM users WHERE id = 1")
    daemon.start()
    site.expect_settled({"comments:11": None, "comments:12": None, "comments:21": "cached", "comments:31": "cached",
                         "posts:10": None, "posts:20": "not rewritten"})
    assert daemon.logged("resync", "comments_rule", "cascade from shop.users: no snapshot")


@on_mariadb
@with_memcached
def test_key_that_the_children_of_several_parents_share_is_resynced_after_a_stop(site):
    site.sql(f"{BLOG}; ALTER TABLE comments ADD lang INT DEFAULT 1")
    with site.start(delete_rule("comments", "lang:{lang}")).stopped():
        site.cache.set("lang:1", "cached")
        site.sql("DELETE FROM users WHERE id = 1")
    site.expect_settled({"lang:1": None})


@on_mariadb
@with_memcached
@pytest.mark.parametrize("is_damaged", [False, True])
def test_children_get_their_late_pass_after_a_restart(site, is_damaged):
    site.sql(BLOG)
    daemon = site.start(delete_rule("comments"), delete_rule("posts"), late_fill_window="1h")
    site.sql("INSERT INTO users VALUES (4); DELETE FROM users WHERE id = 4; UPDATE users SET id = 5 WHERE id = 2;"
             "DELETE FROM users WHERE id = 1")
    site.wait_settled()
    daemon.stop()
    log = next(site.directory.rglob("cascades"))
    log.write_bytes(log.read_bytes()[:-1] + b"?" if is_damaged else log.read_bytes())
    site.cache.set_many({"comments:11": "late", "posts:20": "late", "comments:21": "cached", "posts:30": "cached"})
    daemon.configure(late_fill_window="1s")
    daemon.start()
    site.expect_eventually({"comments:11": None, "posts:20": None, "comments:21": None if is_damaged else "cached",
                            "posts:30": None if is_damaged else "cached"})
    assert bool(daemon.logged("resync", "late pass")) == is_damaged


@with_memcached
def test_cascade_while_the_stream_is_cut_is_followed(site):
    site.sql(BLOG)
    daemon = site.start(delete_rule("comments"))
    with only_these_go(site, "comments", COMMENTS, [11, 12]), daemon.frozen():
        streams = site.db.admin.sql("SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
        for (stream,) in streams:
            with contextlib.suppress(pymysql.MySQLError):  # that of an earlier scenario may just have ended
                site.db.admin.sql(f"KILL {stream}")
        site.sql("DELETE FROM users WHERE id = 1")
    assert len(daemon.logged("streaming from")) == 2


@on_mariadb
@with_memcached
def test_ddl_on_one_family_of_tables_costs_another_no_snapshot(site):
    site.sql(f"{BLOG}; CREATE DATABASE other; USE other; {BLOG}; USE shop")
    daemon = site.start(delete_rule("comments"), delete_rule("other.comments", "other:{id}", name="other"))
    with only_these_go(site, "comments", COMMENTS, [11, 12]), daemon.frozen():
        site.sql("ALTER TABLE other.comments ADD v INT; DELETE FROM users WHERE id = 1")


@on("mariadb", "mysql-5.7", "mysql-8.4")
@with_memcached
def test_cascade_just_after_an_alter_of_its_tables(site):
    """Only a rebuild, or a change of a key's column, spoils the snapshots. Then the narrow repair has to do."""
    site.sql(BLOG)
    daemon = site.start(delete_rule("comments"))
    with only_these_go(site, "comments", COMMENTS, [11, 12, 21]), daemon.frozen():
        site.sql("UPDATE posts SET author = 1 WHERE id = 20; ALTER TABLE posts COMMENT 'a';"
                 "ALTER TABLE comments ADD INDEX (id, post); DELETE FROM users WHERE id = 1")
    if site.flavor.is_mariadb:  # on MySQL, an older snapshot cannot read a table with a new column
        with only_these_go(site, "comments", [31, 41], [41]), daemon.frozen():
            site.sql("INSERT INTO users VALUES (4); INSERT INTO posts VALUES (40, 4);"
                     "INSERT INTO comments (id, post) VALUES (41, 40);"
                     "ALTER TABLE comments ADD u INT FIRST; DELETE FROM users WHERE id = 4")
    for number, clause in enumerate(["ALGORITHM = COPY, ADD v INT", "ENGINE = InnoDB", "ADD w INT"], 100):
        site.sql(f"INSERT INTO users VALUES ({number}); INSERT INTO posts VALUES ({number}, {number});"
                 f"INSERT INTO comments (id, post) VALUES ({number}, {number})")
        daemon.restart()  # so that only the snapshot knows the new rows
        site.cache.set_many({f"comments:{number}": "cached", "comments:31": "cached"})
        with daemon.frozen():
            site.sql(f"ALTER TABLE comments {clause}; DELETE FROM users WHERE id = {number}")
        site.expect_settled({f"comments:{number}": None, "comments:31": "cached"})


@on_mariadb
@with_memcached
def test_large_cascade_and_a_burst_cost_only_the_children(site):
    site.sql(f"""{BLOG}; INSERT INTO comments SELECT seq, 10 FROM seq_100_to_30000;
                 INSERT INTO users SELECT seq FROM seq_100_to_599;
                 INSERT INTO posts SELECT seq, seq FROM seq_100_to_599;
                 INSERT INTO comments SELECT 40000 + seq, seq FROM seq_100_to_599""")
    site.start(delete_rule("comments"))
    gone = [11, 12, *range(100, 30001, 100), *range(40100, 40600)]
    with only_these_go(site, "comments", [21, 31, *gone], gone):
        site.sql(";".join(f"DELETE FROM users WHERE id = {each}" for each in [1, *range(100, 600)]))


@on_mariadb
@with_memcached
def test_cache_behind_a_proxy_loses_only_the_children_and_needs_no_flush(site):
    site.sql(BLOG)
    proxy = site.new_server(Twemproxy(site.memcached.port))
    daemon = site.start(delete_rule("comments"), caches=[memcached_cache(proxy.port)])
    with only_these_go(site, "comments", COMMENTS, [11, 12]):
        site.sql("DELETE FROM users WHERE id = 1")
    assert not daemon.status()["problems"]


@with_memcached
def test_alter_is_not_held_up_by_a_snapshot_that_has_read_its_table(site):
    """The ALTER gives up after three seconds, while a snapshot may be kept for nearly a minute."""
    site.sql(BLOG)
    site.start(delete_rule("comments"))
    site.cache.set("comments:11", "cached")
    site.sql("DELETE FROM users WHERE id = 1")
    wait_until(lambda: site.cache.get_many(["comments:11"]).get(b"comments:11") is None, "the cascade")
    site.sql("SET lock_wait_timeout = 3; ALTER TABLE comments ENGINE = InnoDB")
    site.wait_settled()
    with only_these_go(site, "comments", [21, 31], [21]):
        site.sql("DELETE FROM users WHERE id = 2")


def test_no_snapshot_is_kept_without_a_cascade_that_needs_one(site):
    site.use_own_database()
    site.sql(BLOG)
    site.start(delete_rule("users"), delete_rule("posts", "posts_of:{author}"))
    assert site.sql("SHOW GLOBAL STATUS LIKE 'Com_begin'")[0][1] == "0"


@with_memcached
def test_child_keeps_its_own_spelling_of_a_column_that_did_not_change(site):
    text = "VARCHAR(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
    site.sql(f"""CREATE TABLE p (tenant {text}, n INT, PRIMARY KEY (tenant, n)); INSERT INTO p VALUES ('ACME', 1);
                 CREATE TABLE c (id INT PRIMARY KEY, tenant {text}, n INT,
                                 FOREIGN KEY (tenant, n) REFERENCES p (tenant, n) ON UPDATE CASCADE);
                 INSERT INTO c VALUES (5, 'acme', 1)""")
    site.start(set_rule("c", "c:{tenant}:{n}:{id}", value="{id}", prefill=True))
    with site.no_resync():
        site.sql("UPDATE p SET n = 2")
    site.expect_now({"c:acme:1:5": None, "c:acme:2:5": "5"})


@with_memcached
def test_xa_on_another_table_costs_no_cascade_a_resync(site):
    site.sql(f"{BLOG}; CREATE TABLE other (id INT PRIMARY KEY)")
    site.start(delete_rule("comments"))
    with only_these_go(site, "comments", COMMENTS, [11, 12]):
        site.sql("XA START 'x'; INSERT INTO other VALUES (1); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';"
                 "DELETE FROM users WHERE id = 1")


@with_memcached
def test_child_that_a_slow_xa_transaction_moved_is_not_missed(site):
    site.sql(BLOG)
    site.start(delete_rule("comments"))
    site.sql("XA START 'x'; UPDATE posts SET author = 1 WHERE id = 20; XA END 'x'; XA PREPARE 'x'")
    time.sleep(1.5)  # so that snapshots are taken after the PREPARE
    site.cache.set("comments:21", "cached")
    site.sql("XA COMMIT 'x'; DELETE FROM users WHERE id = 1")
    site.expect_settled({"comments:21": None})


@on("mariadb", "mysql-8.4")
@with_memcached
@pytest.mark.parametrize("statistics", ["ANALYZE TABLE comments", "DO 0"], ids=["fresh", "of the empty table"])
def test_grandchildren_of_many_children_are_read_by_their_index(site, statistics):
    site.sql(BLOG.replace("CASCADE);\n          INSERT", "CASCADE) STATS_AUTO_RECALC=0; INSERT"))
    site.insert("posts", ((post, 1 if post < 2100 else 2) for post in range(100, 20000)))
    site.sql(f"INSERT INTO comments SELECT id, id FROM posts WHERE id >= 100; {statistics}")
    site.start(delete_rule("comments"))
    site.sql("BEGIN; DELETE FROM users WHERE id = 1")
    before = rows_read(site)
    with only_these_go(site, "comments", range(2000, 2200), range(2000, 2100)):
        site.sql("COMMIT")
    assert rows_read(site) - before < 15000
