"""Runs inside a sandbox. Prints its isolation violations as JSON, and then allocates beyond the memory limit."""

import json
import os
import socket
import sys
import time
from pathlib import Path


def find_violations(host_path: str, host_network_namespace: str, gpu_count: int) -> list[str]:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    # Some gVisor releases omit the read-only flag from statvfs.
    mount_options = {row[1]: row[3] for row in map(str.split, Path("/proc/mounts").read_text().splitlines())}
    device_count = len(list(Path("/dev").glob("nvidia[0-9]*")))
    network_namespace = str(Path("/proc/self/ns/net").readlink())
    interfaces = [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]
    is_host_path_accessible = not host_path.startswith("/usr/lib") and os.access(host_path, os.F_OK)
    checks = {
        "the process runs as root": os.getuid() == 0,
        "the process has capabilities": int(status["CapEff"], 16) or int(status["CapPrm"], 16),
        "no_new_privs is not set": status.get("NoNewPrivs", "1").strip() != "1",
        "the root file system is writable": "ro" not in mount_options["/"].split(","),
        "the network namespace is the worker's": network_namespace == host_network_namespace,
        f"non-loopback network interfaces exist ({', '.join(interfaces)})": interfaces,
        f"the GPU device count is {device_count}, expected {gpu_count}": device_count != gpu_count,
        f"the host path {host_path} is accessible": is_host_path_accessible,
    }
    return [violation for violation, is_violated in checks.items() if is_violated]


if __name__ == "__main__":
    job = json.loads(sys.stdin.readline())
    print(
        json.dumps(find_violations(job["host_path"], job["host_network_namespace"], job["gpu_count"])),
        flush=True,
    )
    allocation = b"x" * job["allocation_bytes"]
    time.sleep(1)
