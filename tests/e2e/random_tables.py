"""Random tables of every column type, and random writes to them."""
import json
import struct
import uuid

ALPHABET = "abcXYZ019  '\"\\/%_,:{}\0\t\r\n\x1f\x7féÿß€Жяあ中\u2028😀"
CHARSETS = "utf8mb4", "utf8mb3", "latin1", "ascii", "cp1251", "gbk", "sjis", "ucs2", "utf16", "utf32"
ROW_IDS = range(1, 25)


# Each type is a function from a random generator to (the SQL type, a function that gives a literal of it).

def _in_range(rng, low, high):
    return rng.choice([low, high, rng.randint(low, high), rng.randint(low, high), rng.randint(0, min(high, 99))])


def _length(rng, limit):
    return rng.choice([0, min(limit, 300), rng.randint(0, min(limit, 40))])


def _text(rng, length):
    return "".join(rng.choices(ALPHABET, k=length))


def _text_literal(text):
    return f"_utf8mb4 X'{text.encode().hex()}'"


def _clock(rng, hours, precision):
    fraction = f".{_in_range(rng, 0, 10 ** precision - 1):0{precision}}" if precision else ""
    return f"{hours:02}:{rng.randint(0, 59):02}:{rng.randint(0, 59):02}{fraction}"


def _day(rng, first_year, last_year):
    return f"{rng.randint(first_year, last_year):04}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def _finite(rng, layout):
    while True:
        number = struct.unpack(layout, rng.randbytes(struct.calcsize(layout)))[0]
        if abs(number) < float("inf"):
            return rng.choice([number, round(rng.uniform(-1000, 1000), rng.randint(0, 4))])


def _document(rng, depth):
    kind = rng.randrange(6 if depth else 4)
    if kind == 0:
        return rng.choice([None, True, False])
    if kind == 1:
        bits = rng.choice([15, 16, 31, 32, 63])
        return rng.choice([_in_range(rng, -2 ** bits, 2 ** bits - 1), 2 ** 64 - 1])
    if kind == 2:
        return _finite(rng, "d")
    if kind == 3:
        return _text(rng, _length(rng, 200))
    items = [_document(rng, depth - 1) for _ in range(rng.randrange(5))]
    return items if kind == 4 else {_text(rng, rng.randrange(4)): item for item in items}


