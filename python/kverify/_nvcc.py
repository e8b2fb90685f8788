"""Compiles emitted code into a shared library, once for each certificate and target."""

import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

from kverify import _cache, _program
from kverify._errors import CompileError
from kverify._interface import Interface

# Only the entry points are visible, so that two libraries with kernels of one name cannot take each other's functions.
_FLAGS = ("--shared", "-std=c++17", "-O2", "-Xcompiler=-fPIC,-fvisibility=hidden")
_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")  # nvcc reads them itself


def _find() -> str:
    named = [os.path.join(root, "bin", "nvcc") for name in ("CUDA_HOME", "CUDA_PATH") if (root := os.environ.get(name))]
    for candidate in (*named, "nvcc", "/usr/local/cuda/bin/nvcc"):
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise CompileError("CUDA tensors need nvcc, which was not found; install the CUDA Toolkit, or set CUDA_HOME")


def _run(nvcc: str, arguments: list[str], folder: Path | None = None) -> str:
    finished = subprocess.run(
        [nvcc, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if finished.returncode != 0:
        raise CompileError(f"{nvcc} {' '.join(arguments)} failed:\n{finished.stderr}{finished.stdout}".strip())
    return finished.stdout


def _target_flag(nvcc: str, version: int) -> str:
    """A cubin for the device, or PTX if it is newer than this nvcc."""
    known = [
        int(each) for each in re.findall(r"compute_(\d+)", _run(nvcc, ["--list-gpu-arch"])) if int(each) <= version
    ]
    if not known:
        raise CompileError(f"{nvcc} cannot compile for sm_{version}")
    if max(known) < version:
        return f"-gencode=arch=compute_{max(known)},code=compute_{max(known)}"
    # The suffix opens the instructions that only this generation has.
    target = "90a" if version == 90 else str(version)
    return f"-gencode=arch=compute_{target},code=sm_{target}"


def load_library(interface: Interface, source: str, version: int) -> ctypes.CDLL:
    """`version` is the device's: 90 for sm_90."""
    nvcc = _find()
    variables = [os.environ.get(name, "") for name in _VARIABLES]
    if any("-ftz" in duty for duty in interface.duties) and re.search("fast.math|ftz[= ]+true", " ".join(variables)):
        raise CompileError(f"nvcc's variables would flush subnormals, which voids the proof of `{interface.name}`")
    build = _cache.key(source, _FLAGS, variables, _run(nvcc, ["--version"]))
    with _cache.entry("libraries", f"{interface.digest[:32]}-sm_{version}") as folder:
        library = folder / f"{build}.so"
        if not library.exists():
            with _program.scratch_folder() as scratch:
                (scratch / "kernel.cu").write_text(source, encoding="utf-8")
                _run(nvcc, [*_FLAGS, _target_flag(nvcc, version), "kernel.cu", "-o", "kernel.so"], scratch)
                _cache.store(scratch / "kernel.so", library)
        try:
            return ctypes.CDLL(str(library))
        except OSError as error:
            raise CompileError(f"{error}; delete the file to have it compiled again") from error
