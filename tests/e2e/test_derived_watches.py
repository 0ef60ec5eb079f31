"""Rules whose watches are derived from their query."""
import json

import pytest

from harness.commands import Tail
from harness.config import http_cache, query_rule, source, watch
from harness.servers import Varnish
from marks import on_all_servers, on_mariadb, with_memcached
from test_http import PURGING, Origin, changed_by

BLOG = """CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40), boss INT, logins INT DEFAULT 0, KEY (boss));
          CREATE TABLE posts (id INT PRIMARY KEY, user_id INT, title VARCHAR(60), at DATETIME, views INT DEFAULT 0,
                              KEY (user_id));
          CREATE TABLE comments (id INT PRIMARY KEY, post_id INT, user_id INT, KEY (post_id));
          INSERT INTO users (id, name, boss) VALUES (1, 'Ada', NULL), (2, 'Bob', 1), (3, 'Cy', 1), (4, 'Di', 3);
          INSERT INTO posts (id, user_id, title, at) VALUES (10, 1, 'a', '2024-01-01 08:00'),
              (11, 1, 'b', '2024-01-01 09:00'), (20, 2, 'c', '2024-01-02 23:59'), (30, 3, 'd', '2024-03-03 00:00');
          INSERT INTO comments VALUES (100, 10, 2), (101, 20, 3);
          CREATE VIEW bylines AS SELECT u.id AS author, u.name, p.title FROM users u JOIN posts p ON p.user_id = u.id"""
UNTOUCHED = "untouched"
SCALAR = {"as": "scalar"}
COUNTS = """SELECT p.id, COUNT(c.id) AS n FROM posts p LEFT JOIN comments c ON c.post_id = p.id WHERE p.user_id = :n
            GROUP BY p.id ORDER BY p.id"""
TITLES = "SELECT GROUP_CONCAT(title ORDER BY title) FROM shown WHERE user_id = :n"

WRITES = ["UPDATE users SET name = 'Eve' WHERE id = 2",
          "UPDATE posts SET title = 'z' WHERE id = 20",
          "INSERT INTO comments VALUES (102, 11, 4)",
          "UPDATE posts SET user_id = 4 WHERE id = 30",
          "DELETE FROM comments WHERE id = 101",
          "UPDATE users SET logins = 1; UPDATE posts SET views = 1"]

# A query, and for each of the writes the values of :n, from 1 to 4, whose keys are read again.
CASES = {
    "inner": ("SELECT u.name, p.title FROM users u JOIN posts p ON p.user_id = u.id WHERE u.id = :n", "2 2 - 34 - -"),
    "outer": (COUNTS, "- - 1 34 2 -"),
    "self": ("SELECT b.name FROM users u JOIN users b ON b.boss = u.boss WHERE u.id = :n", "23 - - - - -"),
    "using": ("SELECT title, post_id FROM posts JOIN comments USING (user_id) WHERE user_id = :n", "- 2 4 34 3 -"),
    "or": ("SELECT name FROM users WHERE id = :n OR boss = :n", "12 - - - - -"),
    "in": ("SELECT title FROM posts WHERE id IN (SELECT post_id FROM comments WHERE user_id = :n)", "- 3 4 - 3 -"),
    "exists": ("""SELECT title FROM posts p WHERE user_id = :n
                  AND EXISTS (SELECT * FROM comments c WHERE c.post_id = p.id)""", "- 2 1 34 2 -"),
    "not_exists": ("""SELECT title FROM posts p WHERE user_id = :n
                      AND NOT EXISTS (SELECT * FROM comments c WHERE c.post_id = p.id)""", "- 2 1 34 2 -"),
    "scalar": ("SELECT name, (SELECT COUNT(*) FROM posts WHERE user_id = u.id) AS n FROM users u WHERE id = :n",
               "2 - - 34 - -"),
    "derived": ("SELECT n FROM (SELECT user_id, COUNT(*) AS n FROM comments GROUP BY user_id) c WHERE user_id = :n",
                "- - 4 - 3 -"),
    "union": ("""SELECT title AS t FROM posts WHERE user_id = :n
                 UNION ALL SELECT name FROM users WHERE boss = :n""", "1 2 - 34 - -"),
    "view": ("SELECT name, title FROM bylines WHERE author = :n", "2 2 - 34 - -"),
    "constant": ("SELECT title FROM posts WHERE user_id = :n AND id < 15", "- - - - - -"),
    "month": ("SELECT title, user_id FROM posts WHERE MONTH(at) = :n", "- 1 - 3 - -"),
}
NOT_ON_5_7 = {
    "with": ("WITH mine AS (SELECT * FROM posts WHERE user_id = :n) SELECT title FROM mine", "- 2 - 34 - -"),
    "window": ("""SELECT title FROM (SELECT user_id, title, RANK() OVER (PARTITION BY user_id ORDER BY title) AS r
                  FROM posts) ranked WHERE user_id = :n AND r = 1""", "- 2 - 34 - -"),
}


