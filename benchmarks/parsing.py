"""Measures report parsing time, its growth with input size, and classification accuracy.

    python -m benchmarks.parsing [LABELLED.jsonl]

Each line of the labelled file has `text`, `kind` and `also_ok`, and may have `framework`, `version`, `os` and
`backend`. If it is given, ClusterFuzz's stack parser is installed in a temporary environment as the baseline.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from crashlab.intake.report_parser import read_report

MB = 1_000_000
SIZES = (2 * MB, 20 * MB)
ROUND_COUNT = 5
CLUSTERFUZZ = "clusterfuzz==2.6.0"

FRAME = "\tat org.deeplearning4j.nn.multilayer.MultiLayerNetwork.fit(MultiLayerNetwork.java:1667)\n"
LOG_LINE = "2024-03-01 10:15:02.118 INFO o.d.o.l.ScoreIterationListener - Score at iteration 12 is 0.6931\n"
CRASH = (
    "java.lang.OutOfMemoryError: Cannot allocate new FloatPointer(51200000): totalBytes = 3G\n" + FRAME * 20
)
CODE = """MultiLayerNetwork net = new MultiLayerNetwork(new NeuralNetConfiguration.Builder().list()
    .layer(new DenseLayer.Builder().nIn(4000).nOut(4000).build())
    .layer(new OutputLayer.Builder().nIn(4000).nOut(2).build())
    .build());
net.init();
for (int step = 0; step < 100; step++) {
    net.fit(Nd4j.rand(12800, 4000), Nd4j.rand(12800, 2));
}
"""
PROSE = "Training stops after a while with DL4J 1.0.0-beta7 on Ubuntu 22.04, started with -Xmx2g.\n"
TYPICAL_REPORT = f"{PROSE}```java\n{CODE}```\nThe output:\n```\n{LOG_LINE * 20}{CRASH}```\n"
SANITIZER_REPORT = """==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000014
READ of size 4 at 0x602000000014 thread T0
    #0 0x4f5a1c in convolve /src/conv.c:12:3
"""
REPEATED_TEXTS = {
    "a training log": LOG_LINE,
    "stack frames": FRAME,
    "frames on one line": FRAME.replace("\n", " "),
    "one unbroken word": "x",
    "prose": PROSE,
    "fenced code": f"```\n{CODE}```\n",
    "unclosed brackets": "Nd4j.exec(\n",
    "whole reports": TYPICAL_REPORT,
}


def measure_cpu_seconds(function: Callable[[str], object], text: str) -> float:
    start = time.process_time()
    function(text)
    return time.process_time() - start


def measure_median_ms(text: str) -> float:
    return 1000 * statistics.median(measure_cpu_seconds(read_report, text) for _ in range(ROUND_COUNT))


def print_growth() -> None:
    print(f"\n{'input':<22}{'2 MB':>9}{'20 MB':>9}   growth (10 is linear)")
    for name, unit in REPEATED_TEXTS.items():
        small_seconds, large_seconds = (
            measure_cpu_seconds(read_report, PROSE + unit * (size // len(unit)) + "\n" + CRASH)
            for size in SIZES
        )
        print(
            f"{name:<22}{small_seconds:>7.2f} s{large_seconds:>7.2f} s   {large_seconds / small_seconds:.1f}"
        )


def print_accuracy(records: list[dict[str, Any]]) -> None:
    reports = [read_report(record["text"]) for record in records]
    pairs = list(zip(records, reports, strict=True))
    correct_count = sum(
        (report.signature.kind if report.signature else "none") in (record["kind"], *record["also_ok"])
        for record, report in pairs
    )
    print(f"\n{'kind':<10} correct for {correct_count} of {len(pairs)}")
    for label, field in {
        "framework": "framework",
        "version": "version",
        "os": "os",
        "backend": "device",
    }.items():
        values = [(record[label], getattr(report, field)) for record, report in pairs if label in record]
        correct_count = sum(expected == actual for expected, actual in values)
        false_positive_count = sum(expected is None and actual is not None for expected, actual in values)
        print(
            f"{label:<10} correct for {correct_count} of {len(values)}; {false_positive_count} false positives"
        )


def run_clusterfuzz(texts: list[str]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as directory:
        python = str(Path(directory, "bin", "python"))
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, directory], check=True)
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, CLUSTERFUZZ], check=True)
        command = [python, str(Path(__file__).with_name("clusterfuzz_parser.py")), str(ROUND_COUNT)]
        process = subprocess.run(
            command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True
        )
    results: list[dict[str, Any]] = json.loads(process.stdout)
    return results


def print_comparison(records: list[dict[str, Any]]) -> None:
    texts = [record["text"] for record in records if record["kind"] != "none"]
    control, *clusterfuzz_results = run_clusterfuzz([SANITIZER_REPORT, *texts])
    if not control["recognized"]:
        sys.exit("ClusterFuzz did not recognize SANITIZER_REPORT, so its installation is broken.")
    crashlab_results = [
        {"recognized": bool(read_report(text).signature), "ms": measure_median_ms(text)} for text in texts
    ]
    print(f"\n{'parser':<22}{'recognized':>14}{'median':>11}{'slowest':>11}")
    for name, results in (("crashlab", crashlab_results), (CLUSTERFUZZ, clusterfuzz_results)):
        recognized_text = f"{sum(result['recognized'] for result in results)} of {len(texts)}"
        times = [result["ms"] for result in results]
        print(f"{name:<22}{recognized_text:>14}{statistics.median(times):>8.2f} ms{max(times):>8.2f} ms")
    print("crashlab's time includes the environment, the case and the questions.")


def main() -> None:
    first_call_ms = 1000 * measure_cpu_seconds(read_report, TYPICAL_REPORT)
    print(
        f"A typical report ({len(TYPICAL_REPORT):,} characters): {measure_median_ms(TYPICAL_REPORT):.1f} ms of CPU time"
    )
    print(f"The first in a process, which loads rules and parsers: {first_call_ms:.0f} ms")
    print_growth()
    for path in sys.argv[1:2]:
        records = [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line.strip()]
        print_accuracy(records)
        print_comparison(records)


if __name__ == "__main__":
    main()
