"""Rules whose values come from a query."""
import json
import time

import pytest

from harness.config import delete_rule, query_rule, source, watch
from harness.waiting import wait_until
from marks import on, on_all_servers, on_mariadb, on_mysql, with_every_cache, with_memcached, with_redis

BLOG = """CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40), logins INT DEFAULT 0);
          CREATE TABLE posts (id INT PRIMARY KEY, author_id INT, title VARCHAR(60), views INT DEFAULT 0,
                              KEY (author_id));
          INSERT INTO users (id, name) VALUES (1, 'Ada'), (2, 'Bob'), (3, 'Cy');
          INSERT INTO posts (id, author_id, title) VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c')"""
TAGS = "CREATE TABLE tags (id INT PRIMARY KEY, tag VARCHAR(30) COLLATE utf8mb4_general_ci, KEY (tag))"
SCALAR = {"as": "scalar"}
BY_AUTHOR = watch("posts", author="author_id")
AUTHORS = "SELECT id AS author FROM shop.users"
FEED = query_rule("feed:{author}",
                  "SELECT id, title FROM shop.posts WHERE author_id = :author ORDER BY id DESC LIMIT 2", BY_AUTHOR,
                  prefill=True, keys=AUTHORS)
POST = query_rule("post:{post}",
                  "SELECT title, name FROM posts JOIN users u ON u.id = author_id WHERE posts.id = :post",
                  watch("posts", post="id"), watch("users", "SELECT id AS post FROM posts WHERE author_id = :id"),
                  prefill=True, keys="SELECT id AS post FROM posts", **{"as": "row"})


def feed(*posts):
    return json.dumps([{"id": post, "title": title} for post, title in posts], separators=(",", ":"))


def reads(site):
    return site.daemon.status()["rules"][0]["reads"]


@with_every_cache
def test_both_row_images_select_keys(site):
    site.sql(BLOG)
    site.start(FEED)
    site.expect_now({"feed:1": feed((2, "b"), (1, "a")), "feed:2": feed((3, "c")), "feed:3": "[]"})
    site.sql("UPDATE posts SET author_id = 3 WHERE id = 3; INSERT INTO posts (id, author_id, title) VALUES (4, 1, 'd')")
    site.expect_settled({"feed:1": feed((4, "d"), (2, "b")), "feed:2": "[]", "feed:3": feed((3, "c"))})
    assert site.daemon.verify().returncode == 0


@on_mariadb
def test_first_read_does_not_wait_for_the_window_and_the_second_undoes_a_late_fill(site):
    site.sql(BLOG)
    site.start(FEED, fill_window="2s")
    site.sql("UPDATE posts SET title = 'z' WHERE id = 3")
    site.expect({"feed:2": feed((3, "z"))})
    assert site.daemon.status()["ledger"]["entries"] == 1
    site.cache.set("feed:2", feed((3, "c")))
    site.expect_settled({"feed:2": feed((3, "z"))})


@on_all_servers
def test_lookup_finds_the_keys_of_a_joined_row(site):
    site.sql(BLOG)
    site.start(POST)
    with site.no_resync():
        site.sql("UPDATE users SET name = 'Eve' WHERE id = 1; DELETE FROM users WHERE id = 2")
    site.expect_now({"post:1": '{"title":"a","name":"Eve"}', "post:2": '{"title":"b","name":"Eve"}', "post:3": None})


@on_mariadb
def test_scalar_constant_key_and_replace(site):
    site.sql(BLOG)
    site.start(query_rule("posts", "SELECT COUNT(*) FROM posts;", watch("posts"), name="all", prefill=True, **SCALAR),
               query_rule("last:{author}", "SELECT MAX(title) FROM posts WHERE author_id = :author", BY_AUTHOR,
                          name="last", **SCALAR),
               query_rule("n:{author}", "SELECT COUNT(*) FROM posts WHERE author_id = :author", BY_AUTHOR,
                          action="replace", **SCALAR))
    site.expect_now({"posts": "3"})
    site.cache.set_many({"last:2": "c", "n:1": "2"})
    site.sql("DELETE FROM posts WHERE id > 1")
    site.expect_settled({"posts": "1", "last:1": "a", "last:2": None, "n:1": "1", "n:2": None})


