import io

import pytest


@pytest.fixture
def typed(monkeypatch, capsys):
    """Sets what the user types at the prompts. It gives a function that returns what pdb has printed."""
    monkeypatch.setattr("pdb.set_trace", None)  # pytest's own would take the terminal back
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)

    def type_lines(*lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return lambda: capsys.readouterr().out

    return type_lines


@pytest.fixture
def stops(typed, monkeypatch):
    """The names in scope at each stop, which the user keeps before going on."""
    kept = []
    monkeypatch.setattr("builtins.keep", kept.append, raising=False)
    typed(*["keep(dict(locals()))", "c"] * 200)
    return kept
