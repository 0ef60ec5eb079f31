"""Follows a write down each of the example's paths to the cache, and leaves the tables as they were."""
from harness.waiting import wait_until

ID = 900001


def check(connection, cache, redis):
    def expect(key, value):
        wait_until(lambda: cache.get(key) == value, lambda: f"{key} to be {value}, not {cache.get(key)}")
        print(f"{key} is {value.decode() if value else 'absent'}")

    expect("user:1", b'{"id":1,"name":"Ada"}')

    cache.set(f"post_html:{ID}", "<p>stale</p>")
    connection.sql(f"INSERT INTO shop.users VALUES ({ID}, 'Test', 'test@example.org');"
                   f"INSERT INTO shop.posts VALUES ({ID}, {ID}, 'Test');"
                   f"INSERT INTO stoker_example.urls VALUES ({ID}, 'https://example.org/');"
                   f"BEGIN; INSERT INTO stoker_example.stock VALUES ({ID + 1}, 1, 0); ROLLBACK;"
                   f"INSERT INTO stoker_example.stock VALUES ({ID}, 10, 3)")
    expect(f"user:{ID}", b'{"id":%d,"name":"Test"}' % ID)
    expect(f"post_html:{ID}", None)
    wait_until(lambda: redis.smembers(f"posts_by:{ID}") == {b"%d" % ID}, "the post to join its author's set")
    wait_until(lambda: redis.get(f"user:{ID}") == cache.get(f"user:{ID}"), "the user to be in Redis too")
    expect(f"url:{ID}", b"https://example.org/")
    expect(f"stock:{ID}", b"7")
    assert cache.get(f"stock:{ID + 1}") is None, "a rolled-back outbox entry reached the cache"

    for table in "shop.users", "shop.posts", "stoker_example.urls", "stoker_example.stock":
        connection.sql(f"DELETE FROM {table} WHERE id = {ID}")
    for prefix in "user", "url", "stock":
        expect(f"{prefix}:{ID}", None)
    wait_until(lambda: not redis.exists(f"posts_by:{ID}", f"user:{ID}"), "the keys to leave Redis")
