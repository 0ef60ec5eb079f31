"""The store and a real memcached get the same requests, and must give the same replies.

$STOKER_STORE_SEEDS sets how many seeds are run. The newer meta flags are sent if `memcached` is 1.6.45 or later.
"""
import collections
import contextlib
import getpass
import os
import re

import pytest

from harness.cache_client import CacheClient
from harness.ports import HOST, is_listening, reserve_port
from harness.process import spawn
from harness.waiting import wait_until
from store.random_requests import RandomRequests
from store.serving import serve
from store.wire import HEADER, Connection, Op, packet, set_request

STEPS = 5000
COUNTERS = ("cmd_get cmd_set cmd_touch cmd_meta get_hits get_misses touch_hits touch_misses delete_hits "
            "incr_hits decr_hits cas_hits cas_misses cas_badval").split()
CAS = re.compile(rb"^(VALUE \S+ \d+ \d+ |(?:VA|HD)[^\r]*? c|ME [^\r]* cas=)([1-9]\d*)", re.M)
TTL = re.compile(rb"^((?:VA|HD)[^\r]*? t|ME \S+ exp=)-?(\d+)", re.M)  # 1.6.18 negates the latter
OWN_BUSINESS = re.compile(rb"( l| la=| cls=| size=)\d+")


@pytest.fixture
def memcached_port():
    """Without its LRU thread, whose hold on an item decides by chance whether `decr` pads a number."""
    port = reserve_port()
    with spawn(["memcached", "-l", HOST, "-p", port, "-u", getpass.getuser(), "-t", 1, "-m", 64,
                "-o", "no_lru_maintainer"], os.devnull) as process:
        try:
            wait_until(lambda: is_listening(port), "memcached to listen")
            yield port
        finally:
            process.kill()


def rounded_ttl(match):
    """memcached prints a time that has passed as a huge number."""
    seconds = int(match[2])
    return match[1] + b"%d" % (0 if seconds > 2**31 else round(seconds, -3))


class Server:
    """Replies come back comparable: a cas becomes its place among those seen for its key."""

    def __init__(self, stack, port):
        self.text = stack.enter_context(Connection(port))
        self.binary = stack.enter_context(Connection(port))
        self.versions = collections.defaultdict(list)

    def version_of(self, key, cas):
        if cas not in self.versions[key]:
            self.versions[key].append(cas)
        return self.versions[key].index(cas) + 1

    def ask(self, request, age):
        """Sends the cas that was seen `age` versions ago, or one that no item has yet."""
        versions = self.versions[request.key]
        sent = request.build(versions[-1 - age] if age < len(versions) else 2**63)
        if request.binary:
            return [reply._replace(cas=reply.cas and self.version_of(request.key, reply.cas))
                    for reply in self.binary.ask_binary(sent)]
        reply = self.text.ask(sent)
        reply = CAS.sub(lambda match: match[1] + b"%d" % self.version_of(request.key, int(match[2])), reply)
        return OWN_BUSINESS.sub(rb"\1", TTL.sub(rounded_ttl, reply))


@pytest.mark.parametrize("seed", range(int(os.getenv("STOKER_STORE_SEEDS", "2"))))
def test_random_requests(site_without_database, memcached_port, seed):
    ports = serve(site_without_database), memcached_port
    with Connection(memcached_port) as connection:
        version = [int(part) for part in re.findall(rb"\d+", connection.ask(b"version\r\n"))]
    requests, history = RandomRequests(seed, new_flags=version >= [1, 6, 45]), collections.deque(maxlen=12)
    with contextlib.ExitStack() as stack:
        store, memcached = (Server(stack, port) for port in ports)
        for step in range(STEPS):
            request, age = requests.next(), requests.pick([0, 0, 0, 1, 2, STEPS])
            expected = memcached.ask(request, age)
            history.append(f"{request.build(age)[:400]} -> {str(expected)[:200]}".replace("k" * 90, "K"))
            assert store.ask(request, age) == expected, f"step {step}, after:\n" + "\n".join(history)
    ours, theirs = ({name: CacheClient(port).stat(name) for name in COUNTERS} for port in ports)
    assert ours == theirs


def test_extreme_and_malformed_requests(site_without_database, memcached_port):
    huge, fill, look = b"v" * 1_100_000, set_request(b"a", b"old"), b"get a\r\nquit\r\n"
    binary_fill = packet(Op.SETQ, b"a", bytes(8), b"old")
    binary_look = packet(Op.ADDQ, b"a", bytes(8)) + packet(Op.QUIT)
    conversations = [
        set_request(b"n", b"%d" % (2**64 - 2)) + b"incr n 3\r\nma n v D%d\r\nquit\r\n" % 2**63,
        *(fill + line % len(huge) + b"\r\n" + huge + b"\r\n" + look
          for line in (b"set a 0 0 %d", b"replace a 0 0 %d", b"append a 0 0 %d noreply", b"ms a %d q", b"ms a %d MA")),
        *(binary_fill + packet(opcode, b"a", bytes(8), huge) + binary_look for opcode in (Op.SETQ, Op.REPLACE)),
        fill + b"mg a O%s\r\nmg a O%s\r\nquit\r\n" % (b"o" * 31, b"o" * 32),
        packet(Op.QUITQ), packet(Op.GET), packet(Op.GET, b"k" * 251), packet(Op.GET, b"a", bytes(4)),
        packet(Op.SET, b"a"), packet(Op.NOOP, b"a"), packet(Op.DELETE, b"a", value=b"v"),
        packet(Op.INCR, b"a", bytes(8)), packet(Op.FLUSH, extras=bytes(8)),
        packet(Op.STAT, b"x") + packet(Op.STAT, b"sizes") + packet(Op.QUIT),
        b"".join(packet(Op.STAT, b"detail" + word) for word in (b" dump", b" on", b" off", b" x", b""))
        + packet(Op.QUIT),
        HEADER.pack(0x80, Op.SET, 3, 8, 0, 0, 2, 0, 0) + bytes(11), packet(Op.NOOP) + b"get a\r\n" * 4,
    ]
    ports = serve(site_without_database), memcached_port
    for conversation in conversations:
        with Connection(ports[0]) as store, Connection(ports[1]) as memcached:
            store.send(conversation)
            memcached.send(conversation)
            assert store.rest() == memcached.rest(), conversation[:100]
