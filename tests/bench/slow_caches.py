"""Caches that cannot keep up with the database."""
import functools
import http.server
import re
import threading
import time

from harness.ports import HOST, reserve_port
from harness.proxy import Link, Proxy

WRITE = re.compile(rb"^(ms|md|set|delete) ", re.M)


class SlowLink(Link):
    def __init__(self, rate, *arguments):
        self.rate = rate
        self.free_at = 0
        super().__init__(*arguments)

    def _receive(self, source, is_reply):
        data = source.recv(65536 if is_reply else 512)
        if not is_reply:
            self.free_at = max(self.free_at, time.monotonic() - 0.01) + len(WRITE.findall(data)) / self.rate
            time.sleep(max(0, self.free_at - time.monotonic()))
        return data


class SlowMemcached(Proxy):
    """Passes on `rate` sets and deletes a second."""

    def __init__(self, memcached, rate):
        super().__init__(memcached.port)
        self._new_link = functools.partial(SlowLink, rate)


class PurgeHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PURGE(self):
        time.sleep(self.server.seconds)
        self.server.purged.add(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class SlowHttpCache(http.server.ThreadingHTTPServer):
    """Takes `seconds` for a purge, and until then holds `value` at every path."""

    def __init__(self, seconds, value):
        self.port = reserve_port()
        super().__init__((HOST, self.port), PurgeHandler)
        self.seconds, self.value, self.purged = seconds, value, set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """The daemon is killed in the middle of its purges."""

    def get_many(self, paths):
        return {path: None if path in self.purged else self.value for path in paths}
