"""Records each test's outcome at once, and ends pytest if a test hangs.

A later pytest with the same record runs only the tests that have not begun.
"""

import faulthandler
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from gpu_check.outcome import Outcome, Record

NOT_RUN = "not run, for lack of time"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record", type=Path, required=True)
    parser.addoption("--test-seconds", type=float, required=True)
    parser.addoption("--share", type=int, default=0, help="which of the --shares to run")
    parser.addoption("--shares", type=int, default=1)
    # The project's settings and tests name pytest-timeout's option and mark, and it is not here.
    parser.addini("timeout", "replaced by --test-seconds")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "timeout: replaced by --test-seconds")
    record, seconds = Record(config.getoption("record")), config.getoption("test_seconds")
    config.pluginmanager.register(_Recorder(record, seconds))


class _Recorder:
    def __init__(self, record: Record, test_seconds: float) -> None:
        self._record = record
        self._test_seconds = test_seconds
        self._reports: list[pytest.TestReport] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._record.add(_outcome(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        own = items[config.getoption("share") :: config.getoption("shares")]
        begun = {it.name for it in self._record.read() if it.detail != NOT_RUN}
        items[:] = [item for item in own if _name(item.nodeid) not in begun]
        for item in items:
            self._record.add(Outcome(_name(item.nodeid), "failed", NOT_RUN))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        verdict = f"crashed, or hung (a test may take {self._test_seconds:g} s)"
        self._record.add(Outcome(_name(item.nodeid), "failed", verdict))
        self._reports = []
        # This timer needs neither the GIL nor a signal handler, which a hang in C++ would block.
        faulthandler.dump_traceback_later(self._test_seconds, exit=True, file=sys.stderr)
        result = yield
        faulthandler.cancel_dump_traceback_later()
        self._record.add(_outcome(max(self._reports, key=lambda it: (it.failed, it.skipped))))
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        if report.failed:
            # A later hang would lose the summary at pytest's end.
            print(f"\n{report.longreprtext}", file=sys.stderr)


def _name(node_id: str) -> str:
    return node_id.removeprefix("tests/python/")


def _outcome(report: pytest.TestReport | pytest.CollectReport) -> Outcome:
    name = _name(report.nodeid)
    if report.passed:
        return Outcome(name, "passed")
    if isinstance(report.longrepr, tuple):
        return Outcome(name, "skipped", report.longrepr[2].removeprefix("Skipped: "))
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line[:2] == "E "]
    return Outcome(name, "skipped" if report.skipped else "failed", "".join(errors[:1]))
