"""Child processes."""
import os
import signal
import subprocess

from .ports import HOST, is_listening
from .waiting import wait_until


def spawn(command, log_path, env=None):
    """Starts a command that logs to a file. It dies with the calling thread, so a killed run leaves nothing."""
    with open(log_path, "ab") as log:
        return subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *map(str, command)],
                                stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)


def wait_listening(process, log_path, port, host=HOST):
    """Fails with the log if the server exits instead."""
    wait_until(lambda: is_listening(port, host) or process.poll() is not None, f"a server on port {port}", 120)
    assert process.poll() is None, log_path.read_text()


def run(command, **options):
    """Runs a command to its end, and fails with its output unless it succeeds."""
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    output = result.stdout.decode(errors="replace")
    assert result.returncode == 0, f"{command[0]} exited {result.returncode}:\n{output}"
    return output


def suspend(process):
    """Sends SIGSTOP, and returns once every thread has stopped."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
