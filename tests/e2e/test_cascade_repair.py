"""A cascade that no snapshot precedes, as during a stop, is repaired without emptying the cache."""
import contextlib
import random

import pymysql
import pytest

from harness.config import delete_rule, query_rule, set_rule, source_among, watch
from harness.waiting import wait_until
from marks import on, on_mariadb, with_memcached

pytestmark = with_memcached

SHOP = """CREATE TABLE shops (id INT PRIMARY KEY);
          CREATE TABLE shelves (shop INT, n INT, PRIMARY KEY (shop, n),
                                FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
          CREATE TABLE items (id INT PRIMARY KEY, shop INT, shelf INT, kind INT,
                              FOREIGN KEY (shop, shelf) REFERENCES shelves (shop, n)
                              ON DELETE SET NULL ON UPDATE CASCADE);
          INSERT INTO shops VALUES (1), (2), (3), (4); INSERT INTO shelves VALUES (1, 1), (1, 2), (2, 1), (3, 1);
          INSERT INTO items VALUES (11, 1, 1, 7), (12, 1, 2, 8), (21, 2, 1, 7), (31, 3, 1, 7)"""
ITEMS = [11, 12, 21, 31]
COUNT = query_rule("count:{shop}:{kind}", "SELECT COUNT(*) FROM items WHERE shop = :shop AND kind = :kind",
                   watch("items"), **{"as": "scalar"})
BLOG = """CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1), (2);
          CREATE TABLE posts (id INT PRIMARY KEY, author INT,
                              FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE);
          INSERT INTO posts VALUES (10, 1), (20, 2)"""
TAKE_POST_20_FOR_A_CHILD = """XA START 'x'; UPDATE posts SET author = 1 WHERE id = 20; XA END 'x'; XA PREPARE 'x';
                              XA ROLLBACK 'x'; DELETE FROM users WHERE id = 1"""


@contextlib.contextmanager
def stop_costs_only(site, cached, gone):
    """The steps inside run while the daemon is stopped, and cost no resync."""
    with site.daemon.stopped():
        site.cache.set_many(dict.fromkeys(cached, "cached"))
        yield
    site.expect_settled({key: None if key in gone else "cached" for key in cached})
    assert not any(site.daemon.resyncs().values())


@on("mariadb", "mysql-5.7", "mysql-8.4")
@pytest.mark.parametrize("writes, gone", [
    ("UPDATE shops SET id = 5 WHERE id = 1", [11, 12]),
    ("UPDATE shops SET id = 5 WHERE id = 4; DELETE FROM shops WHERE id = 5", []),
    ("UPDATE shelves SET n = 5 WHERE shop = 1 AND n = 2; UPDATE shelves SET n = 6 WHERE n = 5", [12]),
    ("DELETE FROM shops WHERE id = 2", [21]),
], ids=["re-keyed", "childless", "twice", "nulled"])
def test_updated_children_are_selected_afterwards(site, writes, gone):
    site.sql(SHOP)
    site.start(delete_rule("items"))
    with stop_costs_only(site, [f"items:{each}" for each in ITEMS], [f"items:{each}" for each in gone]):
        site.sql(writes)


@on_mariadb
@pytest.mark.parametrize("then", ["DO 0", "UPDATE shops SET id = 6 WHERE id = 5", "DELETE FROM items WHERE id = 11",
                                  "UPDATE items SET kind = 9 WHERE id = 11"])
def test_old_keys_of_a_query_are_made_from_the_parents_old_value(site, then):
    site.sql(SHOP)
    site.start(COUNT)
    with stop_costs_only(site, ["count:2:7", "count:3:7"], []):
        site.cache.set_many({"count:1:7": "cached", "count:1:8": "cached", "count:5:8": "cached"})
        site.sql(f"UPDATE shops SET id = 5 WHERE id = 1; {then}")
    site.expect_now({"count:1:7": "0", "count:1:8": "0", "count:5:8": "0" if "id = 6" in then else "1"})