def derived_rule(key, query, *watches, **settings):
    return query_rule(key, query, *watches, **{"database": "shop", **settings})


def rows_of(site, query, n):
    return sorted((list(row) for row in site.sql(query.replace(":n", str(n)))), key=repr)


def rows_in(value):
    return sorted((list(row.values()) for row in json.loads(value)), key=repr)


def touched_by(site, write, keys):
    """The keys that the write makes the daemon set or delete, with their values."""
    site.cache.set_many({key: UNTOUCHED for key in keys})
    with site.no_resync():
        site.sql(write)
    values = {key: site.cache.get(key) for key in keys}
    return {key: value for key, value in values.items() if value not in (UNTOUCHED, UNTOUCHED.encode())}


@on_all_servers
def test_each_construct_reads_again_just_the_keys_that_a_write_concerns(site):
    cases = CASES if site.connection.value("SELECT VERSION()").startswith("5.7") else CASES | NOT_ON_5_7
    queries = {f"{name}:{n}": (query, n) for name, (query, _) in cases.items() for n in range(1, 5)}
    site.sql(BLOG)
    site.start(*(derived_rule(name + ":{n}", query, name=name) for name, (query, _) in cases.items()),
               late_fill_window="0s")
    site.wait_settled()
    for step, write in enumerate(WRITES):
        before = {key: rows_of(site, *asked) for key, asked in queries.items()}
        touched = touched_by(site, write, queries)
        assert set(touched) == {f"{name}:{n}" for name, (_, concerned) in cases.items()
                                for n in concerned.split()[step].strip("-")}, write
        for key, asked in queries.items():
            assert (rows_in(touched[key]) if key in touched else before[key]) == rows_of(site, *asked), key


@on_all_servers
def test_parts_of_a_date_need_no_lookup(site):
    site.sql(BLOG)
    site.start(derived_rule("day:{day}", "SELECT COUNT(*) FROM posts WHERE DATE(at) = :day", name="day", **SCALAR),
               derived_rule("month:{y}:{m}", "SELECT COUNT(*) FROM posts WHERE YEAR(at) = :y AND MONTH(at) = :m",
                            **SCALAR))
    keys = ["day:2024-01-01", "day:2024-01-02", "day:2023-11-05", "month:2024:1", "month:2024:3", "month:2023:11"]
    site.wait_settled()
    prepared = site.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1]
    touched = touched_by(site, "UPDATE posts SET at = '2023-11-05 12:00' WHERE id = 20", keys)
    assert {key: int(value) for key, value in touched.items()} == {
        "day:2024-01-02": 0, "day:2023-11-05": 1, "month:2024:1": 2, "month:2023:11": 1}
    executed = int(site.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1]) - int(prepared)
    assert executed == sum(rule["reads"] for rule in site.daemon.status()["rules"])


