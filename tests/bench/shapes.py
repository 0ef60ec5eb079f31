"""The CPU time for rows of several shapes, on default settings, beside that of mysqlbinlog for the same binlog."""
import dataclasses
import time

from harness import oracle
from harness.config import set_rule

from . import table
from .backlogs import SETTLING_SECONDS
from .measuring import cost_of_printing, count_lines, median, warm_memory
from .writers import DEFAULTS, Stoker

RULE = set_rule("shaped")


@dataclasses.dataclass
class Shape:
    name: str
    rows: int  # of the larger backlog
    columns: list  # each is a type, and an expression of the row's `id`
    update: str = None  # if the backlog is this assignment to every row, and not the inserts


def _prose(sentence, repeats):
    return f"REPEAT(CONCAT('{sentence} ', id, '. '), {repeats})"


def _document(items):
    item = ("JSON_OBJECT('sku', MD5(id + {0}), 'quantity', id % 7 + {0}, 'price', (id % 9973) / 100e0, "
            "'gift', id % 2 = 0, 'tags', JSON_ARRAY('red', 'large', NULL))")
    return ("JSON_OBJECT('version', 0, 'customer', JSON_OBJECT('name', CONCAT('Zoë \"', id, '\"'), "
            "'latitude', RAND(id) * 90, 'longitude', RAND(-id) * 180), "
            f"'items', JSON_ARRAY({', '.join(map(item.format, range(items)))}))")


MIXED = [("BIGINT", "CRC32(id) * 977"), ("TINYINT", "id % 2"), ("INT", "IF(id % 3, id, NULL)"),
         ("DECIMAL(12, 2)", "CRC32(id) / 10000"), ("DECIMAL(30, 10)", "CRC32(-id) / 7"),
         ("DOUBLE", "RAND(id) * 1000"), ("FLOAT", "RAND(-id)"), ("DATE", "'2000-01-01' + INTERVAL id % 9000 DAY"),
         ("DATETIME(6)", "'2020-01-01' + INTERVAL CRC32(id) * 1001 MICROSECOND"),
         ("TIMESTAMP NULL", "FROM_UNIXTIME(1600000000 + id * 37)"), ("TIME", "SEC_TO_TIME(id % 86400)"),
         ("ENUM('new', 'paid', 'sent')", "id % 3 + 1"), ("VARCHAR(40)", "LEFT(MD5(id), id % 32)"),
         ("BINARY(16)", "UNHEX(MD5(id))"), ("BLOB", "UNHEX(SHA2(id, 512))")]
CHINESE = "缓存里的每一个键，要么不存在，要么与数据库一致 (cache)"
FRENCH = "Le cache reçoit déjà la dernière valeur, même après une écriture très rapide"
HTML = '<p class="note">A <a href="/posts">post</a> has quotes, and lines that end.</p>\\n'

SHAPES = [
    Shape("60 mixed columns", 100_000, MIXED * 4),
    Shape("JSON, 1 kB", 100_000, [("JSON", _document(8))]),
    Shape("JSON, partial updates", 20_000, [("JSON", _document(8))],
          "c0 = JSON_SET(c0, '$.version', 1, '$.items[3].quantity', 99)"),
    Shape("utf8mb4, 1 kB", 100_000, [("TEXT", _prose(CHINESE + "🔥", 11))]),
    Shape("latin1, 1 kB", 100_000, [("TEXT CHARSET latin1", _prose(FRENCH, 12))]),
    Shape("gbk, 1 kB", 100_000, [("TEXT CHARSET gbk", _prose(CHINESE, 16))]),
    Shape("HTML, 100 kB", 2000, [("MEDIUMTEXT", _prose(HTML, 1150))]),
    Shape("BLOB, 100 kB", 2000, [("MEDIUMBLOB", "REPEAT(UNHEX(SHA2(id, 512)), 1560)")]),
]


def _insert(site, shape, rows):
    for start in range(0, rows, table.BATCH):
        site.sql(f"INSERT INTO shaped SELECT id, {', '.join(expression for _, expression in shape.columns)} "
                 f"FROM (SELECT {start} + n AS id FROM numbers) ids WHERE id < {rows}")


def _update(site, shape, rows):
    for start in range(0, rows, table.BATCH):
        site.sql(f"UPDATE shaped SET {shape.update} WHERE id >= {start} AND id < {start + table.BATCH}")


def _check(site, cache, rows):
    site.expect_now(oracle.expected_values(site.db, RULE, where=f"id % {rows // 100 + 1} = 0"), cache)


def _backlog(site, shape, rows, runs):
    definitions = ", ".join(f"c{index} {kind}" for index, (kind, _) in enumerate(shape.columns))
    site.sql(f"DROP TABLE IF EXISTS shaped; CREATE TABLE shaped (id INT PRIMARY KEY, {definitions})")
    if shape.update:
        _insert(site, shape, rows)
    site.db.purge_binlogs()
    first_file, _ = site.db.binlog_end()
    followers = [Stoker(site, DEFAULTS, 64 + 600 * rows // shape.rows, rules=[RULE]) for _ in range(runs)]
    (_update if shape.update else _insert)(site, shape, rows)
    settled = time.monotonic() + SETTLING_SECONDS

    command = site.db.client_command("mysqlbinlog", "--read-from-remote-server", "--to-last-log", "-v", first_file)
    assert count_lines(command, "^### \\(INSERT\\|UPDATE\\)") == rows
    printer = median(cost_of_printing(command) for _ in range(runs))
    warm_memory()
    time.sleep(max(0, settled - time.monotonic()))
    stoker = median(follower.catch_up(rows, _check) for follower in followers)
    print(f"  {shape.name:24}{rows:9,}{printer.cpu_seconds / rows * 1e6:13.2f}{stoker.cpu_seconds / rows * 1e6:9.2f}"
          f"{printer.cpu_seconds / stoker.cpu_seconds:7.1f}{rows / stoker.seconds:11,.0f}{stoker.peak_mib:10.1f}",
          flush=True)


def shapes(site, scaled, runs):
    print(f"\nCPU us a row, for a backlog into memcached on default settings\n  {'':24}{'rows':>9}{'mysqlbinlog':>13}"
          f"{'stoker':>9}{'ratio':>7}{'rows/s':>11}{'peak MiB':>10}")
    has_partial_updates = site.flavor.mysql_version >= (8, 0)
    if has_partial_updates:
        site.sql("SET binlog_row_value_options = PARTIAL_JSON")
    for shape in SHAPES:
        for rows in (shape.rows // 10, shape.rows) if has_partial_updates or not shape.update else ():
            _backlog(site, shape, scaled(rows), runs)