@on_mariadb
def test_child_that_leaves_in_the_parents_transaction_is_not_missed(site):
    site.sql(SHOP)
    with site.start(COUNT).stopped():
        site.cache.set("count:1:7", "cached")
        site.sql("BEGIN; UPDATE shops SET id = 5 WHERE id = 1; DELETE FROM items WHERE id = 11; COMMIT")
    site.expect_settled({"count:1:7": "0"})


@on_mariadb
def test_nulled_children_lose_the_keys_that_named_their_parent(site):
    site.sql(SHOP)
    with site.start(delete_rule("items", "item:{shop}:{id}")).stopped():
        site.cache.set_many({"item:1:11": "cached", "item:2:21": "cached"})
        site.sql("DELETE FROM shops WHERE id = 1")
    site.expect_settled({"item:1:11": None, "item:2:21": "cached"})


def write_at_random(site, rng):
    shop, other, shelf, new_shelf = rng.randint(1, 6), rng.randint(1, 6), rng.randint(1, 3), rng.randint(1, 3)
    item = rng.randint(1, 40)
    try:
        site.sql(rng.choice([
            *[f"UPDATE shops SET id = {other} WHERE id = {shop}"] * 4,
            *[f"UPDATE shelves SET n = {new_shelf} WHERE shop = {shop} AND n = {shelf}"] * 2,
            f"UPDATE shelves SET shop = {other}, n = {new_shelf} WHERE shop = {shop} AND n = {shelf}",
            f"UPDATE items SET shop = {shop}, shelf = {shelf} WHERE id = {item}",
            f"UPDATE items SET shelf = {shelf} WHERE id = {item}",
            f"UPDATE items SET id = id + 100, kind = {other} WHERE id = {item}",
            f"DELETE FROM items WHERE id = {item}",
        ]))
    except pymysql.MySQLError as error:
        assert error.args[0] in (1062, 1452, 1761), error  # a duplicate, or a missing parent


@on("mariadb", "mysql-8.4")
def test_random_cascades_during_stops_leave_no_key_wrong(site):
    rng = random.Random(site.flavor.name)
    site.sql(f"{SHOP}; DELETE FROM items; INSERT INTO shelves VALUES (2, 2), (3, 3), (4, 2)")
    shelves = site.sql("SELECT * FROM shelves")
    site.insert("items", [(each, *rng.choice(shelves), rng.randint(1, 3)) for each in range(1, 41)])
    site.start(set_rule("items", "shop_of:{id}", value="{shop}", name="shop_of", prefill=True),
               set_rule("items", "placed:{shop}:{shelf}:{id}", value="{kind}", name="placed", prefill=True))
    known = set(site.selected())
    for nulls in False, False, True:
        with site.daemon.stopped():
            for step in range(60):
                write_at_random(site, rng)
                if nulls and step == 30:
                    site.sql("DELETE FROM shelves LIMIT 1")
                known |= set(site.selected())
        site.expect_settled(dict.fromkeys(known) | site.selected())
        assert nulls or not any(site.daemon.resyncs().values())


@on_mariadb
@pytest.mark.parametrize("late_fill_window, loses_record", [("0s", False), ("1h", False), ("0s", True)])
def test_row_that_was_taken_for_a_child_is_read_again_after_a_crash(site, late_fill_window, loses_record):
    site.sql(BLOG)
    daemon = site.start(set_rule("posts", value="{author}", prefill=True), late_fill_window=late_fill_window)
    site.wait_settled()
    daemon.restart(fill_window="10m")
    site.sql(TAKE_POST_20_FOR_A_CHILD)
    site.expect({"posts:10": None, "posts:20": None})
    daemon.kill()
    if loses_record:
        next(site.directory.rglob("cascades")).unlink()
    daemon.configure(fill_window="200ms")
    daemon.start()
    site.expect_settled({"posts:10": None, "posts:20": "2"})


@on_mariadb
def test_prefilled_key_comes_back_after_another_rules_search_for_orphans(site):
    site.sql(f"{BLOG}; CREATE TABLE likes (id INT PRIMARY KEY, fan INT, "
             "FOREIGN KEY (fan) REFERENCES users (id) ON DELETE CASCADE)")
    site.start(set_rule("posts", value="{author}", prefill=True), delete_rule("likes", "posts:{id}", name="likes"))
    site.wait_settled()
    with site.daemon.stopped():
        site.sql("DELETE FROM users WHERE id = 1")
    site.wait_settled()
    site.expect_eventually({"posts:10": None, "posts:20": "2"})


