"""Seeded graphs of foreign keys under random writes: no key is wrong, and keys that nothing changed are still there."""
import collections
import os
import random

import pymysql
import pytest

from harness.config import delete_rule, set_rule
from marks import on, with_memcached

SEEDS = range(int(os.environ.get("STOKER_TEST_CASCADE_SEEDS", 2)))
TABLES, ROWS, ROUNDS, TRANSACTIONS = 5, 60, 4, 8
TEXT = "VARCHAR(9) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
KEY_TYPES = [["INT"], ["INT"], [TEXT], ["INT", TEXT]]

Link = collections.namedtuple("Link", "columns parent")


class Table:
    """Its own key is in k0 and k1. `id` names a row in the cache, and `v` differs after every write."""

    def __init__(self, name, rng):
        self.name, self.types, self.links = name, rng.choice(KEY_TYPES), []
        self.key = [f"k{i}" for i in range(len(self.types))]

    def create(self, parents, rng):
        parts = ["id INT PRIMARY KEY", "v INT", *map(" ".join, zip(self.key, self.types)),
                 f"UNIQUE ({commas(self.key)})"]
        for number, parent in enumerate(parents):
            columns = [f"f{number}_{i}" for i in range(len(parent.key))]
            on_delete = rng.choice(["CASCADE", "CASCADE", "SET NULL"])
            on_update = "RESTRICT" if parent is self else rng.choice(["CASCADE", "CASCADE", "SET NULL"])
            parts += [*map(" ".join, zip(columns, parent.types)),
                      f"FOREIGN KEY ({commas(columns)}) REFERENCES {parent.name} ({commas(parent.key)}) "
                      f"ON DELETE {on_delete} ON UPDATE {on_update}"]
            self.links.append(Link(columns, parent))
        return f"CREATE TABLE {self.name} ({commas(parts)})"

    def key_of(self, number, rng):
        """Text is spelled in any of the ways that its collation takes as equal."""
        return [number if kind == "INT" else f"{rng.choice('eEé')}{number}" for kind in self.types]


def commas(parts):
    return ", ".join(parts)


class Writer:
    def __init__(self, site, rng):
        self.site, self.rng, self.version = site, rng, 0

    def run(self, statement, arguments=None):
        """A duplicate, a missing parent or too deep a cascade changes nothing."""
        try:
            self.site.sql(statement, arguments)
        except (pymysql.IntegrityError, pymysql.OperationalError) as error:
            assert error.args[0] in (1062, 1451, 1452, 1296, 3008), error

    def assign(self, verb, table, values, rest=""):
        self.version += 1
        values = values | {"v": self.version}
        self.run(f"{verb} {table.name} SET {commas(f'{name} = %s' for name in values)} {rest}", list(values.values()))

    def references(self, table, limit=ROWS):
        values = {}
        for link in table.links:
            number = self.rng.randint(0, limit - 1 if link.parent is table else ROWS)
            values |= zip(link.columns, link.parent.key_of(number, self.rng) if number else [None] * len(link.columns))
        return values

    def insert(self, table, number, verb="INSERT INTO"):
        key = dict(zip(table.key, table.key_of(number, self.rng)))
        self.assign(verb, table, {"id": number} | key | self.references(table, number))

    def write(self, table):
        rng = self.rng
        number = rng.randint(1, ROWS + 5)
        kind = rng.choice(["insert", "replace", "move", "move", "re-key", "re-key", "delete", "delete"])
        if kind in ("insert", "replace"):
            self.insert(table, number, f"{kind} INTO")
        elif kind == "move":
            self.assign("UPDATE", table, self.references(table), f"WHERE id = {number}")
        elif kind == "re-key":
            key = dict(zip(table.key, table.key_of(rng.randint(ROWS - 5, ROWS + 20), rng)))
            self.assign("UPDATE", table, key, f"WHERE id = {number}")
        else:
            self.run(f"DELETE FROM {table.name} WHERE id BETWEEN {number} AND {number + rng.choice([0, 0, 2])}")

    def transact(self, tables):
        self.run("BEGIN")
        for _ in range(self.rng.choice([1, 1, 2, 5])):
            self.write(self.rng.choice(tables))
        self.run(self.rng.choice(["COMMIT"] * 7 + ["ROLLBACK"]))


def read_rows(site, tables):
    return {(table.name, row[0]): row for table in tables for row in site.sql(f"SELECT * FROM {table.name}")}


def read_parents(site, tables):
    parents = collections.defaultdict(set)
    for table in tables:
        for columns, parent in table.links:
            joined = " AND ".join(f"c.{own} = p.{other}" for own, other in zip(columns, parent.key))
            pairs = site.sql(f"SELECT c.id, p.id FROM {table.name} c JOIN {parent.name} p ON {joined}")
            for child_id, parent_id in pairs:
                parents[table.name, child_id].add((parent.name, parent_id))
    return parents


def keep_untouched(untouched, before, after, parents):
    """The rows that have never changed, and whose ancestors have not either."""
    untouched = {row for row in untouched if before[row] == after.get(row)}
    while lost := {row for row in untouched if not parents[row] <= untouched}:
        untouched -= lost
    return untouched


@on("mariadb", "mysql-5.7", "mysql-8.4")
@with_memcached
@pytest.mark.parametrize("seed", SEEDS)
def test_random_cascades(site, seed):
    rng = random.Random(f"{site.flavor.name} {seed}")
    writer = Writer(site, rng)
    tables = [Table(f"t{number}", rng) for number in range(TABLES)]
    for number, table in enumerate(tables):
        site.sql(table.create([rng.choice(tables[:number + 1]) for _ in range(min(number, rng.randint(1, 2)))], rng))
        for row in range(1, ROWS + 1):
            writer.insert(table, row)
    ruled = [table for table in tables if table is tables[-1] or rng.random() < 0.7]
    stored = [set_rule(table.name, f"row:{table.name}:{{id}}", name=f"{table.name}_row", prefill=True)
              for table in ruled]
    site.start(*stored, *[delete_rule(table.name) for table in ruled])
    rows, parents = read_rows(site, tables), read_parents(site, tables)
    untouched, names = set(rows), {table.name for table in ruled}
    for _ in range(ROUNDS):
        cached = {row: f"{row[0]}:{row[1]}" for row in rows if row[0] in names}
        site.cache.set_many(dict.fromkeys(cached.values(), "cached"))
        with site.no_resync():
            for _ in range(TRANSACTIONS):
                writer.transact(tables)
        before, rows = rows, read_rows(site, tables)
        untouched = keep_untouched(untouched, before, rows, parents)
        site.expect_now({key: None for row, key in cached.items() if before[row] != rows.get(row)})
        site.expect_now({f"row:{key}": None for row, key in cached.items() if row not in rows} | site.selected(*stored))
        site.expect_now({key: "cached" for row, key in cached.items() if row in untouched})
    assert untouched
