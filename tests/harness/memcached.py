"""A throwaway memcached server."""
import getpass
import os

from .ports import HOST, is_listening, reserve_port
from .process import spawn
from .waiting import wait_until


class Memcached:
    def __init__(self, megabytes, *options, host=HOST, port=None):
        self.host = host
        self.port = port or reserve_port()
        self.options = options
        self.megabytes = megabytes
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        assert not is_listening(self.port, self.host), f"{self.host}:{self.port} is taken"
        self.process = spawn(["memcached", "-l", self.host, "-p", self.port, "-u", getpass.getuser(), "-t", 1,
                              "-m", self.megabytes, *self.options], os.devnull)
        wait_until(lambda: is_listening(self.port, self.host), "memcached to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()
