"""What one rule's flood, resync or slow cache does to the keys of the others, and whether the daemon admits to it."""
import time

from harness.cache_client import CacheClient
from harness.config import delete_rule, http_cache, memcached_cache, query_rule, set_rule, watch
from harness.site import Site

from .measuring import cost_so_far
from .slow_caches import SlowHttpCache, SlowMemcached
from .table import BATCH
from .watching import BEAT, OLD, POLL, Watch, plant
from .writers import DEFAULTS

SLOW_RATE = 2000  # writes a second
ITEM_RULE = set_rule("items", "item:{id}", name="busy", value="{v}")
FILL_DELAYS = 5, 20, 50


def _create_items(site, rows, table="items"):
    site.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, owner INT, v TEXT, KEY (owner))")
    _load(site, rows, table)


def _load(site, rows, table="items"):
    """Behind the back of any daemon."""
    site.sql("SET sql_log_bin = 0")
    for first in range(0, rows, BATCH):
        site.sql(f"INSERT INTO {table} SELECT {first} + n, 1, 'old' FROM numbers WHERE {first} + n < {rows}")
    site.sql("SET sql_log_bin = 1")


def _sample(template, ids):
    """About 200 keys, with the last."""
    return [template % each for each in ids[::-max(1, len(ids) // 200)]]


def _commit(site, statement, probe, template, ids):
    site.sql(statement)
    probe.note_commit(_sample(template, ids))


def _update_all(site, watcher, probe, template, rows, most):
    watcher.run(lambda: _commit(site, "UPDATE items SET v = 'new'", probe, template, range(rows)), 5, most)


def _insert_steadily(site, watcher, rate, size, seconds):
    """The last key of each commit stands for it."""
    rows = max(1, round(rate * BEAT))
    probe = watcher.probe("the busy rule", "busy")
    plant(site.memcached, "item:%d", (rows * beat - 1 for beat in range(1, round(2 * seconds / BEAT))))

    def write():
        for beat in watcher.beats():
            site.sql(f"INSERT INTO items SELECT {beat * rows} + n, 1, REPEAT('x', {size}) FROM numbers "
                     f"WHERE n < {rows}")
            probe.note_commit([f"item:{(beat + 1) * rows - 1}"])
    watcher.run(write, seconds, seconds)


def slow_cache(site, scaled):
    rows = scaled(90_000)
    print(f"\nOne UPDATE of {rows:,} rows, into a memcached that takes {SLOW_RATE:,} writes a second")
    _create_items(site, rows)
    watcher = Watch(site, ITEM_RULE, pool=site.new_server(SlowMemcached(site.memcached, SLOW_RATE)))
    plant(site.memcached, "item:%d", range(rows))
    _update_all(site, watcher, watcher.probe("the busy rule", "busy"), "item:%d", rows, 50)


def steady_overload(site, scaled):
    rate = scaled(4 * SLOW_RATE)
    print(f"\n{rate:,} inserts a second, into that memcached")
    _create_items(site, 0)
    watcher = Watch(site, ITEM_RULE, pool=site.new_server(SlowMemcached(site.memcached, SLOW_RATE)))
    _insert_steadily(site, watcher, rate, 10, 18)


def truncate_during_resync(site, scaled):
    keys = scaled(1_500_000)
    print(f"\nTRUNCATE of a 2-row table, during another rule's resync of {keys:,} keys")
    _create_items(site, 0)
    _create_items(site, 2, "small")
    site.memcached = site.new_memcached(512)
    watcher = Watch(site, delete_rule("items", "item:{id}", name="busy"), delete_rule("small", name="small"))
    plant(site.memcached, "item:%d", range(keys))
    plant(site.memcached, "small:%d", range(2))
    busy, small = watcher.probe("the busy rule", "busy"), watcher.probe("the 2-row table", "small")

    def write():
        _commit(site, "TRUNCATE items", busy, "item:%d", range(keys))
        time.sleep(3)  # a resync begins after fill_window
        _commit(site, "TRUNCATE small", small, "small:%d", range(2))
    watcher.run(write, 5, 14)


def renamed_users(site, scaled):
    many, few = scaled(100_000), scaled(400)
    print(f"\nA user with {many:,} posts is renamed, and then one with {few:,}, under a query rule with a lookup")
    _create_items(site, many + few)
    site.sql(f"""UPDATE items SET owner = 2 WHERE id >= {many}; ANALYZE TABLE items;
                 CREATE TABLE users (id INT PRIMARY KEY, name TEXT); INSERT INTO users VALUES (1, 'old'), (2, 'old')""")
    watcher = Watch(site, query_rule(
        "post:{id}", "SELECT u.name FROM items p JOIN users u ON u.id = p.owner WHERE p.id = :id", watch("items"),
        watch("users", lookup="SELECT id FROM items WHERE owner = :id"), name="busy", **{"as": "scalar"}))
    plant(site.memcached, "post:%d", range(many + few))
    first, second = (watcher.probe(f"the user with {posts:,}", "busy") for posts in (many, few))

    def write():
        _commit(site, "UPDATE users SET name = 'new' WHERE id = 1", first, "post:%d", range(many))
        time.sleep(0.5)
        _commit(site, "UPDATE users SET name = 'new' WHERE id = 2", second, "post:%d", range(many, many + few))
    watcher.run(write, 5, 60)


def query_flood(site, scaled):
    rows = scaled(1_000_000)
    print(f"\nOne UPDATE of {rows:,} rows, under a query rule")
    _create_items(site, rows)
    site.memcached = site.new_memcached(512)
    watcher = Watch(site, query_rule("item:{id}", "SELECT v FROM items WHERE id = :id", watch("items"), name="busy",
                                     **{"as": "scalar"}))
    plant(site.memcached, "item:%d", range(rows))
    _update_all(site, watcher, watcher.probe("the busy rule", "busy"), "item:%d", rows, 25)


def slow_purges(site, scaled):
    rows = scaled(100_000)
    print(f"\nOne UPDATE of {rows:,} rows, into an HTTP cache that takes 50 ms for a purge")
    _create_items(site, 0)  # or the resync of a first start would purge every row
    web = site.new_server(SlowHttpCache(0.05, OLD))
    watcher = Watch(site, delete_rule("items", "/items/{id}", name="busy", caches=["web"]),
                    caches=[http_cache(web.port)])
    _load(site, rows)
    _update_all(site, watcher, watcher.probe("the busy rule", "busy", web), "/items/%d", rows, 14)


def lagging_reader(site, scaled):
    rate = scaled(4000)
    print(f'\n{rate:,} inserts of 1,000 bytes a second, with a reader whose lag is "30s"')
    _create_items(site, 0)
    site.memcached = site.new_memcached(512)
    watcher = Watch(site, ITEM_RULE, readers=[{"lag": "30s"}])
    _insert_steadily(site, watcher, rate, 1000, 38)


def _start_group(site, memcached, standby=None):
    """A daemon with a rule of each kind, and its standby if that is named."""
    rules = (delete_rule("items", "delete:{id}", name="delete"), set_rule("items", "set:{id}", name="set", value="{v}"),
             query_rule("query:{id}", "SELECT v FROM items WHERE id = :id", watch("items"), **{"as": "scalar"}))
    settings = DEFAULTS | {"caches": [memcached_cache(memcached.port)], "standby": standby}
    daemon = site.start(*rules, **settings)
    if standby:
        site.configure(*rules, **settings).launch()
        site.daemon.wait_logged("standing by")
    return daemon


def late_fills(site, _scaled):
    print("\nThe application stores the old row late; seconds from the commit until the key is right or absent again")
    _create_items(site, max(FILL_DELAYS) + 1)
    servers = {name: site.new_memcached() for name in ("left alone", "kill -9 at 7 s", "takeover at 7 s")}
    _, restarted, replaced = (_start_group(site, server, standby)
                              for server, standby in zip(servers.values(), (None, None, "bench")))
    kinds, stale, undone = ("delete", "set", "query"), set(), {}

    def fill(delay):
        for name, server in servers.items():
            CacheClient(server.port).set_many({f"{kind}:{delay}": OLD for kind in kinds})
            stale.update((name, f"{kind}:{delay}") for kind in kinds)

    def crash(_):
        replaced.kill()
        restarted.kill()
        restarted.launch()
    steps = sorted([(7, crash), *((delay, fill) for delay in FILL_DELAYS)])
    site.sql("UPDATE items SET v = 'new'")
    committed = time.monotonic()
    while (steps or stale) and (seconds := time.monotonic() - committed) < 90:
        if steps and seconds >= steps[0][0]:
            due, step = steps.pop(0)
            step(due)
        undone |= {each: f"{seconds:.1f}" for each in stale if CacheClient(servers[each[0]].port).get(each[1]) != OLD}
        stale.difference_update(undone)
        time.sleep(2 * POLL)
    print(f"  {'':18}{'rule':8}" + "".join(f"{f'{delay} s late':>12}" for delay in FILL_DELAYS))
    for name in servers:
        for kind in kinds:
            print(f"  {name:18}{kind:8}" + "".join(f"{undone.get((name, f'{kind}:{delay}'), 'never'):>12}"
                                                   for delay in FILL_DELAYS))
    print(f"  peak {max(cost_so_far(each.process, 0).peak_mib for each in site.daemons if each.process):.1f} MiB")


CASES = [slow_cache, steady_overload, truncate_during_resync, renamed_users, query_flood, slow_purges, lagging_reader,
         late_fills]


def overload(outer, scaled, _runs):
    """Each case has its own caches, daemons and tables."""
    print("\nOverload, one run each. Lag is too low or too high by the most seconds that it differed from the true lag")
    outer.db.reset()
    for case in CASES:
        with Site(outer.flavor, "memcached", outer.directory / case.__name__, lambda _: outer.db) as site:
            site.sql("CREATE TABLE numbers (n INT PRIMARY KEY)")
            site.insert("numbers", ([number] for number in range(BATCH)))
            case(site, scaled)
            site.prints_logs = False
