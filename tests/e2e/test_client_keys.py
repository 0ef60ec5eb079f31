"""Keys that are long, or have spaces or control characters, as each real client stores them."""
import json

import pytest

import clients
from harness.cache_client import CacheClient
from harness.config import delete_rule, embedded_cache, memcached_cache, set_rule
from harness.ports import HOST
from harness.servers import Twemproxy
from marks import on_mariadb

pytestmark = on_mariadb

PLAIN, CONTROL = ["plain", "é"], ["a\x01b"]
SPACED = ["John Smith", "a\tb", "a " * 110 + "z"]  # the last is too long for base64 in a meta command
LONG = ["x" * 248, "x" * 249, "x" * 260, "y " * 200, "y " * 200 + "z", "x" * 230 + "é" * 30]
NAMES = PLAIN + CONTROL + SPACED + LONG
STORED = {"dalli": NAMES, "php": PLAIN + CONTROL + SPACED, "pylibmc": PLAIN + CONTROL + SPACED,
          "pymemcache": PLAIN + CONTROL, "python-memcached": PLAIN}
RULE = set_rule("u", "u:{name}", value="{v}", prefill=True)


class Application:
    def __init__(self, site, client, prefix, ports):
        if not clients.command_of(client):
            pytest.skip(f"{client} is not installed")
        self.arguments = client, prefix, [f"{HOST}:{port}:1" for port in ports]
        self.keys = [f"u:{name}" for name in STORED[client]]
        site.sql("CREATE TABLE u (name VARCHAR(500) CHARSET utf8mb4 COLLATE utf8mb4_bin PRIMARY KEY, v INT)")
        site.insert("u", ((name, 0) for name in NAMES))

    def run(self, action, keys=None):
        return clients.run_client(*self.arguments, action, keys or self.keys)

    def expect(self, value):
        assert self.run("get") == [value] * len(self.keys)


def verify(site, *options):
    counts = json.loads(site.daemon.verify("--json", *options).stdout)["rules"][0]
    return counts["checked"], counts["stale"], counts["missing"], counts["orphaned"]


@pytest.mark.parametrize("client, prefix, size", [("dalli", "app:", 2), ("dalli", "", 1), ("dalli", "", "embedded"),
                                                  *((client, "app:", 2) for client in list(STORED)[1:])])
def test_client_finds_each_key_that_it_can_store(site, client, prefix, size):
    if size == "embedded":
        ports, cache = [site.cache.port], embedded_cache(site.cache.port)
    else:
        ports = [site.new_memcached(16).port for _ in range(size)]
        cache = memcached_cache(*ports) | {"prefix": prefix}
    application = Application(site, client, prefix, ports)
    count = len(application.keys)
    site.start(RULE, caches=[cache | {"client": client}])
    site.sql("UPDATE u SET v = 1")
    site.wait_settled()
    application.expect("1")
    assert sum(CacheClient(port).stat("curr_items") for port in ports) == count
    assert bool(site.daemon.logged("skipped")) == (client != "dalli")
    site.db.unlogged("UPDATE shop.u SET v = 2")
    assert verify(site) == (count, count, 0, 0)
    if client == "dalli":
        for name in "John Smith", "x" * 260, "y " * 200 + "z":
            assert "stale" in site.daemon.command("explain", "u_rule", name).stdout
        assert site.daemon.verify("--repair").returncode == 0
        site.wait_settled()
        assert "1" not in application.run("get")
    with site.resync("u_rule", "TRUNCATE"):
        site.sql("TRUNCATE u")
    application.expect("")


def test_delete_rule_takes_dallis_keys_and_no_others(site):
    application = Application(site, "dalli", "", [site.memcached.port])
    others = ["other:John Smith", "other:" + "x" * 260, "u:a:" + "x" * 260]
    site.start(delete_rule("u", "u:{name}"), caches=[memcached_cache(site.memcached.port) | {"client": "dalli"}])
    for change in "UPDATE u SET v = 1", "TRUNCATE u":
        application.run("set", application.keys + others)
        site.sql(change)
        site.wait_settled()
        assert application.run("get", application.keys + others) == [""] * len(NAMES) + ["x"] * len(others)


def test_keys_with_spaces_wait_for_a_server_that_is_down(site):
    application = Application(site, "dalli", "", [site.memcached.port])
    relay = site.proxy_to(site.memcached)
    site.start(RULE, caches=[memcached_cache(relay.port) | {"client": "dalli"}])
    relay.close()
    site.sql("UPDATE u SET v = 1")
    site.daemon.wait_http("/healthz", 503)
    relay.open()
    site.wait_settled()
    application.expect("1")


def test_proxy_without_the_binary_protocol_gets_the_other_keys(site):
    application = Application(site, "dalli", "", [site.memcached.port])
    proxy = site.new_server(Twemproxy(site.memcached.port))
    site.start(RULE, caches=[memcached_cache(proxy.port) | {"client": "dalli"}])
    site.wait_settled()
    assert application.run("get", ["u:plain", "u:" + "x" * 260, "u:John Smith"]) == ["0", "0", ""]
    assert site.daemon.logged("skipped", "binary protocol")