@on_mariadb
@with_redis
def test_redis_list_and_hash(site):
    site.sql(BLOG)
    site.start(FEED | {"as": "list", "ttl": "1h"}, POST | {"name": "post", "as": "hash"},
               query_rule("ids:{author}", "SELECT id FROM posts WHERE author_id = :author ORDER BY id", BY_AUTHOR,
                          name="ids", **{"as": "list"}))
    redis = site.cache.redis
    site.sql("UPDATE posts SET author_id = 1")
    site.wait_settled()
    assert redis.lrange("feed:1", 0, -1) == [b'{"id":3,"title":"c"}', b'{"id":2,"title":"b"}']
    assert redis.lrange("ids:1", 0, -1) == [b"1", b"2", b"3"]
    assert redis.hgetall("post:3") == {b"title": b"c", b"name": b"Ada"}
    assert not redis.exists("feed:2", "ids:2") and 3500 < redis.ttl("feed:1") <= 3600
    assert site.daemon.verify().returncode == 0
    redis.rpush("ids:1", "9")
    assert site.daemon.verify().returncode == 1


def tag_rule(key, *watches, query="SELECT COUNT(*) FROM tags WHERE tag = :tag AND ':tag?' <> '' -- :none"):
    return query_rule(key, query, *(watches or [watch("tags")]), prefill=True, keys="SELECT tag FROM tags", **SCALAR)


def test_text_is_bound_and_compared_as_the_key_spells_it(site):
    tags = ["php", "PHP", "php ", "' OR 1=1 -- ", "\\", "?", ":tag", "é😀", "e😁"]
    site.sql(TAGS)
    site.insert("tags", enumerate(tags))
    site.start(tag_rule("tag:{tag|hex}"))
    site.expect_now({"tag:" + tag.encode().hex(): "1" for tag in tags})
    with site.no_resync():
        site.insert("tags", enumerate(tags, 100))
    site.expect_now({"tag:" + tag.encode().hex(): "2" for tag in tags})
    assert site.daemon.verify().returncode == 0


@on_mysql
def test_trailing_space_resyncs_where_no_collation_counts_it(site):
    site.sql(TAGS.replace("utf8mb4", "latin1") + "; INSERT INTO tags VALUES (1, 'php')")
    site.start(tag_rule("tag:{tag|urlencode}"))
    with site.resync("query", "another spelling"):
        site.sql("INSERT INTO tags VALUES (2, 'php ')")
    site.expect_now({"tag:php": "2", "tag:php%20": None})


def test_exact_text_uses_the_index(site):
    def rows_scanned():
        return int(site.sql("SHOW GLOBAL STATUS LIKE 'Handler_read_next'")[0][1])
    site.sql(TAGS)
    site.insert("tags", ((row, "other") for row in range(3000)))
    site.start(tag_rule("tag:{tag}"))
    before = rows_scanned()
    site.sql("INSERT INTO tags VALUES (-1, 'php')")
    site.expect_settled({"tag:php": "1"})
    assert rows_scanned() - before < 3000


@on_mariadb
@pytest.mark.parametrize("key, tags", [
    ("tag:{tag|lower|urlencode}", watch("tags")),
    ("tag:{tag|urlencode|lower}", watch("tags")),
    ("tag:{tag|lower|urlencode}", watch("tags", "SELECT tag FROM tags WHERE id = :id")),
])
def test_lower_leaves_it_to_the_collation_and_an_accent_resyncs(site, key, tags):
    site.sql(TAGS + "; INSERT INTO tags VALUES (1, 'cafe')")
    site.start(tag_rule(key, tags, query="SELECT CONCAT(:tag, COUNT(*)) FROM tags WHERE tag = :tag"))
    with site.no_resync():
        site.sql("INSERT INTO tags VALUES (2, 'CAFE')")
    site.expect_now({"tag:cafe": "cafe2"})
    site.cache.set("tag:Cafe", "no row selects this key")
    with site.resync("query", "spelling|lookup"):
        site.sql("INSERT INTO tags VALUES (3, 'café')")
    site.expect_now({"tag:cafe": "cafe3", "tag:caf%C3%A9": None, "tag:caf%c3%a9": None, "tag:Cafe": None})


@on_mariadb
def test_text_keeps_its_characters_when_one_watch_has_a_smaller_character_set(site):
    site.sql(TAGS + "; CREATE TABLE old (tag VARCHAR(30) CHARSET latin1); INSERT INTO tags VALUES (1, '日')")
    site.start(tag_rule("tag:{tag}", watch("old"), watch("tags")))
    site.expect_now({"tag:日": "1"})