@on_mariadb
def test_checkpoint_moves_on_after_repairs_on_two_servers(site):
    site.use_own_database()
    pair = site.new_replica()
    site.sql(f"{SHOP}; FLUSH LOCAL BINARY LOGS; FLUSH LOCAL BINARY LOGS")  # its offsets are now beyond the replica's
    pair.catch_up()
    daemon = site.start(COUNT, delete_rule("items"), source=source_among(site.db.port, pair.replica.port))
    with daemon.stopped():
        site.sql("UPDATE shelves SET n = 5 WHERE shop = 1 AND n = 2")
    site.wait_settled()
    site.cache.set("count:1:7", "cached")
    with daemon.frozen():
        pair.primary.admin.sql("SET GLOBAL read_only = ON")
        pair.catch_up()
        pair.promote()
        site.use(pair.replica)
        site.sql("UPDATE shops SET id = 5 WHERE id = 1")
    site.expect_settled({"count:1:7": "0"})


@on_mariadb
def test_lost_record_of_a_cascade_that_was_followed_costs_a_full_resync(site):
    site.sql(BLOG)
    daemon = site.start(delete_rule("posts"))
    site.wait_settled()
    daemon.restart(fill_window="10m")
    site.sql(TAKE_POST_20_FOR_A_CHILD)
    name, offset = site.db.admin.sql("SHOW MASTER STATUS")[0][:2]
    checkpoint = next(site.directory.rglob("checkpoint"))
    wait_until(lambda: f"furthest {name} {offset} " in checkpoint.read_text(), "the checkpoint to name the cascade")
    daemon.kill()
    checkpoint.with_name("cascades").unlink()
    site.cache.set("posts:20", "old fill")
    daemon.configure(fill_window="200ms")
    daemon.start()
    site.expect_settled({"posts:20": None})


@on("mariadb", "mysql-8.4")
@pytest.mark.parametrize("action", ["set", "delete"])
def test_query_rule_loses_only_the_keys_whose_main_row_is_gone(site, action):
    """Post 11 comes back as a draft, a change that concerns no key by itself."""
    site.sql(f"""{BLOG}; ALTER TABLE posts ADD live BOOL DEFAULT 1; INSERT INTO posts (id, author) VALUES (11, 1);
                 CREATE TABLE tags (id INT PRIMARY KEY, post INT,
                                    FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE);
                 INSERT INTO tags VALUES (1, 10), (2, 11), (3, 20)""")
    query = "SELECT t.id FROM posts p JOIN tags t ON t.post = p.id WHERE p.id = :id AND p.live = 1"
    with site.start(query_rule("tags:{id}", query, database="shop", action=action)).stopped():
        site.cache.set_many({f"tags:{post}": "cached" for post in (10, 11, 20)})
        site.sql("DELETE FROM users WHERE id = 1; INSERT INTO posts VALUES (11, 2, 0)")
    emptied = "[]" if action == "set" else None
    site.wait_settled()
    site.expect_eventually({"tags:10": emptied, "tags:11": emptied, "tags:20": "cached"})


@on_mariadb
def test_query_rule_is_resynced_if_children_go_while_their_main_row_stays(site):
    site.sql(f"""{BLOG}; CREATE TABLE likes (id INT PRIMARY KEY, post INT, fan INT,
                                             FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE,
                                             FOREIGN KEY (fan) REFERENCES users (id) ON DELETE CASCADE);
                 INSERT INTO likes VALUES (1, 20, 1)""")
    query = "SELECT l.id FROM posts p JOIN likes l ON l.post = p.id WHERE p.id = :id"
    with site.start(query_rule("likes:{id}", query, database="shop")).stopped():
        site.cache.set("likes:20", "cached")
        site.sql("DELETE FROM users WHERE id = 1")
    site.expect_settled({"likes:20": "[]"})
