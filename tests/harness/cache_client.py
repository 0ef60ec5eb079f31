"""A client for memcached's text protocol."""
import contextlib
import socket

from .ports import HOST
from .waiting import TIMEOUT

BATCH = 200


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


class CacheClient:
    """Connects for each call, so it outlives restarts of the server. Takes text or bytes and returns bytes."""

    def __init__(self, port, host=HOST):
        self.port = port
        self.host = host

    @contextlib.contextmanager
    def _connect(self):
        with socket.create_connection((self.host, self.port), TIMEOUT) as connection, \
                connection.makefile("rwb") as stream:
            yield stream

    def command(self, line, data=None):
        """Sends a command that has a reply of one line."""
        with self._connect() as stream:
            _send(stream, as_bytes(line) if data is None else as_bytes(line) + b"\r\n" + as_bytes(data))
            return _read_line(stream)

    def lines(self, line):
        """Sends a command whose reply runs up to END."""
        with self._connect() as stream:
            _send(stream, as_bytes(line))
            return list(iter(lambda: _read_line(stream), b"END"))

    def get(self, key):
        return self.get_many([key])[key]

    def get_many(self, keys):
        """Maps each key to its value, or to None."""
        keys = list(keys)
        found = {}
        with self._connect() as stream:
            for start in range(0, len(keys), BATCH):
                _send(stream, b"get " + b" ".join(map(as_bytes, keys[start:start + BATCH])))
                found.update(_read_values(stream))
        return {key: found.get(as_bytes(key)) for key in keys}

    def set(self, key, value):
        self.set_many({key: value})

    def set_many(self, values):
        with self._connect() as stream:
            for key, value in values.items():
                value = as_bytes(value)
                _send(stream, b"set %s 0 0 %d\r\n%s" % (as_bytes(key), len(value), value))
                reply = _read_line(stream)
                assert reply == b"STORED", reply

    def delete(self, key):
        return self.command(b"delete " + as_bytes(key)) == b"DELETED"

    def stat(self, name):
        return int(dict(line.split(b" ", 2)[1:] for line in self.lines("stats"))[name.encode()])


def _send(stream, request):
    stream.write(request + b"\r\n")
    stream.flush()


def _read_line(stream):
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise ConnectionError("the cache closed the connection")
    return line.rstrip(b"\r\n")


def _read_values(stream):
    while (line := _read_line(stream)) != b"END":
        assert line.startswith(b"VALUE "), line
        _, key, _, length = line.split(b" ")
        yield key, stream.read(int(length) + 2)[:-2]
