"""Cascades, which most servers leave out of the binlog."""
import pytest

from harness.config import delete_rule, set_rule
from marks import on, on_all_servers

CASCADES = {
    "delete": ("ON DELETE CASCADE", "DELETE FROM parent WHERE id = 1", None),
    "set null": ("ON DELETE SET NULL", "DELETE FROM parent WHERE id = 1", '{"id":5,"p":null}'),
    "update": ("ON UPDATE CASCADE", "UPDATE parent SET id = 3 WHERE id = 1", '{"id":5,"p":3}'),
    "update to null": ("ON UPDATE SET NULL", "UPDATE parent SET id = 3 WHERE id = 1", '{"id":5,"p":null}'),
    "replace": ("ON DELETE CASCADE", "REPLACE INTO parent VALUES (1, 1)", None),
    "statement": ("ON DELETE CASCADE", "SET binlog_format = STATEMENT; DELETE FROM parent WHERE id = 1", None),
    "minimal image": ("ON UPDATE CASCADE", "SET binlog_row_image = MINIMAL; UPDATE parent SET id = 3 WHERE id = 1",
                      '{"id":5,"p":3}'),
}


def create_family(site, action):
    site.sql(f"""CREATE TABLE parent (id INT PRIMARY KEY, v INT); INSERT INTO parent VALUES (1, 0), (2, 0);
                 CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) {action});
                 INSERT INTO child VALUES (5, 1), (6, 2)""")


@on("mariadb", "mysql-8.4", "mysql-9.6")
@pytest.mark.parametrize("cascade", CASCADES)
def test_child_follows_its_parent(site, cascade):
    action, write, child = CASCADES[cascade]
    create_family(site, action)
    site.start(set_rule("child", prefill=True))
    site.sql(write)
    if cascade == "replace" and site.flavor.mysql_version == (9, 6):  # whose REPLACE does not cascade
        child = site.selected()[b"child:5"]
    site.expect_settled({"child:5": child, "child:6": '{"id":6,"p":2}'})


@on_all_servers
def test_chain_through_a_table_without_a_rule(site):
    create_family(site, "ON DELETE CASCADE")
    site.sql("""CREATE DATABASE other; CREATE TABLE other.grandchild (id INT PRIMARY KEY, c INT,
                    FOREIGN KEY (c) REFERENCES shop.child (id) ON DELETE SET NULL);
                INSERT INTO other.grandchild VALUES (7, 5), (8, 6)""")
    site.start(set_rule("other.grandchild", prefill=True))
    site.sql("DELETE FROM parent WHERE id = 1")
    site.expect_settled({"grandchild:7": '{"id":7,"c":null}', "grandchild:8": '{"id":8,"c":6}'})


@on("mysql-9.6")
def test_native_foreign_keys_are_not_logged_either(site):
    site.use_own_database("--innodb-native-foreign-keys=ON")
    create_family(site, "ON DELETE CASCADE")
    site.start(set_rule("child", prefill=True))
    site.sql("DELETE FROM parent WHERE id = 1")
    site.expect_settled({"child:5": None})


def test_table_that_references_itself(site):
    site.sql("CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE);"
             "INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, NULL)")
    site.start(set_rule("t", value="{id}", prefill=True))
    site.sql("DELETE FROM t WHERE id = 1")
    site.expect_settled({"t:1": None, "t:2": None, "t:3": None, "t:4": "4"})


def test_foreign_key_added_while_running(site):
    create_family(site, "")
    site.sql("CREATE TABLE toy (id INT PRIMARY KEY, c INT, FOREIGN KEY (c) REFERENCES child (id) ON DELETE CASCADE);"
             "INSERT INTO toy VALUES (7, 5);"
             "CREATE TABLE school (id INT PRIMARY KEY); INSERT INTO school VALUES (1), (2)")
    site.start(set_rule("toy", prefill=True))
    site.sql("ALTER TABLE child DROP FOREIGN KEY child_ibfk_1;"
             "ALTER TABLE child ADD FOREIGN KEY (p) REFERENCES school (id) ON DELETE CASCADE")
    site.wait_settled()
    site.sql("DELETE FROM school WHERE id = 1")
    site.expect_settled({"toy:7": None})


def test_parent_writes_that_cannot_cascade_cost_nothing(site):
    create_family(site, "ON DELETE RESTRICT ON UPDATE CASCADE")
    site.start(delete_rule("child"))
    site.cache.set("child:5", "filled")
    with site.no_resync():
        site.sql("INSERT INTO parent VALUES (3, 0); UPDATE parent SET v = 1; DELETE FROM parent WHERE id = 3")
    site.expect({"child:5": "filled"})


def test_keys_that_follow_from_the_parent_need_no_resync(site):
    create_family(site, "ON DELETE CASCADE")
    site.start(delete_rule("child", "children:{p}"))
    site.cache.set_many({"children:1": "5", "children:2": "6"})
    with site.no_resync():
        site.sql("DELETE FROM parent WHERE id = 1")
    site.expect({"children:1": None, "children:2": "6"})