def test_hot_key_costs_a_read_an_interval_and_stays_cached(site):
    site.sql(BLOG)
    site.start(FEED | {"interval": "250ms"})
    began = time.monotonic()
    for number in range(300):
        site.sql(f"UPDATE posts SET title = '{number}' WHERE id = 3")
    site.expect_settled({"feed:2": feed((3, "299"))})
    assert 0 < reads(site) <= (time.monotonic() - began) / 0.25 + 1


@on_mariadb
def test_update_of_columns_that_the_query_does_not_use_or_ignores_costs_no_read(site):
    site.sql(BLOG)
    site.start(POST,
               query_rule("all:{id}", "SELECT * FROM posts WHERE id = :id", watch("posts", ignore="views"), name="all"))
    site.sql("UPDATE users SET logins = 1; UPDATE posts SET views = 1")
    assert site.wait_settled()["effects"] == 0
    assert "may lag" in site.daemon.verify().stdout


def test_failed_read_deletes_the_key_and_is_tried_again(site):
    site.sql(BLOG)
    site.start(FEED, query_timeout="200ms")
    with site.db.connect() as locker:
        locker.sql("LOCK TABLES posts WRITE; UPDATE posts SET title = 'z' WHERE id = 3")
        site.daemon.wait_status(lambda status: status["rules"][0]["failed_reads"], "a read to time out")
        site.expect_now({"feed:2": None, "feed:3": "[]"})
        assert "whose query fails" in site.daemon.get("/readyz")[1]
        locker.sql("UNLOCK TABLES")
    site.expect_eventually({"feed:2": feed((3, "z"))})
    site.daemon.wait_ready()


@on_mariadb
def test_slow_read_deletes_its_key_and_holds_up_neither_the_stream_nor_another_query(site):
    site.sql(BLOG)
    site.start(FEED, query_rule("name:{id}", "SELECT name FROM users WHERE id = :id", watch("users"), name="name"),
               query_timeout="4s", query_connections=2)
    with site.db.connect() as locker:
        locker.sql("LOCK TABLES posts WRITE; UPDATE posts SET title = 'z'")
        site.sql("UPDATE users SET name = 'Eve' WHERE id = 1")
        site.expect_eventually({"feed:1": None, "feed:2": None, "name:1": '[{"name":"Eve"}]'})
        locker.sql("UNLOCK TABLES")
    site.expect_eventually({"feed:2": feed((3, "z"))})


@on_mariadb
def test_failed_lookup_resyncs(site):
    site.sql(BLOG)
    site.start(POST, query_timeout="100ms")
    with site.resync("query", "a lookup failed"), site.db.connect() as locker:
        locker.sql("LOCK TABLES posts WRITE")
        site.sql("UPDATE users SET name = 'Eve' WHERE id = 2")
        site.daemon.wait_logged("a lookup failed")
        locker.sql("UNLOCK TABLES")
    site.expect_eventually({"post:3": '{"title":"c","name":"Eve"}'})


@on_mariadb
def test_key_that_a_lookup_finds_again_in_its_round_is_read_once_and_stays_cached(site):
    site.sql(BLOG)
    site.start(POST, query_connections=1, fill_window="1s")
    site.sql("BEGIN; UPDATE posts SET title = 'z' WHERE id = 3; UPDATE users SET name = 'Eve' WHERE id = 2; COMMIT")
    site.expect({"post:3": '{"title":"z","name":"Eve"}'})
    rule = site.wait_settled()["rules"][0]
    assert rule["failed_reads"] == 0 and rule["reads"] <= 2


@on_mariadb
def test_lookup_behind_slow_reads_resyncs(site):
    site.sql(BLOG + "; CREATE TABLE brake (seconds FLOAT); INSERT INTO brake VALUES (0);"
             "INSERT INTO posts (id, author_id) SELECT seq, 1 FROM seq_4_to_500")
    braked = POST | {"query": POST["query"] + " AND NOT SLEEP((SELECT seconds FROM brake))", "prefill": False,
                     "watch": POST["watch"] + [watch("brake", "SELECT 1 AS post")]}
    site.start(braked, query_timeout="200ms", query_connections=1)
    site.db.unlogged("UPDATE shop.brake SET seconds = 0.1")
    site.sql("UPDATE posts SET title = 'z' WHERE author_id = 1")
    site.daemon.wait_status(lambda status: status["rules"][0]["reads"], "the round to begin")
    site.cache.set("post:3", '{"title":"c","name":"Bob"}')
    site.sql("UPDATE users SET name = 'Eve' WHERE id = 2")
    site.expect_eventually({"post:3": '{"title":"c","name":"Eve"}'})
    assert site.daemon.logged("lookups are too far behind")
    site.db.unlogged("UPDATE shop.brake SET seconds = 0")


