"""A wrong command line or config exits 2 and names the mistake."""
import pytest

from harness.config import delete_rule, embedded_cache, http_cache, memcached_cache, redis_cache, rule, set_rule, source
from harness.daemon import run_stoker

# Nothing listens on these: each mistake must be found before any connection is tried.
SOURCE = source(1)
LOCAL = embedded_cache(2)
POOL = memcached_cache(3)

MISTAKES = {
    "unknown setting": ("fill_widow", {"fill_widow": "2s"}),
    "duration with an unknown unit": ("fill_window", {"fill_window": "2w"}),
    "duration of the wrong type": ("fill_window", {"fill_window": True}),
    "negative duration": ("fill_window", {"fill_window": "-1s"}),
    "ledger below its minimum": ("ledger_memory", {"ledger_memory": "1KB"}),
    "port out of range": ("port", {"source": source(70000)}),
    "number that libconfig wraps": ("sweep_rate", {"sweep_rate": 4000000000}),
    "unset variable": ("STOKER_NO_SUCH_VARIABLE", {"source": source(1, password="${STOKER_NO_SUCH_VARIABLE}")}),
    "rules without a source": ("source", {"source": None}),
    "unknown cache type": ("type|floppy", {"caches": [LOCAL | {"type": "floppy"}]}),
    "store below its minimum": ("memory", {"caches": [LOCAL | {"memory": "1MB"}]}),
    "memcached without servers": ("servers", {"caches": [{"name": "pool", "type": "memcached"}]}),
    "two caches of one name": ("pool", {"caches": [POOL, POOL], "rules": [rule("t", caches=["pool"])]}),
    "several caches and none named": ("caches", {"caches": [LOCAL, POOL]}),
    "unknown cache": ("elsewhere", {"rules": [rule("t", caches=["elsewhere"])]}),
    "storing to several servers": ("server", {"caches": [memcached_cache(3, 4)], "rules": [set_rule("t")]}),
    "two rules of one name": ("t_rule", {"rules": [rule("t"), rule("t", "other:{id}")]}),
    "unknown rule setting": ("colums", {"rules": [rule("t", colums="*")]}),
    "unknown action": ("action|upsert", {"rules": [rule("t", action="upsert")]}),
    "table without a schema": ("table", {"rules": [rule("t") | {"table": "t"}]}),
    "rule without a key": ("key", {"rules": [rule("t") | {"key": None}]}),
    "storing without columns": ("columns", {"rules": [rule("t", action="set")]}),
    "columns and value together": ("columns|value", {"rules": [set_rule("t", columns="*", value="{id}")]}),
    "replace with prefill": ("prefill", {"rules": [set_rule("t", action="replace", prefill=True)]}),
    "delete with prefill": ("prefill", {"rules": [delete_rule("t", prefill=True)]}),
    "key that starts with a field": ("literal|start", {"rules": [rule("t", "{id}:t")]}),
    "unclosed field": (r"t:\{id|brace|\}", {"rules": [rule("t", "t:{id")]}),
    "key that can never fit": ("space", {"rules": [rule("t", "t: {id}")]}),
    "home directory": ("HOME", {"state_dir": "~/state"}),
    "URL as a host": ("host: this is not an address", {"source": source(1, host="mysql://u:secret@db")}),
    "unknown client": ("php-ketama", {"caches": [POOL | {"client": "perl"}]}),
    "weight without a client": ("weight", {"caches": [POOL | {"servers": ["a:1:2", "b:1"]}]}),
    "tls file without tls": ("tls = true", {"caches": [POOL | {"tls_ca": "ca.pem"}]}),
    "several Redis servers": ("cluster = true", {"caches": [redis_cache(3, 4)]}),
    "structure outside Redis": ("only Redis", {"rules": [set_rule("t", field="{id}")]}),
    "set without prefill": ("prefill", {"caches": [redis_cache(3)], "rules": [rule("t", action="set", member="{id}")]}),
    "storing to HTTP": ("delete rules only", {"caches": [http_cache(3)], "rules": [set_rule("t", "/{id}")]}),
    "key that is no path": ("start with /", {"caches": [http_cache(3)]}),
    "request without the key": (r"\{key\}", {"caches": [http_cache(3, path="/purge")]}),
    "header of two lines": ("one line", {"caches": [http_cache(3, headers=["A: b\nC: d"])]}),
    "unknown filter": ("rot13", {"rules": [rule("t", "t:{id|rot13}")]}),
    "bad ttl": ("ttl", {"rules": [set_rule("t", ttl="soon")]}),
}

USERS = """CREATE TABLE users (id INT PRIMARY KEY, team INT, first VARCHAR(9), last VARCHAR(9),
           code VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, UNIQUE (first, last))"""

SCHEMA_MISTAKES = {
    "unknown table": ("nobody", set_rule("nobody")),
    "unknown key column": ("uid", delete_rule("users", "user:{uid}")),
    "unknown listed column": ("nick", set_rule("users", columns=["id", "nick"])),
    "unknown value column": ("nick", set_rule("users", value="{nick}")),
    "key that is not unique": ("unique", set_rule("users", "team:{team}")),
    "part of a unique key": ("unique", set_rule("users", "name:{first}")),
    "constant key that stores": ("unique", set_rule("users", "everyone")),
    "text fields side by side": ("users_rule", set_rule("users", "name:{first}{last}")),
    "lower on a case-sensitive column": ("lower", set_rule("users", "code:{code|lower}")),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_in_the_file(site_without_database, mistake):
    message, settings = MISTAKES[mistake]
    site_without_database.expect_refusal(2, message, **{"source": SOURCE, "caches": [LOCAL], "rules": [rule("t")],
                                                        **settings})


@pytest.mark.parametrize("mistake", SCHEMA_MISTAKES)
def test_rule_that_does_not_fit_the_schema(site, mistake):
    site.sql(USERS)
    site.expect_refusal(2, *SCHEMA_MISTAKES[mistake])


def test_syntax_error_gives_its_line(tmp_path):
    path = tmp_path / "stoker.conf"
    path.write_text('admin = "127.0.0.1:1";\n\nrules = ( { name = ; } );\n')
    result = run_stoker("run", "-c", path)
    assert result.returncode == 2
    assert "stoker.conf:3" in result.stderr


def test_missing_file_is_named(tmp_path):
    result = run_stoker("run", "-c", tmp_path / "absent.conf")
    assert result.returncode == 2
    assert "absent.conf" in result.stderr


@pytest.mark.parametrize("arguments", ["", "shovel", "run --shovel", "run -c", "verify --sample many"])
def test_wrong_usage(arguments):
    result = run_stoker(*arguments.split())
    assert result.returncode == 2
    assert result.stderr


def test_reload_is_no_command_and_the_error_says_how_to():
    result = run_stoker("reload")
    assert result.returncode == 2 and "SIGHUP" in result.stderr
