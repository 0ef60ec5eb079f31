"""Keeps one daemon process busy through faults, and watches its memory and descriptors."""
import os
import pathlib
import random
import re
import statistics
import time

from . import faults, rounds
from .cluster import Cluster
from .workload import Workload

RESTARTS = ["kill_daemon", "restart_daemon", "purge_binlogs"]  # these faults would hide growth
MOST_GROWTH = 1.1  # from the second quarter of the run to the last


def _usage(process):
    resident_kib = re.search(r"VmRSS:\s*(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text())[1]
    return int(resident_kib) / 1024, len(os.listdir(f"/proc/{process.pid}/fd"))


def _quarters(samples):
    size = len(samples) // 4
    return [[statistics.median(each) for each in zip(*samples[start:start + size])]
            for start in range(0, 4 * size, size)]


def run(site, seed, minutes, kinds):
    """Returns whether every key stayed right, and the daemon did not grow."""
    cluster = Cluster(site, rounds.WINDOWS)
    workload = Workload(cluster, random.Random(seed))
    disturbances = faults.Faults(cluster, workload, random.Random(seed))
    samples, count, end = [], 0, time.monotonic() + 60 * minutes
    for names in rounds.plan(seed, [kind for kind in kinds if kind not in RESTARTS], 100_000):
        if time.monotonic() > end and len(samples) >= 4:
            break
        if findings := rounds.play(cluster, workload, disturbances, names, workload.commits + 2000):
            print(f"after {names}:", *findings[:20], sep="\n")
            return False
        for page in "/metrics", "/history", "/wait":
            assert cluster.daemon.get(page)[0] == 200
        count += len(names)
        samples.append(_usage(cluster.daemon.process))
    quarters = _quarters(samples)
    print(f"{minutes:g} minutes, {workload.commits} commits, {count} faults, no wrong key")
    for number, (mib, descriptors) in enumerate(quarters, 1):
        print(f"  quarter {number}: {mib:.1f} MiB resident, {descriptors:g} descriptors")
    return all(last <= second * MOST_GROWTH for second, last in zip(quarters[1], quarters[3]))