@on_mariadb
def test_written_watch_lends_its_filters_but_not_its_mistakes(site):
    site.sql(BLOG + "; CREATE TABLE themes (user_id INT PRIMARY KEY)")
    query = COUNTS.replace(":n", ":user_id").replace("p.id, COUNT", "p.id, views, COUNT")
    site.start(query_rule("k:{user_id}", query, watch("posts", ignore="views"), watch("themes"),
                          watch("comments", where="id < 200")))
    keys = [f"k:{n}" for n in range(1, 5)]
    assert set(touched_by(site, "INSERT INTO comments VALUES (102, 11, 4)", keys)) == {"k:1"}
    assert not touched_by(site, "INSERT INTO comments VALUES (200, 11, 4); UPDATE posts SET views = 1", keys)
    assert set(touched_by(site, "INSERT INTO themes VALUES (3)", keys)) == {"k:3"}


@on_mariadb
def test_written_watch_is_trusted_where_none_can_be_derived(site):
    site.sql(BLOG)
    site.start(query_rule("odd:{n}", "SELECT /*!50000 title */ FROM posts WHERE user_id = :n",
                          watch("posts", n="user_id")))
    site.wait_settled()
    assert set(touched_by(site, WRITES[1], ["odd:1", "odd:2"])) == {"odd:2"}


@on_mariadb
def test_wrong_watch_for_a_range_leaves_no_stale_key(site):
    site.sql(BLOG)
    site.start(query_rule("from:{id}", "SELECT MAX(title) FROM posts WHERE id >= :id", watch("posts"), **SCALAR))
    site.wait_settled()
    assert touched_by(site, WRITES[1], ["from:10", "from:20"]) == {"from:10": b"z", "from:20": b"z"}


def test_written_watch_may_undo_a_decoding_if_it_starts_from_the_right_columns(site):
    site.sql("CREATE TABLE mail (id BINARY(1) PRIMARY KEY, sender BINARY(1), reader BINARY(1), body TEXT);"
             "INSERT INTO mail VALUES (0xA1, 0xB1, 0xB2, 'hello')")
    sent = "SELECT body FROM mail WHERE sender = UNHEX(:user)"
    both = sent + " OR reader = UNHEX(:user)"
    cases = {"right": (sent, ["sender"]), "both": (both, ["sender", "reader"]),
             "wrong": (sent, ["id"]), "half": (both, ["sender"])}
    site.start(*(query_rule(name + ":{user}", query,
                            *(watch("mail", lookup=f"SELECT HEX(:{column}) AS user") for column in columns), name=name)
                 for name, (query, columns) in cases.items()))
    site.wait_settled()
    keys = [f"{name}:B{n}" for name in cases for n in "123"]
    assert set(touched_by(site, "UPDATE mail SET body = 'bye'", keys)) == {"right:B1", "both:B1", "both:B2", *keys[6:]}


@on_mariadb
@with_memcached
def test_written_watch_is_trusted_for_a_free_field_that_the_cache_cannot_find(site):
    site.sql(BLOG)
    site.start(query_rule("k:{user_id}:{id}", "SELECT title FROM posts WHERE user_id = :user_id AND id + 0 = :id + 0",
                          watch("posts")))
    assert set(touched_by(site, WRITES[1], ["k:2:20", "k:2:21"])) == {"k:2:20"}


@on_mariadb
def test_written_watch_still_stores_new_keys_beside_a_free_field(site):
    site.sql(BLOG)
    query = "SELECT COUNT(*) FROM posts WHERE user_id = :user_id AND id >= :id"
    site.start(query_rule("since:{user_id}:{id}", query, watch("posts"), **SCALAR))
    site.sql("INSERT INTO posts (id, user_id) VALUES (21, 2)")
    site.expect_eventually({"since:2:21": "1"})
    site.sql("INSERT INTO posts (id, user_id) VALUES (22, 2)")
    site.expect_eventually({"since:2:21": "2", "since:2:22": "1"})


