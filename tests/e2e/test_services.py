"""The scripts install packages without enabling or starting a service, and leave the user's services as they are.

apt, dpkg and Debian's tools for enabling a service work on a throwaway root here. Those that start one only keep a log.
"""
import os
import pathlib

import pytest

from harness.process import run

COMMON = pathlib.Path(__file__).resolve().parents[2] / "scripts" / "common.sh"

pytestmark = pytest.mark.skipif(not COMMON.exists(), reason="needs the checkout's scripts")

# What debhelper has a package with a unit and an init script do.
POSTINST = """#!/bin/sh -e
if deb-systemd-helper --quiet was-enabled {name}.service; then
    deb-systemd-helper enable {name}.service
else
    deb-systemd-helper update-state {name}.service
fi
update-rc.d {name} defaults
[ -n "$2" ] && action=restart || action=start
invoke-rc.d --skip-systemd-native {name} $action
deb-systemd-invoke $action {name}.service
"""
INIT_SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: {name}
# Default-Start: 2
# Default-Stop: 0
### END INIT INFO
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Machine:
    def __init__(self, directory):
        self._directory = directory
        self._root = root = directory / "root"
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/rc0.d", "etc/rc2.d", "var/log/apt",
                       "var/cache/apt/archives/partial", "var/lib/apt/lists/partial", "var/lib/dpkg/updates"):
            (root / folder).mkdir(parents=True)
        write(root / "var/lib/dpkg/status", "")
        write(directory / "starts", "")
        for tool in "invoke-rc.d", "deb-systemd-invoke", "systemctl":
            write(directory / "bin" / tool, f'#!/bin/sh\ncase "$*" in *start*) echo "$*" >>{directory}/starts ;; esac')
        write(directory / "apt.conf", f"""
            Dir "{root}/"; Dir::State::status "{root}/var/lib/dpkg/status";
            DPkg::Path "{directory}/bin:/usr/sbin:/usr/bin:/sbin:/bin";
            DPkg::Options {{ "--root={root}"; "--log=/dev/null"; "--force-script-chrootless"; "--force-not-root"; }};
            """)
        self._environment = dict(os.environ, APT_CONFIG=f"{directory}/apt.conf", DPKG_ADMINDIR=f"{root}/var/lib/dpkg")

    def package(self, name, version):
        tree = self._directory / f"{name}-{version}"
        write(tree / "DEBIAN/control",
              f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: nobody\nDescription: a service\n")
        (tree / "DEBIAN").chmod(0o755)
        write(tree / "DEBIAN/postinst", POSTINST.format(name=name))
        write(tree / "etc/init.d" / name, INIT_SCRIPT.format(name=name))
        write(tree / "lib/systemd/system" / f"{name}.service", "[Install]\nWantedBy=multi-user.target\n")
        run(["dpkg-deb", "--root-owner-group", "--build", tree])
        return f"{tree}.deb"

    def user_installs(self, *packages):
        run(["apt-get", "install", "-y", *packages], env=self._environment)

    def script_installs(self, *packages):
        run(["bash", "-euc", 'source "$0"; as_root() { "$@"; }; install_without_services "$@"', COMMON, *packages],
            env=self._environment)

    def enabled(self):
        links = [*self._root.glob("etc/systemd/system/*.wants"), self._root / "etc/rc2.d"]
        return sorted(name for folder in links for name in os.listdir(folder) if not name.startswith("K"))

    def starts(self):
        return (self._directory / "starts").read_text()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_new_service_is_disabled_and_stays_so_through_an_upgrade(machine):
    machine.script_installs(machine.package("ours", 1))
    assert machine.enabled() == []
    assert machine.starts() == ""
    machine.user_installs(machine.package("ours", 2))
    assert machine.enabled() == []


def test_a_service_of_the_user_is_kept_when_its_package_is_upgraded_along_the_way(machine):
    machine.user_installs(machine.package("theirs", 1))
    assert machine.enabled() == ["S01theirs", "theirs.service"]
    machine.script_installs(machine.package("ours", 1), machine.package("theirs", 2))
    assert machine.enabled() == ["S01theirs", "theirs.service"]
    assert "restart theirs.service" in machine.starts()
    assert "ours" not in machine.starts()
