"""examples/django and examples/php: sites that know nothing of stoker."""
import contextlib
import html
import re
import sys

import pytest

from harness.cache_client import CacheClient
from harness.database import PASSWORD
from harness.examples import EXAMPLES, WebServer, addresses, launch_example, mysql
from marks import on_mariadb

NAME = 'Tongs "Zoë" <b>🔥'
MORE = range(4, 44)  # enough that a wrong placement cannot pass by luck


@pytest.fixture
def pool(site):
    return [site.new_memcached(), site.new_memcached()]


@pytest.fixture
def environment(site, pool):
    mysql(site.db, EXAMPLES / "shop.sql")
    site.insert("products", [(product, f"Item {product}", 0) for product in MORE])
    site.db.create_user("site", ["SELECT"])
    yield {"SITE_PASSWORD": PASSWORD, **addresses(DATABASE=site.db, MEMCACHED_1=pool[0], MEMCACHED_2=pool[1])}
    site.db.unlogged("DROP USER site")


@contextlib.contextmanager
def site_locked_out(site):
    """A miss is then an error, so each page shows what stoker wrote."""
    site.db.unlogged("ALTER USER site ACCOUNT LOCK")
    yield
    site.db.unlogged("ALTER USER site ACCOUNT UNLOCK")


def paragraphs(web, path):
    status, page = web.get(path)
    assert status == 200, web.log.read_text()[-3000:]
    return [html.unescape(re.sub("<.*?>", "", text)) for text in re.findall("<p>(.*)</p>", page)]


def follows_the_mysql_client(site, webs, path):
    def expect(product, text):
        for web in webs:
            assert paragraphs(web, path.format(product)) == [text]

    with site_locked_out(site):
        expect(1, "Shovel: 12 in stock")
        for product in MORE:
            expect(product, f"Item {product}: 0 in stock")
        mysql(site.db, f"UPDATE shop.products SET name = '{NAME}', stock = 7 WHERE id = 2;"
                       "DELETE FROM shop.products WHERE id = 3")
        site.wait_applied()
        expect(2, f"{NAME}: 7 in stock")
    assert [web.get(path.format(3))[0] for web in webs] == [404] * len(webs)

    site.db.unlogged("INSERT INTO shop.products VALUES (99, 'Filled by the site', 0)")
    expect(99, "Filled by the site: 0 in stock")
    mysql(site.db, "UPDATE shop.products SET name = 'Bellows' WHERE id = 99")
    site.wait_applied()
    expect(99, "Bellows: 0 in stock")


def django(address):
    return [sys.executable, "-B", "-m", "django", "runserver", "--noreload", "--pythonpath", EXAMPLES / "django",
            "--settings", "shop.settings", address]


@on_mariadb
def test_django_on_a_memcached_pool_and_on_redis(site, pool, environment):
    environment |= addresses(REDIS=site.redis)
    launch_example(site, "django", environment)
    webs = [site.new_server(WebServer(django, environment | {"CACHE": cache})) for cache in ("memcached", "redis")]
    site.daemon.wait_ready()
    items = [CacheClient(server.port).stat("curr_items") for server in pool]
    assert all(items) and sum(items) == site.connection.value("SELECT COUNT(*) FROM products") + 1
    with site_locked_out(site):
        assert [paragraphs(web, "/") for web in webs] == [["Shovel", "Coal scuttle"]] * 2

    follows_the_mysql_client(site, webs, "/products/{}")
    site.wait_settled()
    with site_locked_out(site):
        assert [paragraphs(web, "/") for web in webs] == [["Shovel", NAME]] * 2
    assert site.redis.connect().info("stats")["keyspace_hits"] > len(MORE)


@on_mariadb
def test_php_page(site, environment):
    launch_example(site, "php", environment).wait_ready()
    web = site.new_server(WebServer(lambda address: ["php", "-S", address, "-t", EXAMPLES / "php"], environment))
    follows_the_mysql_client(site, [web], "/?id={}")
