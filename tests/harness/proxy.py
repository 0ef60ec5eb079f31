"""A loopback TCP proxy that breaks connections on request."""
import contextlib
import functools
import math
import socket
import threading

from .ports import HOST, reserve_port


class Link:
    """One proxied connection."""

    def __init__(self, client, server, flowing):
        self.sockets = client, server
        self.flowing = threading.Event()
        self.reply_allowance = math.inf
        self.was_cut_short = False
        if flowing:
            self.flowing.set()
        for end in self.sockets:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        client, server = self.sockets
        with client, server:
            requests = threading.Thread(target=self._forward, args=(client, server, False), daemon=True)
            requests.start()
            self._forward(server, client, True)
            requests.join()

    def _receive(self, source, is_reply):
        return source.recv(65536)

    def _forward(self, source, target, is_reply):
        with contextlib.suppress(OSError):
            while data := self._receive(source, is_reply):
                self.flowing.wait()
                if is_reply:
                    if len(data) > self.reply_allowance:
                        self.was_cut_short = True
                        target.sendall(data[:self.reply_allowance])
                        break
                    self.reply_allowance -= len(data)
                target.sendall(data)
        self.flowing.wait()  # a frozen link does not pass on a close either
        self.cut()

    def cut(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.flowing.set()


class Proxy:
    _new_link = Link

    def __init__(self, target_port, target_host=HOST):
        self.port = reserve_port()
        self.target_host = target_host
        self.target_port = target_port
        self.links = []  # every connection so far
        self._frozen = False
        self._lock = threading.Lock()
        self._listener = None

    def __enter__(self):
        self.open()
        return self

    def __exit__(self, *_):
        self.close()

    def open(self):
        self._listener = socket.create_server((HOST, self.port))
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self):
        """Cuts every connection and refuses new ones until `open`."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._link(client)

    def _link(self, client):
        with self._lock:
            try:
                server = socket.create_connection((self.target_host, self.target_port))
                self.links.append(self._new_link(client, server, not self._frozen))
            except OSError:
                client.close()

    def hang_up_on_clients(self, note):
        """From now on closes each new connection at once, and tells `note`."""
        self._link = lambda client: note(client.close())

    def cut(self):
        """Closes the present connections, dropping what they hold."""
        with self._lock:
            self._frozen = False
            for link in self.links:
                link.cut()

    def cut_after(self, reply_bytes):
        """Closes any present connection once the server has sent this much more on it."""
        for link in self.links:
            link.reply_allowance = reply_bytes

    def freeze(self, new_connections_too=True):
        """Stops forwarding but keeps the sockets open, until `thaw` or `cut`."""
        with self._lock:
            self._frozen = new_connections_too
            for link in self.links:
                link.flowing.clear()

    def thaw(self):
        with self._lock:
            self._frozen = False
            for link in self.links:
                link.flowing.set()

    def redirect(self, target_port):
        self.target_port = target_port
        self.cut()


class RewritingLink(Link):
    def __init__(self, rewrite, *arguments):
        self.rewrite = rewrite
        super().__init__(*arguments)

    def _receive(self, source, is_reply):
        header = source.recv(4, socket.MSG_WAITALL)
        if len(header) < 4:
            return b""
        payload = self.rewrite(source.recv(int.from_bytes(header[:3], "little"), socket.MSG_WAITALL), is_reply)
        return len(payload).to_bytes(3, "little") + header[3:] + payload


class RewritingProxy(Proxy):
    """For a database. It passes on `rewrite(payload, is_reply)` in place of each packet's payload."""

    def __init__(self, target_port, rewrite):
        super().__init__(target_port)
        self._new_link = functools.partial(RewritingLink, rewrite)


class DisguisingLink(Link):
    def __init__(self, disguise, *arguments):
        self.disguise = disguise
        super().__init__(*arguments)

    def _receive(self, source, is_reply):
        data = super()._receive(source, is_reply)
        self.disguise.passed.append(data)
        for old, new in (self.disguise.replies if is_reply else self.disguise.requests).items():
            data = data.replace(old, new)
        return data


class Disguise(Proxy):
    """Makes a cache server pass for one that cannot be installed.

    `requests` and `replies` map bytes to what replaces them. Each must arrive in one piece, as short ones do.
    """

    def __init__(self, server, requests=None, replies=None):
        super().__init__(server.port)
        self.requests, self.replies = requests or {}, replies or {}
        self.passed = []  # every piece, in either direction
        self._new_link = functools.partial(DisguisingLink, self)
