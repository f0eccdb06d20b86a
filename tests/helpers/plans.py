"""Switches of the machine that no option reaches."""

from dataclasses import replace

from jumar import machine


def with_plan(monkeypatch, **changes):
    monkeypatch.undo()
    run = machine.run
    monkeypatch.setattr(machine, "run", lambda plan: run(replace(plan, **changes)))
