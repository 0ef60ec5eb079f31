"""Query rules under concurrent writers, readers that fill late, and kill -9. $STRESS_SECONDS makes it longer."""
import concurrent.futures
import json
import os
import random
import threading
import time

import pymysql

from harness.cache_client import CacheClient
from harness.config import delete_rule, query_rule, watch
from marks import with_memcached

SECONDS = float(os.environ.get("STRESS_SECONDS", 2))
IDS = range(1, 41)
SCHEMA = """
    CREATE TABLE teams (id INT PRIMARY KEY, name INT);
    CREATE TABLE users (id INT PRIMARY KEY, team INT, boss INT, name INT, KEY (team), KEY (boss));
    CREATE TABLE posts (id INT PRIMARY KEY, author INT, title INT, live INT, KEY (author))"""
CARD = ("SELECT p.title, u.name, t.name AS team, b.name AS boss FROM posts p LEFT JOIN users u ON u.id = p.author "
        "LEFT JOIN teams t ON t.id = u.team LEFT JOIN users b ON b.id = u.boss WHERE p.id = :id")
CARD_WATCHES = [
    watch("users", "SELECT id FROM posts WHERE author = :id"),
    watch("users", "SELECT p.id FROM posts p JOIN users u ON u.id = p.author WHERE u.boss = :id"),
    watch("teams", "SELECT p.id FROM posts p JOIN users u ON u.id = p.author WHERE u.team = :id"),
]
LATEST = "SELECT p.id, title FROM posts p JOIN users u ON u.id = author WHERE team = :id AND live ORDER BY 1 LIMIT 3"
QUERIES = {"card": CARD, "page": CARD, "latest": LATEST}
RULES = [
    query_rule("card:{id}", CARD, watch("posts"), *CARD_WATCHES, name="card", interval="20ms", prefill=True,
               keys=" UNION ".join(f"SELECT {number} AS id" for number in IDS)),
    delete_rule("posts", "page:{id}", watch=CARD_WATCHES),
    query_rule("latest:{id}", LATEST, watch("users", id="team"),
               watch("posts", "SELECT team AS id FROM users WHERE id = :author", where="live")),
]
WRITES = [
    "REPLACE INTO teams VALUES ({0}, {n})", "DELETE FROM teams WHERE id = {0}",
    "REPLACE INTO users VALUES ({0}, {1}, {2}, {n})", "DELETE FROM users WHERE id = {0}",
    "UPDATE users SET name = {n} WHERE team = {0}", "UPDATE users SET boss = {1} WHERE id = {0}",
    "UPDATE IGNORE users SET id = {1} WHERE id = {0}",
    "REPLACE INTO posts VALUES ({0}, {1}, {n}, 1)", "DELETE FROM posts WHERE id = {0}",
    "UPDATE posts SET author = {1} WHERE author = {0}", "UPDATE posts SET live = NOT live WHERE id = {0}",
]


def value_of(connection, name, number):
    with connection.cursor(pymysql.cursors.DictCursor) as cursor:
        cursor.execute(QUERIES[name].replace(":id", str(number)))
        return json.dumps(list(cursor.fetchall()), separators=(",", ":"))


def write(site, rng, stop):
    with site.db.connect() as connection:
        while not stop.wait(rng.random() / 50):
            steps = [rng.choice(WRITES).format(*rng.sample(IDS, 3), n=rng.randrange(10 ** 6)) for _ in range(3)]
            try:
                connection.sql("; ".join(["BEGIN", *steps, rng.choice(["COMMIT"] * 9 + ["ROLLBACK"])]))
            except pymysql.OperationalError as error:
                if error.args[0] != pymysql.constants.ER.LOCK_DEADLOCK:
                    raise


def fill_late(site, rng, stop):
    cache = CacheClient(site.cache.port)
    with site.db.connect() as connection:
        while not stop.is_set():
            began = time.monotonic()
            wanted = [(rng.choice(list(QUERIES)), rng.choice(IDS)) for _ in range(30)]
            values = {f"{name}:{number}": value_of(connection, name, number) for name, number in wanted}
            time.sleep(rng.random() / 5)
            if time.monotonic() < began + 0.4:  # else a busy machine would overstep the window
                cache.set_many(values)


@with_memcached
def test_no_key_stays_stale(site):
    rng = random.Random(os.environ.get("STRESS_SEED", "1"))
    site.sql(SCHEMA)
    site.insert("teams", ((number, 0) for number in IDS))
    site.insert("users", ((number, rng.choice(IDS), rng.choice(IDS), 0) for number in IDS))
    site.insert("posts", ((number, rng.choice(IDS), 0, 1) for number in IDS))
    site.start(*RULES, fill_window="800ms")
    for _ in range(int(SECONDS / 2)):
        stop = threading.Event()
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            workers = [pool.submit(work, site, random.Random(rng.random()), stop) for work in (write, fill_late) * 2]
            try:
                time.sleep(0.5 + rng.random())
                site.daemon.kill()
                site.daemon.launch()
                time.sleep(rng.random())
            finally:
                stop.set()
        for worker in workers:
            worker.result()
        site.wait_settled()
        values = {f"{name}:{number}": value_of(site.connection, name, number) for name in QUERIES for number in IDS}
        site.expect_now({key: value for key, value in values.items() if key.startswith("card") or site.cache.get(key)})
        assert not any(rule.get("failed_reads") for rule in site.daemon.status()["rules"])
