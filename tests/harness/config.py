"""Builds the daemon's configuration from dictionaries."""
import json

from .database import SCHEMA, USER
from .ports import HOST, address


def source(port, **settings):
    return {"host": HOST, "port": port, "user": USER, "password": "${STOKER_PASSWORD}", **settings}


def source_among(*ports):
    return {"host": list(map(address, ports)), "user": USER, "password": "${STOKER_PASSWORD}"}


def reader(port):
    return {"host": HOST, "port": port}


def embedded_cache(port, name="local", memory="64MB"):
    return {"name": name, "type": "embedded", "listen": address(port), "memory": memory}


def memcached_cache(*ports, name="pool"):
    return {"name": name, "type": "memcached", "servers": list(map(address, ports))}


def redis_cache(*ports, name="redis", **settings):
    return {"name": name, "type": "redis", "servers": list(map(address, ports)), **settings}


def http_cache(*ports, name="web", **settings):
    return {"name": name, "type": "http", "servers": [f"http://{address(port)}" for port in ports], **settings}


def rule(table, key=None, **settings):
    """A rule with the daemon's default action. The key defaults to `<table>:{id}`."""
    schema, _, table = table.rpartition(".")
    return {"name": f"{table}_rule", "table": f"{schema or SCHEMA}.{table}", "key": key or table + ":{id}", **settings}


def delete_rule(table, key=None, **settings):
    return rule(table, key, action="delete", **settings)


def set_rule(table, key=None, **settings):
    """Stores every column unless `columns` or `value` is given."""
    content = {} if "value" in settings else {"columns": "*"}
    return rule(table, key, **{"action": "set", **content, **settings})


def query_rule(key, query, *watches, **settings):
    return {"name": "query", "key": key, "action": "set", "query": query, "watch": list(watches), **settings}


def watch(table, lookup=None, where=None, ignore=None, **bind):
    return {"table": table if "." in table else f"{SCHEMA}.{table}", "bind": bind or None, "lookup": lookup,
            "where": where, "ignore": ignore}


def render(settings):
    """libconfig text. A setting of None is left out."""
    return "".join(f"{name} = {_render_value(value)};\n" for name, value in settings.items() if value is not None)


def _render_value(value):
    if isinstance(value, dict):
        return "{ " + render(value).replace("\n", " ") + "}"
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return "(" + ",\n  ".join(map(_render_value, value)) + ")"
    return json.dumps(value, ensure_ascii=False)
