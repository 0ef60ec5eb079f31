"""stoker init: the config that it writes runs as it is, and caches no secret."""
import contextlib
import json
import os
import pty
import select
import socket
import subprocess

import pytest

from harness.authority import Authority
from harness.cache_client import CacheClient
from harness.commands import Tail, environment, run_in
from harness.daemon import binary
from harness.database import PASSWORD
from harness.ports import HOST, address, reserve_port
from harness.waiting import TIMEOUT
from marks import on_mariadb, on_mysql
from test_sakila import SAKILA, load

USERS = ("CREATE TABLE users (id INT PRIMARY KEY, name TEXT, password_hash TEXT);"
         "INSERT INTO users VALUES (7, 'Ada', 'hush')")


def init(site, *options, status=0, **variables):
    if "--socket" not in options:
        options = "--port", site.db.port, *options
    result = run_in(site.directory, "init", *options, **variables)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def init_and_run(site, *options):
    """Returns what init says of each table, once the daemon that it configured is ready."""
    daemon = site.new_daemon()
    if not {"--memcached", "--redis"} & set(options):
        options += "--listen", address(site.cache.port)
    summary = json.loads(init(site, "--json", "--admin", address(daemon.admin_port), *options).stdout)
    daemon.config_path = site.directory / summary["config"]
    checked = run_in(site.directory, "check", "-c", summary["config"])
    assert checked.returncode == 0, checked.stdout
    daemon.start()
    return {table["table"]: table for table in summary["tables"]}


def expect_all_cached(site, count, *options):
    result = site.daemon.verify("--json", *options)
    rules = json.loads(result.stdout)["rules"]
    assert (result.returncode, sum(rule["missing"] for rule in rules)) == (0, 0), result.stdout
    assert sum(rule["checked"] for rule in rules) == count


def quoted(name):
    return "`" + name.replace("`", "``") + "`"


@on_mariadb
@pytest.mark.skipif(not SAKILA.is_dir(), reason=f"the Sakila database is not in {SAKILA}")
def test_sakila_is_warm_and_right(site):
    load(site, "schema.sql")
    load(site, "data.sql")
    tables = init_and_run(site)
    assert site.cache.stat("curr_items") == 47273
    expect_all_cached(site, 1000, "--rule", "film")
    assert tables["film_actor"]["key"] == "film_actor:{actor_id}:{film_id}"
    assert "view" in tables["film_list"]["left_out"]
    staff = json.loads(site.cache.get("staff:1"))
    assert staff["username"] == "Mike" and not {"password", "picture"} & set(staff)
    text = site.daemon.config_path.read_text()
    assert '# Left out, as they may hold secrets: "password"' in text


@on_mysql
def test_an_awkward_schema_runs_as_written(site):
    names = ['a"; }, ( x = "', "line\n@include \"x\"", "dot.ted", "`tick`", "back\\", "客户", "a:b c", "a%3Ab%20c",
             "\x1b[2J\u202e", "$HOME}", "ü" * 40 + "1", "ü" * 40 + "2"]
    for name in names:
        site.sql(f"CREATE TABLE {quoted(name)} (id INT PRIMARY KEY, {quoted(name)} TEXT,"
                 f"{quoted(name + ' token')} INT); INSERT INTO {quoted(name)} VALUES (1, 'x', 5)")
    site.sql("""
        CREATE TABLE texts (a VARCHAR(20), b VARCHAR(20), PRIMARY KEY (a, b));
        INSERT INTO texts VALUES ('a:b', 'c'), ('a', 'b:c'), ('é é', '');
        CREATE TABLE bins (id BINARY(4) PRIMARY KEY, photo BLOB); INSERT INTO bins VALUES (0x00FF0A20, 'x');
        CREATE TABLE times (at DATETIME(3), t TIME, d DATE, n DECIMAL(5,2), e ENUM('a b'),
                            PRIMARY KEY (at, t, d, n, e));
        INSERT INTO times VALUES ('2020-01-02 03:04:05', '-01:02:03', '2020-01-02', -1.5, 'a b');
        CREATE TABLE by_unique (n INT, code INT, UNIQUE (code)); INSERT INTO by_unique VALUES (1, 2), (1, NULL);
        CREATE TABLE clients (api_key CHAR(8) PRIMARY KEY, n INT UNIQUE); INSERT INTO clients VALUES ('hush', 3);
        CREATE TABLE star (id INT PRIMARY KEY, `*` INT, `${HOME}` INT, pwd TEXT);
        INSERT INTO star VALUES (1, 2, 3, 'x');
        CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO child VALUES (1, 1);
        CREATE TABLE heap (n INT); CREATE VIEW seen AS SELECT 1 AS id;
        CREATE TABLE `t_{x}\nadmin = 1;` (id INT PRIMARY KEY); CREATE TABLE piped (`a|hex` INT PRIMARY KEY);
        CREATE TABLE sessions (id CHAR(40) PRIMARY KEY, user_id INT); CREATE TABLE logins (token CHAR(9) PRIMARY KEY);
        CREATE DATABASE `other.one`; CREATE TABLE `other.one`.parent (id INT PRIMARY KEY);
        INSERT INTO `other.one`.parent VALUES (2)""")
    tables = init_and_run(site)
    assert {name for name, table in tables.items() if "left_out" in table} == {
        "heap", "seen", "t_{x}\nadmin = 1;", "piped", "sessions", "logins"}
    expect_all_cached(site, len(names) + 11)
    site.expect_now({"shop:客户:1": '{"id":1,"客户":"x"}', "shop:texts:a%3Ab:c": '{"a":"a:b","b":"c"}',
                     "shop:bins:00ff0a20": '{"id":"AP8KIA=="}', "shop:clients:3": '{"n":3}',
                     "shop:star:1": '{"id":1,"${HOME}":3}', "other%2Eone:parent:2": '{"id":2}'})
    assert site.daemon.config_path.read_text().replace("\n", "").isprintable()
    site.sql("DELETE FROM parent")
    site.expect_eventually({"shop:child:1": None})


