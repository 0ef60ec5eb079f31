"""Makes a cache server on loopback pass for one that cannot be installed, by rewriting what passes to and fro."""
import contextlib
import socket
import socketserver
import threading

from .ports import HOST, reserve_port


class Disguise(socketserver.ThreadingTCPServer):
    """`requests` and `replies` map bytes to what replaces them. Each must arrive in one piece, as short ones do."""
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, server, requests=None, replies=None):
        self.port = reserve_port()
        self.target_port = server.port
        self.requests, self.replies = requests or {}, replies or {}
        self.passed = []  # every piece, in either direction
        super().__init__((HOST, self.port), None)
        threading.Thread(target=self.serve_forever, args=(0.05, ), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with contextlib.suppress(OSError), socket.create_connection((HOST, self.target_port)) as server:
            threading.Thread(target=self._pass, args=(client, server, self.requests), daemon=True).start()
            self._pass(server, client, self.replies)

    def _pass(self, source, target, changes):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.passed.append(data)
                for old, new in changes.items():
                    data = data.replace(old, new)
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