@on_mariadb
def test_delete_rule_allows_for_the_applications_time_zone(site):
    site.sql("CREATE TABLE visits (id INT PRIMARY KEY, at TIMESTAMP NULL, seconds INT)")
    conditions = {"day": "DATE(at) = :f", "unix": "DATE(FROM_UNIXTIME(seconds)) = :f",
                  "since": "id = :f AND at >= '2024-01-02'"}
    site.start(*(derived_rule(name + ":{f}", f"SELECT id FROM visits WHERE {condition}", action="delete", name=name)
                 for name, condition in conditions.items()))
    site.wait_settled()
    keys = ["day:2024-01-02", "unix:2024-01-02", "since:1"]
    write = "SET time_zone = '+09:00'; INSERT INTO visits VALUES (1, '2024-01-02 01:00', UNIX_TIMESTAMP(at))"
    assert touched_by(site, write, keys) == dict.fromkeys(keys)


@on_mariadb
@with_memcached
def test_delete_rule_allows_for_trailing_spaces(site):
    site.sql("CREATE TABLE tags (id INT PRIMARY KEY, tag VARCHAR(9) COLLATE utf8mb4_bin)")
    site.start(derived_rule("tag:{tag}", "SELECT id FROM tags WHERE tag = :tag", action="delete"))
    site.wait_settled()
    site.cache.set("tag:php", "[]")
    site.sql("INSERT INTO tags VALUES (1, 'php ')")
    assert site.sql("SELECT id FROM tags WHERE tag = 'php'")
    site.expect_eventually({"tag:php": None})


@on_mariadb
def test_rule_keeps_its_keys_while_a_column_goes_and_comes_back(site):
    site.sql(BLOG)
    site.start(derived_rule("fresh:{n}", "SELECT COUNT(*) FROM posts WHERE user_id = :n AND views = 0", **SCALAR))
    site.wait_settled()
    site.sql("ALTER TABLE posts RENAME COLUMN views TO hits")
    site.daemon.wait_logged("query: the server says: Unknown column 'views'")
    site.db.unlogged("ALTER TABLE shop.posts RENAME COLUMN hits TO views")  # as if the stream had yet to bring it
    site.sql("CREATE TABLE other (id INT)")
    site.daemon.wait_status(lambda status: "there is no column views" in str(status["problems"]), "a new attempt")
    site.sql("ALTER TABLE posts COMMENT 'mended'; UPDATE posts SET views = 1 WHERE id = 10")
    site.expect_settled({"fresh:1": "1"})
    assert not site.daemon.logged("former keys")


@with_memcached
def test_delete_rule_never_runs_its_query(site):
    site.sql(BLOG)
    query = "SELECT u.name, p.*, p.id, SLEEP(60) FROM posts p JOIN users u ON u.id = p.user_id WHERE p.id = :post"
    site.start(derived_rule("page:{post}", query + " AND at < NOW()", action="delete"))
    keys = ["page:10", "page:11", "page:20"]
    assert touched_by(site, "UPDATE users SET name = 'Eve' WHERE id = 1", keys) == {"page:10": None, "page:11": None}
    assert not touched_by(site, "UPDATE users SET logins = 1", keys)
    with site.resync("query", "ALTER"):
        site.sql("ALTER TABLE posts ADD rating INT")
    site.expect_now({"page:20": None})
    assert "with a TTL" in site.daemon.command("check").stdout


