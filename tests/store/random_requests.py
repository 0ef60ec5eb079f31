"""Seeded requests in all three protocols: mostly valid, on few enough keys that they meet."""
import base64
import collections
import random
import struct

from .wire import Op, packet

KEYS = [b"a", b"b", b"count", b"\xc3\xa9t\xc3\xa9", b"noreply", b"k" * 180, b"k" * 250]
# From 2**63 on, memcached looks for a minus sign beyond a value's end, and now and then finds one.
NUMBERS = [0, 1, 1, 2, 9, 10, 99, 1000, 2**32, 2**48]
NOT_NUMBERS = [b"", b"x", b"1x", b"-1", b"18446744073709551616"]
# Far enough apart that no reply depends on the second in which it is made. 2592001 is a Unix time long past.
EXPTIMES = [0, 0, 0, 10_000, 10_000, 30_000, 2_592_000, 2_592_001, -1]
REFRESH_LIMITS = [0, 5000, 20_000, 40_000]
ODD_LINES = [b"", b"get", b"gat 1", b"GET a", b"verbosity 0", b"verbosity", b"verbosity x", b"mg", b"ms",
             b"md", b"ma", b"me", b"ms a", b"ms a x", b"ms a -1", b"mx a", b"set a 0 0", b"set a 0 0 -1", b"incr a",
             b"touch a", b"touch a x", b"gat x a", b"delete", b"delete a 1", b"delete a 0 0 0", b"flush_all x",
             b"get " + b"k" * 251, b"mg " + b"k" * 251, b"md " + b"k" * 251, b"ms " + b"k" * 251 + b" 1", b"me a b",
             b"md a O" + b"o" * 32, b"ms a 1 O" + b"o" * 32 + b"\r\nx", b"mg YQ b",
             b"mg Y!Q== b k", b"mg YQ==YQ== b k", b"mg Y=== b", b"mg a" + b" v" * 17, b"mg a" + b" v" * 18,
             b"md a" + b" q" * 18, b"ms a 1\r\nxyz", b"ms a 1 q\r\nxyz", b"set a 0 0 1\r\nxyz", b"stats x", b"shutdown",
             b"stats sizes", b"stats detail", b"stats detail off", b"stats cachedump", b"stats cachedump 64 0",
             b"stats cachedump x 0", b"stats cachedump 63 0", b"slabs", b"slabs x y", b"slabs automove 1", b"lru",
             b"slabs reassign 1 1", b"slabs reassign x 1", b"lru_crawler", b"lru_crawler x", b"lru_crawler sleep x",
             b"lru_crawler sleep 100", b"lru_crawler tocrawl 0", b"cache_memlimit 64", b"cache_memlimit 1",
             b"cache_memlimit x"]
BAD_FLAGS = [b"y", b"v", b"k", b"T", b"Nx", b"R1x", b"C-1", b"Fx", b"D-1", b"Jx", b"M", b"MSS", b"MX", b"\xff", b"7"]

# Only this key gets a cas of the client's choice, with which the store refuses the late writes that memcached takes.
CHOSEN_CAS_KEY = b"b"

# build() takes a cas, since each server has its own for the same version of `key`.
Request = collections.namedtuple("Request", "binary key build")


