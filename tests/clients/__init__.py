"""Real memcached clients, each behind one command line: CLIENT PREFIX HOST:PORT:WEIGHT,... set|get

Each reads keys from standard input, one a line. `set` stores each key; `get` prints each value, or an empty line.
"""
import importlib.util
import os
import pathlib
import shutil
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
SPY_JAR = pathlib.Path("/usr/share/java/spymemcached.jar")
GO_PATH = pathlib.Path("/usr/share/gocode")
NAMES = ["php", "php-consistent", "php-ketama", "pylibmc", "pylibmc-ketama", "pymemcache", "python-memcached", "dalli",
         "gomemcache", "spymemcached", "spymemcached-ketama"]
PYTHON_MODULES = {"pylibmc": "pylibmc", "pymemcache": "pymemcache", "python": "memcache"}


def _succeeds(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def command_of(client):
    """None if the client is not installed."""
    family = client.partition("-")[0]
    if family == "php":
        return _succeeds("php", "--ri", "memcached") and ["php", HERE / "client.php"]
    if family == "dalli":
        return _succeeds("ruby", "-rdalli", "-e", "") and ["ruby", HERE / "client.rb"]
    if family == "gomemcache":
        return shutil.which("go") and (GO_PATH /
                                       "src/github.com/bradfitz").exists() and ["go", "run", HERE / "client.go"]
    if family == "spymemcached":
        return shutil.which("java") and SPY_JAR.exists() and ["java", "-cp", SPY_JAR, HERE / "Client.java"]
    return importlib.util.find_spec(PYTHON_MODULES[family]) and [sys.executable, HERE / "client.py"]


def has_weights(client):
    return client != "pymemcache"


def run_client(client, prefix, servers, action, keys):
    result = subprocess.run([*command_of(client), client, prefix, ",".join(servers), action], capture_output=True,
                            input="".join(key + "\n" for key in keys).encode(), timeout=120,
                            env={**os.environ, "GOPATH": str(GO_PATH), "GO111MODULE": "off"})
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().splitlines()