@on_mariadb
def test_failing_keys_are_forgotten_with_their_table(site):
    site.sql(BLOG)
    site.start(FEED | {"query": "SELECT (SELECT id FROM posts WHERE author_id = :author AND title = 'z') AS id"})
    site.sql("UPDATE posts SET title = 'z'")
    site.daemon.wait_status(lambda status: status["rules"][0]["failed_reads"], "two rows where one is wanted")
    site.sql("DROP TABLE posts")
    site.expect_settled({"feed:1": None, "feed:2": None})


@on_mariadb
def test_kept_statement_follows_a_renamed_column(site):
    site.sql(BLOG)
    site.start(query_rule("user:{id}", "SELECT * FROM users WHERE id = :id", watch("users")), query_connections=1)
    site.sql("UPDATE users SET logins = 1")
    site.wait_settled()
    with site.resync("query", "ALTER"):
        site.sql("ALTER TABLE users CHANGE logins visits INT")
    site.sql("UPDATE users SET visits = 2")
    site.expect_settled({"user:1": '[{"id":1,"name":"Ada","visits":2}]'})


@on_mariadb
def test_query_is_mended_by_a_view_that_it_has_never_read(site):
    site.sql(BLOG + "; CREATE VIEW shown AS SELECT * FROM posts")
    site.start(FEED | {"query": "SELECT id, title FROM shown WHERE author_id = :author"})
    site.wait_settled()
    site.daemon.stop()
    site.sql("DROP VIEW shown")
    site.daemon.launch()
    site.daemon.wait_logged("shop.shown does not exist")
    site.wait_applied()
    site.sql("CREATE VIEW shown AS SELECT * FROM posts")
    site.expect_settled({"feed:2": feed((3, "c"))})


def test_view_of_a_table_that_stoker_may_not_read_is_refused(site):
    site.sql(BLOG + "; CREATE DATABASE vault; CREATE TABLE vault.bans (id INT);"
             "CREATE VIEW shown AS SELECT * FROM posts WHERE id NOT IN (SELECT id FROM vault.bans)")
    site.db.create_user("narrow", ["REPLICATION SLAVE", "REPLICATION CLIENT"])
    site.db.unlogged("GRANT SELECT, SHOW VIEW ON shop.* TO narrow")
    site.expect_refusal(1, "GRANT SELECT ON `vault`.`bans`",
                        FEED | {"query": "SELECT id FROM shown WHERE author_id = :author"},
                        source=source(site.db.port, user="narrow"))


@on_all_servers
def test_view_is_read_as_each_server_prints_it(site):
    site.sql(r"""CREATE TABLE t (id INT PRIMARY KEY, bits BIT(8), text VARCHAR(9), z INT(4) ZEROFILL, y YEAR);
                 INSERT INTO t VALUES (1, 12, 'it''s', 7, 0);
                 CREATE VIEW v AS SELECT id, MAX(bits) + 0 AS most, CONCAT(MIN(text), 'é''\\') AS text, COUNT(*) + 1
                 FROM t WHERE text <> 'x' GROUP BY id""")
    site.start(query_rule("k:{id}", "SELECT bits, most, v.text, z, y FROM t JOIN v USING (id) WHERE id = :id",
                          watch("t"), prefill=True, keys="SELECT id FROM t"))
    assert json.loads(site.cache.get("k:1")) == [{"bits": 12, "most": 12, "text": "it'sé'\\", "z": 7, "y": 0}]


def test_computed_bit_is_refused(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, bits BIT(8))")
    site.expect_refusal(2, "computed BIT", query_rule("k", "SELECT COALESCE(bits) FROM t", watch("t")))


