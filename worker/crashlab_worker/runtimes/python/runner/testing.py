"""Runs a script that is a test file, and reports its tests' exceptions, which the test runner catches."""

import functools
import os
import sys
from typing import Any, Sequence

from .errors import record_error, record_text
from .hooks import call_before
from .imports import call_after_import
from .jobs import Probe
from .probes import Instrumenter

# Output capture would discard a crash's last output, and the runner has already enabled faulthandler.
_PYTEST_OPTIONS = ("-q", "-s", "--tb=native", "-p", "no:cacheprovider", "-p", "no:faulthandler")


def run_pytest(path: str) -> None:
    import pytest

    sys.exit(int(pytest.main([path, *_PYTEST_OPTIONS])))


def run_unittest() -> None:
    import unittest

    unittest.main()


def watch_tests(path: str, probes: Sequence[Probe]) -> None:
    call_after_import("unittest.result", _watch_unittest)
    call_after_import("pytest", lambda: _watch_pytest(path, probes))


def _watch_unittest() -> None:
    result_class = sys.modules["unittest.result"].TestResult
    for name in ("addError", "addFailure", "addSubTest"):
        call_before(
            result_class, name, lambda *arguments: record_error("test", arguments[-1] and arguments[-1][1])
        )
    call_before(
        result_class, "addExpectedFailure", lambda *arguments: record_error("expected", arguments[-1][1])
    )
    call_before(result_class, "addSkip", lambda _, test, reason: record_text("skip", f"{test}: {reason}"))


def _watch_pytest(path: str, probes: Sequence[Probe]) -> None:
    def instrument_module(tree: Any, *arguments: Any) -> None:
        if os.path.abspath(path) in (
            os.path.abspath(argument) for argument in arguments if isinstance(argument, str)
        ):
            Instrumenter(probes).instrument_tree(tree)

    call_before(sys.modules["_pytest.assertion.rewrite"], "rewrite_asserts", instrument_module)
    pytest: Any = sys.modules["pytest"]
    main = pytest.main

    @functools.wraps(main)
    def run_main(args: Any = None, plugins: Any = None) -> Any:
        return main(args, [*(plugins or ()), _PytestPlugin()])

    pytest.main = run_main


class _PytestPlugin:
    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        record_error("test", error.__cause__ if type(error).__name__ == "CollectError" else error)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.excinfo and item.get_closest_marker("xfail"):
            record_error("expected", call.excinfo.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            record_text("skip", f"{report.nodeid}: {report.longrepr[-1]}")

    pytest_collectreport = pytest_runtest_logreport
