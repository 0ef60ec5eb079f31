"""The long chaos run. With --threads as the first argument, the daemon is built with ThreadSanitizer."""
import argparse
import pathlib
import sys
import tempfile

from harness.flavors import FLAVORS, preferred_flavor
from harness.site import Site

from . import faults, rounds, soak


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__,
                                     formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--server", choices=FLAVORS, default=preferred_flavor().name, help="the database")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and the writes")
    parser.add_argument("--commits", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=200, help="how many")
    parser.add_argument("--only", nargs="+", choices=faults.ALL, default=faults.ALL, metavar="FAULT", help="which")
    for name, default in rounds.WINDOWS.items():
        parser.add_argument("--" + name.replace("_", "-"), default=default, help="with 0s, stale keys are expected")
    parser.add_argument("--soak", type=float, metavar="MINUTES", help="instead, watch one process for growth")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    plan = rounds.plan(arguments.seed, arguments.only, arguments.faults) or [[]]
    with tempfile.TemporaryDirectory(prefix="stoker-chaos-") as directory:
        with Site(FLAVORS[arguments.server], "embedded", pathlib.Path(directory)) as site:
            if arguments.soak:
                site.prints_logs = not soak.run(site, arguments.seed, arguments.soak, arguments.only)
                return site.prints_logs
            outcome = rounds.run(site, arguments.seed, plan, arguments.commits, fill_window=arguments.fill_window,
                                 late_fill_window=arguments.late_fill_window)
            site.prints_logs = bool(outcome.wrong_keys)
    print(f"{arguments.server}, seed {arguments.seed}: {outcome}")
    return 1 if outcome.wrong_keys else 0


sys.exit(main())
