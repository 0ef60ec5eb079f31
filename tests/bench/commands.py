"""`stoker verify` and `stoker check` on a full cache, beside printing the table."""
import json
import tempfile

from harness.config import memcached_cache, redis_cache, set_rule
from harness.daemon import binary
from harness.database import PASSWORD
from harness.redis_servers import Redis

from .measuring import cost_of_printing
from .reading import LOAD_HEADING, Load, fill, middle_run
from .writers import DEFAULTS, TIMEOUT

# The columns after `id`, each with its type and its value in row `n`.
SHAPES = {
    "narrow rows": [("INT", "CRC32(n) % 1000000"), ("VARCHAR(40)", "MD5(n)")],
    "wide rows": [("INT", "CRC32(n) % 1000000"), ("VARCHAR(80)", "REPEAT(MD5(n), 2)"), ("DECIMAL(12,2)", "n / 7"),
                  ("DATETIME", "'2020-01-01' + INTERVAL n SECOND")] * 10,
    "JSON": [("JSON", "JSON_OBJECT('id', n, 'name', MD5(n), 'tags', JSON_ARRAY('a', 'b', n), "
                      "'address', JSON_OBJECT('street', REPEAT(MD5(-n), 8), 'floor', n % 9))")],
    "multi-byte text": [("TEXT", "CONCAT(n, REPEAT('Grüße, 世界 🌍 ', 20))")],
}


def _measure(site, command):
    """The seconds, the cost, the load and the output."""
    with tempfile.TemporaryFile() as output:
        before = Load.so_far(site.db)
        cost = cost_of_printing(command, output)
        load = Load.so_far(site.db) - before
        output.seek(0)
        return cost.seconds, cost, load, output.read()


def _report(site, runs, name, command):
    seconds, cost, load, output = middle_run(runs, lambda: _measure(site, command))
    print(f"  {name:36}{seconds:9.3f}{cost.cpu_seconds:8.2f}{cost.peak_mib:10.1f}{load}", flush=True)
    return output


def _stoker(name, daemon):
    return ["env", f"STOKER_PASSWORD={PASSWORD}", binary(), name, "-c", daemon.config_path, "--json"]


def _run_commands(site, runs, rows):
    memcached, redis = site.new_memcached(1024), site.new_server(Redis())
    caches = {"memcached": memcached_cache(memcached.port), "Redis": redis_cache(redis.port)}
    daemon = site.configure(set_rule("things", prefill=True, caches=["pool", "redis"]), caches=list(caches.values()),
                            **DEFAULTS)
    daemon.timeout = TIMEOUT
    daemon.start()
    site.wait_settled()
    printer = site.db.client_command("mysql", "--quick", "-N", "-e", "SELECT * FROM shop.things")
    assert _report(site, runs, "mysql --quick", printer).count(b"\n") == rows
    for name, cache in caches.items():
        for label, prefill in ("", None), (", with prefill", True):
            verifier = site.configure(set_rule("things", prefill=prefill), caches=[cache], **DEFAULTS)
            [tally] = json.loads(_report(site, runs, f"verify, {name}{label}", _stoker("verify", verifier)))["rules"]
            assert [tally[each] for each in ("checked", "stale", "missing", "orphaned")] == [rows, 0, 0, 0], tally
    assert json.loads(_report(site, runs, "check, both caches", _stoker("check", daemon)))["errors"] == 0
    for server in daemon, memcached, redis:
        server.kill()


def commands(site, scaled, runs):
    for name, columns in SHAPES.items():
        definitions = ", ".join(f"column{number} {kind}" for number, (kind, _) in enumerate(columns))
        site.sql(f"DROP TABLE IF EXISTS things; CREATE TABLE things (id INT PRIMARY KEY, {definitions})")
        loaded = 0
        for rows in scaled(20_000), scaled(200_000):
            fill(site, "things", "n, " + ", ".join(value for _, value in columns), loaded, rows)
            loaded = rows
            print(f"\nCommands on {rows:,} cached keys: {name}\n"
                  f"  {'':36}{'seconds':>9}{'CPU s':>8}{'peak MiB':>10}{LOAD_HEADING}")
            _run_commands(site, runs, rows)
