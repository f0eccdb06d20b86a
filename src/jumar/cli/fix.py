"""`jumar fix`: add the syncs that a program lacks, or with --minimize also drop those it does not need."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import time
from collections import defaultdict

from jumar.base import options
from jumar.cli import flags, run
from jumar.findings import exit_status, report, terminal
from jumar.findings.finding import DEADLOCK, RACE, counted
from jumar.fix.runs import Program, Run
from jumar.fix.session import Session
from jumar.timeline.estimate import microseconds

_OPTIONS = ("baseline", "strict", "default_blocks", "chip", "threads", "timeout")
_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--diff", action="store_true", help="print the changes, and write no file")
    parser.add_argument(
        "--minimize", action="store_true", help="also remove needless syncs, and narrow bar_all"
    )
    flags.add_option_flags(parser, _OPTIONS)
    run.add_program_arguments(parser)


def main(args: argparse.Namespace) -> int:
    command, started = run.python_command(args), time.time()
    if "--diff" in command and not args.diff and args.script[:1] != ["--"]:
        raise options.OptionError(
            "--diff stands after the program, so files would be written. Put it right after `jumar fix`; "
            "or, if it is the program's own option, put -- before the program"
        )
    os.environ.update(flags.option_variables(args))
    if baseline := options.current().baseline:
        try:
            report.fingerprints(baseline)
        except ValueError as error:
            raise options.OptionError(str(error)) from None
    run.switch_on()
    exit_status.leave_run()
    for ending in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)  # so that the program is ended too
    try:
        session = Session.of(Program(command, os.environ), minimize=args.minimize)
    except KeyboardInterrupt:
        _say("interrupted; no file was changed")
        return _INTERRUPTED
    _print_diff(session)
    _explain(session)
    sources = session.drafts.changed
    obstacles = [
        (source, source.obstacle(started)) for source in sources if not (args.diff and source.encoding)
    ]
    for source, obstacle in obstacles:
        if obstacle:
            _say(f"{source.name} {obstacle}, so apply the diff yourself")
    if not session.is_clean or any(obstacle for _, obstacle in obstacles):
        _say("no file was changed")
        return exit_status.FAILED
    if not sources:
        _say(f"nothing to change (launches: {len(session.latest.cycles):,})")
    elif not args.diff:
        session.drafts.write()
        _say(f"wrote {', '.join(source.name for source in sources)}")
    return 0


def _say(text: str) -> None:
    sys.stdout.flush()
    print(f"jumar fix: {text}", file=sys.stderr)


def _print_diff(session: Session) -> None:
    """In each file's own encoding and line ends, so that `patch` takes it. A terminal gets text."""
    for source in session.drafts.changed:
        for line in source.diff():
            if sys.stdout.isatty():
                print(line.rstrip("\r\n"))
            else:
                is_name = line.startswith(("--- ", "+++ ")) and source.name in line
                encoding = (source.encoding or "utf-8").removesuffix("-sig")
                sys.stdout.buffer.write(os.fsencode(line) if is_name else line.encode(encoding))
    sys.stdout.flush()


def _explain(session: Session) -> None:
    if not session.is_checked:
        _say("the diff is judged on a recording of the launches; the edited program could not be run")
        return
    seed, latest = session.hostile_failure or (None, session.latest)
    where = " (line numbers are those after the diff)" if session.drafts.changed else ""
    shown = [each for each in latest.findings if each.is_error or each.kind == RACE]
    for group in terminal.by_fix(shown):
        terminal.show(*group)
    if shown:
        _say(f"cannot fix the above: {terminal.tally(shown)}{where}")
    if others := len(latest.findings) - len(shown):
        _say(f"`jumar run` lists {counted(others, 'other warning')}")
    if latest.status:
        schedule = "" if seed is None else f" under --schedule random:{seed}"
        _say(f"the program fails{schedule}, with status {latest.status}. Its output ends:\n{latest.output}")
    kept: dict[tuple[str, str], list[str]] = defaultdict(list)
    for statement, reason in session.kept:
        kept[os.path.relpath(statement.file), reason].append(str(statement.line))
    for (file, reason), lines in kept.items():
        _say(f"left alone in {file}, as {reason}: line{'s' * (len(lines) > 1)} {', '.join(lines)}")
    for statement, reason in session.blind_spots:
        _say(f"other launches may need more syncs: in {os.path.relpath(statement.file)}, {reason}")
    for kernel in sorted(filter(None, session.spared)):
        _say(f"left {kernel} alone, as the program was not clean with fewer syncs")
    if session.is_clean and session.drafts.changed:
        _say(f"clean after {counted(session.program.runs, 'run')}, under hostile schedules too")
        if session.latest.cycles:
            _say(_times(session.first, session.latest))


def _times(first: Run, latest: Run) -> str:
    before, after = (f"{microseconds(sum(each.cycles)):,.2f} us" for each in (first, latest))
    hung = any(finding.kind == DEADLOCK for finding in first.findings)
    if hung or len(first.cycles) != len(latest.cycles):
        return f"estimated time: {after}; before, the program {'hung' if hung else 'stopped early'}"
    return f"estimated time: {before} before{'' if first.is_clean else ' (with its races)'}, {after} after"
