"""What stands in for a GPU, in the tests and in bench/python_call."""

import operator
import os
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHIM = HERE.parent / "cuda" / "shim"
COMPILER = os.environ.get("CXX", "c++")
STREAM = 0x5EED

# It logs each compilation, and compiles for the CPU shim, so the kernels really run.
SHIM_NVCC = """#!/bin/sh
case $1 in
  --version) echo shim ;;
  --list-gpu-arch) echo compute_80 compute_90 ;;
  *)
    echo "$*" >>"${{SHIM_LOG:-/dev/null}}"
    set -- -std=c++20 -shared -fPIC -fvisibility=hidden -w -I {include}
    exec {compiler} "$@" -x c++ kernel.cu -x none {shim} -o kernel.so ;;
esac
"""


def shim_toolkit(folder):
    """Makes a folder for CUDA_HOME."""
    for part in ("bin", "include"):
        (folder / part).mkdir()
    (folder / "include" / "cuda_runtime.h").write_text(f'#include "{SHIM}/tensor_cores.hpp"\n')
    shim = folder / "scheduler.o"
    flags = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-c"]
    subprocess.run([COMPILER, *flags, SHIM / "scheduler.cpp", "-o", shim], check=True)
    paths = {"compiler": COMPILER, "include": folder / "include", "shim": shim}
    nvcc = folder / "bin" / "nvcc"
    nvcc.write_text(SHIM_NVCC.format(**{name: shlex.quote(str(path)) for name, path in paths.items()}))
    nvcc.chmod(0o755)
    return folder


def mock_runtime_flags(folder):
    """For NVCC_APPEND_FLAGS: the real nvcc compiles the code, and its launches go to mock_runtime.cpp."""
    mock = folder / "mock_runtime.o"
    subprocess.run([COMPILER, "-std=c++17", "-O1", "-fPIC", "-c", HERE / "mock_runtime.cpp", "-o", mock], check=True)
    wrapped = ("cudaLaunchKernelExC", "cudaGetSymbolAddress", "__cudaRegisterFunction")
    return f"{mock} " + " ".join(f"-Xlinker=--wrap={name}" for name in wrapped)


def take_cpu_for_gpu(set_attribute=setattr):
    """CPU tensors then take the path of CUDA tensors."""
    import torch

    from kverify import _gpu

    set_attribute(_gpu, "DEVICE_TYPE", "cpu")
    set_attribute(_gpu, "holds", operator.attrgetter("is_cpu"))
    set_attribute(_gpu, "current_device", lambda: None)
    set_attribute(_gpu, "current_stream", lambda index: STREAM)
    set_attribute(torch.cuda, "get_device_capability", lambda device: (9, 0))