class RandomRequests:
    """With `new_flags`, they are for memcached 1.6.45, and well formed: the store words errors as 1.6.18 does."""

    def __init__(self, seed, new_flags=False):
        self.new_flags = new_flags
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def next(self):
        kinds = {self.classic_read: 8, self.classic_write: 12, self.classic_other: 6, self.meta_get: 20,
                 self.meta_set: 12, self.meta_delete: 6, self.meta_number: 8, self.meta_debug: 2,
                 self.odd_line: 0 if self.new_flags else 3, self.binary_read: 8, self.binary_write: 8,
                 self.binary_other: 6, self.flush: 0.2}
        kind, = self.random.choices(list(kinds), list(kinds.values()))
        key = self.pick(KEYS)
        made = kind(key)
        if callable(made):
            return Request(True, key, made)
        return Request(False, key, lambda cas: made.replace(b"<cas>", b"%d" % cas) + b"\r\n")

    def chance(self, probability):
        return self.random.random() < probability

    def number(self):
        return self.pick(NOT_NUMBERS) if self.chance(0.05) and not self.new_flags else b"%d" % self.pick(NUMBERS)

    def exptime(self):
        return b"%d" % self.pick(EXPTIMES)

    def value(self):
        """None is blank: memcached's `incr` takes that for 0, or reads on beyond its end."""
        if self.chance(0.5):
            return self.pick([b"%d", b"%d", b"%d", b" %d", b"+%d", b"%d "]) % self.pick(NUMBERS)
        long = b"v" * self.pick([100, 5000, 70_000])
        return self.pick([b"%d" % 2**64, b"1x", b"", b"x\r\n", b"END\r\n", b"\0\xff", long])

    def classic_line(self, *words):
        return self.pick([b" ", b" ", b"  "]).join([*words, b"noreply"] if self.chance(0.15) else words)

    def classic_read(self, key):
        if self.chance(0.5):
            return self.pick([b"gets ", b"gats %s " % self.exptime()]) + key
        keys = self.random.choices(KEYS, k=self.random.randint(1, 30))
        return self.pick([b"get ", b"gat %d " % self.pick([0, 10_000])]) + b" ".join(keys)

    def classic_write(self, key):
        name = self.pick([b"set", b"set", b"add", b"replace", b"append", b"prepend", b"cas", b"cas"])
        value = self.value()
        flags, cas = b"%d" % self.pick([0, 1, 2**32 - 1]), [b"<cas>"] * (name == b"cas")
        return self.classic_line(name, key, flags, self.exptime(), b"%d" % len(value), *cas) + b"\r\n" + value

    def classic_other(self, key):
        lines = [(b"incr", key, self.number()), (b"decr", key, self.number()), (b"touch", key, self.exptime()),
                 (b"delete", key), (b"delete", key, b"0")]
        if self.new_flags and key == b"noreply":  # 1.6.45 reads that key as the option too
            lines = lines[:3]
        return self.classic_line(*self.pick(lines))

    def meta_line(self, name, key, flags, *arguments):
        if self.new_flags:
            flags += {b"mg": [b"C<cas>"], b"ms": [b"s", b"N" + self.exptime()], b"md": [b"x", b"F7"], b"ma": []}[name]
            flags += [b"E%d" % self.random.getrandbits(60)] * (key == CHOSEN_CAS_KEY)
        flags = [flag for flag in [*flags, b"k", b"q", b"Oopaque", b"Lpath", b"P"] if self.chance(0.3)]
        if name == b"ma" and not self.new_flags and any(flag.startswith(b"N") for flag in flags):
            flags = [flag for flag in flags if flag != b"q"]  # 1.6.18 is not quiet about a number that it creates
        if len(key) <= 180 and self.chance(0.15):
            key = base64.b64encode(key)
            flags.append(b"b")
        if self.chance(0.05) and not self.new_flags:
            flags += self.random.choices(BAD_FLAGS, k=self.random.randint(1, 2))
        self.random.shuffle(flags)
        return b" ".join([name, key, *arguments, *flags])

    def meta_get(self, key):
        return self.meta_line(b"mg", key, [b"v", b"c", b"f", b"h", b"l", b"s", b"t", b"u", b"N" + self.exptime(),
                                           b"T" + self.exptime(), b"R%d" % self.pick(REFRESH_LIMITS)])

    def meta_set(self, key):
        value = self.value()
        late = b"C<cas>" if self.new_flags and key == CHOSEN_CAS_KEY else b"C<cas> I"
        flags = [b"c", self.pick([b"C<cas>", late, late, b"I"]), b"F" + (b"9" if self.new_flags else self.number()),
                 b"T" + self.exptime(), b"M%c" % self.pick(b"SEAPR")]
        return self.meta_line(b"ms", key, flags, b"%d" % len(value)) + b"\r\n" + value

    def meta_delete(self, key):
        return self.meta_line(b"md", key, [b"C<cas>", b"T" + self.exptime()]) + b" I" * self.chance(0.7)

    def meta_number(self, key):
        """memcached reports T but forgets it if the number gains a digit, so a `touch` follows."""
        touch = self.chance(0.3)
        flags = [b"v", b"c", b"t", b"C<cas>", b"N" + self.exptime(), b"J" + self.number(), b"D" + self.number(),
                 b"M%c" % self.pick(b"I+D-"), *[b"T30000"] * touch]
        return self.meta_line(b"ma", key, flags) + b"\r\ntouch %s 0" % key * touch

    def meta_debug(self, key):
        return b"me " + key

    def odd_line(self, _key):
        return self.pick(ODD_LINES)

    def flush(self, _key):
        return self.pick([b"flush_all", b"flush_all 0 noreply", self.binary([Op.FLUSH, Op.FLUSHQ]),
                          self.binary([Op.FLUSH], extras=bytes(4))])

    def binary(self, opcodes, key=b"", extras=b"", value=b""):
        opcode, opaque, with_cas = self.pick(opcodes), self.random.getrandbits(32), self.chance(0.3)
        return lambda cas: packet(opcode, key, extras, value, cas * with_cas, opaque)

    def binary_exptime(self):
        return struct.pack(">I", self.pick([each for each in EXPTIMES if each >= 0]))

    def binary_read(self, key):
        if self.chance(0.6):
            return self.binary([Op.GET, Op.GETQ, Op.GETK, Op.GETKQ], key)
        return self.binary([Op.TOUCH, Op.GAT, Op.GATQ, Op.GATK, Op.GATKQ], key, self.binary_exptime())

    def binary_write(self, key):
        if self.chance(0.3):
            return self.binary([Op.APPEND, Op.APPENDQ, Op.PREPEND, Op.PREPENDQ], key, value=self.value())
        extras = self.pick([bytes(4), b"\1\2\3\xff"]) + self.binary_exptime()
        return self.binary([Op.SET, Op.SETQ, Op.ADD, Op.ADDQ, Op.REPLACE, Op.REPLACEQ], key, extras, self.value())

    def binary_other(self, key):
        if self.chance(0.1):
            return self.binary([Op.SASL_LIST, Op.UNUSED, 0xff])
        if self.chance(0.3):
            return self.binary([Op.DELETE, Op.DELETEQ], key)
        exptime = self.pick([self.binary_exptime(), b"\xff" * 4])
        extras = struct.pack(">QQ", self.pick(NUMBERS), self.pick(NUMBERS)) + exptime
        return self.binary([Op.INCR, Op.INCRQ, Op.DECR, Op.DECRQ], key, extras)
