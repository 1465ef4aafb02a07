"""Runs the program in argv[1:] once for each line of standard input, and prints "finished" after each."""

import runpy
import sys

del sys.argv[0]
for _ in sys.stdin:
    runpy.run_path(sys.argv[0])
    print("finished", flush=True)
