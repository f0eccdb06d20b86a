"""Exports the operator of another module."""

from pad import pad_rows  # noqa: F401