@on_mariadb
def test_secrets_in_any_spelling_are_left_out_and_everyday_words_are_not(site):
    secrets = ("PassWord pass_word passwd user_pass userpass pAsS p4ssw0rd pwd pw hashed md5 sha256 apiKey "
               "MYAPIKEY api_keys commonkey key remember_token Salt client_secret ssn userSSN s_s_n social_security_no "
               "card_no creditcard cc_number cvv2 pin PINCode otp 2fa_code totp_seed encrypted_dek iban session_id "
               "recovery_codes credentials Passwort contraseña mot_de_passe ПАРОЛЬ 用户密码 ｐａｓｓｗｏｒｄ１").split()
    everyday = ("id name email author_id keywords hashtag classname business_name is_alt shipping company passenger "
                "discarded_at stock_eye spinner address2 title").split()
    site.sql(f"CREATE TABLE t ({', '.join(f'`{name}` INT' for name in secrets + everyday)},"
             "PRIMARY KEY (id))")
    (table,) = json.loads(init(site, "--json").stdout)["tables"]
    assert (table["secrets"], table["columns"]) == (secrets, everyday)


@on_mariadb
def test_the_tables_of_well_known_applications(site):
    """Each table has an id and these columns, which are text unless they have a type. A ! marks a secret."""
    ruled = {
        "wp_options": "option_name !option_value autoload", "wp_usermeta": "meta_key !meta_value",
        "wp_signups": "user_login !activation_key !meta", "wp_users": "user_login !user_pass !user_activation_key",
        "auth_user": "username !password", "auth_group": "name", "auth_user_user_permissions": "user_id:INT",
        "socialaccount": "provider !extra_data", "contacts": "vcard words", "mail_users": "!preferences",
        "system": "name !value", "jobs": "queue !payload", "failed_jobs": "!exception", "delayed_jobs": "!handler",
        "users": "!encrypted_password !unlock_token reset_password_sent_at:DATETIME otp_required:BOOL",
        "versions": "event !object !object_changes", "audits": "!old_values !newValues", "hooks": "!webhook_url",
        "node__body": "bundle body_value", "user_properties": "up_property !up_value:VARBINARY(99)",
        "categorylinks": "cl_sortkey", "site_settings": "label !string_value", "readings": "name value:INT"}
    unruled = "django_session auth_tokens auth_codes user_auth cache objectcache key_value watchdog email_verifications"
    for table, columns in (ruled | dict.fromkeys(unruled.split(), "body")).items():
        typed = [(column.lstrip("!") + ":TEXT").split(":") for column in columns.split()]
        site.sql(f"CREATE TABLE `{table}` (id INT PRIMARY KEY, {', '.join(f'`{c[0]}` {c[1]}' for c in typed)})")
    tables = json.loads(init(site, "--json").stdout)["tables"]
    assert {table["table"]: table["secrets"] for table in tables if "rule" in table} == {
        table: [column[1:].split(":")[0] for column in columns.split() if column[0] == "!"]
        for table, columns in ruled.items()}


