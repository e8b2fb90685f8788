"""Kernels as operators of `torch.library`."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.nn import Parameter
from torch.overrides import has_torch_function

from kverify import _autograd, _gpu, _tensors
from kverify._dtypes import FLOATS
from kverify._errors import Error
from kverify._interface import Interface
from kverify._layout import plain_scalars
from kverify._proved import KNOWN, Proved

_LIBRARY = torch.library.Library("kverify", "FRAGMENT")
_DEFINING = threading.RLock()


def _schema(interface: Interface) -> str:
    types = [f"Tensor(a{i}!)" if each.direction == "inout" else "Tensor" for i, each in enumerate(interface.inputs)]
    types += [
        "bool" if each.dtype == "bool" else "float" if each.dtype in FLOATS else "SymInt" for each in interface.asked
    ]
    types += [] if interface.inputs else ["Device"]
    parameters = ", ".join(f"{kind} {name}" for kind, name in zip(types, interface.parameters, strict=True))
    results = ", ".join(["Tensor"] * len(interface.outputs))
    return f"({parameters}) -> {results if len(interface.outputs) == 1 else f'({results})'}"


class _Operator:
    def __init__(self, proved: Proved) -> None:
        self.proved = proved
        self.tensor_count = len(proved.interface.inputs)
        self.gpu = _gpu.GpuRunner(proved)
        interface, name = proved.interface, proved.operator_name
        # The strides that the fake implementation saw must be those that the compiled graph passes.
        strides = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
        _LIBRARY.define(name + _schema(interface), tags=(torch.Tag.pt2_compliant_tag, strides))
        self.overload = getattr(torch.ops.kverify, name).default
        _LIBRARY.impl(name, self.run, "CompositeExplicitAutograd")
        torch.library.register_fake(self.overload, partial(_tensors.run_fake, interface), lib=_LIBRARY)
        backward = proved.backward
        gradient = _autograd.Gradient(interface, backward.interface if backward else None, self.run_backward)
        _LIBRARY.impl(name, _autograd.autograd_kernel(interface, self.overload, gradient), "Autograd")

    def run_backward(self, arguments: Sequence[Any]) -> Any:
        assert self.proved.backward
        return call(self.proved.backward.operator_name, arguments)

    def run(self, *arguments: Any) -> Any:
        device = _tensors.split(self.proved.interface, arguments)[2]
        if device.type == _gpu.DEVICE_TYPE:
            return self.gpu.run(arguments, arguments[: self.tensor_count])
        if device.type == "meta":
            return _tensors.run_fake(self.proved.interface, *arguments)
        if device.type != "cpu":
            raise Error(f"{self.proved.interface.name}: tensors must be on the CPU or a CUDA device, not on {device}")
        return _tensors.run_on_cpu(self.proved, arguments)

    def dispatch(self, arguments: Sequence[Any]) -> Any:
        """Through PyTorch's dispatcher, with this package's messages for what that would refuse."""
        interface = self.proved.interface
        for buffer, tensor in zip(interface.inputs, arguments, strict=False):
            if not isinstance(tensor, Tensor | torch.fx.Proxy):
                raise TypeError(
                    f"{interface.name}: `{buffer.name}` is a {type(tensor).__name__}; "
                    "give all buffers as NumPy arrays, or all as tensors"
                )
        scalars = arguments[self.tensor_count : self.tensor_count + len(interface.asked)]
        if not any(
            isinstance(each, torch.SymInt | torch.SymFloat | torch.SymBool | torch.fx.Proxy) for each in scalars
        ):
            device = () if self.tensor_count else (torch.device(arguments[-1]),)
            arguments = (*arguments[: self.tensor_count], *plain_scalars(interface, scalars), *device)
        return self.overload(*arguments)


_OPERATORS: dict[str, _Operator] = {}


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _define(name: str) -> str:
    """torch.compile runs this rather than tracing it, so the first call of a kernel may be a compiled one."""
    with _DEFINING:
        if name not in _OPERATORS:
            _OPERATORS[name] = _Operator(KNOWN[name])
    return name


def overload(name: str) -> Any:
    return getattr(torch.ops.kverify, _define(name)).default


def call(name: str, arguments: Sequence[Any]) -> Any:
    if is_compiling():
        return overload(name)(*arguments)
    operator = _OPERATORS.get(name) or _OPERATORS[_define(name)]
    # The dispatcher takes longer than a launch, so it is left out where it would do nothing but call run().
    tensors = arguments[: operator.tensor_count]
    for tensor in tensors:
        kind = type(tensor)
        if (
            (kind is not Tensor and kind is not Parameter)
            or tensor.is_neg()
            or (tensor.requires_grad and is_grad_enabled())
        ):
            return operator.dispatch(arguments)
    if (
        not tensors
        or not _gpu.holds(tensors[0])
        or has_torch_function(tensors)
        or _len_torch_dispatch_stack()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
    ):
        return operator.dispatch(arguments)
    return operator.gpu.run(arguments, tensors)
