"""Breakpoints, watches and the search for the first NaN.

Each is a probe: code that is added to a kernel only on request, and that calls a Python hook when it has
something to show. Hooks find their launch's state in its `Session`.
"""
