"""A throwaway memcached server."""
import getpass
import os

from .ports import HOST, is_listening, reserve_port
from .process import spawn
from .waiting import wait_until


class Memcached:
    def __init__(self, megabytes):
        self.port = reserve_port()
        self.megabytes = megabytes
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = spawn(["memcached", "-l", HOST, "-p", self.port, "-u", getpass.getuser(), "-t", 1,
                              "-m", self.megabytes], os.devnull)
        wait_until(lambda: is_listening(self.port), "memcached to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()
