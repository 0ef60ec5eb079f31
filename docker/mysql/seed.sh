#!/bin/bash
# Seeds the example. The MySQL image runs this once, on an empty data directory.
set -euo pipefail
cd "${STOKER_SHARE:-/usr/share/stoker}"

as_root() {
    MYSQL_PWD=$MYSQL_ROOT_PASSWORD mysql --user=root --default-character-set=utf8mb4
}

password=${STOKER_PASSWORD//\\/\\\\}
as_root <<<"CREATE USER stoker IDENTIFIED BY '${password//\'/\'\'}'"
for script in sql/{grants,udf_install,outbox,example_udf_triggers,example_outbox_triggers}.sql shop.sql; do
    as_root <"$script"
done
