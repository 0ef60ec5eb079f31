"""Every character of every character set that the server lists."""
from harness.config import set_rule
from marks import on_all_servers

PLANE_0 = "".join(chr(code) for code in range(0x10000) if not 0xD800 <= code <= 0xDFFF)
PAGES = [PLANE_0[start:start + 8192] for start in range(0, len(PLANE_0), 8192)] + ["\U00010000😀\U00020087\U0010FFFF"]

# Sets with byte pairs that converting from Unicode never produces.
DOUBLE_BYTE = "big5", "cp932", "eucjpms", "euckr", "gb2312", "gbk", "gb18030", "sjis", "ujis"


def insert_all_characters(site, charset, width):
    """Characters that the set lacks, and invalid pairs, become '?' or are left out."""
    site.sql(f"INSERT INTO in_{charset} SELECT id, CONVERT(page USING {charset}) FROM pages")
    if width == 1:
        site.sql(f"INSERT INTO in_{charset} VALUES (100, X'{bytes(range(256)).hex()}')")
    if charset in DOUBLE_BYTE:
        site.sql(f"INSERT INTO in_{charset} SELECT 1000 + first.code,"
                 f"GROUP_CONCAT(CONVERT(CHAR(first.code, second.code) USING {charset}) SEPARATOR '')"
                 "FROM bytes first, bytes second WHERE first.code > 128 GROUP BY first.code")


@on_all_servers
def test_text_is_what_select_prints_in_utf8(site):
    widths = {name: width for name, _, _, width in site.sql("SHOW CHARACTER SET")}
    site.sql("SET sql_mode = '', group_concat_max_len = 4096;"
             "CREATE TABLE pages (id INT, page TEXT); CREATE TABLE bytes (code INT)")
    site.insert("pages", enumerate(PAGES))
    site.insert("bytes", ([code] for code in range(48, 255)))
    for charset in widths:
        site.sql(f"CREATE TABLE in_{charset} (id INT PRIMARY KEY, text TEXT CHARSET {charset})")
    site.start(*(set_rule(f"in_{charset}") for charset in widths))

    for charset, width in widths.items():
        insert_all_characters(site, charset, width)
    site.expect_settled(site.selected())
