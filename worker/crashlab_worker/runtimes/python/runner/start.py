"""The runner's entry point: `start.py DRIVER_MODULE [PRELOAD_MODULE ...]`.

DRIVER_MODULE is relative to the runner's root package. A child that a script spawns with `multiprocessing` also
runs this file, with `CHILD_SETTINGS` among its globals.
"""

import importlib
import os
import sys

package_directory = os.path.abspath(os.path.join(__file__, "..", "..", "..", ".."))
root, package = os.path.split(package_directory)

if __name__ == "__main__":
    # Python puts this file's directory first, where the runner's modules would shadow others of the same name.
    sys.path[:] = [root, *(directory for directory in sys.path if directory != os.path.dirname(__file__))]
    main = importlib.import_module(f"{package}.runtimes.python.runner.main")
    driver = importlib.import_module(f"{package}.{sys.argv[1]}")
    sys.path.remove(root)
    main.serve_jobs(driver.Driver(), sys.argv[2:])
elif "CHILD_SETTINGS" in globals():
    sys.path.insert(0, root)
    script = importlib.import_module(f"{package}.runtimes.python.runner.script")
    sys.path.remove(root)
    script.observe_spawned_child(globals()["CHILD_SETTINGS"])
