"""Prints tests/cache/placement_vectors.h: where each real client puts the keys of tests/cache/test_placement.c.

Starts memcached on 127.0.0.1:11211, 127.0.0.2:11211 and 127.0.0.3:21213, which must be free.
"""
import contextlib

from harness.cache_client import CacheClient
from harness.servers import Memcached

from . import NAMES, has_weights, run_client

SERVERS = [("localhost", "127.0.0.1", 11211), ("127.0.0.2", "127.0.0.2", 11211), ("127.0.0.3", "127.0.0.3", 21213)]
KEYS = [f"user:{number}" if number % 5 else f"ключ😀{number}" for number in range(300)]


def vector(client, prefix, weights, caches):
    servers = [f"{name}:{port}:{weight}" for (name, _, port), weight in zip(SERVERS, weights)]
    for cache in caches:
        cache.command("flush_all")
    run_client(client, prefix, servers, "set", KEYS)
    held = [cache.get_many(prefix + key for key in KEYS) for cache in caches]
    homes = "".join(
        next((str(index) for index, values in enumerate(held) if values[prefix + key]), "-") for key in KEYS)
    assert all(home != "-" for key, home in zip(KEYS, homes) if key.isascii()), f"{client} did not store every key"
    listed = ", ".join(f"'{server}'" for server in servers)
    print(f'{{"{client}", "{prefix}", "{listed}",', *(f' "{homes[at:at + 100]}"' for at in range(0, 300, 100)), "},",
          sep="\n")


def main():
    print("/* Made by scripts/client-vectors, with Debian 12's clients. A dash is a key that the client refuses. */")
    print("/* clang-format off */")
    with contextlib.ExitStack() as stack:
        for _, host, port in SERVERS:
            stack.enter_context(Memcached(16, host=host, port=port))
        caches = [CacheClient(port, host) for _, host, port in SERVERS]
        for client in NAMES:
            vector(client, "", [1, 1, 1], caches)
            vector(client, "app:", [3, 1, 7] if has_weights(client) else [1, 1, 1], caches)


main()
