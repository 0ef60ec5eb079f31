"""Nodes of a MariaDB Galera cluster, on loopback."""
import os
import pathlib

from .database import Database
from .ports import HOST, address, reserve_port
from .waiting import wait_until

PROVIDER = "/usr/lib/galera/libgalera_smm.so"
SCRIPTS = pathlib.Path(__file__).resolve().parent / "bin"
QUICK = "gcache.size=4M;gcache.page_size=4M;evs.join_retrans_period=PT0.1S;gmcast.time_wait=PT0.1S;pc.linger=PT0S;" \
    "evs.keepalive_period=PT0.2S;evs.inactive_check_period=PT0.2S;evs.suspect_timeout=PT2S"


class GaleraNode(Database):
    """Founds a cluster, or joins that of `peer`.

    Give the node that must survive a partition a higher `weight`.
    """

    def __init__(self, flavor, *options, peer=None, weight=1):
        self.peer = peer
        self.group_port = reserve_port()
        ist = address(reserve_port())
        super().__init__(
            flavor, "--wsrep-on=ON", f"--wsrep-provider={PROVIDER}", "--wsrep-sst-method=copy",
            "--innodb-autoinc-lock-mode=2", f"--wsrep-node-address={address(self.group_port)}",
            f"--wsrep-node-name=node{self.group_port}",
            "--loose-plugin-wsrep-provider=OFF",  # from MariaDB 11.4, it would make wsrep_provider_options read-only
            f"--wsrep-cluster-address=gcomm://{address(peer.group_port) if peer else ''}",
            f"--wsrep-provider-options=gmcast.listen_addr=tcp://{address(self.group_port)};ist.recv_addr={ist};"
            f"ist.recv_bind={HOST};pc.weight={weight};{QUICK}", *options)
        self.pipe = peer.pipe if peer else self.directory / "transfer"
        if not peer:
            os.mkfifo(self.pipe)
        self.environment.update(TRANSFER_PIPE=str(self.pipe), PATH=f"{SCRIPTS}:{os.environ['PATH']}")

    def start_blank(self):
        if self.peer:
            (self.directory / "data").mkdir()
            self.start()
        else:
            super().start_blank()

    def start(self):
        super().start()
        self._wait_until_ready("ON")

    def status(self, name):
        return self.admin.sql("SHOW GLOBAL STATUS LIKE %s", [name])[0][1]

    def _wait_until_ready(self, value):
        wait_until(lambda: self.status("wsrep_ready") == value, f"wsrep_ready to be {value}")

    def cut_off(self):
        self.admin.sql("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
        self._wait_until_ready("OFF")

    def rejoin(self):
        self.admin.sql("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=0'")
        self._wait_until_ready("ON")

    def pause(self):
        """The node stays in the cluster and serves reads, but applies nothing."""
        self.admin.sql("FLUSH TABLES WITH READ LOCK")

    def resume(self):
        self.admin.sql("UNLOCK TABLES")

    def catch_up(self):
        self.admin.sql("SET wsrep_sync_wait = 1; SELECT 1 FROM mysql.db LIMIT 1; SET wsrep_sync_wait = 0")

    def wait_until_alone(self):
        wait_until(lambda: self.status("wsrep_cluster_size") == "1", "the other nodes to be given up")
