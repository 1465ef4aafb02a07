"""Runs under Wine and starts the runner, because only a Windows parent receives all 32 bits of an exit status."""

import json
import os
import subprocess
import sys


def main(argv: list[str], env: dict[str, str], path: list[str], timeout: float | None) -> int:
    event_prefix, start_time = os.environ["CRASHLAB_EVENT_PREFIX"], float(os.environ.pop("CRASHLAB_STARTED"))
    system_path = os.environ.pop("PATH")
    os.environ.update(env)
    os.environ["PATH"] = os.pathsep.join(filter(None, (os.environ.get("PATH"), *path, system_path)))
    if timeout:
        os.environ["CRASHLAB_DEADLINE"] = str(start_time + timeout)
    # Forward the job through a Wine pipe, because Java cannot read from a Linux pipe.
    status = subprocess.run(argv, input=sys.stdin.buffer.read(), stdout=1, stderr=2).returncode
    os.write(1, f"{event_prefix}{json.dumps({'windows_status': status})}\n".encode())
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
