"""Real clients and tools, pointed at the store. Each test is skipped without its Debian package."""
import shutil
import subprocess

import pytest

from harness.ports import HOST, address
from harness.process import run
from store.serving import serve

DALLI = """
def check(actual, expected) = actual == expected || abort("#{caller[0]}: #{actual.inspect}, not #{expected.inspect}")
cache = Dalli::Client.new(ARGV[0], socket_timeout: 30)
check cache.get("from-text", raw: true), "plain"
cache.set("user", {name: "Zo\\u00eb", tags: [1, 2]}, 1000)
check cache.get("user"), {name: "Zo\\u00eb", tags: [1, 2]}
check cache.add("user", 1), false
cache.replace("absent", 1)
check cache.fetch("computed") { 42 }, 42
check cache.get_multi("user", "absent", "computed").keys.sort, %w[computed user]
check !!cache.cas("computed") { |number| number + 1 }, true
check cache.cas("computed") { cache.set("computed", 0); 1 }, false
check [cache.incr("hits", 1), cache.incr("hits", 1, 0, 10)], [nil, 10]
check [cache.incr("hits", 5), cache.decr("hits", 99)], [15, 0]
check [cache.touch("user", 2000), cache.touch("absent", 2000), cache.gat("computed", 2000)], [true, nil, 0]
cache.set("text", "b", 0, raw: true)
cache.append("text", "c")
cache.prepend("text", "a")
large = Random.new(1).bytes(900_000)
cache.multi { cache.set("large", large); cache.delete("user") }
check [cache.get("large") == large, cache.get("user")], [true, nil]
check [cache.version.values, cache.stats.values[0]["curr_items"]], [["1.6.45"], "5"]
"""


def need(program, package):
    if not shutil.which(program):
        pytest.skip(f"needs {package}")


def test_memccapable(site_without_database):
    need("memccapable", "libmemcached-tools")
    output = run(["memccapable", "-h", HOST, "-p", serve(site_without_database), "-t", 30])
    assert output.count("[pass]") == 54, output


def test_dalli(site_without_database):
    need("ruby", "ruby")
    if subprocess.run(["ruby", "-rdalli", "-e", ""], capture_output=True).returncode:
        pytest.skip("needs ruby-dalli")
    port = serve(site_without_database)
    site_without_database.cache.set("from-text", "plain")
    run(["ruby", "-rdalli", "-e", DALLI, address(port)])
    assert site_without_database.cache.get("text") == b"abc"


@pytest.mark.parametrize("binary", [False, True])
def test_pylibmc(site_without_database, binary):
    pylibmc = pytest.importorskip("pylibmc")
    cache = pylibmc.Client([address(serve(site_without_database))], binary=binary, behaviors={"cas": True})
    values = {f"key:{number}": [number] * number for number in range(300)}
    assert cache.set_multi(values) == [] and cache.get_multi([*values, "absent"]) == values
    _, cas = cache.gets("key:1")
    assert cache.cas("key:1", 5, cas) and not cache.cas("key:1", 6, cas)
    assert cache.incr("key:1") == 6 and cache.touch("key:1", 1000) and cache.delete("key:1")
    assert int(cache.get_stats()[0][1]["curr_items"]) == 299


def test_memcdump_lists_the_keys(site_without_database):
    need("memcdump", "libmemcached-tools")
    port = serve(site_without_database)
    site_without_database.cache.set_many({"a": "1", "b": "2"})
    assert sorted(run(["memcdump", f"--servers={address(port)}"]).split()) == ["a", "b"]
