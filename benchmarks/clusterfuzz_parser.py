"""Times ClusterFuzz's stack parser. parsing.py runs it in a separate virtual environment.

Reads a JSON list of texts from stdin, and writes one `{"recognized", "ms"}` object per text.
"""

import json
import statistics
import sys
import time

from clusterfuzz.stacktraces import StackParser

parser = StackParser(symbolized=True, detect_ooms_and_hangs=True, include_ubsan=True)
results = []
for text in json.load(sys.stdin):
    times = []
    for _ in range(int(sys.argv[1])):
        start = time.process_time()
        crash = parser.parse(text)
        times.append(1000 * (time.process_time() - start))
    results.append({"recognized": bool(crash.crash_type), "ms": statistics.median(times)})
json.dump(results, sys.stdout)
