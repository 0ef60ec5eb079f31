"""scripts/check-layers, which the lint runs, on a small tree of its own."""
import pathlib
import subprocess

import pytest

SCRIPT = pathlib.Path(__file__).parents[2] / "scripts" / "check-layers"
SOUND = {
    "layers.txt": "# comment\nbase\nsource cache\ncore\nengine\n",
    "base/clock.h": "#include <time.h>\nstatic inline long clock_s(void) { return time(0); }\n",
    "source/a.h": '#include "base/clock.h"\n',
    "cache/a.h": '#include "base/clock.h"\n',
    "core/a.c": '#include <string.h>\n#include "cache/a.h"\nlong size(char *text) { return strlen(text); }\n',
    "engine/a.h": '#include "cache/a.h"\n',
}


def check(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    return subprocess.run([SCRIPT, directory], capture_output=True, text=True)


def test_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("name, text, complaint", [
    ("cache/b.h", '#include "engine/a.h"', "cache/b.h:1:"),
    ("cache/b.h", '#include "source/a.h"', "cache/b.h:1:"),
    ("cache/b.h", '#include "../engine/a.h"', "cache/b.h:1:"),
    ("extra/b.h", "", "extra/ is not in layers.txt"),
    ("core/b.c", '#include "cache/a.h"\nlong now(void) { return clock_s(); }', "core/b.c uses time"),
    ("core/b.c", "#include <unistd.h>\nint end(void) { return close(3); }", "core/b.c uses close"),
    ("core/b.c", "void thread_wake(void);\nvoid wake(void) { thread_wake(); }", "core/b.c uses thread_wake"),
])
def test_fault_is_named(tmp_path, name, text, complaint):
    result = check(tmp_path, SOUND | {name: text + "\n"})
    assert result.returncode == 1 and complaint in result.stdout
