import dataclasses
import os

import pytest

import jumar
from jumar.base import options
from jumar.base.chip import CHIPS


def test_each_field_has_one_setting():
    fields = [field.name for field in dataclasses.fields(options.Options)]
    assert sorted(setting.field for setting in options.SETTINGS) == sorted(fields)


def test_each_chip_can_be_chosen():
    for name in CHIPS:
        with jumar.options(chip=name) as chosen:
            assert chosen.chip == name


@pytest.mark.parametrize(
    "variable, text, field, value",
    [
        ("JUMAR_CHECK", "warn", "check", "warn"),
        ("JUMAR_CHECK", "", "check", "error"),
        ("JUMAR_STRICT", "1", "strict", True),
        ("JUMAR_FIRST_NAN", "0", "first_nan", False),
        ("JUMAR_THREADS", "3", "threads", 3),
        ("JUMAR_SCHEDULE", "random:0", "schedule_seed", 0),
        ("JUMAR_TIMEOUT", "1.5", "timeout", 1.5),
        ("JUMAR_BREAK", "a b.py:3;k.py:4:AIV1", "breakpoints", ("a b.py:3", "k.py:4:AIV1")),
        ("JUMAR_WATCH", "out[3,17]", "watches", ("out[3,17]",)),
    ],
)
def test_variables_are_read_at_each_launch(monkeypatch, variable, text, field, value):
    options.current()
    monkeypatch.setenv(variable, text)
    assert getattr(options.current(), field) == value


@pytest.mark.parametrize(
    "variable, text",
    [
        ("JUMAR_CHECK", "yes"),
        ("JUMAR_STRICT", "maybe"),
        ("JUMAR_THREADS", "0"),
        ("JUMAR_THREADS", "1.5"),
        ("JUMAR_SCHEDULE", "random"),
        ("JUMAR_TIMEOUT", "nan"),
        ("JUMAR_TRACE", "trace.txt"),
        ("JUMAR_BREAK", "k.py"),
        ("JUMAR_WATCH", "out"),
    ],
)
def test_a_bad_variable_is_named_with_what_it_takes(monkeypatch, variable, text):
    with monkeypatch.context() as patch:
        patch.setenv(variable, text)
        with pytest.raises(options.OptionError, match=f"{variable} cannot be '{text}': expected"):
            options.current()


def test_overrides_nest_win_over_variables_and_end(monkeypatch):
    monkeypatch.setenv("JUMAR_TIMEOUT", "9")
    with jumar.options(schedule="random:4", watches=["a[0]", "b[1,2]"], timeout=None):
        with pytest.raises(KeyError), jumar.options(schedule_seed=None, strict=True) as inner:
            raise KeyError
        outer = options.current()
    assert (inner.schedule_seed, inner.strict, inner.watches) == (None, True, ("a[0]", "b[1,2]"))
    assert (outer.schedule_seed, outer.strict, outer.timeout) == (4, False, None)
    assert options.current().timeout == 9


def test_bad_overrides_are_refused():
    with pytest.raises(TypeError, match="no option 'thread'"), jumar.options(thread=1):
        pass
    with pytest.raises(ValueError, match="threads cannot be '-1'"), jumar.options(threads=-1):
        pass


@pytest.mark.parametrize("workers, threads", [("1", 8), ("3", 2), ("16", 1)])
def test_xdist_workers_share_the_cpus(monkeypatch, workers, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", workers)
    assert options.Options().threads == threads
