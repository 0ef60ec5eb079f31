"""A daemon that has no source, and so serves only its store."""
import pathlib
import re

from harness.config import embedded_cache

from .wire import Connection

MB = 1 << 20
THREADS = 4


def threaded_cache(site, megabytes=64):
    return embedded_cache(site.cache.port, memory=f"{megabytes}MB") | {"threads": THREADS}


def serve(site, megabytes=64):
    """Returns the store's port."""
    site.start(source=None, caches=[threaded_cache(site, megabytes)])
    return site.cache.port


def connect_many(stack, port, count, **options):
    return [stack.enter_context(Connection(port, **options)) for _ in range(count)]


def peak_resident_bytes(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text())[1])
