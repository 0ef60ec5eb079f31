"""Every character of every character set that the server lists."""
from harness.config import delete_rule, set_rule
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


@on_all_servers
def test_white_space_of_each_character_set_separates_words(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u (id INT PRIMARY KEY);"
             "CREATE TABLE `u\xa0` (id INT); CREATE TABLE other (id INT)")
    site.start(delete_rule("t"), delete_rule("u"))
    site.cache.set_many({"t:1": "old", "u:1": "warm"})
    client = site.db.connect()
    with site.no_resync():
        for charset, blank in ("latin2", b"\xa0"), ("cp852", b"\xff"), ("cp866", b"\xff"), ("latin1", b"\xa0"):
            client.query("SET NAMES " + charset)
            client.query(b"_TRUNCATE_--_t\n`u_`".replace(b"_", blank))
            client.query(b"TRUNCATE_other_".replace(b"_", blank))
    client.query(b"TRUNCATE\xa0t\xa0")
    site.expect_settled({"t:1": None, "u:1": "warm"})
