"""Finds and runs the `kverify` program, which alone proves, checks, emits and interprets."""

import enum
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kverify._errors import Error

BUNDLED = Path(__file__).parent / "native" / "bin" / "kverify"


class Status(enum.IntEnum):
    SUCCESS = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERNAL = 4


def find() -> str:
    found = str(BUNDLED) if BUNDLED.is_file() else shutil.which("kverify")
    if found is None:
        raise Error("this package came without the `kverify` program, and there is none on the PATH")
    return os.path.abspath(found)


def run(arguments: list[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    program = find()
    try:
        return subprocess.run(
            [program, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Error(f"cannot run {program}: {error.strerror}") from error


def complaint(finished: subprocess.CompletedProcess[str]) -> str:
    return finished.stderr.strip().removeprefix("error: ") or f"kverify ended with status {finished.returncode}"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="kverify-") as name:
        yield Path(name)


def run_on_certificate(
    command: str, certificate: bytes, options: list[str], folder: Path
) -> subprocess.CompletedProcess[str]:
    """The program checks the certificate each time, before it does anything with the kernel inside."""
    (folder / "kernel.kcert").write_bytes(certificate)
    return run([command, "kernel.kcert", *options], folder)


def emit(certificate: bytes, options: list[str]) -> str:
    with scratch_folder() as folder:
        finished = run_on_certificate("emit", certificate, options, folder)
    if finished.returncode != Status.SUCCESS:
        raise Error(complaint(finished))
    return finished.stdout
