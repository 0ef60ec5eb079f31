# MySQL 8.4, memcached, Redis and stoker, with a seeded example. Start it with scripts/stack up, which makes passwords.
name: stoker

services:
  mysql:
    build: { context: .., dockerfile: docker/mysql/Dockerfile, target: example }
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?set it, or run scripts/stack up}
      STOKER_PASSWORD: ${STOKER_PASSWORD:?set it, or run scripts/stack up}
      STOKER_UDF_SERVERS: memcached:11211
    ports:
      - 127.0.0.1:${STOKER_MYSQL_PORT:-3306}:3306
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP, which the server opens only after the seeding. A refused login counts as an answer.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 3s
      timeout: 5s
      start_period: 3m
    restart: unless-stopped

  memcached:
    image: memcached:1.6-alpine
    command: [memcached, --memory-limit=128]
    ports:
      - 127.0.0.1:${STOKER_MEMCACHED_PORT:-11211}:11211
    healthcheck:
      test: [CMD-SHELL, 'printf "version\r\nquit\r\n" | nc 127.0.0.1 11211 | grep -q VERSION']
      interval: 3s
      timeout: 5s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  redis:
    image: redis:7.2-alpine
    user: redis
    command: [redis-server, --save, "", --maxmemory, 128mb, --maxmemory-policy, allkeys-lru]
    ports:
      - 127.0.0.1:${STOKER_REDIS_PORT:-6379}:6379
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s
      timeout: 5s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  stoker:
    build: { context: .., dockerfile: docker/Dockerfile, target: daemon }
    environment:
      STOKER_PASSWORD: ${STOKER_PASSWORD:?set it, or run scripts/stack up}
    ports:
      - 127.0.0.1:${STOKER_ADMIN_PORT:-9321}:9321
    volumes:
      - ./stoker.conf:/etc/stoker/stoker.conf:ro
      - state:/var/lib/stoker
    tmpfs: [/var/tmp] # for stoker verify
    depends_on:
      mysql: { condition: service_healthy }
      memcached: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, stoker-probe, /readyz]
      interval: 3s
      timeout: 5s
      start_period: 1m
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  # For scripts/stack test. The scenarios refuse servers that hold data or are not marked for them, as these are not.
  tests:
    profiles: [test]
    build: { context: .., dockerfile: docker/Dockerfile, target: tests }
    environment:
      STOKER_TEST_DATABASE: mysql:3306
      STOKER_TEST_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?set it, or run scripts/stack up}
      STOKER_TEST_MEMCACHED: memcached:11211
      STOKER_STACK_REDIS: redis:6379

volumes:
  mysql:
  state:
