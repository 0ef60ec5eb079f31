"""examples/photos: two shards, a daemon for each, and two pools of which one is stopped midway."""
import itertools
import json
import random

from pymemcache import HashClient

from harness.examples import EXAMPLES, addresses, launch_example, mysql
from harness.ports import HOST
from harness.waiting import wait_until
from marks import on_mariadb

USERS = 40
STORY = 60_000
LONG_STORIES = 400  # 24 MB a shard, so that the queue of a stopped server turns values into deletes


class Shard:
    def __init__(self, site, number, database, pools):
        mysql(database, EXAMPLES / "photos" / "schema.sql")
        self.database = database
        self.sql = database.connect("photos").sql
        self.random = random.Random(number)
        self.users = range(number, USERS, 2)
        self.new_ids = itertools.count(number, 2)
        self.photos = []
        for user in self.users:
            self.sql("INSERT INTO users VALUES (%s, 'new')", [user])
        for _ in range(100):
            self.upload()
        self.daemon = launch_example(site, "photos", {"SHARD": str(number), **addresses(DATABASE=database, **pools)})

    def upload(self):
        self.photos.append(next(self.new_ids))
        self.sql("INSERT INTO photos (id, user_id, title) VALUES (%s, %s, 'new')",
                 [self.photos[-1], self.random.choice(self.users)])

    def write(self, count):
        for _ in range(count):
            self.upload()
            self.sql(self.random.choice(["UPDATE photos SET title = %(text)s WHERE id = %(photo)s",
                                         "UPDATE photos SET is_public = NOT is_public WHERE id = %(photo)s",
                                         "UPDATE photos SET user_id = %(user)s WHERE id = %(photo)s",
                                         "UPDATE photos SET views = views + 1 WHERE id = %(photo)s",
                                         "UPDATE users SET name = %(text)s WHERE id = %(user)s",
                                         "DELETE FROM photos WHERE id = %(photo)s"]),
                     {"photo": self.random.choice(self.photos), "user": self.random.choice(self.users),
                      "text": f"text {self.random.random()}"})

    def write_long_stories(self, count):
        self.sql("UPDATE photos SET story = RPAD(%s, %s, '.') WHERE is_public ORDER BY id LIMIT %s",
                 [self.random.random(), STORY, count])

    def expected(self):
        names = dict(self.sql("SELECT id, name FROM users"))
        values = {f"photo:{photo}": None for photo in self.photos} | {f"latest:{user}": [] for user in self.users}
        for photo, user, title, story in self.sql("SELECT id, user_id, title, story FROM photos WHERE is_public "
                                                  "ORDER BY id DESC"):
            values[f"photo:{photo}"] = {"user_id": user, "title": title, "story": story}
            if len(values[f"latest:{user}"]) < 5:
                values[f"latest:{user}"].append({"id": photo, "title": title, "name": names[user]})
        return values


def wrong_keys(pool, expected):
    client = HashClient([(HOST, server.port) for server in pool])
    found = client.get_many(list(expected))
    client.close()
    return [key for key, value in expected.items() if json.loads(found.get(key, "null")) != value]


@on_mariadb
def test_stopped_pool_holds_up_nothing_and_is_right_once_back(site):
    east, west = ([site.new_memcached(), site.new_memcached()] for _ in range(2))
    pools = {"EAST_1": east[0], "EAST_2": east[1], "WEST_1": west[0], "WEST_2": west[1]}
    shards = [Shard(site, number, database, pools) for number, database in enumerate([site.db, site.new_database()])]

    def expected():
        return shards[0].expected() | shards[1].expected()

    def write_and_expect_in(*live_pools, long_stories=0):
        for shard in shards:
            shard.write(30)
            shard.write_long_stories(long_stories)
        values = expected()
        for pool in live_pools:
            wait_until(lambda: not wrong_keys(pool, values), lambda: f"the keys {wrong_keys(pool, values)}")

    def settle_and_expect_in_both():
        for shard in shards:
            shard.daemon.wait_settled(shard.database)
        assert wrong_keys(east, expected()) == wrong_keys(west, expected()) == []

    settle_and_expect_in_both()
    write_and_expect_in(east, west)

    for server in west:
        server.kill()
    for _ in range(10):
        write_and_expect_in(east, long_stories=LONG_STORIES // 10)
    for shard in shards:
        status, reasons = shard.daemon.get("/healthz")
        assert status == 503 and "west" in reasons and "east" not in reasons

    for server in west:
        server.start()
    for _ in range(3):
        write_and_expect_in(east)
    settle_and_expect_in_both()

    shards[1].sql("TRUNCATE photos")  # its resync must spare the other shard's keys
    settle_and_expect_in_both()
