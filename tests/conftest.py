import os
import shutil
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
    jumar.install()
