"""Object code on disk, keyed by all that went into it. A cache that cannot be used is only slower."""

from __future__ import annotations

import contextlib
import hashlib
import os
import random
import tempfile
from pathlib import Path

MAX_BYTES = 512 << 20
_SHELVES = 16  # an entry's shelf is the first digit of its key, so a write trims only a small folder
_TRIMS_PER_FILL = 64
_DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    chosen = os.environ.get("JUMAR_CACHE_DIR")
    if not chosen:
        import platformdirs

        chosen = platformdirs.user_cache_dir("jumar")
    return Path(chosen) / "objects"


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _path(key: str) -> Path:
    return directory() / key[0] / key


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def load(key: str) -> bytes | None:
    path = _path(key)
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    seal, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if seal != _seal(key, code):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return code


def store(key: str, code: bytes) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(_seal(key, code) + code)
        os.replace(draft.name, path)
        # Listing a shelf is slow, so it is done about once for each share of its room that is written.
        if random.SystemRandom().random() * MAX_BYTES < len(code) * _SHELVES * _TRIMS_PER_FILL:
            _trim(path.parent)


def _trim(shelf: Path) -> None:
    """Removes what was used longest ago, and with it the drafts of writers that were killed."""
    entries = []
    for entry in os.scandir(shelf):
        with contextlib.suppress(OSError):
            entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    room = MAX_BYTES // _SHELVES
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
