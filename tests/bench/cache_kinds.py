"""The kinds of cache that a backlog is sent to. Each is made for a number of rows, with servers of its own.

A kind has its `config`, a rule for each action that it takes, and the ready-made commands that do the same as that
rule. `done(action)` asks the servers for how many rows the action has been carried out. A delete follows the set.
"""
import binascii
import collections
import http.client
import http.server
import threading

from harness.cache_client import CacheClient
from harness.config import delete_rule, http_cache, memcached_cache, redis_cache
from harness.ports import HOST, reserve_port
from harness.redis_servers import SLOTS, Cluster, Node, Redis, RedisClient
from harness.servers import Varnish

from . import table

VALUE = b"x" * 220
PURGING = 'if (req.method == "PURGE") { return (purge); }'


class KeyValueCache:
    rules = {"set": table.RULE, "delete": delete_rule("sbtest")}

    def commands(self, action):
        """Maps each port to the bytes for that server."""
        lists = [[] for _ in self.servers]
        for row in range(self.rows):
            key = b"sbtest:%d" % row
            lists[self.place(key)].append(self.command(action, key))
        return {server.port: b"".join(commands) + self.goodbye for server, commands in zip(self.servers, lists)}

    def done(self, action):
        return self.held() if action == "set" else self.rows - self.held()


class OneRedis(KeyValueCache):
    name = "Redis"
    goodbye = b"QUIT\r\n"

    def __init__(self, site, rows):
        self.rows = rows
        self.start(site)
        self.connections = [server.connect() for server in self.servers]

    def start(self, site):
        self.servers = [site.new_server(Redis())]
        self.config = redis_cache(self.servers[0].port)
        self.get_many = RedisClient(self.servers[0]).get_many

    def place(self, _key):
        return 0

    def command(self, action, key):
        if action == "set":
            return b"*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n" % (len(key), key, len(VALUE), VALUE)
        return b"*2\r\n$6\r\nUNLINK\r\n$%d\r\n%s\r\n" % (len(key), key)

    def held(self):
        return sum(connection.dbsize() for connection in self.connections)


class RedisCluster(OneRedis):
    name = "Redis Cluster of 3"

    def start(self, site):
        self.servers = [site.new_server(Node("--cluster-node-timeout", 15000)) for _ in range(3)]
        self.config = redis_cache(self.servers[0].port, cluster=True)
        self.get_many = Cluster(self.servers).get_many

    def place(self, key):
        slot = binascii.crc_hqx(key, 0) % SLOTS
        return (slot >= SLOTS // 3) + (slot >= 2 * SLOTS // 3)


class MemcachedPool(KeyValueCache):
    name = "3 memcached, ketama"
    goodbye = b"quit\r\n"

    def __init__(self, site, rows):
        self.rows = rows
        self.servers = [site.new_memcached(64 + rows // 4000) for _ in range(3)]
        self.clients = [CacheClient(server.port) for server in self.servers]
        self.config = memcached_cache(*(server.port for server in self.servers)) | {"client": "php-ketama"}

    def place(self, key):
        """Any even spread does for the limit."""
        return binascii.crc32(key) % len(self.servers)

    def command(self, action, key):
        return b"ms %s %d q\r\n%s\r\n" % (key, len(VALUE), VALUE) if action == "set" else b"delete %s noreply\r\n" % key

    def held(self):
        return sum(map(table.held, self.clients))

    def get_many(self, keys):
        answers = [client.get_many(keys) for client in self.clients]
        return {key: next(filter(None, (answer[key] for answer in answers)), None) for key in keys}


class OriginHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", 0)
        self.end_headers()

    def log_message(self, *_):
        pass


class OneVarnish:
    """Holds the pages of a hundred rows, the first and the last among them. Its origin is gone after that, so a page
    that has been purged is an error."""
    name = "Varnish"
    rules = {"delete": delete_rule("sbtest", "/rows/{id}")}

    def __init__(self, site, rows):
        self.rows = rows
        with http.server.HTTPServer((HOST, reserve_port()), OriginHandler) as origin:
            threading.Thread(target=origin.serve_forever, args=[0.01], daemon=True).start()
            self.servers = [site.new_server(Varnish(origin.server_port, PURGING))]
            self.config = http_cache(self.servers[0].port, host="site")
            self.cached = collections.deque(sorted({(rows - 1) * step // 99 for step in range(100)}))
            assert all(map(self._is_cached, self.cached))
            origin.shutdown()

    def _is_cached(self, row):
        connection = http.client.HTTPConnection(HOST, self.servers[0].port)
        connection.request("GET", f"/rows/{row}", headers={"Host": "site", "Connection": "close"})
        with connection.getresponse() as response:
            return response.status == 200

    def commands(self, _action):
        purges = b"".join(b"PURGE /rows/%d HTTP/1.1\r\nHost: site\r\n\r\n" % row for row in range(self.rows))
        return {self.servers[0].port: purges.removesuffix(b"\r\n") + b"Connection: close\r\n\r\n"}

    def done(self, _action):
        while self.cached and not self._is_cached(self.cached[0]):
            self.cached.popleft()
        return self.cached[0] if self.cached else self.rows