def integer(rng):
    name, bits = rng.choice([("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32), ("BIGINT", 64)])
    if rng.random() < 0.5:
        return f"{name} UNSIGNED", lambda: _in_range(rng, 0, 2 ** bits - 1)
    return name, lambda: _in_range(rng, -2 ** (bits - 1), 2 ** (bits - 1) - 1)


def bit(rng):
    bits = rng.choice([1, 8, 64, rng.randint(1, 64)])
    return f"BIT({bits})", lambda: f"b'{_in_range(rng, 0, 2 ** bits - 1):b}'"


def floating(rng):
    name, layout = rng.choice([("FLOAT", "f"), ("DOUBLE", "d")])
    return name, lambda: f"{_finite(rng, layout):.17e}"


def decimal(rng):
    precision = rng.randint(1, 65)
    scale = rng.randint(0, min(precision, 30))

    def literal():
        digits = f"{_in_range(rng, 0, 10 ** precision - 1):0{precision + 1}}"
        point = len(digits) - scale
        return f"'{rng.choice('+-')}{digits[:point]}.{digits[point:]}'"
    return f"DECIMAL({precision},{scale})", literal


def year(rng):
    return "YEAR", lambda: rng.choice([0, 1901, 2155, rng.randint(1901, 2155)])


def date(rng):
    return "DATE", lambda: rng.choice(["'0000-00-00'", "'2024-00-15'", *[f"'{_day(rng, 1, 9999)}'"] * 4])


def time(rng):
    precision = rng.randint(0, 6)
    return f"TIME({precision})", lambda: f"'{rng.choice(['', '-'])}{_clock(rng, _in_range(rng, 0, 837), precision)}'"


def date_and_time(rng):
    name, years = rng.choice([("DATETIME", (1, 9999)), ("TIMESTAMP", (1971, 2037))])
    precision = rng.randint(0, 6)

    def literal():
        return f"'{_day(rng, *years)} {_clock(rng, rng.randint(0, 23), precision)}'" if rng.randrange(8) else 0
    return f"{name}({precision})", literal


def text(rng):
    size = rng.choice([1, 63, 64, 85, 86, 255])
    name, limit = rng.choice([(f"CHAR({size})", size), (f"VARCHAR({size})", size), ("VARCHAR(300)", 300),
                              ("TINYTEXT", 60), ("TEXT", 300), ("MEDIUMTEXT", 300), ("LONGTEXT", 300)])
    charset = rng.choice(CHARSETS)
    return (f"{name} CHARSET {charset}",
            lambda: f"CONVERT({_text_literal(_text(rng, _length(rng, limit)))} USING {charset})")


def binary(rng):
    size = rng.choice([1, 16, 255])
    name, limit = rng.choice([(f"BINARY({size})", size), (f"VARBINARY({size})", size), ("VARBINARY(300)", 300),
                              ("TINYBLOB", 255), ("BLOB", 300), ("MEDIUMBLOB", 300), ("LONGBLOB", 300)])
    return name, lambda: f"X'{bytes(rng.choices([0, 0, 32, *range(1, 256, 37)], k=_length(rng, limit))).hex()}'"


def _labels(count):
    return ",".join(f"'é{index}'" for index in range(count))


def enum(rng):
    count = rng.choice([1, 3, 255, 256])
    return f"ENUM({_labels(count)}) CHARSET {rng.choice(['utf8mb4', 'latin1'])}", lambda: _in_range(rng, 0, count)


def set_of_labels(rng):
    count = rng.choice([1, 8, 9, 17, 25, 33, 64])
    return f"SET({_labels(count)})", lambda: _in_range(rng, 0, 2 ** count - 1)


def document(rng):
    return "JSON", lambda: _text_literal(json.dumps(_document(rng, 3), ensure_ascii=False))


def geometry(rng):
    def points(count):
        return ",".join(f"{rng.uniform(-90, 90)} {rng.randint(-90, 90)}" for _ in range(count))
    return "GEOMETRY", lambda: f"ST_GeomFromText('{rng.choice([f'POINT({points(1)})', f'LINESTRING({points(3)})'])}')"


def mariadb_uuid(rng):
    return "UUID", lambda: f"'{uuid.UUID(bytes=rng.randbytes(16), version=rng.choice([1, 4]))}'"


def inet4(rng):
    return "INET4", lambda: "'" + ".".join(str(_in_range(rng, 0, 255)) for _ in range(4)) + "'"


def inet6(rng):
    return "INET6", lambda: "'" + ":".join(f"{rng.choice([0, _in_range(rng, 0, 65535)]):x}" for _ in range(8)) + "'"


def compressed(rng):
    name = rng.choice(["TEXT", "BLOB", "VARCHAR(2000)", "VARBINARY(8000)"])
    return f"{name} COMPRESSED", lambda: _text_literal(_text(rng, rng.randrange(5)) * rng.choice([1, 400]))


def vector(rng):
    return "VECTOR(4)", lambda: f"X'{struct.pack('<4f', *(_finite(rng, 'f') for _ in range(4))).hex()}'"


def types_of(flavor):
    types = [integer, bit, floating, decimal, year, date, time, date_and_time, text, text, binary, enum,
             set_of_labels, document, geometry]
    if flavor.is_mariadb:
        return types + [mariadb_uuid, inet4, inet6, compressed]
    return types + [vector] * (flavor.mysql_version >= (9, 0))


class RandomTable:
    """Has a column of each given type, and the key `id` somewhere among them."""

    def __init__(self, rng, name, types):
        self.rng = rng
        self.name = name
        self.columns = {f"c{index}": make(rng) for index, make in enumerate(types)}

    def create(self):
        definitions = [f"{name} {sql_type} NULL" for name, (sql_type, _) in self.columns.items()]
        definitions.insert(self.rng.randint(0, len(definitions)), "id INT PRIMARY KEY")
        return f"CREATE TABLE {self.name} ({', '.join(definitions)})"

    def write(self):
        return self.rng.choices([self._replace, self._update, self._change_key, self._delete], [5, 4, 1, 1])[0]()

    def _literal(self, column):
        return str(self.columns[column][1]()) if self.rng.randrange(8) else "NULL"

    def _some_rows(self):
        first = self.rng.choice(ROW_IDS)
        return f"id BETWEEN {first} AND {first + self.rng.randrange(3)}"

    def _replace(self):
        rows = (f"({row_id}, {', '.join(map(self._literal, self.columns))})"
                for row_id in self.rng.sample(ROW_IDS, self.rng.randint(1, 4)))
        return f"REPLACE INTO {self.name} (id, {', '.join(self.columns)}) VALUES {', '.join(rows)}"

    def _update(self):
        columns = self.rng.sample(list(self.columns), self.rng.randint(1, len(self.columns)))
        changes = ", ".join(f"{column} = {self._literal(column)}" for column in columns)
        return f"UPDATE {self.name} SET {changes} WHERE {self._some_rows()}"

    def _change_key(self):
        return "UPDATE IGNORE {} SET id = {} WHERE id = {}".format(self.name, *self.rng.sample(ROW_IDS, 2))

    def _delete(self):
        return f"DELETE FROM {self.name} WHERE {self._some_rows()}"


def random_tables(rng, flavor, count):
    """Deals each type out several times, so that none is missed."""
    types = types_of(flavor) * count
    rng.shuffle(types)
    cuts = [0, *sorted(rng.sample(range(1, len(types)), count - 1)), len(types)]
    return [RandomTable(rng, f"t{index}", types[cuts[index]:cuts[index + 1]][:30]) for index in range(count)]
