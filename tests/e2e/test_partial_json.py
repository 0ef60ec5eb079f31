"""With binlog_row_value_options=PARTIAL_JSON, an update logs only its changes to a JSON document."""
import json
import random

from harness.config import set_rule
from marks import on_mysql_from_8

pytestmark = on_mysql_from_8

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, j JSON); SET binlog_row_value_options = PARTIAL_JSON"
KEYS = ["a", "b", "ab", "é", "unit price", "", "0", "x.y[0]", "}, "]
ODD_KEYS = ['"', "\\", "\n", "\\u0061"]
SCALARS = [None, True, -1, 2**40, 1.0, 0.1, "", 'a"], \\', "{"]
PADDING = {"padding, which makes the changes shorter than the document": "p" * 600}


def random_value(rng, keys, depth=3):
    kind, size = rng.randrange(3) if depth else 0, rng.randrange(4)
    if kind == 0:
        return rng.choice(SCALARS)
    values = [random_value(rng, keys, depth - 1) for _ in range(size)]
    return values if kind == 1 else dict(zip(rng.sample(keys, size), values))


def random_path(rng, keys, value):
    """Mostly of an element that exists, or else of one that could be added."""
    path = "$"
    while isinstance(value, (dict, list)) and (path == "$" or rng.random() < 0.7):
        if isinstance(value, dict):
            key = rng.choice([*(key for key in value if key in keys), rng.choice(keys)])
            path, value = f"{path}.{json.dumps(key)}", value.get(key)
        else:
            index = rng.randrange(len(value) + 2)
            path, value = f"{path}[{index}]", (value + [None, None])[index]
    return path


def random_update(rng, keys, legs, document):
    """An expression and its arguments."""
    expression, arguments = "j", []
    for function in rng.choices(["JSON_SET", "JSON_REPLACE", "JSON_REMOVE"], k=rng.randint(1, 4)):
        arguments.append(random_path(rng, keys, document) + rng.choice(legs))
        if function == "JSON_REMOVE":
            expression = f"JSON_REMOVE({expression}, %s)"
        else:
            expression = f"{function}({expression}, %s, CAST(%s AS JSON))"
            arguments.append(json.dumps(random_value(rng, keys, 1)))
    return expression, arguments


def update_at_random(site, keys, legs):
    """Leaves the transaction open."""
    rng = random.Random(1)
    documents = [{key: random_value(rng, keys) for key in rng.sample(keys, 4)} | PADDING for _ in range(400)]
    site.sql(TABLE)
    site.start(set_rule("t"))
    site.insert("t", enumerate(map(json.dumps, documents)))
    site.sql("BEGIN")
    for row, document in enumerate(documents):
        expression, arguments = random_update(rng, keys, legs, document)
        site.sql(f"UPDATE t SET j = {expression} WHERE id = {row}", arguments)


def test_the_new_document_comes_from_the_binlog(site):
    update_at_random(site, KEYS, [""])
    with site.daemon.frozen():
        site.sql("COMMIT")
        expected = site.selected()
        site.db.unlogged("UPDATE shop.t SET j = JSON_QUOTE('read again')")
    site.expect_settled(expected)


def test_changes_of_any_form_end_right(site):
    update_at_random(site, KEYS + ODD_KEYS, ["", "", "", "[0]", "[1]", "[last]", "[last-1]"])
    site.sql("COMMIT")
    site.expect_settled(site.selected())
