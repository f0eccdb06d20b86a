"""Fails the test that causes an error finding, and merges the findings of all workers into one report."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

import pytest

from jumar.base import options, outputs
from jumar.compat import hook
from jumar.findings import exit_status, journal, report, terminal
from jumar.findings.finding import Finding, merge
from jumar.findings.report import Report

# Settings that name files or CPUs of the controller's machine.
_LOCAL_SETTINGS = ("report", "trace", "baseline", "threads")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main() -> int | None:
    """Refuses a bad variable as `jumar run` does."""
    try:
        options.current()
    except ValueError as error:
        print(f"jumar: error: {error}", file=sys.stderr)
        return 2
    return None


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    cleanups = ExitStack()
    config.add_cleanup(cleanups.close)
    worker_input = getattr(config, "workerinput", None)
    if worker_input and "jumar" in worker_input:
        _adopt_settings(worker_input["jumar"], cleanups)
    try:
        policy = options.current()
        journal.begin(policy)
        if policy.trace:
            from jumar.runtime import tracing

            tracing.begin(policy)
    except outputs.OutputError as error:
        _give_up(error)
    except ValueError as error:
        raise pytest.UsageError(f"jumar: {error}") from None
    exit_status.leave_run()
    session = _Session(policy.report, is_worker=worker_input is not None)
    cleanups.enter_context(journal.diverted(session.receive))
    config.pluginmanager.register(session, "jumar-session")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """A worker on another machine has neither our environment nor our files."""
    if not node.gateway.spec.popen:
        names = [setting.variable for setting in options.SETTINGS if setting.name not in _LOCAL_SETTINGS]
        baseline = options.current().baseline
        node.workerinput["jumar"] = {
            "variables": {name: os.environ[name] for name in names if name in os.environ},
            "baseline": baseline and baseline.read_bytes(),
            "installed": hook.PackageFinder in sys.meta_path,
        }


def _adopt_settings(settings: dict[str, Any], cleanups: ExitStack) -> None:
    # A socket server runs one session after another in one process.
    patch = cleanups.enter_context(pytest.MonkeyPatch.context())
    for name, value in settings["variables"].items():
        patch.setenv(name, value)
    if settings["baseline"]:
        baseline = Path(cleanups.enter_context(tempfile.TemporaryDirectory()), "baseline.json")
        baseline.write_bytes(settings["baseline"])
        patch.setenv("JUMAR_BASELINE", str(baseline))
    if settings["installed"]:
        hook.install()


def _give_up(error: outputs.OutputError) -> NoReturn:
    pytest.exit(f"jumar: {error}", returncode=2)


def _append(path: Path, news: Report) -> None:
    try:
        report.append(path, news)
    except outputs.OutputError as error:
        _give_up(error)


def _text(findings: list[Finding]) -> str:
    return "\n\n".join(terminal.plain_text(*group) for group in terminal.by_fix(findings))


class _Session:
    """A worker sends its findings along with its test reports, and the controller writes them."""

    def __init__(self, report_path: Path | None, *, is_worker: bool) -> None:
        self.report_path = report_path
        self.is_worker = is_worker
        self.pid = os.getpid()
        self.unsent = Report()
        self.failures: list[Finding] = []  # of the test that is running, or else of none
        self.failures_outside_tests = False
        self.total = Report()

    def receive(self, entry: journal.Entry) -> None:
        if os.getpid() != self.pid:
            journal.publish(entry)
            return
        path = entry.policy.report
        if path and not (self.is_worker and path == self.report_path):
            _append(path, entry.news)
        (self.unsent if self.is_worker else self.total).extend(entry.news)
        # An exception fails the test by itself, unless the test expects it.
        self.failures += [finding for finding in entry.failures if finding not in entry.raised]

    def pytest_runtest_logstart(self) -> None:
        self.failures_outside_tests |= bool(self.failures)
        self.failures = []

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        text, self.failures = _text(merge(self.failures)), []
        failed_anyway = call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception)
        if text and not failed_anyway:
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.fail(text, False), call.when).excinfo
        test_report = (yield).get_result()
        if text and failed_anyway:
            test_report.sections.append(("jumar findings", text))
        if self.unsent != Report():
            test_report.jumar_findings = self._send()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self.is_worker and hasattr(report, "jumar_findings"):
            self._merge(report.jumar_findings)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if rest := getattr(node, "workeroutput", {}).pop("jumar", None):
            self._merge(rest["findings"])
            self.failures_outside_tests |= rest["failed"]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        failed = self.failures_outside_tests or bool(self.failures)
        if self.is_worker:
            session.config.workeroutput["jumar"] = {"findings": self._send(), "failed": failed}  # type: ignore[attr-defined]
        elif failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = exit_status.FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.total.findings:
            terminalreporter.section(f"jumar: {terminal.tally(self.total.findings)}")
            terminalreporter.line(f"{_text(self.total.findings)}\n")

    def _send(self) -> str:
        news, self.unsent = self.unsent, Report()
        return json.dumps(news.to_json())

    def _merge(self, text: str) -> None:
        news = Report.from_json(json.loads(text))
        self.total.extend(news)
        if self.report_path:
            _append(self.report_path, news)