@on_mariadb
def test_every_client_gets_a_config_that_can_run(site):
    site.sql(USERS)
    pool = [word for _ in range(2) for word in ("--memcached", address(site.new_memcached().port))]
    for client in ("php php-consistent php-ketama pylibmc pylibmc-ketama pymemcache python-memcached dalli gomemcache "
                   "spymemcached spymemcached-ketama django laravel").split():
        for cache in pool, ["--redis", address(site.redis.port)]:
            assert f'client = "{client}"' in init(site, "--client", client, *cache, "--output", "-").stdout


@on_mariadb
@pytest.mark.parametrize("options, in_memcached, db, in_redis", [
    ("--client laravel", "laravel-cache-", 1, "laravel-database-laravel-cache-"),
    ("--client django", ":1:", 0, ":1:"),
    ("--client laravel --prefix shop_ --redis-db 0", "shop_", 0, "shop_")])
def test_a_framework_finds_the_rows_under_its_prefix(site, options, in_memcached, db, in_redis):
    site.sql(USERS)
    init_and_run(site, "--memcached", address(site.memcached.port), "--redis", address(site.redis.port),
                 *options.split())
    start = b"\x80" if "django" in options else b"a:2:{"
    assert CacheClient(site.memcached.port).get(in_memcached + "shop:users:7").startswith(start)
    read = "redis.call('SELECT', ARGV[1]); return redis.call('GET', ARGV[2])"
    assert site.redis.ask("EVAL", read, "0", str(db), in_redis + "shop:users:7").startswith(start)
    assert ("gives yours" in site.daemon.config_path.read_text()) == ("--prefix" not in options)


@on_mariadb
def test_in_the_embedded_store_the_keys_have_the_prefix(site):
    site.sql(USERS)
    assert init_and_run(site, "--client", "django")["users"]["key"] == ":1:users:{id}"
    assert b"Ada" in site.cache.get(":1:users:7")


@pytest.mark.parametrize("kind, before", [("memcached", ["", ""]),
                                          ("redis", ["laravel_database_", "laravel-database-"])])
def test_laravel_without_a_prefix_is_told_of_each_version(site_without_database, kind, before):
    site = site_without_database
    daemon = site.configure(source=None, caches=[{"type": kind, "servers": [address(reserve_port())],
                                                  "client": "laravel"}])
    result = run_in(site.directory, "status", "-c", daemon.config_path)
    old, new = before
    assert result.returncode == 2
    for advice in ("Cache::getPrefix()", f'"{old}laravel_cache:" up to 8', f'"{old}laravel_cache_:" in 9 and 10',
                   f'"{old}laravel_cache_" in 11', f'"{old}" with 11', f'"{new}laravel-cache-" from 12.1'):
        assert advice in result.stderr


@on_mariadb
def test_a_huge_table_is_followed_but_not_prefilled(site):
    columns = ", ".join(f"{'c' * 60}{n} TINYINT" for n in range(100))
    site.sql(f"{USERS}; CREATE TABLE big (id INT PRIMARY KEY, {columns}) ENGINE=MyISAM;"
             "INSERT INTO big (id) SELECT seq FROM seq_1_to_6000")
    tables = init_and_run(site, "--memcached", address(site.memcached.port), "--redis", address(site.redis.port))
    assert (tables["big"]["prefill"], tables["users"]["prefill"]) == (False, True)
    assert "All of them (about 6000)" in site.daemon.config_path.read_text()
    assert site.redis.ask("GET", "shop:users:7") == b'{"id":7,"name":"Ada"}'
    site.sql("INSERT INTO big (id) VALUES (0)")
    site.wait_applied()
    cache = CacheClient(site.memcached.port)
    assert cache.get("shop:big:0") and cache.get("shop:users:7") and not cache.get("shop:big:1")


@on_mariadb
def test_defaults_avoid_ports_and_directories_that_are_taken(site):
    site.sql(USERS)
    (site.directory / "stoker.state").mkdir()
    with contextlib.ExitStack() as held:
        for port in 11211, 9321:
            with contextlib.suppress(OSError):
                held.enter_context(socket.create_server((HOST, port)))
        summary = json.loads(init(site, "--json").stdout)
    assert summary["listen"] != address(11211) and summary["admin"] != address(9321)
    assert summary["state_dir"] == str(site.directory / "stoker.state2")


