"""The state directory: its modes, a full disk, and a second daemon."""
import contextlib
import os
import resource
import signal
import stat
import subprocess

import pytest

from harness.config import set_rule
from harness.process import suspend
from harness.waiting import wait_until
from marks import on_mariadb, with_memcached

pytestmark = [on_mariadb, with_memcached]

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT); INSERT INTO t VALUES (0, 'old')"
RULE = set_rule("t", value="{v}", prefill=True)


class SmallDisk:
    complaint = "No space left on device; free some space"

    def __init__(self, path):
        self.path = path

    def fill(self, _):
        with contextlib.suppress(OSError), open(self.path / "filler", "wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))

    def empty(self, _):
        (self.path / "filler").unlink()


class FileSizeLimit:
    """Works without privileges. It stops the log too."""
    complaint = "File too large; raise"

    def __init__(self, path):
        self.path = path

    def fill(self, daemon):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20, resource.RLIM_INFINITY))

    def empty(self, daemon):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@pytest.fixture
def small_disk(tmp_path):
    path = tmp_path / "disk"
    path.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", path], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield SmallDisk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture(params=["small disk", "file size limit"])
def disk(request, tmp_path):
    return request.getfixturevalue("small_disk") if request.param == "small disk" else FileSizeLimit(tmp_path / "state")


def insert_large(site, count, size):
    site.sql(f"INSERT INTO t SELECT seq, REPEAT('x', {size}) FROM seq_1_to_{count}")
    return {f"t:{row_id}": "x" * size for row_id in range(1, count + 1)}


def wait_unhealthy(daemon, text):
    wait_until(lambda: text in daemon.get("/healthz")[1], lambda: f"{text} in {daemon.get('/healthz')}")
    assert daemon.get("/healthz")[0] == 503


@pytest.mark.parametrize("umask", [0, 0o277])
def test_state_files_are_private_whatever_the_umask(site, umask):
    site.sql(TABLE)
    daemon = site.configure(RULE)
    daemon.state_dir.mkdir()
    (daemon.state_dir / "checkpoint.new").touch()  # as a careless copy leaves it
    (daemon.state_dir / "checkpoint.new").chmod(0o666)
    usual = os.umask(umask)
    try:
        daemon.launch()
    finally:
        os.umask(usual)
    site.expect_settled({"t:0": "old"})
    suspend(daemon.process)
    modes = {path.name: oct(stat.S_IMODE(path.stat().st_mode)) for path in daemon.state_dir.iterdir()}
    daemon.process.send_signal(signal.SIGCONT)
    assert "checkpoint" in modes and modes == dict.fromkeys(modes, "0o600")


def test_checkpoint_waits_for_room_while_changes_go_on(site, disk):
    site.sql(TABLE)
    daemon = site.start(RULE, state_dir=str(disk.path))
    site.wait_settled()
    disk.fill(daemon)
    site.sql("UPDATE t SET v = 'new'")
    wait_unhealthy(daemon, f"cannot write {disk.path}/checkpoint: {disk.complaint}")
    site.expect({"t:0": "new"})
    disk.empty(daemon)
    site.wait_settled()
    assert daemon.get("/healthz")[0] == 200


def test_the_last_checkpoint_outlives_a_full_disk(site, small_disk):
    site.sql(TABLE)
    daemon = site.start(RULE, state_dir=str(small_disk.path))
    site.wait_settled()
    small_disk.fill(daemon)
    site.sql("UPDATE t SET v = 'new'")
    wait_unhealthy(daemon, small_disk.complaint)
    saved = (small_disk.path / "checkpoint").read_bytes()
    daemon.kill()
    site.sql("UPDATE t SET v = 'while down'")
    daemon.launch()
    assert daemon.wait_exit() == 1 and small_disk.complaint in daemon.log.splitlines()[-1]
    assert (small_disk.path / "checkpoint").read_bytes() == saved
    small_disk.empty(daemon)
    daemon.start()
    site.expect_settled({"t:0": "while down"})


def test_a_transaction_that_cannot_spill_keeps_its_outbox_entries(site, disk):
    site.sql(TABLE)
    site.db.run_script("outbox.sql")
    daemon = site.start(RULE, state_dir=str(disk.path), outbox={"table": "stoker.outbox"})
    with site.no_resync():
        disk.fill(daemon)
        site.sql("BEGIN; CALL stoker.cache_set('first', 'a', 0)")
        values = insert_large(site, 50, 100_000)
        site.sql("CALL stoker.cache_set('last', 'z', 0); COMMIT")
        site.expect(values | {"first": "a", "last": "z"})
        disk.empty(daemon)
    assert daemon.get("/healthz")[0] == 200


def test_a_transaction_too_large_for_disk_and_memory_is_resynced(site, small_disk):
    site.sql(f"{TABLE}; ALTER TABLE t ENGINE = MyISAM")
    daemon = site.start(set_rule("t", value="{v}" * 50), state_dir=str(small_disk.path))
    site.cache.set_many({"t:0": "stale", "t:80": "stale"})
    with site.resync("t_rule", small_disk.complaint):
        insert_large(site, 80, 18_000)
    assert daemon.logged("keeping up to 64 MB", small_disk.complaint)
    assert site.cache.get("t:80") in (None, b"x" * 900_000)


def test_a_resync_that_cannot_list_its_keys_waits_for_room(site, small_disk):
    site.sql(TABLE)
    daemon = site.start(set_rule("t", "x" * 230 + ":{id}", value="{v}"), state_dir=str(small_disk.path))
    keys = [f"{'x' * 230}:{row_id}" for row_id in range(1, 6000)]
    site.cache.set_many(dict.fromkeys(keys, "stale"))
    small_disk.fill(daemon)
    site.sql("TRUNCATE t")
    wait_unhealthy(daemon, f"temporary file in {small_disk.path}: {small_disk.complaint}")
    small_disk.empty(daemon)
    site.expect_settled(dict.fromkeys(keys))


def test_a_second_daemon_leaves_the_first_as_it_was(site):
    site.sql(TABLE)
    first = site.start(RULE)
    site.wait_settled()
    control = (first.state_dir / "control").stat()
    (site.directory / "link").symlink_to(first.state_dir)
    site.expect_refusal(1, "another stoker is running with state_dir", RULE, state_dir=str(site.directory / "link"))
    assert (first.state_dir / "control").stat().st_ctime_ns == control.st_ctime_ns
    site.daemon = first
    site.sql("UPDATE t SET v = 'new'")
    site.expect_settled({"t:0": "new"})
