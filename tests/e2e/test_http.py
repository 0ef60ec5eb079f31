"""HTTP caches: Varnish, and an endpoint that behaves as a CDN's API can."""
import http.client
import http.server
import json
import ssl
import threading
import time
import urllib.parse

import pytest

from harness.authority import make_certificate
from harness.config import delete_rule, http_cache
from harness.daemon import run_stoker
from harness.ports import HOST, address, reserve_port
from harness.servers import Varnish
from harness.waiting import wait_until
from marks import on_mariadb

pytestmark = on_mariadb

POSTS = """CREATE TABLE posts (id INT PRIMARY KEY, slug VARCHAR(60), v INT);
           INSERT INTO posts VALUES (1, 'a', 0), (2, 'b', 0)"""
PAGES = delete_rule("posts", "/posts/{slug}")
PURGING = """if (req.method == "PURGE") { return (purge); }
             if (req.method == "BAN") { std.ban("obj.http.Surrogate-Key == " + req.http.Surrogate-Key);
                                        return (synth(200)); }"""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        """Each page differs from all before it."""
        self.server.requests.append(self.path)
        self._answer(200, {"Surrogate-Key": "post-" + self.path.rpartition("/")[2][:1]},
                     b"%d" % len(self.server.requests))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.lock:
            self.server.busy += 1
            self.server.most_busy = max(self.server.most_busy, self.server.busy)
            status, headers = self.server.script.pop(0) if self.server.script else (200, {})
            self.server.requests.append(
                (time.monotonic(), status, self.client_address, self.headers["Authorization"], body))
        time.sleep(0.01)
        with self.server.lock:
            self.server.busy -= 1
        self._answer(status, headers, b"{}")

    def do_PURGE(self):
        self.server.requests.append((self.requestline, self.headers.items()))
        self._answer(*self.server.script.pop(0) if self.server.script else (200, {}), b"{}")

    def _answer(self, status, headers, body):
        self.send_response(status)
        for header in {"Transfer-Encoding": "chunked", **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    def log_message(self, *_):
        pass


class Origin(http.server.ThreadingHTTPServer):
    """The site behind Varnish, or a purge API that answers by `script`."""

    def __init__(self, certificate=None, client_ca=None):
        self.port = reserve_port()
        super().__init__((HOST, self.port), Handler)
        self.requests, self.script, self.lock, self.busy, self.most_busy = [], [], threading.Lock(), 0, 0
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            if client_ca:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_ca)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


def page(varnish, path, host=None):
    connection = http.client.HTTPConnection(HOST, varnish.port)
    connection.request("GET", path, headers={"Host": host} if host else {})
    return connection.getresponse().read()


def changed_by(site, varnish, write, paths, host=None):
    """The paths that Varnish fetches anew after the write."""
    before = {path: page(varnish, path, host) for path in paths}
    site.sql(write)
    site.wait_settled()
    return [path for path in paths if page(varnish, path, host) != before[path]]


@pytest.fixture
def varnish(site):
    site.sql(POSTS)
    return site.new_server(Varnish(site.new_server(Origin()).port, PURGING))


def test_purges_the_pages_of_changed_rows(site, varnish):
    site.start(PAGES | {"key": ["/posts/{slug}", "/", "/tree/{slug|urlpath}?id={id}"]},
               caches=[http_cache(varnish.port, host="www.example.org")])
    hostile = "x HTTP/1.1\r\nA: b/../é?#%"
    paths = [
        "/", "/posts/a", "/posts/b", "/posts/" + urllib.parse.quote(hostile, safe=""), "/posts/x", "/tree/c/d%20e?id=2"
    ]
    for write, purged in [("UPDATE posts SET v = 1 WHERE id = 1", [0, 1]),
                          (f"UPDATE posts SET slug = {site.connection.escape(hostile)} WHERE id = 1", [0, 1, 3]),
                          ("UPDATE posts SET slug = 'c/d e' WHERE id = 2", [0, 2, 5]),
                          ("ALTER TABLE posts ADD w INT", []), ("ALTER TABLE posts DROP w", [0, 3, 5])]:
        assert changed_by(site, varnish, write, paths, "www.example.org") == [paths[index] for index in purged]


