"""torch_attention.py SIZE: the seconds that PyTorch's fastest attention takes, without a mask and then causal.

The shapes and the timing are those of `ladder time SIZE`.
"""

import statistics
import sys
from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

HEADS, DEPTH = 32, 128
BATCHES, LAUNCHES = 9, 10


def seconds(launch: Callable[[], object]) -> float:
    times: list[float] = []
    for _ in range(BATCHES + 1):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(LAUNCHES):
            launch()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1e3 / LAUNCHES)
    return statistics.median(times[1:])


def fastest(length: int, is_causal: bool) -> float:
    q, k, v = (torch.empty(1, HEADS, length, DEPTH, dtype=torch.half, device="cuda").uniform_(-1, 1) for _ in range(3))
    times: dict[str, float] = {}
    for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        try:
            with sdpa_kernel(backend):
                times[backend.name] = seconds(
                    lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
                )
        except RuntimeError as error:
            print(f"{backend.name} did not run: {error}", file=sys.stderr)
    best = min(times, key=times.__getitem__)
    print(f"PyTorch {torch.__version__}, is_causal={is_causal}: {best} is fastest", file=sys.stderr)
    return times[best]


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("this PyTorch has no CUDA")
    print(*(fastest(int(sys.argv[1]), is_causal) for is_causal in (False, True)))
