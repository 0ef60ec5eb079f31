"""The cost of a process, and tables of results."""
import dataclasses
import os
import pathlib
import re
import statistics
import subprocess
import tempfile
import time


@dataclasses.dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def median(costs):
    return Cost(*map(statistics.median, zip(*map(dataclasses.astuple, costs))))


def cost_so_far(process, seconds):
    """Of a process that is still running."""
    proc = pathlib.Path("/proc", str(process.pid))
    user, system = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
    peak_kib = re.search(r"VmHWM:\s*(\d+)", (proc / "status").read_text())[1]
    return Cost(seconds, (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), int(peak_kib) / 1024)


def cost_of_printing(command):
    """Runs a command with its output discarded."""
    with tempfile.NamedTemporaryFile("r") as usage:
        started = time.monotonic()
        subprocess.run(["/usr/bin/time", "-o", usage.name, "-f", "%U %S %M", *map(str, command)],
                       stdout=subprocess.DEVNULL, check=True)
        seconds = time.monotonic() - started
        user, system, peak_kib = map(float, usage.read().split())
    return Cost(seconds, user + system, peak_kib / 1024)


def count_lines(command, pattern):
    """How many lines of a command's output match."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as printer:
        return int(subprocess.run(["grep", "-ac", pattern], stdin=printer.stdout, stdout=subprocess.PIPE).stdout)


def print_heading(title):
    print(f"\n{title}\n  {'':38}{'seconds':>9}{'rows/s':>11}{'CPU s':>8}{'CPU us/row':>12}{'peak MiB':>10}", flush=True)


def print_cost(name, rows, cost):
    print(f"  {name:38}{cost.seconds:9.2f}{rows / cost.seconds:11,.0f}{cost.cpu_seconds:8.2f}"
          f"{cost.cpu_seconds / rows * 1e6:12.2f}{cost.peak_mib:10.1f}", flush=True)


def print_ratio(description, numerator, denominator):
    print(f"  {description}: " + (f"{numerator / denominator:.2f}" if denominator else "too short to tell"))