@on_mariadb
def test_delete_rule_purges_an_http_cache(site):
    site.sql(BLOG)
    varnish = site.new_server(Varnish(site.new_server(Origin()).port, PURGING))
    query = "SELECT title, name FROM posts p JOIN users u ON u.id = p.user_id WHERE p.id = :id AND views = 0"
    site.start(derived_rule("/posts/{id}", query, action="delete"),
               derived_rule("/days/{day}", "SELECT title FROM posts WHERE DATE(at) = :day", action="delete", name="d"),
               caches=[http_cache(varnish.port)])
    site.wait_settled()
    paths = ["/posts/10", "/posts/11", "/posts/20", "/days/2024-01-02"]
    assert changed_by(site, varnish, WRITES[0], paths) == ["/posts/20"]
    site.db.unlogged("UPDATE shop.posts SET views = 1")  # a resync must purge the rows that fail the condition too
    assert changed_by(site, varnish, "ALTER TABLE posts MODIFY title CHAR(30)", paths) == paths


@with_memcached
def test_watches_follow_a_view_and_a_table_that_is_made_again(site):
    site.sql(BLOG + "; CREATE TABLE bans (post INT PRIMARY KEY); CREATE VIEW shown AS SELECT * FROM posts")
    site.start(derived_rule("k:{n}", TITLES, prefill=True, keys="SELECT id AS n FROM users", **SCALAR))
    with site.resync("query", "view"):
        site.sql("ALTER VIEW shown AS SELECT p.* FROM posts p LEFT JOIN bans ON post = id WHERE post IS NULL")
    with site.no_resync():
        site.sql("INSERT INTO bans VALUES (10)")
    site.expect_now({"k:1": "b", "k:2": "c"})

    site.sql("DROP TABLE bans")
    site.expect_eventually({"k:1": None, "k:2": None})
    site.sql("CREATE TABLE bans (why TEXT, post INT); INSERT INTO bans VALUES ('', 11)")
    site.expect_eventually({"k:1": "a", "k:2": "c"})
    site.sql("DELETE FROM bans")
    site.expect_eventually({"k:1": "a,b"})

    site.sql("ALTER VIEW shown AS SELECT * FROM posts WHERE id > 10")
    site.expect_eventually({"k:1": "b"})
    site.wait_settled()
    assert not touched_by(site, "INSERT INTO bans VALUES ('', 11); DROP TABLE bans", ["k:1"])

    site.sql("DROP VIEW shown; RENAME TABLE posts TO shown; UPDATE shown SET title = 'y' WHERE id = 10")
    site.expect_eventually({"k:1": "b,y"})
    site.sql("RENAME TABLE shown TO posts; CREATE VIEW shown AS SELECT * FROM posts")
    site.wait_settled()
    site.sql("DELETE FROM posts WHERE id = 10")
    site.expect_eventually({"k:1": "b"})


@with_memcached
def test_restart_reload_and_harmless_ddl_resync_nothing(site):
    site.sql(BLOG)
    rule = derived_rule("k:{n}", CASES["view"][0])
    site.start(rule)
    site.wait_settled()
    site.cache.set_many({"k:1": UNTOUCHED, "k:2": UNTOUCHED})
    site.daemon.stop()
    site.sql(WRITES[0] + "; ALTER TABLE posts ADD rating INT, DROP views")
    site.daemon.start()
    site.expect_settled({"k:1": UNTOUCHED, "k:2": '[{"name":"Eve","title":"c"}]'})
    site.daemon.reload(rules=[rule, derived_rule("n:{n}", COUNTS, name="added")])
    site.sql(WRITES[2])
    site.expect_settled({"k:1": UNTOUCHED, "n:1": '[{"id":10,"n":1},{"id":11,"n":1}]'})


@on_mariadb
@with_memcached
def test_nulls_that_a_migration_removes_during_a_stop_are_not_missed(site):
    site.sql(BLOG + "; INSERT INTO comments VALUES (102, 10, NULL)")
    query = "SELECT COUNT(*) FROM users WHERE id = :n AND id NOT IN (SELECT user_id FROM comments)"
    site.start(derived_rule("silent:{n}", query, values={"n": "1..4"}, prefill=True, **SCALAR))
    site.expect_eventually({"silent:1": "0"})
    site.wait_settled()
    with site.daemon.stopped():
        site.sql("DELETE FROM comments WHERE user_id IS NULL; ALTER TABLE comments MODIFY user_id INT NOT NULL")
    site.expect_settled({"silent:1": "1"})


