"""Runs the user's program on the drafts, and collects what Jumar saw in it."""

from __future__ import annotations

import json
import linecache
import pickle
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from jumar.base import options
from jumar.findings import report
from jumar.findings.finding import Finding
from jumar.fix.rewriting import split_lines
from jumar.fix.sources import Drafts, real_path
from jumar.machine.recording import SUFFIX, TIMES, Recording

_OUTPUT_LINES = 30
_REPORT = "report.json"


@dataclass(frozen=True)
class Run:
    drafts: Drafts
    status: int
    output: str  # its end
    findings: list[Finding]
    baselined: list[Finding]
    samples: list[Recording]
    cycles: list[int]  # of each launch
    waits: Counter[tuple[str, int]]  # how often each line of Python made a stream wait

    @staticmethod
    def read(folder: Path, drafts: Drafts, status: int, output: str) -> Run:
        found = report.read(folder / _REPORT) if (folder / _REPORT).exists() else report.Report()
        samples = [pickle.loads(path.read_bytes()) for path in folder.glob(f"*{SUFFIX}")]
        samples.sort(key=lambda each: (each.kernel, [len(tape.steps) for tape in chain(*each.blocks)]))
        cycles, sites = (_values(folder / name) for name in (TIMES, options.FIXING_WAITS))
        waits = Counter((site[0], site[1]) for site in sites if isinstance(site, list))
        return Run(drafts, status, output, found.findings, found.baselined, samples, cycles, waits)

    @property
    def is_clean(self) -> bool:
        return self.status == 0 and not any(finding.is_error for finding in self.findings)

    def show_sources(self) -> None:
        """Makes this process read the text that the run's line numbers refer to."""
        texts = {file: text for sample in self.samples for file, text in sample.texts.items()}
        files = {site.location.file for sample in self.samples for site in sample.sites}
        files |= {site.file for finding in self.findings for site in finding.sites}
        files |= {file for file, _ in self.waits}
        drafts = {file: self.drafts.sources.get(real_path(file)) for file in files}
        texts |= {file: source.draft for file, source in drafts.items() if source}
        linecache.clearcache()
        linecache.cache.update({file: (0, None, split_lines(text), file) for file, text in texts.items()})


def _values(path: Path) -> list[Any]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@dataclass
class Program:
    command: Sequence[str]
    environment: Mapping[str, str]
    runs: int = 0

    def run(self, drafts: Drafts, seed: int | None = None) -> Run:
        self.runs += 1
        with tempfile.TemporaryDirectory(prefix="jumar-fix-") as name:
            folder, index = Path(name), {}
            for number, source in enumerate(drafts.changed):
                index[source.path] = str(folder / f"{number}.py")
                Path(index[source.path]).write_bytes(source.data)
            (folder / "drafts.json").write_text(json.dumps(index))
            with (folder / "output").open("w+", errors="replace") as output:
                variables = {**self.environment, **self._variables(folder, seed)}
                status = subprocess.run(
                    self.command,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    check=False,
                ).returncode
                output.seek(0)
                tail = "".join(output.readlines()[-_OUTPUT_LINES:])
            return Run.read(folder, drafts, status, tail)

    def _variables(self, folder: Path, seed: int | None) -> dict[str, str]:
        """The exit status is then the program's own. pytest's rewriter would read past the drafts."""
        return {
            options.FIXING_VARIABLE: str(folder),
            "JUMAR_CHECK": "warn",
            "JUMAR_REPORT": str(folder / _REPORT),
            "JUMAR_REPORT_STARTED": str(folder / _REPORT),
            "JUMAR_SCHEDULE": "program" if seed is None else f"random:{seed}",
            **dict.fromkeys(("JUMAR_TRACE", "JUMAR_BREAK", "JUMAR_WATCH", "JUMAR_WHY"), ""),
            "PYTEST_ADDOPTS": f"{self.environment.get('PYTEST_ADDOPTS', '')} --assert=plain",
        }
