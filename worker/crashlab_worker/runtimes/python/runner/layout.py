"""Prints the directories that a sandbox must mount for this interpreter. Runs on a registered interpreter."""

import json
import os
import sys

if __name__ == "__main__":
    prefixes = [sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix]
    # The executable may be a chain of symbolic links in different directories.
    executable, link_directories = sys.executable, []
    while os.path.islink(executable):
        executable = os.path.normpath(os.path.join(os.path.dirname(executable), os.readlink(executable)))
        link_directories.append(os.path.dirname(executable))
    print(
        json.dumps(
            {"directories": prefixes + link_directories + sys.path, "runtime": f"3.{sys.version_info[1]}"}
        )
    )
