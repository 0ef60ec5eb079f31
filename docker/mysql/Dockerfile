# MySQL 8.4 with the memc_* plugin. From the top of the checkout: docker build -f docker/mysql/Dockerfile .

FROM mysql:8.4-oraclelinux9 AS base
RUN microdnf install -y --enablerepo=ol9_codeready_builder libmemcached-awesome && microdnf clean all

# The plugin is built on the server's own image, so that it links to the C library and libmemcached that are there.
FROM base AS build
RUN microdnf install -y --enablerepo=ol9_codeready_builder gcc make cmake pkgconf-pkg-config libmemcached-awesome-devel
WORKDIR /src
COPY cmake cmake
COPY include include
COPY udf udf
RUN cmake -S udf -B /build && cmake --build /build --parallel "$(nproc)" && strip /build/stoker_udf.so

FROM base AS server
COPY --from=build /build/stoker_udf.so /usr/lib64/mysql/plugin/
COPY sql /usr/share/stoker/sql
COPY docker/mysql/stoker.cnf /etc/mysql/conf.d/
RUN chmod -R a+rX,go-w /usr/share/stoker /etc/mysql/conf.d

# The same, and at its first start it seeds the example of compose.yaml.
FROM server AS example
COPY docker/mysql/shop.sql /usr/share/stoker/
COPY docker/mysql/seed.sh /docker-entrypoint-initdb.d/
RUN chmod 644 /usr/share/stoker/shop.sql && chmod 755 /docker-entrypoint-initdb.d/seed.sh

# The last stage is what a plain build gives.
FROM server
