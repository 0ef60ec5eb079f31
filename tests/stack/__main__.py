"""Checks the example on a running stack. scripts/stack test runs this in a container."""
import os

import redis
from pymysql.constants import CLIENT

from harness import existing
from harness.cache_client import CacheClient
from harness.database import Connection
from harness.ports import HOST

from . import example

with existing.relay(existing.DATABASE) as database, existing.relay(existing.MEMCACHED) as memcached:
    with Connection(host=HOST, port=database.port, user="root", password=os.environ[existing.ROOT_PASSWORD],
                    autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS) as connection:
        example.check(connection, CacheClient(memcached.port),
                      redis.from_url("redis://" + os.environ["STOKER_STACK_REDIS"]))
