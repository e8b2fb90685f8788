"""Calls with NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kverify import _interpreter
from kverify._dtypes import DTYPE_NAMES, NOT_IN_NUMPY
from kverify._errors import Error
from kverify._interface import Buffer, Interface, result
from kverify._interpreter import Array
from kverify._layout import Layout, plain_scalars, refuse, solve
from kverify._proved import Proved


def _dtype(buffer: Buffer) -> "np.dtype[Any]":
    name = DTYPE_NAMES[buffer.dtype]
    if buffer.dtype not in NOT_IN_NUMPY:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Error(f"`{buffer}` needs the package ml_dtypes, as NumPy has no {name}") from None
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def _layout(interface: Interface, buffer: Buffer, array: object) -> Layout:
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(
            f"{interface.name}: `{buffer.name}` is a {type(array).__name__}; "
            "give all buffers as NumPy arrays, or all as tensors"
        )
    if array.dtype.name != DTYPE_NAMES[buffer.dtype]:
        refuse(interface, f"`{buffer}` is given {array.dtype.name}, not {DTYPE_NAMES[buffer.dtype]}")
    if buffer.direction == "inout" and not array.flags.writeable:
        refuse(interface, f"`{buffer.name}` is read-only, and the kernel writes it")
    if not buffer.strides:
        return Layout(array.shape, ())
    if any(stride % array.itemsize for stride in array.strides):
        refuse(interface, f"the strides of `{buffer.name}` are not whole elements")
    return Layout(array.shape, tuple(stride // array.itemsize for stride in array.strides))


def _allocate(buffer: Buffer, layout: Layout) -> Array:
    dtype = _dtype(buffer)
    if not layout.strides:
        return np.empty(layout.shape, dtype)
    strides = [stride * dtype.itemsize for stride in layout.strides]
    memory = np.zeros(len(_interpreter.span(0, layout.shape, strides, dtype.itemsize)), np.uint8)
    return np.ndarray(layout.shape, dtype, memory, strides=strides)


def call(proved: Proved, arguments: Sequence[Any]) -> Any:
    interface = proved.interface
    given = list(zip(interface.inputs, arguments, strict=False))
    scalars = plain_scalars(interface, arguments[len(given) : len(given) + len(interface.asked)])
    launch = solve(interface, [_layout(interface, buffer, array) for buffer, array in given], scalars)
    _interpreter.check_apart(
        interface, [_interpreter.span(each.ctypes.data, each.shape, each.strides, each.itemsize) for _, each in given]
    )
    arrays = [array.astype(np.float32) if buffer.dtype in NOT_IN_NUMPY else array for buffer, array in given]
    contents = _interpreter.run(proved, arrays, launch)
    outputs = [_allocate(*each) for each in zip(interface.outputs, launch.outputs, strict=True)]
    for buffer, array in [*given, *zip(interface.outputs, outputs, strict=True)]:
        if buffer.direction != "in":
            array[...] = contents[buffer.name]
    return result(outputs)