def test_purges_every_value_of_a_free_field(site, varnish):
    site.start({"name": "pages", "key": "/by/{v}?page={page}", "values": {"page": "1..2"},
                "query": "SELECT slug FROM shop.posts WHERE v = :v LIMIT 9 OFFSET :page * 9"},
               caches=[http_cache(varnish.port)])
    paths = ["/by/0?page=1", "/by/0?page=2", "/by/0?page=3", "/by/5?page=1"]
    assert changed_by(site, varnish, "UPDATE posts SET slug = 'c' WHERE id = 1", paths) == paths[:2]
    assert changed_by(site, varnish, "ALTER TABLE posts MODIFY slug VARCHAR(9)", paths) == paths[:2]


def test_second_pass_purges_a_late_fill(site, varnish):
    site.start(PAGES, caches=[http_cache(varnish.port)], fill_window="2s")
    site.sql("UPDATE posts SET v = 1")
    site.wait_applied()
    assert changed_by(site, varnish, "DO 0", ["/posts/a"]) == ["/posts/a"]


def test_ban_by_surrogate_key(site, varnish):
    site.start(delete_rule("posts", "post-{slug}"),
               caches=[http_cache(varnish.port, method="BAN", path="/", headers=["Surrogate-Key: {key}"])])
    paths = ["/posts/a", "/print/a?page=2", "/posts/b"]
    assert changed_by(site, varnish, "UPDATE posts SET v = 1 WHERE id = 1", paths) == paths[:2]


def test_outage_loses_nothing_and_vanished_rows_are_reported(site, varnish):
    proxy = site.proxy_to(varnish)
    site.start(PAGES, caches=[http_cache(proxy.port, host=address(varnish.port))])
    before = page(varnish, "/posts/a")
    proxy.close()
    site.daemon.wait_http("/healthz", 503)
    site.sql("UPDATE posts SET v = 1")
    proxy.open()
    site.wait_settled()
    assert page(varnish, "/posts/a") != before
    site.sql("TRUNCATE posts")
    site.daemon.wait_status(lambda status: "cannot be listed" in str(status["problems"]), "the report")
    assert run_stoker("flushed", "-c", site.daemon.config_path, "--cache", "web").returncode == 0
    site.daemon.wait_ready()


def test_server_that_forbids_purges_is_unhealthy(site):
    site.sql(POSTS)
    varnish = site.new_server(Varnish(reserve_port(), 'if (req.method == "PURGE") { return (synth(405)); }'))
    site.configure(PAGES, caches=[http_cache(varnish.port)]).launch()
    site.daemon.wait_status(lambda status: "answers 405 to PURGE" in str(status["problems"]), "the refusal")


@pytest.mark.parametrize("path", ["/misspelt", "/misspelt{key}"])
def test_404_from_an_api_is_not_a_purge(site, path):
    site.sql(POSTS)
    api = site.new_server(Origin())
    api.script = [(404, {})] * 1000
    site.configure(PAGES, caches=[http_cache(api.port, method="POST", path=path, body="{key}")]).launch()
    site.daemon.wait_status(lambda status: "answers 404 to POST" in str(status["problems"]), "the refusal")


def test_404_for_a_page_means_that_it_was_not_cached(site):
    site.sql(POSTS)
    varnish = site.new_server(Varnish(reserve_port(), 'if (req.method == "PURGE") { return (synth(404)); }'))
    site.start(PAGES, caches=[http_cache(varnish.port)])


