"""Runs each directory of verdict_cases/ through the installed command.

The source is `report.md` if it exists, and otherwise the directory. The keys of `expected.json` are:

    verdicts            the acceptable verdicts
    reason              the rule and the facts that decide the verdict
    kinds               the acceptable kinds of signature, if the result has one (optional)
    contains            {result field: text that it must contain} (optional)
    command             the subcommand and its options (default: ["run"])
    skip_with_cpu_flag  a /proc/cpuinfo flag with which the expectation does not hold (optional)
"""

import json
from pathlib import Path

import pytest

CASE_DIRECTORIES = sorted(
    path for path in Path(__file__).with_name("verdict_cases").iterdir() if path.is_dir()
)


@pytest.mark.sweep
@pytest.mark.parametrize("directory", CASE_DIRECTORIES, ids=lambda directory: directory.name)
def test_case_gets_expected_verdict(run_crashlab, directory):
    expected = json.loads((directory / "expected.json").read_text())
    cpu_flag = expected.get("skip_with_cpu_flag")
    if cpu_flag in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"The expected verdict requires a processor without {cpu_flag}")
    subcommand, *options = expected.get("command", ["run"])
    report = directory / "report.md"

    process = run_crashlab(subcommand, report if report.exists() else directory, *options, "--json")

    assert process.returncode in (0, 1), process.stdout + process.stderr
    result = json.loads(process.stdout)
    assert result["verdict"] in expected["verdicts"], f"{expected['reason']}\n{result['summary']}"
    if "kinds" in expected and result["signature"]:
        assert result["signature"]["kind"] in expected["kinds"], result["summary"]
    for field, text in expected.get("contains", {}).items():
        assert text in json.dumps(result[field])
