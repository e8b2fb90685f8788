"""Runs CUDA tensors in place, on the current stream. What depends on their layouts alone is worked out once."""

import operator
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.autograd.graph import increment_version

from kverify import _tensors
from kverify._interface import result
from kverify._launcher import Launcher
from kverify._layout import plain_scalars
from kverify._proved import Proved

DEVICE_TYPE = "cuda"
holds = operator.attrgetter("is_cuda")
_MOST_PLANS = 1024

# torch.cuda's own functions build an object for each call, which takes microseconds. A CPU build lacks these.
current_device: Any = getattr(torch._C, "_cuda_getDevice", None)
current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)


class _Plan(NamedTuple):
    launcher: Launcher
    device_index: int
    allocators: list[Callable[[], Any]]
    allocate_workspace: Callable[[], Any] | None
    constants: tuple[int, ...]


class GpuRunner:
    def __init__(self, proved: Proved) -> None:
        self._proved = proved
        self._interface = interface = proved.interface
        self._tensor_count = count = len(interface.inputs)
        self._scalars = slice(count, count + len(interface.asked))
        self._changed = [index for index, each in enumerate(interface.inputs) if each.direction == "inout"]
        self._shaping = [count + i for i, each in enumerate(interface.asked) if each.name in interface.layout_names]
        self._alignment = interface.workspace_alignment or 1
        self._launchers: dict[int, Launcher] = {}
        self._plans: dict[tuple[Any, ...], _Plan] = {}

    def run(self, arguments: Sequence[Any], tensors: Sequence[Any]) -> Any:
        """`tensors` are the first of the arguments."""
        key: tuple[Any, ...] = () if tensors else (self._device(arguments),)
        pointers = []
        for tensor in tensors:
            key += (tensor.shape, tensor.stride(), tensor.dtype, tensor.device)
            pointers.append(tensor.data_ptr())
        for index in self._shaping:
            key += (arguments[index],)
        plan = self._plans.get(key) or self._plan(key, arguments)
        launcher, device_index, allocators, allocate_workspace, constants = plan
        if device_index != current_device():
            with torch.cuda.device(device_index):
                return self.run(arguments, tensors)

        outputs = []
        for allocate in allocators:
            output = allocate()
            outputs.append(output)
            pointers.append(output.data_ptr())
        workspace_address = 0
        if allocate_workspace:
            # It is freed on return. PyTorch gives its memory only to later work in the same stream.
            workspace = allocate_workspace()
            workspace_address = -(-workspace.data_ptr() // self._alignment) * self._alignment
        scalars = arguments[self._scalars]
        try:
            words = launcher.pack(*pointers, workspace_address, current_stream(device_index), *scalars, *constants)
        except struct.error:
            plain_scalars(self._interface, scalars)
            raise
        status = launcher.launch(words)
        if status:
            launcher.fail(status, _tensors.admit(self._interface, tensors, scalars).values)
        for index in self._changed:
            increment_version(arguments[index])
        return result(outputs)

    def _device(self, arguments: Sequence[Any]) -> Any:
        device = _tensors.split(self._interface, arguments)[2]
        if self._tensor_count:
            return device
        # This starts CUDA, and turns "cuda" into the current device.
        return torch.empty(0, device=device).device

    def _plan(self, key: tuple[Any, ...], arguments: Sequence[Any]) -> _Plan:
        scalars = plain_scalars(self._interface, arguments[self._scalars])
        launch = _tensors.admit(self._interface, arguments[: self._tensor_count], scalars)
        device = self._device(arguments)
        if device.index not in self._launchers:
            major, minor = torch.cuda.get_device_capability(device)
            self._launchers[device.index] = Launcher(self._proved, 10 * major + minor)
        launcher = self._launchers[device.index]
        constants = launcher.constants(launch)
        workspace = partial(torch.empty, constants[-1] + self._alignment - 1, dtype=torch.uint8, device=device)
        allocators = _tensors.allocators(self._interface, launch, device)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = plan = _Plan(
            launcher, device.index, allocators, workspace if constants[-1] else None, constants
        )
        return plan
