"""The oracle allows what JSON leaves open, and nothing else."""
import pytest

from harness import oracle

RIGHT = '{"id":1,"f":1e+20,"d":0.1,"text":"é\\n","data":"AP8=","none":null}'


@pytest.fixture
def row(site):
    site.sql("CREATE TABLE t (id INT, f FLOAT, d DOUBLE, text TEXT, data BLOB, none INT);"
             "INSERT INTO t VALUES (1, 1e20, 0.1, 'é\\n', X'00FF', NULL)")
    return oracle.select_rows(site.db, "t")[0]


def test_other_spellings_are_accepted(row):
    for old, new in ("", ""), ("1e+20", "1E20"), ("1e+20", "100000000000000000000"), ("é\\n", "\\u00e9\\u000A"):
        assert oracle.fault(row, RIGHT.replace(old, new).encode()) is None


def test_wrong_values_are_rejected(row):
    for old, new in [('"id":1', '"id":"1"'), ('"id":1', '"id":1.0'), ('"id":1', '"id": 1'), (',"f"', ', "f"'),
                     ("1e+20", "1.00000002e20"), ("1e+20", "2e20"), ("0.1", "0.10000000000000001"), ("0.1", '"0.1"'),
                     ("é", "e"), ("\\n", "\n"), ("AP8=", "AP8"), ("null", '""'), (',"none":null', ""), ("}", "} "),
                     ('"id":1,"f":1e+20', '"f":1e+20,"id":1')]:
        assert oracle.fault(row, RIGHT.replace(old, new).encode()), new
    assert oracle.fault(row, None)
    assert oracle.fault(None, RIGHT.encode())
