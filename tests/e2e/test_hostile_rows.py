"""No row's text becomes a cache command, and a value that the cache refuses leaves no old one behind."""
import pytest

from harness.config import set_rule
from marks import with_both_caches

pytestmark = with_both_caches

NOTES = "CREATE TABLE notes (id INT PRIMARY KEY, name VARBINARY(400) UNIQUE, body LONGBLOB)"
COMMANDS = b"\r\nflush_all\r\ndelete canary\r\nset forged 0 0 1\r\nx\r\n"
UNTOUCHED = {"canary": "alive", "forged": None}


def test_values_are_stored_byte_for_byte(site):
    site.sql(NOTES)
    site.start(set_rule("notes", value="{body}"))
    site.cache.set("canary", "alive")
    bodies = [COMMANDS, b"", b"\r\n", b"END\r\n", bytes(range(256)), COMMANDS * 5000]
    site.insert("notes", ((row_id, None, body) for row_id, body in enumerate(bodies)))
    site.expect_settled(UNTOUCHED | {f"notes:{row_id}": body for row_id, body in enumerate(bodies)})


def test_keys_that_the_cache_cannot_hold_are_counted_and_skipped(site):
    site.sql(NOTES)
    site.start(set_rule("notes", "n:{name}", value="{body}"))
    site.cache.set_many({"canary": "alive", "n:a": "alive"})
    names = [b"a" + COMMANDS, b"a b", b"a\n", b"a\r", b"a\0b", b"a noreply", b"x" * 249, b"y" * 398]
    site.insert("notes", ((row_id, name, COMMANDS) for row_id, name in enumerate([*names, b"z" * 248])))
    site.expect_settled(UNTOUCHED | {"n:a": "alive", "n:" + "x" * 248: None, "n:" + "z" * 248: COMMANDS})
    assert site.daemon.status()["rules"][0]["skipped_keys"] >= len(names)
    assert site.daemon.logged("notes_rule", "skip")

    site.sql("DELETE FROM notes")
    site.expect_settled(UNTOUCHED | {"n:a": "alive", "n:" + "z" * 248: None})


@pytest.mark.parametrize("action", ["set", "replace"])
def test_refused_value_deletes_the_key(site, action):
    site.sql(f"{NOTES}; INSERT INTO notes VALUES (1, NULL, 'small'), (2, NULL, 'small')")
    site.start(set_rule("notes", action=action, value="{body}"))
    site.cache.set_many({"canary": "alive", "notes:1": "small", "notes:2": "small"})
    site.sql("UPDATE notes SET body = IF(id = 1, REPEAT(%s, 50000), 'next')", [COMMANDS])
    site.expect(UNTOUCHED | {"notes:1": None, "notes:2": "next"})
    site.expect_settled(UNTOUCHED | {"notes:1": None, "notes:2": "next"})
    assert site.daemon.status()["caches"][0]["refused"] > 0
    assert site.daemon.get("/healthz")[0] == 200


def test_refused_value_does_not_undo_the_next_one(site):
    site.sql(NOTES)
    site.start(set_rule("notes", value="{body}"))
    site.sql("INSERT INTO notes VALUES (1, NULL, REPEAT('x', 2000000)); UPDATE notes SET body = 'small again'")
    site.expect_settled({"notes:1": "small again"})
