"""The lookups of many changed rows share their SELECTs, whatever their parameters."""
from harness.config import query_rule
from marks import on, on_all_servers

ROWS = 100
# For each column of `posts` that a lookup finds: its type, its value in row `id`, and its text in a key.
FOUND = {
    "author": ("INT", "id", str),
    "day": ("DATE", "'2024-01-01' + INTERVAL id YEAR", lambda row: f"{2024 + row}-01-01"),
    "mood": ("ENUM('glad', 'sad')", "id % 2 + 1", lambda row: ("glad", "sad")[row % 2]),
    "bits": ("BIT(16)", "id * 100", lambda row: str(row * 100)),
    "price": ("DECIMAL(6,2)", "id / 4", lambda row: f"{row / 4:.2f}"),
    "padded": ("DECIMAL(6,2) ZEROFILL", "id / 4", lambda row: f"{row / 4:07.2f}"),
    "tag": ("VARCHAR(200)", "REPEAT('é', id % 50 + 1)", lambda row: "é" * (row % 50 + 1)),
}
JOIN = "SELECT MAX(m.version) FROM posts p JOIN members m ON m.site = p.site AND m.id = p.id WHERE "


def executions(site):
    return int(site.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1])


@on_all_servers
def test_lookups_by_several_columns_find_every_key_in_few_selects(site):
    """The sites' names grow, so a prepared UNION that kept the types of its first run would cut them short."""
    sites = [f"{'s' * row}{row}" for row in range(ROWS)]
    site.sql("CREATE TABLE members (site VARCHAR(150), id INT, version INT, PRIMARY KEY (id, site));"
             "CREATE TABLE posts (site VARCHAR(150), id INT PRIMARY KEY, "
             + ", ".join(f"{name} {kind}" for name, (kind, _, _) in FOUND.items()) + ")")
    site.insert("members", ((name, row, 0) for row, name in enumerate(sites)))
    site.sql(f"INSERT INTO posts SELECT site, id, {', '.join(value for _, value, _ in FOUND.values())} FROM members")
    queries = {f"{name}:{{site}}:{{found}}": f"{JOIN} m.site = :site AND p.{name} = :found" for name in FOUND}
    queries["upper:{site}:{found}"] = f"{JOIN} UPPER(m.site) = :site AND p.author = :found"
    queries["hex:{site}"] = "SELECT MAX(version) FROM members WHERE HEX(site) = :site"
    keys = [f"{name}:{sites[row]}:{text(row)}" for name, (_, _, text) in FOUND.items() for row in range(ROWS)]
    keys += [f"upper:{name.upper()}:{row}" for row, name in enumerate(sites)]
    keys += [f"hex:{name.encode().hex().upper()}" for name in sites]
    site.start(*(query_rule(key, query, name=key.split(":")[0], database="shop", **{"as": "scalar"})
                 for key, query in queries.items()), query_connections=1)
    site.wait_settled()
    before, reads_before = executions(site), sum(rule["reads"] for rule in site.daemon.status()["rules"])
    with site.no_resync():
        site.sql("UPDATE members SET version = 1")
    site.expect_eventually(dict.fromkeys(keys, "1"))
    reads = sum(rule["reads"] for rule in site.wait_settled()["rules"]) - reads_before
    assert executions(site) - before - reads < 2 * ROWS + len(keys) / 5  # `padded` has its own, at both passes


@on("mysql-5.7")
def test_date_in_a_union_is_read_as_a_date(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, a DATE, b DATE)")
    site.start(query_rule("t:{id}", "SELECT a FROM t WHERE id = :id UNION ALL SELECT b FROM t WHERE id = :id",
                          database="shop"))
    site.sql("INSERT INTO t VALUES (1, '2024-01-02', '2025-03-04')")
    site.expect({"t:1": '[{"a":"2024-01-02"},{"a":"2025-03-04"}]'})
