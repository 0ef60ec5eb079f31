"""Raw connections to a memcached server, and packets of its binary protocol."""
import collections
import enum
import socket
import struct

from harness.ports import HOST
from harness.waiting import TIMEOUT

HEADER = struct.Struct(">BBHBBHIIQ")
Reply = collections.namedtuple("Reply", "opcode status opaque cas extras key value")
Op = enum.IntEnum("Op", "GET SET ADD REPLACE DELETE INCR DECR QUIT FLUSH GETQ NOOP VERSION GETK GETKQ APPEND PREPEND "
                        "STAT SETQ ADDQ REPLACEQ DELETEQ INCRQ DECRQ QUITQ FLUSHQ APPENDQ PREPENDQ VERBOSITY TOUCH GAT "
                        "GATQ UNUSED SASL_LIST SASL_AUTH SASL_STEP GATK GATKQ", start=0)


def packet(opcode, key=b"", extras=b"", value=b"", cas=0, opaque=0):
    body = extras + key + value
    return HEADER.pack(0x80, opcode, len(key), len(extras), 0, 0, len(body), opaque, cas) + body


def set_request(key, value):
    return b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value)


class Connection:
    def __init__(self, port, receive_buffer=None):
        self.socket = socket.socket()
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect((HOST, port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def expect(self, reply):
        assert self.stream.read(len(reply)) == reply

    def rest(self):
        """All that arrives until the server hangs up."""
        received = b""
        try:
            while chunk := self.stream.read1():
                received += chunk
        except ConnectionResetError:  # it hung up with input unread
            pass
        return received

    def ask(self, request):
        """Every reply to some text requests, however many are quiet."""
        self.send(request + b"mn\r\n")
        lines = []
        while (line := self.stream.readline()) != b"MN\r\n":
            assert line, f"closed after {lines}"
            lines.append(line)
        return b"".join(lines)

    def ask_binary(self, request):
        self.send(request + packet(Op.NOOP))
        replies = []
        while (reply := self._read_packet()).opcode != Op.NOOP:
            replies.append(reply)
        return replies

    def _read_packet(self):
        header = self.stream.read(HEADER.size)
        magic, opcode, key_size, extras_size, _, status, size, opaque, cas = HEADER.unpack(header)
        assert magic == 0x81
        body = self.stream.read(size)
        key_end = extras_size + key_size
        return Reply(opcode, status, opaque, cas, body[:extras_size], body[extras_size:key_end], body[key_end:])
