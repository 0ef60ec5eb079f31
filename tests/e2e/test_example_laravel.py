"""Laravel's own cache component reads what client = "laravel" writes."""
import json

from harness.config import memcached_cache, query_rule, redis_cache, set_rule, watch
from harness.process import run
from marks import on_mariadb

# The prefixes and weights are those of a new Laravel 8 project.
READER = r"""
require 'Illuminate/Cache/autoload.php';
use Illuminate\Cache\{MemcachedConnector, MemcachedStore, RedisStore, Repository};
[$ports, $redis_port, $keys] = json_decode($argv[1]);
$servers = array_map(fn($port) => ['host' => '127.0.0.1', 'port' => $port, 'weight' => 100], $ports);
$redis = new Illuminate\Redis\RedisManager(null, 'phpredis',
    ['options' => ['prefix' => 'laravel_database_'], 'default' => ['host' => '127.0.0.1', 'port' => $redis_port]]);
$stores = [new MemcachedStore((new MemcachedConnector)->connect($servers), 'laravel_cache'),
           new RedisStore($redis, 'laravel_cache')];
echo json_encode(array_map(fn($store) => array_map([new Repository($store), 'get'], $keys), $stores));
"""


@on_mariadb
def test_rows_texts_and_lists_in_a_pool_and_in_redis(site):
    ports = [site.new_memcached().port for _ in range(2)]
    site.sql("CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40))")
    both = {"caches": ["pool", "redis"], "prefill": True}
    site.start(set_rule("users", **both),
               set_rule("users", "name:{id}", name="n", value="{name}", format="php", **both),
               query_rule("first", "SELECT id FROM users ORDER BY id LIMIT 2", watch("users"), **both),
               caches=[memcached_cache(*ports) | {"client": "laravel", "prefix": "laravel_cache:"},
                       redis_cache(site.redis.port, client="laravel", prefix="laravel_database_laravel_cache:")])
    names = dict(enumerate(["Zoë", 'O:8:"stdClass":0:{}', "7", "", *(f"user {n}" for n in range(30))]))
    site.insert("users", names.items())
    site.wait_settled()

    expected = {"first": [{"id": 0}, {"id": 1}]}
    for user, name in names.items():
        expected |= {f"users:{user}": {"id": user, "name": name}, f"name:{user}": name}
    read = json.loads(run(["php", "-r", READER, json.dumps([ports, site.redis.port, list(expected)])]))
    assert read == [list(expected.values())] * 2
