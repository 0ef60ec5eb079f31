"""What each kind of row rule does to a cache."""
import hashlib

import pytest

from harness.config import delete_rule, rule, set_rule
from marks import with_both_caches, with_every_cache, with_memcached

USERS = "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(80) UNIQUE, team INT, password CHAR(8))"
ADA = "INSERT INTO users VALUES (1, 'Ada@example.org', 10, 'secret')"


@with_every_cache
def test_default_action_deletes_on_insert_update_and_delete(site):
    site.sql(USERS)
    site.start(rule("users"))
    site.cache.set("users:2", "another row")
    for write in ADA, "UPDATE users SET team = 11", "DELETE FROM users":
        site.cache.set("users:1", "filled by the application")
        site.sql(write)
        site.expect_settled({"users:1": None, "users:2": "another row"})


@with_every_cache
def test_set_follows_a_row_through_its_life(site):
    site.sql(USERS)
    site.start(set_rule("users"))
    site.sql(ADA)
    site.expect({"users:1": '{"id":1,"email":"Ada@example.org","team":10,"password":"secret"}'})
    site.sql("UPDATE users SET team = NULL")
    site.expect({"users:1": '{"id":1,"email":"Ada@example.org","team":null,"password":"secret"}'})
    site.sql("DELETE FROM users")
    site.expect({"users:1": None})


@with_every_cache
def test_replace_touches_only_cached_keys(site):
    site.sql(f"{USERS}; INSERT INTO users (id, team) VALUES (1, 10), (2, 10), (3, 10)")
    site.start(set_rule("users", action="replace", value="{team}"))
    site.cache.set_many({"users:1": "10", "users:3": "10"})
    site.sql("UPDATE users SET team = 11; DELETE FROM users WHERE id = 3; INSERT INTO users (id, team) VALUES (4, 11)")
    site.expect_settled({"users:1": "11", "users:2": None, "users:3": None, "users:4": None})


def test_only_listed_columns_are_stored(site):
    site.sql(USERS)
    site.start(set_rule("users", columns=["id", "team"]))
    site.sql(ADA)
    site.expect({"users:1": '{"id":1,"team":10}'})


def test_value_template_has_fields_without_quotes(site):
    site.sql(USERS)
    site.start(set_rule("users", value="{email} of team {team}, {email|lower}"))
    site.sql(ADA)
    site.expect({"users:1": "Ada@example.org of team 10, ada@example.org"})


def test_null_field_in_a_value_leaves_no_old_value(site):
    site.sql(f"{USERS}; {ADA}")
    site.start(set_rule("users", value="{team}", prefill=True))
    site.sql("UPDATE users SET team = NULL")
    site.expect({"users:1": None})


@with_every_cache
def test_changed_primary_key_deletes_the_old_key(site):
    site.sql(f"{USERS}; {ADA}")
    site.start(set_rule("users", value="{team}", prefill=True))
    site.sql("UPDATE users SET id = 2")
    site.expect({"users:1": None, "users:2": "10"})


def test_secondary_key_follows_its_column_and_null_means_no_key(site):
    site.sql(f"{USERS}; {ADA}")
    site.start(set_rule("users", "login:{email}", value="{id}", prefill=True))
    site.sql("UPDATE users SET email = 'new@example.org'")
    site.expect({"login:Ada@example.org": None, "login:new@example.org": "1"})
    site.sql("UPDATE users SET email = NULL")
    site.expect(dict.fromkeys(["login:new@example.org", "login:", "login:NULL", "login:null"]))


def test_keys_that_pass_from_row_to_row_in_one_transaction(site):
    site.sql(f"{USERS}; INSERT INTO users (id, email) VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    site.start(set_rule("users", "login:{email}", value="{id}", prefill=True),
               set_rule("users", name="by_id", value="{email}", prefill=True))
    site.sql("BEGIN; UPDATE users SET email = 'spare' WHERE id = 1; UPDATE users SET email = 'a' WHERE id = 2;"
             "UPDATE users SET email = 'b' WHERE id = 1; UPDATE users SET id = id + 1 ORDER BY id DESC; COMMIT")
    expected = {"login:a": "3", "login:b": "2", "login:c": "4", "login:spare": None,
                "users:1": None, "users:2": "b", "users:3": "a", "users:4": "c"}
    site.expect(expected)
    site.expect_settled(expected)