@on_mariadb
@pytest.mark.parametrize("change", ["DROP views", "CHANGE views hits INT", "MODIFY views INT FIRST", "ADD x INT"])
def test_star_depends_on_which_columns_there_are(site, change):
    site.sql(BLOG)
    site.start(derived_rule("k:{n}", "SELECT * FROM posts WHERE id = :n"))
    site.wait_settled()
    with site.resync("query", "ALTER"):
        site.sql(f"ALTER TABLE posts {change}")


def test_cascade_reaches_a_derived_lookup(site):
    site.sql(BLOG + "; ALTER TABLE comments ADD FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE")
    site.start(derived_rule("k:{n}", COUNTS, prefill=True, keys="SELECT id AS n FROM users"))
    site.sql("DELETE FROM users WHERE id = 3")
    site.expect_eventually({"k:2": '[{"id":20,"n":0}]'})


@on_mariadb
@with_memcached
@pytest.mark.parametrize("database, table", [("tenant_{t}", "posts"), (None, "`tenant_{t}`.posts")])
def test_each_tenant_gets_its_own_rule(site, database, table):
    def add_tenant(name):
        site.sql(f"CREATE DATABASE tenant_{name}; CREATE TABLE tenant_{name}.other (id INT);"
                 f"CREATE TABLE tenant_{name}.posts LIKE posts; INSERT INTO tenant_{name}.posts SELECT * FROM posts")

    site.sql(BLOG)
    add_tenant("a")
    query = f"SELECT MAX(name) FROM {table} p JOIN shop.users u ON u.id = p.user_id WHERE p.id = :n"
    site.start(derived_rule("k:{t}:{n}", query, database=database, **SCALAR))
    add_tenant("b")
    site.wait_settled()
    keys = ["k:a:10", "k:a:20", "k:b:10", "k:b:20"]
    assert set(touched_by(site, WRITES[0], keys)) == {"k:a:20", "k:b:20"}
    assert set(touched_by(site, "DELETE FROM tenant_b.posts WHERE id = 10", keys)) == {"k:b:10"}
    assert "tenant_b.posts" in site.daemon.command("explain", "query", "t=b", "n=20").stdout
    site.sql("DROP DATABASE tenant_b")
    site.expect_settled({"k:b:20": None, "k:a:20": UNTOUCHED})


@on_mariadb
@with_memcached
def test_commands_work_without_a_watch(site):
    site.sql(BLOG)
    site.start(query_rule("k:{n}", COUNTS.replace("posts", "shop.posts").replace("comments", "shop.comments")))
    site.sql(WRITES[2])
    site.wait_settled()
    assert site.daemon.verify().returncode == 0
    account = json.loads(site.daemon.command("explain", "--json", "query", "1").stdout)
    assert account["tables"] == ["shop.posts", "shop.comments"] and account["verdict"] == "fresh"
    assert site.daemon.command("resync", "--dry-run", "query").returncode == 0
    site.cache.set("k:1", "[]")
    assert site.daemon.verify().returncode == 1
    site.daemon.restart(audit_interval="20ms")
    site.daemon.wait_logged("the audit found 1 of")
    with Tail(site.daemon.config_path, "--values") as lines:
        site.sql(WRITES[4])
        assert lines.take(1, "table", "op", "arguments") == [("shop.comments", "lookup", {"post_id": "20"})]


@on_mariadb
def test_missing_grant_is_named(site):
    site.sql(BLOG)
    site.db.create_user("narrow", ["REPLICATION SLAVE", "REPLICATION CLIENT"])
    site.db.unlogged("GRANT SELECT ON shop.posts TO narrow")
    site.configure(derived_rule("k:{n}", COUNTS), source=source(site.db.port, user="narrow"))
    assert "GRANT SELECT ON `shop`.`comments`" in site.daemon.command("check").stdout


