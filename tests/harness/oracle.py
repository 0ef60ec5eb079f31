"""What a cache should hold, worked out from SELECT alone."""
import base64
import decimal
import hashlib
import json
import re
import struct
import urllib.parse

import pymysql

from .cache_client import as_bytes
from .database import SCHEMA

KINDS = {name: kind for kind, names in {
    "integer": "tinyint smallint mediumint int bigint year",
    "bit": "bit",
    "float": "float",
    "double": "double",
    "json": "json",
    "binary": "binary varbinary tinyblob blob mediumblob longblob vector geometry point linestring polygon multipoint "
              "multilinestring multipolygon geometrycollection geomcollection",
}.items() for name in names.split()}

FILTERS = {
    "lower": lambda text: text.decode().lower().encode(),
    "hex": lambda text: text.hex().encode(),
    "md5": lambda text: hashlib.md5(text).hexdigest().encode(),
    "sha1": lambda text: hashlib.sha1(text).hexdigest().encode(),
    "urlencode": lambda text: urllib.parse.quote(text, safe="").encode(),
}


class Field:
    """One column of one row, from the bytes that SELECT returned."""

    def __init__(self, kind, selected):
        self.kind = "null" if selected is None else kind
        self.text = selected
        if self.kind == "integer":
            self.text = b"%d" % int(selected)
        elif self.kind == "bit":
            self.text = b"%d" % int.from_bytes(selected, "big")
        elif self.kind == "json":
            self.text = selected.replace(b"\x1f", b"\\u001f")  # which MySQL 5.7 forgets to escape
        elif self.kind in ("float", "double"):
            self.text = _shortest(float(selected), kind).encode()

    def json(self):
        if self.kind == "null":
            return "null"
        if self.kind == "binary":
            return f'"{base64.b64encode(self.text).decode()}"'
        if self.kind == "text":
            return json.dumps(self.text.decode(), ensure_ascii=False)
        return self.text.decode()

    def accepts(self, token):
        """JSON leaves open how a string is escaped and how an exponent is written. The rest is exact."""
        if self.kind == "text":
            return json.loads(token) == self.text.decode()
        if self.kind in ("float", "double") and re.fullmatch(r"-?\d[\d.eE+-]*", token):
            ours = self.text.decode()
            return _read_as(token, self.kind) == _read_as(ours, self.kind) and _digits(token) <= _digits(ours)
        return token == self.json()


class Row:
    """Fields by name, in column order."""

    def __init__(self, fields):
        self.fields = fields

    def only(self, names):
        return Row({name: field for name, field in self.fields.items() if name in names})

    def fill(self, template):
        """The template with this row's fields, or None if one is NULL."""
        pieces = re.split(r"\{(.*?)\}", template)
        for index in range(1, len(pieces), 2):
            name, *filters = pieces[index].split("|")
            pieces[index] = self.fields[name].text
            if pieces[index] is None:
                return None
            for each in filters:
                pieces[index] = FILTERS[each](pieces[index])
        return b"".join(map(as_bytes, pieces))

    def json(self):
        members = (json.dumps(name, ensure_ascii=False) + ":" + field.json() for name, field in self.fields.items())
        return "{" + ",".join(members) + "}"

    def fault_in(self, cached):
        """Why the cached bytes are not this row, or None if they are."""
        if cached == self.json().encode():
            return None
        try:
            members = list(_members(cached.decode()))
        except ValueError as error:
            return f"is not compact JSON ({error}): {_brief(cached)}"
        if [name for name, _ in members] != list(self.fields):
            return f"has {_brief(cached)}, not the columns {list(self.fields)}"
        for name, token in members:
            if not self.fields[name].accepts(token):
                return f"column {name} " + _contrast(token, self.fields[name].json())
        return None


def select_rows(database, table, where="TRUE"):
    schema, _, table = table.rpartition(".")
    schema = schema or SCHEMA
    columns = _columns(database, schema, table)
    # SELECT rounds a FLOAT, but not the DOUBLE that holds it exactly.
    expressions = (f"`{name}` + 0e0" if kind in ("float", "double") else f"`{name}`" for name, kind in columns)
    with database.connect(schema, conv=pymysql.converters.encoders, use_unicode=False) as connection:
        connection.sql("SET time_zone = '+00:00'")
        rows = connection.sql(f"SELECT {', '.join(expressions)} FROM `{table}` WHERE {where}")
    return [Row({name: Field(kind, value) for (name, kind), value in zip(columns, row)}) for row in rows]


def expected_values(database, rule, where="TRUE"):
    """Maps each key that a storing rule gives to its value: bytes or a Row."""
    values = {}
    for row in select_rows(database, rule["table"], where):
        if (key := row.fill(rule["key"])) is None:
            continue
        if "value" in rule:
            values[key] = row.fill(rule["value"])
        else:
            values[key] = row if rule["columns"] == "*" else row.only(rule["columns"])
    return values


def fault(expected, cached):
    """How a cached value differs from a Row, text, bytes or None (absent). None if it does not."""
    if expected is None:
        return None if cached is None else f"should be absent, but is {_brief(cached)}"
    if cached is None:
        return f"is absent, but should be {_brief(expected.json() if isinstance(expected, Row) else expected)}"
    if isinstance(expected, Row):
        return expected.fault_in(cached)
    return None if cached == as_bytes(expected) else _contrast(cached, as_bytes(expected))


def faults(expected, cached):
    return [f"{key!r} {why}" for key, value in expected.items() if (why := fault(value, cached[key]))]


def _columns(database, schema, table):
    rows = database.admin.sql("SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = %s "
                              "AND table_name = %s AND column_name <> 'my_row_id' ORDER BY ordinal_position",
                              [schema, table])
    return [(name, KINDS.get(as_bytes(data_type).decode(), "text")) for name, data_type in rows]


def _members(text):
    """Each name and unparsed value of a JSON object that has no spaces between its members."""
    decode = json.JSONDecoder().raw_decode
    position, separator = 0, "{"
    while text[position:] != "}":
        name, colon = decode(text, position + 1)
        _, end = decode(text, colon + 1)
        if text[position] != separator or text[colon] != ":":
            raise ValueError(f"bad punctuation after offset {position}")
        yield name, text[colon + 1:end]
        position, separator = end, ","


def _read_as(text, kind):
    return struct.unpack("f", struct.pack("f", float(text)))[0] if kind == "float" else float(text)


def _shortest(number, kind):
    return next(text for digits in range(1, 18) if _read_as(text := f"{number:.{digits}g}", kind) == number)


def _digits(number):
    return len(decimal.Decimal(number).normalize().as_tuple().digits)


def _brief(value):
    return repr(value[:200]) + ("..." if len(value) > 200 else "")


def _contrast(actual, expected):
    same = next((index for index, pair in enumerate(zip(actual, expected)) if pair[0] != pair[1]), len(expected))
    start = max(0, min(same, len(actual)) - 60)
    return f"is {_brief(actual[start:])}, not {_brief(expected[start:])}" + (f" (from offset {start})" if start else "")
