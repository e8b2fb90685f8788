"""Checks and allocates PyTorch tensors, real or fake, and runs those of the CPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from kverify import _interpreter
from kverify._dtypes import DTYPE_NAMES, NOT_IN_NUMPY
from kverify._interface import Buffer, Interface, result
from kverify._layout import Launch, Layout, plain_scalars, refuse, solve
from kverify._proved import Proved


def dtype_of(buffer: Buffer) -> Any:
    return getattr(torch, DTYPE_NAMES[buffer.dtype])


def split(interface: Interface, arguments: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any], Any]:
    """The tensors, the scalars and the device."""
    count = len(interface.inputs)
    device = arguments[0].device if count else torch.device(arguments[-1])
    return arguments[:count], arguments[count : count + len(interface.asked)], device


def admit(interface: Interface, tensors: Sequence[Any], scalars: Sequence[Any]) -> Launch:
    layouts = []
    for buffer, tensor in zip(interface.inputs, tensors, strict=True):
        if tensor.device != tensors[0].device:
            first = interface.inputs[0].name
            refuse(interface, f"`{buffer.name}` is on {tensor.device}, but `{first}` is on {tensors[0].device}")
        if tensor.dtype != dtype_of(buffer):
            refuse(interface, f"`{buffer}` is given {tensor.dtype}, not {dtype_of(buffer)}")
        if not buffer.strides and not tensor.is_contiguous():
            refuse(interface, f"`{buffer.name}` is not contiguous; `.contiguous()` makes a copy that is")
        layouts.append(Layout(tensor.shape, tensor.stride() if buffer.strides else ()))
    return solve(interface, layouts, scalars)


def allocators(interface: Interface, launch: Launch, device: Any) -> list[Callable[[], Any]]:
    return [
        partial(torch.empty_strided, *layout, dtype=dtype_of(buffer), device=device)
        if layout.strides
        else partial(torch.empty, *layout.shape, dtype=dtype_of(buffer), device=device)
        for buffer, layout in zip(interface.outputs, launch.outputs, strict=True)
    ]


def run_fake(interface: Interface, *arguments: Any) -> Any:
    tensors, scalars, device = split(interface, arguments)
    return result([allocate() for allocate in allocators(interface, admit(interface, tensors, scalars), device)])


def _span(tensor: Any) -> range:
    strides = [stride * tensor.itemsize for stride in tensor.stride()]
    return _interpreter.span(tensor.data_ptr(), tensor.shape, strides, tensor.itemsize)


def run_on_cpu(proved: Proved, arguments: Sequence[Any]) -> Any:
    interface = proved.interface
    tensors, scalars, device = split(interface, arguments)
    launch = admit(interface, tensors, plain_scalars(interface, scalars))
    _interpreter.check_apart(interface, [_span(each) for each in tensors])
    arrays = [
        (each.float() if buffer.dtype in NOT_IN_NUMPY else each).numpy(force=True)
        for buffer, each in zip(interface.inputs, tensors, strict=True)
    ]
    contents = _interpreter.run(proved, arrays, launch)
    outputs = [allocate() for allocate in allocators(interface, launch, device)]
    for buffer, tensor in zip(interface.inputs + interface.outputs, [*tensors, *outputs], strict=True):
        if buffer.direction != "in":
            tensor.detach().copy_(torch.from_numpy(contents[buffer.name]))
        if buffer.direction == "inout":
            torch.autograd.graph.increment_version(tensor)
    return result(outputs)
