"""Certificates and compiled code on disk, shared between processes. It only saves time, and may be deleted."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kverify._errors import Error


def key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@contextmanager
def entry(kind: str, name: str) -> Iterator[Path]:
    """A folder that no other thread or process uses meanwhile. The lock ends with its holder, however that ends."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "kverify"
    folder = root / kind / name
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Code is loaded from here. Only the owner can do this.
        root.chmod(0o700)
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("a")
    except OSError as error:
        raise Error(f"cannot use the cache {root}: {error.strerror}; XDG_CACHE_HOME moves it") from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield folder
        finally:
            # A child that another thread forked meanwhile would otherwise keep it.
            fcntl.flock(lock, fcntl.LOCK_UN)


def store(source: Path, target: Path) -> None:
    """Into an entry that the caller holds. The file gets its name only once it is whole."""
    partial = target.with_suffix(".partial")
    shutil.copy(source, partial)
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    partial.replace(target)
