"""Queries that call a loadable function, of which stoker cannot tell whether it aggregates."""
import subprocess

from marks import on_mariadb
from test_derived_watches import BLOG, derived_rule, touched_by

# An aggregate that counts its rows. It uses none of the server's structures, so it needs no header.
TALLY = """
static _Thread_local long long rows;
char tally_init(void) { return 0; }
void tally_clear(void) { rows = 0; }
void tally_add(void) { rows++; }
long long tally(void) { return rows; }
"""


@on_mariadb
def test_loadable_aggregate_gives_a_row_where_there_is_none_to_count(site):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", site.directory / "tally.so", "-"], input=TALLY, text=True,
                   check=True)
    site.use_own_database(f"--plugin-dir={site.directory}")
    site.db.unlogged("CREATE AGGREGATE FUNCTION tally RETURNS INTEGER SONAME 'tally.so'")
    site.sql(BLOG)
    site.start(derived_rule("silent:{post}", """SELECT name FROM users u WHERE
                            (SELECT tally(id) FROM comments WHERE user_id = u.id AND post_id = :post) = 0"""))
    site.wait_settled()
    keys = ["silent:10", "silent:20"]
    assert "Eve" in touched_by(site, "UPDATE users SET name = 'Eve' WHERE id = 4", keys)["silent:10"].decode()
    assert set(touched_by(site, "INSERT INTO comments VALUES (102, 20, 4)", keys)) == {"silent:20"}