@on_mariadb
@with_memcached
@pytest.mark.parametrize("query, settings, message", [
    ("SELECT title FROM posts WHERE id > :n", {}, r"\{n\} to shop.posts.*values = \{ n = .*add a watch"),
    ("SELECT title FROM posts WHERE id = :n", {"database": None}, "database"),
    ("SELECT title FROM post WHERE id = :n", {}, "shop.post does not exist: did you mean shop.posts"),
    ("SELECT titel FROM posts WHERE id = :n", {}, "Unknown column 'titel'"),
    ("SELECT title FROM posts", {}, "does not take :n"),
    ("SELECT :n + 1", {}, "reads no table"),
    ("SELECT /*!50000 title */ FROM posts WHERE id = :n", {}, "shop.posts, which no watch covers"),
    ("SELECT id FROM users WHERE name = :n", {"action": "delete"}, r"write \{n\|lower\}"),
    ("SELECT id FROM users WHERE DATE(FROM_UNIXTIME(logins)) = :n", {"action": "delete"}, "application's time zone"),
])
def test_rule_that_cannot_be_followed_is_refused(site, query, settings, message):
    site.sql(BLOG)
    site.expect_refusal(2, message, derived_rule("k:{n}", query, **settings))


@on_all_servers
def test_bulk_update_behind_a_lookup_is_looked_up_in_batches(site):
    site.sql(BLOG)
    site.insert("posts (id, user_id)", ((post, 4) for post in range(1001, 3001)))
    site.sql("INSERT INTO comments SELECT id, id, 1 FROM posts WHERE id > 1000")
    site.start(derived_rule("k:{n}", """SELECT SUM(c.user_id) FROM posts p JOIN comments c ON c.post_id = p.id
                                        WHERE p.user_id = :n""", **SCALAR))
    site.wait_settled()
    before = int(site.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1])
    touched = touched_by(site, "UPDATE comments SET user_id = 5 WHERE id > 100", ["k:1", "k:2", "k:4"])
    assert {key: int(value) for key, value in touched.items()} == {"k:2": 5, "k:4": 10000}
    assert int(site.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1]) - before < 200


@on_mariadb
@with_memcached
def test_written_watches_decide_which_keys_are_the_rules(site):
    site.sql(BLOG + "; ALTER TABLE users MODIFY id INT UNSIGNED")
    site.cache.set_many({"k:1": "[]", "k:-1": UNTOUCHED})
    site.start(query_rule("k:{n}", CASES["inner"][0], watch("users", n="id"),
                          watch("posts", "SELECT id AS n FROM users WHERE id = :user_id")))
    site.expect_settled({"k:1": '[{"name":"Ada","title":"a"},{"name":"Ada","title":"b"}]', "k:-1": UNTOUCHED})


@on_mariadb
def test_query_that_mariadb_cannot_execute_twice(site):
    """MariaDB fails the second execution of this as a prepared statement."""
    site.use_own_database()
    site.sql(BLOG + """; CREATE VIEW authors AS SELECT r.author FROM (SELECT RANK() OVER (ORDER BY id) AS place,
                         user_id AS author FROM posts) r JOIN users u ON u.id = r.place""")
    query = """SELECT COUNT(*) FROM users u WHERE EXISTS (SELECT DISTINCT a.author FROM authors a WHERE u.id = a.author
               AND EXISTS (SELECT c.id FROM comments c WHERE a.author = c.user_id) GROUP BY a.author) AND u.id = :n"""
    site.start(query_rule("talks:{n}", query, database="shop", read_through=True, **{"as": "scalar"}),
               query_connections=1)
    assert [site.cache.get(f"talks:{number}") for number in (1, 2, 3, 4) * 2] == [b"0", b"1", b"1", b"0"] * 2