@on_mariadb
def test_it_says_what_to_run_and_overwrites_nothing(site):
    site.sql(USERS)
    assert "stoker run -c 'my cache.conf'" in init(site, "--output", "my cache.conf").stdout
    text = (site.directory / "my cache.conf").read_text()
    assert PASSWORD not in text and '"${STOKER_PASSWORD}"' in text
    assert "overwrites nothing" in init(site, "--output", "my cache.conf", status=2).stderr
    assert (site.directory / "my cache.conf").read_text() == text
    (site.directory / "link").symlink_to("target")
    init(site, "--output", "link", status=2)
    assert 'key = "users:{id}"' in init(site, "--output", "-").stdout
    assert sorted(os.listdir(site.directory)) == ["link", "my cache.conf"]


@on_mariadb
def test_mistakes_get_their_fix_and_no_file(site):
    site.sql(f"{USERS}; CREATE TABLE heap (n INT)")
    for options, status, message in [
            (["--table", "shop.user"], 2, 'did you mean "users"'),
            (["--database", "shp"], 2, 'did you mean "shop"'),
            (["--table", "heap"], 1, "shop.heap: it has no primary or unique key"),
            (["--password=hush"], 2, "STOKER_PASSWORD"),
            (["-phush"], 2, "no option -p:"),
            (["--pasword=hush"], 2, "no option --pasword:"),
            (["--memcached", address(reserve_port()), "--memcached", address(reserve_port())], 2, "--client"),
            (["--client", "pymemcach"], 2, "pymemcache"),
            (["--redis-db", "1"], 2, "give --redis"),
            (["--redis", address(reserve_port()), "--redis-db", "one"], 2, "a database's number"),
            (["--prefix", "{id}"], 2, "no brace"),
            (["--listen", address(site.db.port)], 1, "cannot listen"),
            (["--state-dir", "/dev/null/state"], 1, "--state-dir"),
            (["--output", "nowhere/x.conf"], 1, "cannot create")]:
        said = init(site, *options, status=status).stderr
        assert message in said and "hush" not in said
    assert "STOKER_PASSWORD is not set" in init(site, status=1, STOKER_PASSWORD=None).stderr
    assert not os.listdir(site.directory)


@on_mariadb
def test_what_would_stop_the_daemon_is_said_at_once(site):
    site.sql(USERS)
    said = init(site, "--redis", address(reserve_port()), status=1).stdout
    assert said.index('cannot run yet: cache "redis"') < said.index("stoker check") < said.index("stoker run")
    site.db.create_user("reader", ["SELECT", "REPLICATION CLIENT"])
    assert "REPLICATION SLAVE" in init(site, "--user", "reader", "--output", "2.conf", status=1).stdout
    site.set_global("binlog_format", "MIXED")
    assert "SET GLOBAL binlog_format=ROW" in init(site, "--output", "3.conf", status=1).stdout


@on_mariadb
def test_a_socket_and_a_choice_of_tables(site):
    site.sql(f"{USERS}; CREATE TABLE others (id INT PRIMARY KEY)")
    path = os.path.relpath(site.db.admin.value("SELECT @@socket"), site.directory)
    assert list(init_and_run(site, "--socket", path, "--database", "shop", "--table", "users")) == ["users"]
    site.expect_now({"users:7": '{"id":7,"name":"Ada"}'})


@on_mariadb
def test_tls_once_asked_for_is_never_dropped(site):
    site.sql(USERS)
    assert "TLS" in init(site, "--tls", status=1).stderr
    assert not os.listdir(site.directory)


@on_mariadb
def test_tls_with_a_private_authority(site):
    authority = Authority(site.directory)
    site.use_own_database(*authority.server_options())
    site.db.unlogged("ALTER USER stoker REQUIRE SSL")
    site.sql(USERS)
    init(site, "--tls-ca", os.path.relpath(authority.certificate, site.directory))
    with Tail(site.directory / "stoker.conf") as lines:
        site.sql("DELETE FROM users")
        assert lines.read()["key"] == "users:7"


@on_mysql
def test_the_password_is_asked_for_without_echo(site):
    site.sql(USERS)
    terminal, device = pty.openpty()
    process = subprocess.Popen(["setsid", "--ctty", "--wait", binary(), "init", "--port", str(site.db.port)],
                               cwd=site.directory, env=environment(STOKER_PASSWORD=None),
                               stdin=device, stdout=device, stderr=device)
    os.close(device)
    shown = b""
    with contextlib.suppress(OSError), open(terminal, "r+b", 0) as screen:  # reading fails once init has ended
        while select.select([screen], [], [], TIMEOUT)[0]:
            shown += screen.read(4096)
            if shown.endswith(b"password for stoker: "):
                screen.write(PASSWORD.encode() + b"\n")
    assert process.wait(TIMEOUT) == 0, shown
    assert b"export STOKER_PASSWORD" in shown
    assert PASSWORD not in shown.decode() + (site.directory / "stoker.conf").read_text()