def test_api_over_https_with_keep_alive_bounded_concurrency_and_429(site, tmp_path):
    site.sql("CREATE TABLE posts (id INT PRIMARY KEY, slug VARCHAR(60))")
    certificate = make_certificate(tmp_path)
    api = site.new_server(Origin(certificate))
    site.start(
        PAGES, fill_window="0s", caches=[
            http_cache(servers=[f"https://{address(api.port)}"], tls_ca=certificate[0], method="POST", path="/purge",
                       concurrency=3, prefix="https://www.example.org",
                       headers=["Authorization: Bearer ${STOKER_PASSWORD}"], body='{"files":["{key}"]}')
        ])
    api.script = [(200, {})] * 9 + [(429, {"Retry-After": "2"}), (500, {})]
    site.insert("posts", ((row_id, f'"{row_id}') for row_id in range(60)))
    wait_until(lambda: site.daemon.get("/readyz")[0] == 200 and len(api.requests) >= 62, "every purge")
    times, statuses, connections, logins, bodies = zip(*api.requests)
    assert sorted(json.loads(body)["files"][0] for status, body in zip(statuses, bodies) if status == 200) == sorted(
        f"https://www.example.org/posts/%22{row_id}" for row_id in range(60))
    assert api.most_busy <= 3 and len(set(connections)) <= 3
    assert set(logins) == {"Bearer coal & steam"} and "coal" not in site.daemon.log
    throttled = statuses.index(429)
    assert max(each for each, body in zip(times, bodies) if body == bodies[throttled]) >= times[throttled] + 2


def test_request_is_as_configured_and_goes_nowhere_else(site, monkeypatch):
    site.sql(POSTS + "; DELETE FROM posts WHERE id = 2")
    server, stranger = site.new_server(Origin()), site.new_server(Origin())
    server.script = [(307, {"Location": f"http://{address(stranger.port)}/"})]
    for name in "http_proxy", "all_proxy":
        monkeypatch.setenv(name, f"http://{address(stranger.port)}")
    monkeypatch.setenv("no_proxy", "")
    site.configure(PAGES, caches=[http_cache(server.port, path="/x/..//%2e{key}#?", headers=["Empty:", "Accept: a"])])
    site.daemon.launch()
    wait_until(lambda: len(server.requests) >= 2, "the purge to be tried again")
    headers = [("Host", address(server.port)), ("Empty", ""), ("Accept", "a"), ("Content-Length", "0")]
    assert server.requests[:2] == [("PURGE /x/..//%2e/posts/a#? HTTP/1.1", headers)] * 2
    assert stranger.requests == []


def test_https_with_a_client_certificate_and_another_name(site, tmp_path):
    site.sql(POSTS)
    certificate, own = make_certificate(tmp_path, subject="DNS:cdn.example"), make_certificate(tmp_path, "client")
    server = site.new_server(Origin(certificate, client_ca=own[0]))
    cache = http_cache(servers=[f"https://localhost:{server.port}"], tls_ca=certificate[0], tls_certificate=own[0],
                       tls_key=own[1])
    site.configure(PAGES, caches=[cache]).launch()
    site.daemon.wait_status(lambda status: "or else set tls_name" in str(status["problems"]), "the wrong name")
    site.daemon.stop()
    assert server.requests == []
    site.start(PAGES, caches=[cache | {"tls_name": "cdn.example"}])
    assert {line for line, _ in server.requests} == {"PURGE /posts/a HTTP/1.1", "PURGE /posts/b HTTP/1.1"}


def test_change_of_a_keys_column_is_reported_when_it_follows_a_harmless_one(site, varnish):
    site.start(PAGES, caches=[http_cache(varnish.port)])
    with site.daemon.frozen():
        site.sql("ALTER TABLE posts ADD w INT; ALTER TABLE posts MODIFY slug CHAR(20)")
    site.daemon.wait_status(lambda status: "cannot be listed" in str(status["problems"]), "the report")


def test_alter_is_reported_only_if_it_can_change_keys(site, varnish):
    site.start(PAGES, caches=[http_cache(varnish.port)])
    with site.resync("posts_rule", "ALTER"):
        site.sql("ALTER TABLE posts MODIFY v SMALLINT AFTER slug")
    site.sql("ALTER TABLE posts MODIFY COLUMN slug CHAR(60)")
    site.daemon.wait_status(lambda status: "cannot be listed" in str(status["problems"]), "the report")


def test_cascade_purges_only_the_childrens_pages_and_needs_no_flush(site, varnish):
    site.sql("""CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1), (2); UPDATE posts SET v = id;
                ALTER TABLE posts ADD FOREIGN KEY (v) REFERENCES users (id) ON DELETE CASCADE""")
    site.start(PAGES, caches=[http_cache(varnish.port)])
    assert changed_by(site, varnish, "DELETE FROM users WHERE id = 1", ["/posts/a", "/posts/b"]) == ["/posts/a"]
    assert not site.daemon.status()["problems"]
