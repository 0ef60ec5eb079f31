"""Throwaway Redis servers: alone, under Sentinel, and as a cluster. $STOKER_TEST_REDIS_SERVER can name Valkey's."""
import os

import redis

from .cache_client import as_bytes
from .ports import HOST, reserve_port
from .servers import Server
from .waiting import TIMEOUT, wait_until

PROGRAM = os.environ.get("STOKER_TEST_REDIS_SERVER", "redis-server")
SLOTS = 16384
LOGIN = {"user": "stoker", "password": "secret"}
# As docs/caches.md lists them.
DATA_COMMANDS = ("+ping +info +scan +get +set +unlink +multi +exec +hset +expire +hgetall +hdel +hget +hscan "
                 "+sadd +srem +sismember +sscan +zadd +zrem +zscore +zscan +eval +exists").split()


class Redis(Server):
    """With `tls`, a certificate and its key, it speaks only TLS."""

    def __init__(self, *options, tls=None):
        super().__init__()
        self.options = options
        self.tls = tls

    def command(self):
        return [PROGRAM, "--bind", HOST, *self.port_options(), "--dir", self.directory, "--save", "",
                "--repl-diskless-sync-delay", 0, *self.options]

    def port_options(self):
        if not self.tls:
            return ["--port", self.port]
        certificate, key = self.tls
        return ["--port", 0, "--tls-port", self.port, "--tls-cert-file", certificate, "--tls-key-file", key,
                "--tls-ca-cert-file", certificate, "--tls-auth-clients", "no", "--tls-cluster", "yes",
                "--tls-replication", "yes"]

    def connect(self, **settings):
        if self.tls:
            settings |= {"ssl": True, "ssl_ca_certs": self.tls[0], "ssl_check_hostname": False}
        return redis.Redis(HOST, self.port, socket_timeout=TIMEOUT, **settings)

    def ask(self, *words):
        """Without redis-py's reading of the answer."""
        connection = self.connect().connection_pool.make_connection()
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            connection.disconnect()

    def add_user(self, *rights, commands=DATA_COMMANDS):
        self.ask("ACL", "SETUSER", LOGIN["user"], "on", ">" + LOGIN["password"], "~*", *commands, *rights)

    def wait_in_sync(self):
        wait_until(lambda: self.connect().info().get("master_link_status") == "up", "the replica to be in sync")


class Sentinel(Redis):
    def __init__(self, master, host=HOST):
        super().__init__(tls=master.tls)
        self.config = self.write("sentinel.conf", f"bind {HOST}\ndir {self.directory}\n"
                                                  "sentinel resolve-hostnames yes\nsentinel announce-hostnames yes\n"
                                                  f"sentinel monitor shop {host} {master.port} 1\n"
                                                  "sentinel down-after-milliseconds shop 1000\n")

    def command(self):
        return [PROGRAM, self.config, "--sentinel", *self.port_options()]


class Node(Redis):
    def __init__(self, *options, tls=None):
        self.bus_port = reserve_port()
        super().__init__("--cluster-enabled", "yes", "--cluster-port", self.bus_port, "--cluster-node-timeout", 1500,
                         "--cluster-require-full-coverage", "no", *options, tls=tls)

    def start(self):
        super().start()
        self.add_user("+cluster|nodes", "+asking")

    @property
    def id(self):
        return self.ask("CLUSTER", "MYID")


class Cluster:
    """Masters with equal shares of the slots. Reads as a cache client does, by asking every node."""

    def __init__(self, nodes):
        self.nodes = []
        for index, node in enumerate(nodes):
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            node.ask("CLUSTER", "ADDSLOTSRANGE", index * SLOTS // len(nodes), (index + 1) * SLOTS // len(nodes) - 1)
        self.add(*nodes)

    def add(self, *nodes):
        for node in nodes:
            for other in self.nodes:
                node.ask("CLUSTER", "MEET", HOST, other.port, other.bus_port)
                other.ask("CLUSTER", "MEET", HOST, node.port, node.bus_port)
            self.nodes.append(node)
        ids = [node.id for node in self.nodes]
        wait_until(lambda: all(b"cluster_state:ok" in node.ask("CLUSTER", "INFO") and
                               all(each in node.ask("CLUSTER", "NODES") for each in ids) for node in self.nodes),
                   "the cluster to form")

    def move_slot(self, slot, source, target, between_keys=lambda: None):
        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while keys := source.ask("CLUSTER", "GETKEYSINSLOT", slot, 5):
            source.ask("MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", *keys)
            between_keys()
        for node in target, source:
            node.ask("CLUSTER", "SETSLOT", slot, "NODE", target.id)

    def get_many(self, keys):
        found = dict.fromkeys(keys)
        for node in self.nodes:
            commands = node.connect().pipeline(transaction=False)
            for key in found:
                commands.get(key)
            for key, value in zip(found, commands.execute(raise_on_error=False)):
                found[key] = value if isinstance(value, bytes) else found[key]
        return found


class RedisClient:
    """What scenarios ask of CacheClient."""

    def __init__(self, server, **settings):
        self.port = server.port
        self.redis = server.connect(**settings)

    def get(self, key):
        return self.redis.get(key)

    def get_many(self, keys):
        keys = list(keys)
        return dict(zip(keys, self.redis.mget(keys)))

    def set(self, key, value):
        self.redis.set(key, as_bytes(value))

    def set_many(self, values):
        self.redis.mset(values)

    def delete(self, key):
        return self.redis.delete(key) == 1
