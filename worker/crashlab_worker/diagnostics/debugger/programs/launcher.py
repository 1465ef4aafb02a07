"""gdb's exec wrapper: replaces itself with the runner, with the input, environment and limits of a trial."""

import json
import os
import resource
import signal

from session_config import ENVIRONMENT_PATH, EVENT_MARKER, JOB_PATH, load_config


def main() -> None:
    config = load_config()
    environment = {**json.loads(ENVIRONMENT_PATH.read_bytes()), "CRASHLAB_EVENT_PREFIX": EVENT_MARKER}
    if config["preload"]:
        environment["LD_PRELOAD"] = config["preload"]
    if data_limit := config["data_limit"]:
        resource.setrlimit(resource.RLIMIT_DATA, (data_limit, data_limit))
    os.dup2(os.open(JOB_PATH, os.O_RDONLY), 0)
    os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    # Python ignores these signals, and the runner would inherit that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execve(config["runner_argv"][0], config["runner_argv"], environment)


if __name__ == "__main__":
    main()
