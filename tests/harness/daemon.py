"""The stoker program under test, named by $STOKER_BIN."""
import contextlib
import json
import os
import pathlib
import re
import signal
import subprocess

from . import config
from .database import PASSWORD
from .ports import address, http_request, reserve_port
from .process import spawn, suspend
from .waiting import POLL, TIMEOUT, wait_until

SANITIZER_REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|runtime error:")
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}


def binary():
    return os.environ.get("STOKER_BIN") or str(pathlib.Path(__file__).resolve().parents[2] / "build" / "stoker")


def environment(**variables):
    """A variable of None is unset."""
    merged = {**SANITIZER_OPTIONS, **os.environ, "STOKER_PASSWORD": PASSWORD, **variables}
    return {name: text for name, text in merged.items() if text is not None}


def run_stoker(*arguments, cwd=None, **variables):
    """Runs a command that ends by itself, with no terminal."""
    result = subprocess.run([os.path.abspath(binary()), *map(str, arguments)], cwd=cwd, env=environment(**variables),
                            stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=TIMEOUT)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


class Daemon:
    """One config, state directory and log, over any number of starts. Leaving the context demands a clean exit."""

    def __init__(self, directory, **settings):
        directory.mkdir(parents=True, exist_ok=True)
        self.config_path = directory / "stoker.conf"
        self.log_path = directory / "stoker.log"
        self.state_dir = directory / "state"
        self.admin_port = reserve_port()
        self.settings = {"state_dir": str(self.state_dir), "admin": address(self.admin_port)}
        self.timeout = TIMEOUT
        self.poll = POLL
        self.process = None
        self.log_path.touch()
        self.configure(**settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop()

    def configure(self, **settings):
        self.settings.update(settings)
        self.config_path.write_text(config.render(self.settings))

    def launch(self, *wrapper, **variables):
        """A wrapper is a command that becomes the daemon, such as prlimit."""
        command = [*wrapper, binary(), "run", "-c", self.config_path]
        self.process = spawn(command, self.log_path, environment(**variables))

    def start(self, **variables):
        self.launch(**variables)
        self.wait_ready()

    def restart(self, **settings):
        self.stop()
        self.configure(**settings)
        self.start()

    def restart_cold(self, **variables):
        """The embedded store then has only what is read from the database again."""
        self.stop()
        (self.state_dir / "store").unlink()
        self.start(**variables)

    def stop(self):
        self.process.terminate()
        status = self.wait_exit()
        assert status == 0, f"stoker exited {status}:\n{self.log[-2000:]}"

    @contextlib.contextmanager
    def frozen(self):
        suspend(self.process)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        yield
        self.start()

    def kill(self):
        self._check_running()
        self.process.kill()
        self.wait_exit()

    def wait_exit(self):
        process, self.process = self.process, None
        try:
            process.wait(self.timeout)
        finally:
            process.kill()
        if report := SANITIZER_REPORT.search(self.log):
            raise AssertionError("a sanitizer reported a fault:\n" + self.log[max(0, report.start() - 200):][:5000])
        return process.returncode

    def _check_running(self):
        if self.process.poll() is not None:
            raise AssertionError(f"stoker exited {self.wait_exit()}:\n{self.log[-2000:]}")

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def logged(self, *patterns):
        """The log lines that match every pattern, in any case."""
        return [line for line in self.log.splitlines() if all(re.search(each, line, re.I) for each in patterns)]

    def get(self, path):
        """The HTTP status and body, or (None, "") while the daemon is not listening yet."""
        self._check_running()
        try:
            response, text = http_request(self.admin_port, "GET", path)
        except ConnectionError:
            return None, ""
        return response.status, text

    def status(self):
        code, body = self.get("/status")
        return json.loads(body) if code == 200 else None

    def resyncs(self):
        """How many resyncs have finished since this start, by rule."""
        counts = {}
        for rule in self.status()["rules"]:
            counts[rule["name"]] = counts.get(rule["name"], 0) + rule["resyncs"]
        return counts

    def wait_status(self, condition, what):
        def reached():
            status = self.status()
            return status if status and condition(status) else None
        return wait_until(reached, lambda: f"{what}; the status is {self.status()}", self.timeout, self.poll)

    def wait_http(self, path, code):
        wait_until(lambda: self.get(path)[0] == code, lambda: f"{code} from {path}, not {self.get(path)}", self.timeout)

    def wait_ready(self):
        self.wait_http("/readyz", 200)

    def wait_logged(self, *patterns):
        return wait_until(lambda: self._check_running() or self.logged(*patterns), f"a log line with {patterns}")

    def wait_applied(self, database):
        """Until the caches have acknowledged the first pass of all that a quiet server has logged."""
        return self.wait_status(lambda status: is_at_end(status["applied"], database), "the stream to be applied")

    def wait_settled(self, database):
        """Until second passes, re-reads and resyncs are over too."""
        return self.wait_status(lambda status: status["ready"] and is_at_end(status["checkpoint"], database),
                                "everything to settle")

    def verify(self, *arguments):
        return self.command("verify", *arguments)

    def command(self, name, *arguments):
        return run_stoker(name, "-c", self.config_path, *arguments)

    def reload(self, **settings):
        """Returns the log line that gives the outcome."""
        outcome = "reloaded the rules|keeping the old rules"
        before = len(self.logged(outcome))
        self.configure(**settings)
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: self._check_running() or self.logged(outcome)[before:], "the reload")[0]


def is_at_end(position, database):
    return (position["file"], position["offset"]) == database.binlog_end()
