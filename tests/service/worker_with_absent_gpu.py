"""Runs `crashlab worker` with one simulated GPU, whose device node is a file in CRASHLAB_HOME."""

import os
from pathlib import Path
from unittest.mock import patch

from crashlab_cli.main import main
from tests.service.test_routing import ABSENT_GPU

if __name__ == "__main__":
    with (
        patch("crashlab_worker.host.host.find_gpus", return_value=[ABSENT_GPU]),
        patch("crashlab_worker.service.process.retire_unusable_gpus"),
        patch.object(
            type(ABSENT_GPU), "list_nodes", return_value=[Path(os.environ["CRASHLAB_HOME"], "nvidiactl")]
        ),
    ):
        main()
