"""What one cascade or migration costs a cache of 500,000 keys, and the database."""
import re
import socket
import time

from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache, set_rule
from harness.metrics import Metrics
from harness.ports import HOST
from harness.waiting import wait_until

from .watching import plant
from .writers import DEFAULTS, configure

CHILDREN = 10
STEADY_RATE, STEADY_SECONDS = 100, 10
RULES = {"a delete rule": delete_rule("posts", "post:{id}"),
         "a prefilled rule": set_rule("posts", "post:{id}", columns=["author", "title"], prefill=True)}


def _create(site, rows):
    site.sql("""SET sql_log_bin = 0; DROP TABLE IF EXISTS posts, users; CREATE TABLE users (id INT PRIMARY KEY);
                CREATE TABLE posts (id INT PRIMARY KEY, author INT, title VARCHAR(50),
                                    FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE)""")
    site.insert("users", [[user] for user in range(-1, rows // CHILDREN + 1)])
    for first in range(0, rows, 10_000):
        site.insert("posts", [(row, row // CHILDREN, "a title") for row in range(first, min(rows, first + 10_000))])
    site.sql("SET sql_log_bin = 1")


def _counts(site, memcached, daemon):
    """Keys that were deleted or stored, rows that were read by an index, and resyncs."""
    with socket.create_connection((HOST, memcached.port)) as cache:
        cache.sendall(b"stats\r\n")
        stats = b""
        while not stats.endswith(b"END\r\n"):
            stats += cache.recv(65536)
    keys = sum(map(int, re.findall(rb"STAT (?:delete_hits|total_items) (\d+)", stats)))
    reads = site.sql("SHOW GLOBAL STATUS WHERE Variable_name IN ('Handler_read_key', 'Handler_read_next')")
    return keys, sum(int(count) for _, count in reads), sum(Metrics(daemon).by("cause", "resyncs_total").values())


def _delete_steadily(site, first):
    started = time.monotonic()
    for number in range(STEADY_RATE * STEADY_SECONDS):
        time.sleep(max(0, started + number / STEADY_RATE - time.monotonic()))
        site.sql(f"DELETE FROM users WHERE id = {first + number}")


def _measure(site, rows, rule):
    _create(site, rows)
    memcached = site.new_memcached(256)
    cache = CacheClient(memcached.port)
    daemon = configure(site, [rule], memcached_cache(memcached.port), DEFAULTS | {"audit_interval": "0s"})
    daemon.start()
    if not rule.get("prefill"):
        plant(memcached, "post:%d", range(rows))
    for name, event, watched in [
        ("a parent with no children is deleted", "DELETE FROM users WHERE id = -1", None),
        (f"one with {CHILDREN} is", "DELETE FROM users WHERE id = 0", f"post:{CHILDREN - 1}"),
        (f"{STEADY_RATE} of those a second, for {STEADY_SECONDS} s", None, None),
        ("ADD COLUMN", "ALTER TABLE posts ADD views INT", None),
        ("ADD COLUMN on the parent", "ALTER TABLE users ADD name TEXT", None),
        ("a table COMMENT", "ALTER TABLE posts COMMENT 'posts'", None),
    ]:
        before = _counts(site, memcached, daemon)
        site.sql(event) if event else _delete_steadily(site, 1)
        committed, stale = time.monotonic(), ""
        if watched:
            wait_until(lambda: not any(cache.get_many([watched]).values()), "the child's key to go", 60, 0.0002)
            stale = f"{(time.monotonic() - committed) * 1000:.1f} ms"
        daemon.wait_settled(site.db)
        keys, reads, resyncs = (now - then for now, then in zip(_counts(site, memcached, daemon), before))
        print(f"  {name:42}{keys:10,}{reads:11,}{resyncs:9,.0f}{stale:>12}", flush=True)
    daemon.stop()


def blast(site, scaled, _runs):
    rows = scaled(500_000)
    for name, rule in RULES.items():
        print(f"\nThe cost of one event, under {name} with {rows:,} keys in memcached; one run")
        print(f"  {'':42}{'keys':>10}{'rows read':>11}{'resyncs':>9}{'stale':>12}")
        _measure(site, rows, rule)
