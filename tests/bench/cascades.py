"""One cascade through two levels of foreign keys, beside the SELECT of the rows that it deletes."""
import itertools
import time

from harness.cache_client import CacheClient
from harness.config import delete_rule, memcached_cache

from .measuring import cost_so_far
from .reading import LOAD_HEADING, Load, Selects, fill, middle_run, wait_for_keys
from .watching import plant
from .writers import DEFAULTS, configure

TABLES = """
    CREATE TABLE users (id INT PRIMARY KEY);
    CREATE TABLE posts (id INT PRIMARY KEY, author INT, title VARCHAR(50),
                        FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE);
    CREATE TABLE comments (id INT PRIMARY KEY, post INT, body VARCHAR(50),
                           FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE)"""
CHILDREN = "SELECT p.id, c.id FROM posts p LEFT JOIN comments c ON c.post = p.id WHERE p.author = ?"
SIZES = 10, 100, 1_000, 10_000, 100_000


def _add_family(site, user, posts):
    fill(site, "users", "n", user, user + 1)
    fill(site, "posts", f"n, {user}, 'a title'", posts.start, posts.stop)
    fill(site, "comments", "n, n, 'a comment'", posts.start, posts.stop)
    for table in "posts", "comments":
        plant(site.memcached, f"{table}:%d", posts)


def _delete(site, selects, user, posts):
    """The seconds from COMMIT until the last key is gone; the daemon's CPU; the load; and the SELECT's own figures."""
    alone = selects.measure(CHILDREN, range(user, user + 1), len(posts))
    cache = CacheClient(site.memcached.port)
    held = cache.stat("curr_items")
    site.sql(f"BEGIN; DELETE FROM users WHERE id = {user}")
    cpu_before, before = cost_so_far(site.daemon.process, 0).cpu_seconds, Load.so_far(site.db)
    started = time.monotonic()
    site.sql("COMMIT")
    seconds = wait_for_keys(cache, (f"{table}:{post}" for table in ("posts", "comments") for post in posts),
                            lambda _, value: value is None) - started
    site.wait_applied()
    load, cpu = Load.so_far(site.db) - before, cost_so_far(site.daemon.process, 0).cpu_seconds - cpu_before
    site.wait_settled()
    assert held - cache.stat("curr_items") == 2 * len(posts), "other keys were deleted too"
    return seconds, cpu, load, alone


def cascades(site, scaled, runs):
    site.sql(TABLES)
    selects, sizes = Selects(site), sorted(set(map(scaled, SIZES)))
    ends = list(itertools.accumulate((size for size in sizes for _ in range(runs)), initial=0))
    families = list(enumerate(map(range, ends, ends[1:])))
    daemon = configure(site, [delete_rule("posts"), delete_rule("comments")], memcached_cache(site.memcached.port),
                       DEFAULTS)
    daemon.start()
    site.wait_settled()
    for family in *families, (len(families), range(ends[-1], ends[-1] + sizes[-1])):  # the last one stays
        _add_family(site, *family)
    site.db.unlogged("ANALYZE TABLE shop.posts, shop.comments")
    daemon.restart()  # for a snapshot that shows them
    print("\nA parent is deleted, whose children have one child each; delete rules on both, in memcached\n"
          f"  {'':32}{'stale, ms':>10}{'CPU s':>8}{LOAD_HEADING}{'resyncs':>9}")
    for size in sizes:
        resyncs = sum(daemon.resyncs().values())
        seconds, cpu, load, alone = middle_run(runs, lambda: _delete(site, selects, *families.pop(0)))
        print(f"  {f'{size:,} children':32}{seconds * 1000:10,.1f}{cpu:8.3f}{load}"
              f"{sum(daemon.resyncs().values()) - resyncs:9}")
        print(f"  {'  one SELECT of them all':32}{alone[0] * 1000:10,.1f}{'':8}{alone[1]}", flush=True)
    daemon.kill()