def test_composite_key_of_several_types(site):
    site.sql("CREATE TABLE prices (item INT, day DATE, size ENUM('S', 'L'), price DECIMAL(5,2),"
             "PRIMARY KEY (item, day, size))")
    site.start(set_rule("prices", "price:{item}:{day}:{size}", value="{price}"))
    site.sql("INSERT INTO prices VALUES (-7, '2024-02-29', 'L', 3.5), (-7, '2024-02-29', 'S', 2);"
             "UPDATE prices SET day = '2024-03-01' WHERE size = 'S'")
    site.expect({"price:-7:2024-02-29:L": "3.50", "price:-7:2024-02-29:S": None, "price:-7:2024-03-01:S": "2.00"})


def test_several_keys_in_one_rule(site):
    site.sql(f"{USERS}; {ADA}")
    site.start(set_rule("users", ["user:{id}", "login:{email|lower}"], columns=["team"]))
    site.sql("UPDATE users SET team = 11")
    site.expect({"user:1": '{"team":11}', "login:ada@example.org": '{"team":11}'})
    site.sql("DELETE FROM users")
    site.expect({"user:1": None, "login:ada@example.org": None})


def test_delete_rule_on_a_shared_column_deletes_old_and_new_groups(site):
    site.sql(f"{USERS}; {ADA}")
    site.start(delete_rule("users", "members:{team}"))
    site.cache.set_many({"members:10": "ada", "members:11": "nobody", "members:12": "nobody"})
    site.sql("UPDATE users SET team = 11")
    site.expect({"members:10": None, "members:11": None, "members:12": "nobody"})


def test_delete_rules_share_a_constant_key(site):
    site.sql(f"{USERS}; CREATE TABLE posts (title TEXT)")
    site.start(delete_rule("users", "front_page"), delete_rule("posts", "front_page"))
    for write in ADA, "INSERT INTO posts VALUES ('no primary key')":
        site.cache.set("front_page", "html")
        site.sql(write)
        site.expect_settled({"front_page": None})


@pytest.mark.parametrize("filters, text, field", [
    ("lower", "MiXed-ÉЖ", "mixed-éж"),
    ("hex", "é z", "c3a9207a"),
    ("md5", "abc", "900150983cd24fb0d6963f7d28e17f72"),
    ("sha1", "abc", "a9993e364706816aba3e25717850c26c9cd0d89d"),
    ("urlencode", "a b/é:%-_.", "a%20b%2F%C3%A9%3A%25-_."),
    ("lower|md5", "ABC", hashlib.md5(b"abc").hexdigest()),
], ids=["lower", "hex", "md5", "sha1", "urlencode", "chained"])
def test_key_filter(site, filters, text, field):
    site.sql(USERS)
    site.start(set_rule("users", f"login:{{email|{filters}}}", value="{id}"))
    site.sql("INSERT INTO users (id, email) VALUES (1, %s)", [text])
    site.expect({f"login:{field}": "1"})
    site.sql("TRUNCATE users")
    site.expect_settled({f"login:{field}": None})


def test_template_has_text_as_utf8_and_binary_as_raw_bytes(site):
    site.sql("CREATE TABLE t (name VARCHAR(9) CHARSET latin1 PRIMARY KEY, data BLOB)")
    site.start(set_rule("t", "t:{name}", value="{data}"))
    site.sql("INSERT INTO t VALUES ('é', X'00FF0D0A')")
    site.expect({"t:é": b"\x00\xff\r\n"})


@with_every_cache
def test_ttl_expires_a_key(site):
    site.sql(USERS)
    site.start(set_rule("users", value="{team}", ttl="3s"), set_rule("users", "kept:{id}", name="kept", value="{team}"))
    site.sql(ADA)
    site.expect({"users:1": "10", "kept:1": "10"})
    site.expect_eventually({"users:1": None, "kept:1": "10"})


@with_both_caches
def test_ttl_above_thirty_days_is_not_a_date_in_1970(site):
    site.sql(USERS)
    site.start(set_rule("users", value="{team}", ttl="45d"))
    site.sql(ADA)
    site.expect_settled({"users:1": "10"})


@with_memcached
def test_memcached_is_given_each_ttl(site):
    seconds = {"90m": 5400, "30d": 30 * 86400, "45d": 45 * 86400}
    site.sql(USERS)
    site.start(set_rule("users"),
               *(set_rule("users", f"for{ttl}:{{id}}", name=f"for{ttl}", ttl=ttl) for ttl in seconds))
    site.sql(ADA)
    site.wait_applied()
    assert site.cache.command("mg users:1 t") == b"HD t-1"
    for ttl, expected in seconds.items():
        assert int(site.cache.command(f"mg for{ttl}:1 t").removeprefix(b"HD t")) == pytest.approx(expected, abs=60)
