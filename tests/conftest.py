import compileall
import os
import shutil
import signal
import sys
import tempfile

import audit

import jumar
from jumar.base import options

audited = audit.audited
pytest_addoption = audit.add_options


def pytest_configure(config):
    config.addinivalue_line("markers", "unaudited: an op test that runs without the region audit")
    # The developer's own settings and cache must not decide a test. Workers share the controller's cache.
    if not hasattr(config, "workerinput"):
        for setting in options.SETTINGS:
            os.environ.pop(setting.variable, None)
        cache = os.environ["JUMAR_CACHE_DIR"] = tempfile.mkdtemp(prefix="jumar-tests-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
        _share_bytecode()
    # A background job starts with Ctrl-C ignored, and so would every program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    jumar.install()


def _share_bytecode():
    """Where writing bytecode is off, each Python that a test starts would compile Jumar's sources anew."""
    if sys.dont_write_bytecode:
        compileall.compile_dir(jumar.__path__[0], quiet=2)
