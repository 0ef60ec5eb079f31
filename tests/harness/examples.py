"""Runs what is in examples/ as it stands, with addresses from the environment."""
import os
import pathlib

from .ports import address, http_request
from .process import run
from .servers import Server

EXAMPLES = pathlib.Path(__file__).resolve().parents[2] / "examples"


def addresses(**servers):
    return {variable: address(server.port) for variable, server in servers.items()}


def mysql(database, script):
    """Feeds text or a file to the server's own client."""
    text = script.read_bytes() if isinstance(script, pathlib.Path) else script.encode()
    run(database.client_command("mysql", "--default-character-set=utf8mb4"), input=text)


def launch_example(site, name, environment):
    daemon = site.new_daemon()
    daemon.config_path = EXAMPLES / name / "stoker.conf"
    daemon.launch(STOKER_STATE=str(daemon.state_dir), STOKER_ADMIN=address(daemon.admin_port), **environment)
    return daemon


class WebServer(Server):
    """`arguments` gives the command for an address."""

    def __init__(self, arguments, environment):
        super().__init__()
        self.arguments = arguments
        self.environment = {**os.environ, **environment}

    def command(self):
        return self.arguments(address(self.port))

    def get(self, path):
        return self.request("GET", path)

    def request(self, method, path, form=None):
        """The HTTP status and body."""
        headers = {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        response, text = http_request(self.port, method, path, form, headers)
        return response.status, text
