"""Edits drafts and runs the program on them, until it is clean or nothing more helps."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field

from jumar.base.locations import Location
from jumar.findings.edits import Edit
from jumar.findings.finding import DEADLOCK, Finding
from jumar.fix import rounds, trials
from jumar.fix.rounds import Kept
from jumar.fix.runs import Program, Run
from jumar.fix.sources import Drafts

HOSTILE_SEEDS = 1, 2
_MOST_ROUNDS = 24
_TRIES_PER_HINT = 2
_MOST_TRIED_WAITS = 8

Trimming = Callable[[Run, Collection[str | None]], tuple[list[Edit], list[Kept]]]


def _hanging(run: Run) -> set[str | None]:
    return {finding.kernel for finding in run.findings if finding.kind == DEADLOCK}


@dataclass
class Session:
    program: Program
    first: Run
    latest: Run  # under the default schedule
    drafts: Drafts  # ahead of the latest run's only if they cannot be run
    hostile_failure: tuple[int, Run] | None = None
    kept: list[Kept] = field(default_factory=list)
    blind_spots: list[Kept] = field(default_factory=list)
    spared: set[str | None] = field(default_factory=set)  # kernels that a run showed to need their syncs

    @staticmethod
    def of(program: Program, *, minimize: bool) -> Session:
        first = program.run(Drafts())
        session = Session(program, first, first, first.drafts)
        session._repair()
        if session.is_clean and program.runs > 2:
            session._trim(rounds.tidying)
        if session.is_clean:
            session._tidy_waits()
        if session.is_clean and session.drafts.changed and not minimize:
            session.blind_spots = rounds.blind_spots(session.latest)
        if session.is_clean and minimize:
            session._try_without()
            session._trim(rounds.savings)
            session.kept += (Kept(*pair) for pair in trials.candidates(session.latest).items() if pair[1])
        if session.is_clean and session.drafts.changed:
            tried = ((seed, program.run(session.drafts, seed)) for seed in HOSTILE_SEEDS)
            session.hostile_failure = next((pair for pair in tried if not pair[1].is_clean), None)
        return session

    @property
    def is_checked(self) -> bool:
        return self.drafts is self.latest.drafts

    @property
    def is_clean(self) -> bool:
        return self.is_checked and self.latest.is_clean and not self.hostile_failure

    def _can_run(self, drafts: Drafts) -> bool:
        """Text that is in no file cannot be replaced by a draft. Its diff is then the session's result."""
        if all(source.encoding for source in drafts.changed):
            return True
        self.drafts = drafts
        return False

    def _repair(self) -> None:
        """A hint that makes its kernel hang is taken back, rather than patched with further syncs."""
        tries: Counter[Hashable] = Counter()
        for _ in range(_MOST_ROUNDS):
            given_up = {attempt for attempt, count in tries.items() if count >= _TRIES_PER_HINT}
            edits, hinted = rounds.repairs(self.latest, given_up)
            tries.update(set(map(rounds.attempt, hinted)))
            if not edits or not self._can_run(drafts := self.drafts.edited(edits)):
                return
            tried = self.program.run(drafts)
            hung = _hanging(tried) - _hanging(self.latest)
            if harmful := {rounds.attempt(finding) for finding in hinted if finding.kernel in hung}:
                tries.update(dict.fromkeys(harmful, _TRIES_PER_HINT))
            else:
                self.drafts, self.latest = drafts, tried

    def _news(self, tried: Run) -> list[Finding]:
        known = {finding.fingerprint for finding in self.latest.findings}
        return [finding for finding in tried.findings if finding.fingerprint not in known]

    def _tidy_waits(self) -> None:
        """Of the stream waits that were added, one may do another's job too. Only a run can tell."""
        waits, needless = trials.added_waits(self.latest), list[Location]()
        for wait in waits if 1 < len(waits) <= _MOST_TRIED_WAITS else ():
            tried = self.program.run(self.drafts.edited(trials.blanked([*needless, wait])))
            if tried.is_clean and not self._news(tried):
                needless.append(wait)
        if needless:
            self._delete(needless)

    def _delete(self, syncs: Iterable[Location]) -> None:
        self.drafts = self.drafts.edited(Edit.at("delete", sync) for sync in syncs)
        self.latest = self.program.run(self.drafts)

    def _try_without(self) -> None:
        syncs = {sync for sync, doubt in trials.candidates(self.latest).items() if not doubt}
        while syncs and all(os.path.isfile(sync.file) for sync in syncs):
            tried = self.program.run(self.drafts.edited(trials.blanked(syncs)))
            if tried.is_clean and not self._news(tried):
                self._delete(syncs)
                return
            self.latest.show_sources()
            syncs -= trials.called_for(self._news(tried), syncs) or syncs

    def _trim(self, trimming: Trimming) -> None:
        """A recording is a sample, so a run has the last word. A kernel that it faults is left as it was."""
        for _ in range(_MOST_ROUNDS):
            edits, self.kept = trimming(self.latest, self.spared)
            if not edits or not self._can_run(drafts := self.drafts.edited(edits)):
                return
            tried = self.program.run(drafts)
            faulted = {finding.kernel for finding in self._news(tried)}
            if tried.is_clean and not faulted:
                self.drafts, self.latest = drafts, tried
            else:
                self.spared |= faulted - self.spared or {sample.kernel for sample in self.latest.samples}