@with_memcached
def test_crash_before_the_reads_loses_nothing(site):
    site.sql(BLOG)
    site.start(POST | {"interval": "30s"})
    site.sql("UPDATE users SET name = 'Bo' WHERE id = 2")
    site.wait_applied()
    site.sql("UPDATE users SET name = 'Eve' WHERE id = 1")
    wait_until(lambda: (status := site.daemon.status())["rows"] == 2 and not status["ledger"]["entries"],
               "it to settle")
    site.daemon.kill()
    site.daemon.configure(rules=[POST])
    site.daemon.start()
    site.expect_settled({"post:1": '{"title":"a","name":"Eve"}'})


@with_memcached
def test_ddl_on_any_table_or_view_resyncs_and_a_broken_query_deletes(site):
    site.sql(BLOG + "; CREATE VIEW shown AS SELECT * FROM posts; CREATE TABLE secret (id INT)")
    site.start(FEED | {"query": "SELECT id, title FROM shown WHERE author_id = :author ORDER BY id DESC"})
    with site.resync("query", "view"):
        site.sql("ALTER VIEW shown AS SELECT * FROM posts WHERE id > 1")
    site.expect_now({"feed:1": feed((2, "b"))})
    site.sql("CREATE OR REPLACE VIEW shown AS SELECT * FROM posts WHERE id NOT IN (SELECT id FROM secret)")
    site.expect_eventually({"feed:1": None, "feed:2": None})
    assert "shop.secret" in site.daemon.get("/healthz")[1]
    site.sql("CREATE OR REPLACE VIEW shown AS SELECT * FROM posts")
    site.expect_eventually({"feed:2": feed((3, "c"))})
    with site.resync("query", "TRUNCATE"):
        site.sql("TRUNCATE posts")
    site.expect_now({"feed:1": "[]", "feed:2": "[]"})


def test_cascade_selects_keys_without_a_resync_where_the_parent_has_them(site):
    site.sql(BLOG + "; ALTER TABLE posts ADD FOREIGN KEY (author_id) REFERENCES users (id) ON UPDATE CASCADE")
    site.start(FEED)
    with site.no_resync():
        site.sql("UPDATE users SET id = 9 WHERE id = 2")
    site.expect_now({"feed:2": "[]", "feed:9": feed((3, "c"))})


def test_delete_rule_with_a_watch(site):
    site.sql(BLOG)
    site.start(delete_rule("posts", "page:{id}", ignore="logins",
                           watch=[watch("users", "SELECT id FROM posts WHERE author_id = :id")]))
    site.cache.set_many({f"page:{post}": "html" for post in (1, 2, 3)})
    site.sql("UPDATE users SET logins = 1; UPDATE users SET name = 'Eve' WHERE id = 1")
    site.expect_settled({"page:1": None, "page:2": None, "page:3": "html"})


@on_mariadb
def test_prefill_pages_through_composite_keys(site):
    site.sql("""CREATE TABLE t (a INT, b VARCHAR(5), PRIMARY KEY (a, b));
                INSERT INTO t SELECT seq % 7, CONCAT(IF(seq % 2, 'a', 'B'), seq) FROM seq_1_to_900""")
    site.start(query_rule("t:{a}:{b}", "SELECT b FROM t WHERE a = :a AND b = :b", watch("t"), prefill=True,
                          keys="SELECT b, a FROM t UNION ALL SELECT b, a FROM t", **{"as": "scalar"}))
    site.expect_now({f"t:{a}:{b}": b for a, b in site.sql("SELECT * FROM t")})


@on_all_servers
@pytest.mark.parametrize("tables, message", [
    ("/*!50000 `shop`.`users` */ u", "reads shop.users, which no watch covers"),
    ("/*!50000 named */ u", "reads shop.users, which"),
    ("information_schema.TABLES u", "reads information_schema.TABLES, which"),
])
@with_memcached
def test_table_that_no_watch_can_be_derived_for_is_refused_by_name(site, tables, message):
    site.sql(BLOG + "; CREATE VIEW named AS SELECT * FROM users")
    query = f"SELECT title AS users FROM posts, {tables} WHERE author_id = :author"
    site.expect_refusal(2, message, query_rule("k:{author}", query, BY_AUTHOR))


@on_mariadb
def test_name_that_only_looks_like_a_table_is_none(site):
    site.sql(BLOG)
    site.start(query_rule("k:{author}", "WITH mine AS (SELECT title AS users FROM posts WHERE author_id = :author) "
                          "SELECT users.users FROM mine users", BY_AUTHOR, prefill=True, keys=AUTHORS))
    site.expect_now({"k:2": '[{"users":"c"}]'})


