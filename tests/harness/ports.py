"""Loopback ports that stay ours while a server restarts.

They lie below the kernel's range for outgoing connections, and a lock on one byte of a shared file keeps
concurrent runs off each other's ports until the process ends.
"""
import contextlib
import fcntl
import functools
import http.client
import os
import random
import socket
import tempfile

from .waiting import TIMEOUT

HOST = "127.0.0.1"

_candidates = random.SystemRandom().sample(range(12000, 32000), 20000)


@functools.cache
def _lock_file():
    return open(os.path.join(tempfile.gettempdir(), f"stoker-test-ports-{os.getuid()}"), "ab")


def reserve_port():
    while True:
        port = _candidates.pop()
        try:
            fcntl.lockf(_lock_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            socket.create_server((HOST, port)).close()
            return port
        except OSError:
            continue


def address(port):
    return f"{HOST}:{port}"


def is_listening(port, host=HOST):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def http_request(port, method, path, body=None, headers=()):
    """The response and its text."""
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=TIMEOUT)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response, response.read().decode()
