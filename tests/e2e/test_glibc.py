"""The daemon and the plugin use nothing that glibc 2.34 lacks, which RHEL 9 has. Ubuntu 22.04 has 2.35."""
import pathlib
import re
import shutil

import pytest

from harness.daemon import binary
from harness.process import run

OLDEST_GLIBC = (2, 34)
DAEMON = pathlib.Path(binary()).resolve()

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs the build's tools")


def first_versions(program):
    """For each symbol of glibc's libraries, the first version that had it."""
    first = {}
    for library in re.findall(r"\blib[cm]\.so\.6 => (\S+)", run(["ldd", program])):
        symbols = run(["nm", "--dynamic", "--defined-only", library])
        for name, text in re.findall(r" (\w+)@@?GLIBC_([\d.]+)$", symbols, re.M):
            version = tuple(map(int, text.split(".")))
            first[name] = min(version, first.get(name, version))
    return first


def too_new(program):
    """Judges by name, as the version that a program links to is just the latest on the machine that built it.

    For the same reason, __isoc23_strtol counts as strtol: newer headers redirect the one to the other.
    """
    first = first_versions(program)
    used = re.findall(r" U (?:__isoc23_)?(\w+)", run(["nm", "--dynamic", "--undefined-only", program]))
    assert first.keys() & used
    return [name for name in used if first.get(name, ()) > OLDEST_GLIBC]


@pytest.mark.parametrize("program", [DAEMON, DAEMON.with_name("stoker_udf.so")], ids=["daemon", "plugin"])
def test_no_function_is_newer_than_the_oldest_glibc(program):
    if not program.exists():
        pytest.skip(f"{program} is not built")
    assert too_new(program) == []


def test_a_newer_function_would_be_found(tmp_path):
    source = "#include <stdlib.h>\nint main(int n, char **words) { return arc4random() + strtol(words[0], 0, n); }"
    run(["cc", "-D_GNU_SOURCE", "-x", "c", "-", "-o", tmp_path / "program"], input=source.encode())
    assert too_new(tmp_path / "program") == ["arc4random"]
