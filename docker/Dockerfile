# The daemon. From the top of the checkout: docker build -f docker/Dockerfile -t stoker .

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        gcc libc6-dev make cmake pkg-config libmariadb-dev libconfig-dev libevent-dev libzstd-dev libdeflate-dev \
        libxxhash-dev libssl-dev libunistring-dev libmemcached-dev libcurl4-openssl-dev
WORKDIR /src
COPY CMakeLists.txt ./
COPY cmake cmake
COPY packaging packaging
COPY include include
COPY presets presets
COPY daemon daemon
RUN cmake -S . -B /build -DSTOKER_UDF=OFF && cmake --build /build --parallel "$(nproc)" && strip /build/stoker

FROM debian:12-slim AS daemon
RUN apt-get update && apt-get install -y --no-install-recommends \
        libmariadb3 libconfig9 libevent-2.1-7 libzstd1 libdeflate0 libxxhash0 libssl3 \
        libunistring2 libmemcached11 libcurl4 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 stoker \
    && useradd --uid 10001 --gid stoker --home-dir /var/lib/stoker --shell /usr/sbin/nologin stoker \
    && install -d -o stoker -g stoker -m 700 /var/lib/stoker \
    && install -d /etc/stoker
COPY --from=build /build/stoker /usr/local/bin/stoker
COPY docker/stoker-probe /usr/local/bin/stoker-probe
RUN chmod 755 /usr/local/bin/stoker-probe && stoker --version
USER 10001:10001
VOLUME /var/lib/stoker
ENTRYPOINT ["stoker"]
CMD ["run", "-c", "/etc/stoker/stoker.conf"]

# The same daemon with the scenarios, for scripts/stack test.
FROM daemon AS tests
USER root
RUN apt-get update && apt-get install -y --no-install-recommends \
        python3-pytest python3-pymysql python3-cryptography python3-pylibmc python3-redis redis-server nutcracker \
        varnish openssl mariadb-client-core \
    && rm -rf /var/lib/apt/lists/*
COPY sql /src/sql
COPY tests /src/tests
RUN chmod -R a+rX /src
USER 10001:10001
WORKDIR /src/tests
ENV STOKER_BIN=/usr/local/bin/stoker PYTHONDONTWRITEBYTECODE=1
ENTRYPOINT []
CMD ["python3", "-m", "stack"]

# The last stage is what a plain build gives.
FROM daemon
