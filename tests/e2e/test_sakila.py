"""The Sakila sample database, loaded while the daemon follows every table."""
import pathlib

import pytest

from harness.config import set_rule
from harness.process import run
from marks import with_memcached

SAKILA = pathlib.Path(__file__).resolve().parents[3] / "shared" / "sakila"


def load(site, name):
    with open(SAKILA / name, "rb") as script:
        run(site.db.client_command("mysql"), stdin=script)


def rule_for_each_table(site):
    keys = site.sql("SELECT table_name, GROUP_CONCAT('{', column_name, '}' ORDER BY ordinal_position SEPARATOR ':')"
                    "FROM information_schema.key_column_usage "
                    "WHERE table_schema = 'sakila' AND constraint_name = 'PRIMARY' GROUP BY table_name")
    return [set_rule(f"sakila.{table}", f"{table}:{fields}") for table, fields in keys]


@pytest.mark.skipif(not SAKILA.is_dir(), reason=f"the Sakila database is not in {SAKILA}")
@with_memcached
def test_every_row_is_cached_and_equals_select(site):
    load(site, "schema.sql")
    site.start(*rule_for_each_table(site))
    load(site, "data.sql")
    expected = site.selected()
    assert len(expected) == 47273
    site.expect_settled(expected)
