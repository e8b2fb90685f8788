"""Runs a launch on the CPU, through `kverify run`."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kverify import _program
from kverify._dtypes import FLOATS
from kverify._errors import Error
from kverify._interface import Interface, Value
from kverify._layout import Launch, refuse
from kverify._program import Status
from kverify._proved import Proved

Array = NDArray[Any]

_REFUSAL = "the contract refuses this launch: "
# From here on a scalar rounds to infinity, as it does on a GPU. The command line would call that a mistake.
_OVERFLOWS = {"f16": 2.0**16 - 2.0**4, "bf16": 2.0**128 - 2.0**119, "f32": 2.0**128 - 2.0**103}


def check_apart(interface: Interface, spans: Sequence[range]) -> None:
    """The interpreter works on copies, so it would not see the overlap for which a launcher refuses these addresses."""
    for (first, a), (second, b) in itertools.combinations(zip(interface.inputs, spans, strict=True), 2):
        if "inout" in (first.direction, second.direction) and max(a.start, b.start) < min(a.stop, b.stop):
            refuse(interface, f"`{first.name}` and `{second.name}` overlap, and the kernel writes one of them")


def span(address: int, shape: Sequence[int], byte_strides: Sequence[int], itemsize: int) -> range:
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, byte_strides, strict=True)]
    low, high = sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)
    return range(0) if 0 in shape else range(address + low, address + high + itemsize)


def _value_text(value: Value, number: Any) -> str:
    if value.dtype not in FLOATS:
        return str(int(number))
    return repr(math.copysign(math.inf, number) if abs(number) >= _OVERFLOWS.get(value.dtype, math.inf) else number)


def run(proved: Proved, arrays: Sequence[Array], launch: Launch) -> dict[str, Array]:
    """Gives the new contents of each written buffer, dense. A type that NumPy lacks comes and goes as float32."""
    interface = proved.interface
    written = [each.name for each in interface.inputs + interface.outputs if each.direction != "in"]
    options = ["--device=cpu"]
    for each in interface.arguments:
        if isinstance(each, Value):
            options.append(f"--arg={each.name}={_value_text(each, launch.values[each.name])}")
    options += [f"--out={name}=out{index}.npy" for index, name in enumerate(written)]
    with _program.scratch_folder() as folder:
        for index, (buffer, array) in enumerate(zip(interface.inputs, arrays, strict=True)):
            np.save(folder / f"in{index}.npy", array)
            options.append(f"--in={buffer.name}=in{index}.npy")
        finished = _program.run_on_certificate("run", proved.certificate, options, folder)
        if finished.returncode == Status.SUCCESS:
            return {name: np.load(folder / f"out{index}.npy") for index, name in enumerate(written)}
    complaint = _program.complaint(finished)
    if _REFUSAL in complaint:
        refuse(interface, complaint.partition(_REFUSAL)[2])
    raise Error(f"{interface.name}: {complaint}")
