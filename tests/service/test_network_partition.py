"""Tests lease recovery after a network partition, which leaves the worker's database connections open."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from crashlab.store.database import Database
from crashlab.store.runs import queue
from tests.fixtures.runs import CAPACITY, WORKER, queue_run
from tests.fixtures.servers import NOBODY_UID, PostgresServer, wait_until

UNCOMMITTED_HEARTBEAT_SCRIPT = """
import sys
from crashlab.store.database import Database
with Database(sys.argv[1]).begin_transaction() as connection:
    print(connection.exec_driver_sql("UPDATE runs SET lease_until = lease_until").rowcount, flush=True)
    sys.stdin.read()
"""


class NetworkIsolatedPostgres(PostgresServer):
    def start(self):
        drop_privileges = f"setpriv --reuid={NOBODY_UID} --regid={NOBODY_UID} --clear-groups"
        script = f'ip link set lo up && exec {drop_privileges} "$0" -D data -k "$1" -h 127.0.0.1'
        command = ["unshare", "--net", "sh", "-c", script, self.bin_directory / "postgres", self.directory]
        self.process = subprocess.Popen(command, cwd=self.directory, stderr=subprocess.DEVNULL)
        self.nsenter_prefix = ["nsenter", f"--net=/proc/{self.process.pid}/ns/net"]
        wait_until(self._is_ready)


@pytest.mark.timeout(120)
def test_run_is_recovered_when_worker_is_partitioned_during_transaction():
    if not shutil.which("ip") or os.getuid() or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("A network namespace requires root and iproute2.")
    with NetworkIsolatedPostgres() as server, closing(Database.open(server.create_database())) as database:
        run = queue_run(database)
        queue.claim_run(database, WORKER, CAPACITY, lease_seconds=0)
        tcp_url = f"postgresql://crashlab@127.0.0.1/{database.engine.url.database}"
        argv = [*server.nsenter_prefix, sys.executable, "-c", UNCOMMITTED_HEARTBEAT_SCRIPT, tcp_url]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
            assert worker.stdout.readline() == b"1\n"
            subprocess.run([*server.nsenter_prefix, "ip", "link", "set", "lo", "down"], check=True)
            worker.kill()
        assert queue.requeue_expired_runs(database) == [run.id]
