"""python bench/python_call.py [--mock]: the host's time for a call of the Python package, beside the launcher's own.

It needs PyTorch, nvcc and a built checkout. With --mock it needs no GPU: CPU tensors take the path of CUDA tensors,
and CUDA's launches do nothing.
"""

import argparse
import ctypes
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests" / "python")]

import kverify  # noqa: E402
import stand_ins  # noqa: E402
from kverify import _gpu, _torch  # noqa: E402

CALLS = 200  # too few to fill the stream's queue, where the host would wait
BATCHES = 101


def microseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(BATCHES):
        if _gpu.DEVICE_TYPE == "cuda":
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(times)


def launcher_time(kernel: kverify.Kernel, tensors: list[Any], scalars: list[Any]) -> float:
    """Through ctypes with its arguments ready, less the time of a call that does nothing."""
    output = kernel(*tensors, *scalars)
    *_, plan = _torch._OPERATORS[kernel._operator_name].gpu._plans.values()
    workspace = torch.empty(plan.constants[-1] + 256, dtype=torch.uint8, device=output.device)
    pointers = [each.data_ptr() for each in (*tensors, output)]
    stream = _gpu.current_stream(plan.device_index)
    words = plan.launcher.pack(*pointers, -(-workspace.data_ptr() // 256) * 256, stream, *scalars, *plan.constants)
    if plan.launcher.launch(words) != 0:
        sys.exit("error: the launch failed")
    return microseconds(partial(plan.launcher.launch, words)) - microseconds(partial(ctypes.CDLL(None).labs, words))


def measure(device: str) -> None:
    def ones(*shape: int, dtype: Any = torch.float32) -> Any:
        return torch.ones(shape, dtype=dtype, device=device)

    def row(title: str, own: float, call: Callable[[], object]) -> None:
        whole = microseconds(call)
        print(f"| {title} | {own:.1f} | {whole:.1f} | {whole - own:.1f} |")

    examples = ROOT / "examples"
    print("| Microseconds | Launcher | Call | More |\n|---|--:|--:|--:|")
    matmul, a = kverify.load(examples / "matmul.kv").matmul, ones(16, 16)
    own = launcher_time(matmul, [a, a], [])
    row("`matmul`", own, partial(matmul, a, a))
    row("`matmul` through the dispatcher", own, partial(matmul.op, a, a))
    rows = itertools.cycle([ones(count, 16) for count in range(1, 2000)])
    row("`matmul` with new shapes each time", own, lambda: matmul(next(rows), a))

    mlp, layers = kverify.load(examples / "mlp.kv").mlp, [a, a, ones(16), a, ones(16)]
    row("`mlp`", launcher_time(mlp, layers, []), partial(mlp, *layers))

    cache = ones(2, 1, 16, 64, dtype=torch.float16)
    tensors = [
        ones(1, 1, 64, dtype=torch.float16),
        cache,
        cache,
        ones(1, 1, dtype=torch.int32),
        ones(1, dtype=torch.int32),
    ]
    unchecked, checked = (
        kverify.load(examples / "paged_attention.kv", check_contents=checks).paged_attention for checks in (False, True)
    )
    own = launcher_time(unchecked, tensors, [1.0])
    row("`paged_attention` without the check of contents", own, partial(unchecked, *tensors, 1.0))
    row("`paged_attention` with it", own, partial(checked, *tensors, 1.0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mock", action="store_true", help="run without a GPU")
    uses_mock = parser.parse_args().mock
    os.environ["PATH"] = os.environ.get("KVERIFY_BUILD_DIR", str(ROOT / "build")) + os.pathsep + os.environ["PATH"]
    if not uses_mock and not torch.cuda.is_available():
        sys.exit("error: PyTorch sees no GPU; --mock measures the host's part without one")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        if uses_mock:
            os.environ["NVCC_APPEND_FLAGS"] = stand_ins.mock_runtime_flags(Path(folder))
            stand_ins.take_cpu_for_gpu()
        print(f"{'A mock' if uses_mock else torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
        measure(_gpu.DEVICE_TYPE)


if __name__ == "__main__":
    main()
