"""Interestingness test for shrinkray: exits with 0 if the case in argv[1] crashes a new process.

`command.json` holds the command, its environment and the expected output.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

command = json.loads(Path(__file__).with_name("command.json").read_text())
case = json.loads(Path(sys.argv[1]).read_bytes())
Path("model.json").write_text(json.dumps(case["model"]))
argv = [*command["argv"], "model.json", ",".join(map(str, case["shape"])), "1"]
process = subprocess.run(argv, env={**os.environ, **command["env"]}, capture_output=True, text=True)
sys.exit(command["expected"] not in process.stdout + process.stderr)
