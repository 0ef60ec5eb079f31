"""Measures stoker beside its peers. The full set needs about 10 GB in $TMPDIR."""
import argparse
import os
import pathlib
import re
import tempfile

from harness.flavors import FLAVORS, preferred_flavor
from harness.site import Site

from . import table
from .parts import PARTS


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--server", choices=FLAVORS, default=preferred_flavor().name, help="default: %(default)s")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every row count")
    parser.add_argument("--runs", type=int, default=3, help="runs to take the median of; default: %(default)s")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    return arguments


def server_options(flavor):
    """Room for a million rows in memory, and a redo log that keeps up with loading them."""
    redo_log = "--innodb-redo-log-capacity" if flavor.mysql_version >= (8, 0) else "--innodb-log-file-size"
    return "--innodb-buffer-pool-size=1G", f"{redo_log}=512M"


def run_part(part, arguments):
    flavor = FLAVORS[arguments.server]
    with tempfile.TemporaryDirectory(prefix="stoker-bench-") as directory:
        with Site(flavor, "embedded", pathlib.Path(directory)) as site:
            site.use_own_database(*server_options(flavor))
            table.create(site)
            part(site, lambda rows: max(1, round(rows * arguments.scale)), arguments.runs)
            site.prints_logs = False


def main():
    arguments = parse_arguments()
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    print(f"{arguments.server} on {os.cpu_count()} cores of {model[1] if model else os.uname().machine}; "
          f"medians of {arguments.runs}")
    for name in arguments.parts or PARTS:
        run_part(PARTS[name], arguments)


main()
