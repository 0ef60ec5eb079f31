"""Commands other than the daemon."""
import json
import select
import subprocess

from .daemon import SANITIZER_REPORT, binary, environment, run_stoker
from .waiting import TIMEOUT


def run_in(directory, *arguments, **variables):
    return run_stoker(*arguments, cwd=directory, **variables)


def _read_line(pipe):
    assert select.select([pipe], [], [], TIMEOUT)[0], f"no line came in {TIMEOUT} s"
    return pipe.readline().decode()


class Tail:
    """A `stoker tail` that is following. Leaving the context demands a clean exit."""

    def __init__(self, config_path, *options, stdout=subprocess.PIPE):
        self.process = subprocess.Popen([binary(), "tail", "-c", config_path, *map(str, options)], bufsize=0,
                                        env=environment(), stdout=stdout, stderr=subprocess.PIPE)
        self.log = ""
        self.status = None

    def __enter__(self):
        while "following" not in self.log:
            line = _read_line(self.process.stderr)
            assert line, self.log
            self.log += line
        return self

    def __exit__(self, *_):
        with self.process:
            if self.status is None:
                self.process.terminate()
                assert self.wait() == 0, self.log

    def wait(self):
        try:
            self.status = self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
        self.log += self.process.stderr.read().decode()
        assert not SANITIZER_REPORT.search(self.log), self.log
        return self.status

    def read(self):
        return json.loads(_read_line(self.process.stdout))

    def take(self, count, *members):
        """These members of the next lines."""
        return [tuple(line.get(member) for member in members) for line in (self.read() for _ in range(count))]
