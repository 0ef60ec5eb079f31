"""pylibmc, pymemcache and python-memcached; see __init__.py."""
import importlib
import sys


def connect(client, prefix, servers):
    """The client, and the prefix that is left to add by hand."""
    if client == "pymemcache":
        hashing = importlib.import_module("pymemcache.client.hash")
        return hashing.HashClient([(host, int(port)) for host, port, _ in servers], key_prefix=prefix.encode(),
                                  allow_unicode_keys=True, default_noreply=False), ""
    if client == "python-memcached":
        memcache = importlib.import_module("memcache")
        return memcache.Client([(f"{host}:{port}", int(weight)) for host, port, weight in servers]), prefix
    behaviors = {"ketama": True} if client == "pylibmc-ketama" else {}
    return importlib.import_module("pylibmc").Client(list(map(":".join, servers)), behaviors=behaviors,
                                                     binary=True), prefix


def main(client, prefix, servers, action):
    cache, prefix = connect(client, prefix, [server.split(":") for server in servers.split(",")])
    for key in sys.stdin.buffer.read().decode().splitlines():
        if action == "set":
            cache.set(prefix + key, "x")
        else:
            value = cache.get(prefix + key)
            text = value.decode() if client == "pymemcache" and value else value or ""  # the others must give text
            sys.stdout.buffer.write(text.encode() + b"\n")


main(*sys.argv[1:])
