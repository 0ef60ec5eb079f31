"""Throwaway cache servers and proxies. Redis has a file of its own."""
import contextlib
import getpass
import os
import pathlib
import shutil
import signal
import tempfile

from .ports import HOST, address, is_listening, reserve_port
from .process import spawn, wait_listening
from .waiting import wait_until


class Server:
    """Subclasses give the command. It runs in a directory of its own."""

    host, environment = HOST, None

    def __init__(self, port=None):
        self.port = port or reserve_port()
        self.directory = pathlib.Path(tempfile.mkdtemp(prefix="stoker-cache-"))
        self.log = self.directory / "log"
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory)

    def start(self):
        self.process = spawn(self.command(), self.log, self.environment)
        wait_listening(self.process, self.log, self.port, self.host)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return self.directory / name


class Memcached(Server):
    def __init__(self, megabytes, *options, host=HOST, port=None):
        super().__init__(port)
        self.host = host
        self.options = ["-m", megabytes, *options]

    def command(self):
        assert not is_listening(self.port, self.host), f"{self.host}:{self.port} is taken"
        return ["memcached", "-l", self.host, "-p", self.port, "-u", getpass.getuser(), "-t", 1, *self.options]


class Twemproxy(Server):
    def __init__(self, *ports, redis=False):
        super().__init__()
        backends = "".join(f"\n    - {address(port)}:1" for port in ports)
        self.config = self.write("proxy.yml", f"pool:\n  listen: {address(self.port)}\n  redis: {str(redis).lower()}\n"
                                              f"  hash: md5\n  timeout: 5000\n  servers:{backends}\n")

    def command(self):
        return ["/usr/sbin/nutcracker", "-c", self.config, "-a", HOST, "-s", reserve_port()]


class Varnish(Server):
    """`rules` is VCL for vcl_recv."""

    def __init__(self, backend_port, rules):
        super().__init__()
        self.directory.chmod(0o755)
        self.vcl = self.write(
            "site.vcl", f'vcl 4.1; import std; backend site {{ .host = "{HOST}"; .port = "{backend_port}"; }}\n'
            f"sub vcl_recv {{ {rules} }}\n"
            "sub vcl_backend_response { set beresp.ttl = 1h; }\n")

    def command(self):
        return ["/usr/sbin/varnishd", "-F", "-j", "none", "-a", address(self.port), "-f", self.vcl, "-T", "none",
                "-n", self.directory / "work", "-s", "malloc,16m", "-p", "thread_pool_min=10", "-p", "vsl_space=2m"]

    def kill(self):
        """Its child holds the port."""
        with contextlib.suppress(OSError):
            for child in pathlib.Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split():
                self.process.send_signal(signal.SIGSTOP)
                os.kill(int(child), signal.SIGKILL)
        super().kill()
        wait_until(lambda: not is_listening(self.port), "Varnish to end")
