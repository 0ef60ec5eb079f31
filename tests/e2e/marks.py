"""Which servers and caches a scenario runs on. Without a mark: MariaDB and MySQL 8.4, with the embedded store."""
import pytest

from harness.flavors import FLAVORS

on = pytest.mark.servers
on_all_servers = on(*FLAVORS)
on_mariadb = on("mariadb")
on_mysql = on("mysql-8.4")
on_all_mysql = on("mysql-5.7", "mysql-8.0", "mysql-8.4", "mysql-9.6")
on_mysql_from_8 = on("mysql-8.0", "mysql-8.4", "mysql-9.6")

with_memcached = pytest.mark.parametrize("cache_kind", ["memcached"])
with_both_caches = pytest.mark.parametrize("cache_kind", ["embedded", "memcached"])
with_redis = pytest.mark.parametrize("cache_kind", ["redis"])
with_every_cache = pytest.mark.parametrize("cache_kind", ["embedded", "memcached", "redis"])