@on_mariadb
@pytest.mark.parametrize("change, message", [
    ({"query": "SELECT titel FROM posts"}, "Unknown column 'titel'"),
    ({"query": "SELECT FROM"}, "SQL syntax"),
    ({"query": "DELETE FROM posts"}, "must be a SELECT"),
    ({"query": "SELECT 1; DROP TABLE posts"}, "one statement"),
    ({"query": "SELECT 1 FROM posts WHERE id = :post"}, "takes :post, which is no field"),
    ({"query": "SELECT 1 FROM posts WHERE author_id = :author AND views > UNIX_TIMESTAMP()"}, "add a ttl"),
    ({"query": "SELECT id, id FROM posts WHERE author_id = :author"}, "two of its columns"),
    ({"query": "SELECT tally() FROM posts"}, "stored function shop.tally"),
    ({"query": "SELECT id FROM posts WHERE author_id = :author AND posts()"}, "stored function shop.posts"),
    ({"query": "SELECT id FROM posts"}, "does not take :author"),
    ({"query": "SELECT views, id FROM posts WHERE author_id = :author", "ttl_column": "views"} | SCALAR,
     "select views after it"),
    ({"watch": [watch("posts", author_id="author")]}, "the key has no field {author_id}"),
    ({"as": "scalar"}, "takes one"),
    ({"keys": None}, "add keys"),
    ({"keys": "SELECT id FROM users"}, "select a column AS author"),
    ({"watch": [BY_AUTHOR, watch("users")]}, "needs a bind or a lookup for {author}"),
    ({"watch": [BY_AUTHOR, watch("users", author="name")]}, "two keys for one value"),
    ({"watch": [watch("posts", "SELECT 1 AS author FROM users WHERE id = :autor_id")]}, "did you mean author_id"),
])
def test_mistake_is_named(site, change, message):
    site.sql(BLOG + "; CREATE FUNCTION tally() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM users)")
    site.sql("CREATE FUNCTION posts() RETURNS INT NO SQL RETURN 1")
    site.db.unlogged("GRANT EXECUTE ON FUNCTION shop.tally TO stoker; GRANT EXECUTE ON FUNCTION shop.posts TO stoker")
    site.expect_refusal(2, message, FEED | change)


def test_group_concat_is_not_cut_short(site):
    site.sql(BLOG)
    site.start(query_rule("all", "SELECT GROUP_CONCAT(REPEAT('x', 999) SEPARATOR '') FROM posts", watch("posts"),
                          prefill=True, **{"as": "scalar"}))
    site.expect_now({"all": "x" * 2997})


@on_all_servers
def test_idle_connection_is_reused_and_replaced_once_the_server_has_closed_it(site):
    def readers():
        return {thread for (thread,) in site.db.admin.sql(
            "SELECT id FROM information_schema.processlist WHERE user = 'stoker' AND db = 'shop'")}

    def retitle(title):
        site.sql("UPDATE posts SET title = %s WHERE id = 3", [title])
        site.expect_settled({"feed:2": feed((3, title))})

    site.sql(BLOG)
    site.start(FEED, query_connections=1)
    retitle("x")
    kept = readers()
    retitle("y")
    assert kept and kept == readers()
    for thread in kept:
        site.db.kill_connection(thread)
    retitle("z")
    assert not site.daemon.logged("warning|error")


@on("mariadb", "mysql-8.0", "mysql-8.4")
@with_memcached
@pytest.mark.parametrize("write", ["UPDATE posts SET title = 'z' WHERE id = 3",
                                   "UPDATE users SET name = 'z' WHERE id = 2"], ids=["direct", "looked up"])
def test_second_pass_runs_a_query_again_only_if_the_first_may_have_missed_the_commit(site, write):
    site.sql(BLOG)
    site.start(POST | {"prefill": False, "keys": None}, fill_window="1s")
    site.wait_settled()
    site.sql(write)
    site.wait_applied()
    right = site.cache.get("post:3")
    site.cache.set("post:3", "a fill of the old row")
    reads = site.wait_settled()["rules"][0]["reads"]
    assert b'"z"' in right
    site.expect_eventually({"post:3": right})
    assert reads == (1 if site.db.gtids else 2)
