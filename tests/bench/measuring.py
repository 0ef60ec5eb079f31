"""The cost of a process, and tables of results."""
import dataclasses
import mmap
import pathlib
import re
import statistics
import subprocess
import tempfile
import time

from harness.process import run


@dataclasses.dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def median(costs):
    return Cost(*map(statistics.median, zip(*map(dataclasses.astuple, costs))))


def build(site, name, *libraries):
    """Compiles one of the C programs beside this file, with these pkg-config modules, and returns its path."""
    flags = run(["pkg-config", "--cflags", "--libs", *libraries]).split() if libraries else []
    run(["cc", "-O2", "-o", site.directory / name, pathlib.Path(__file__).with_name(f"{name}.c"), *flags])
    return site.directory / name


def warm_memory():
    """A virtual machine may give its free memory to the host. Getting that back costs more than what is measured."""
    with mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[::mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)


def cost_so_far(process, seconds):
    """Of a process that is still running."""
    peak_kib = re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text())[1]
    cpu_clock = ~process.pid << 3 | 2  # as clock_getcpuclockid() gives it
    return Cost(seconds, time.clock_gettime(cpu_clock), int(peak_kib) / 1024)


def cost_of_printing(command, output=subprocess.DEVNULL):
    """Runs a command to its end."""
    with tempfile.NamedTemporaryFile("r") as usage:
        started = time.monotonic()
        subprocess.run(["/usr/bin/time", "-o", usage.name, "-f", "%U %S %M", *map(str, command)],
                       stdout=output, check=True)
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
    print(f"  {name:38}{cost.seconds:9.3f}{rows / cost.seconds:11,.0f}{cost.cpu_seconds:8.3f}"
          f"{cost.cpu_seconds / rows * 1e6:12.3f}{cost.peak_mib:10.1f}".removesuffix("nan"), flush=True)


def print_ratio(description, numerator, denominator):
    print(f"  {description}: " + (f"{numerator / denominator:.2f}" if denominator else "too short to tell"))
