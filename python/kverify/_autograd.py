"""What autograd does with an operator: a gradient is computed or refused, and never left out."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

from kverify import _tensors
from kverify._backward import Role, wire
from kverify._dtypes import FLOATS
from kverify._interface import Interface


def _raise(gradient: Any, shape: Sequence[int], dtype: Any, reason: str) -> NoReturn:
    raise RuntimeError(reason)


# torch.compile traces a backward that may never run, so the error waits in an operator.
_LIBRARY = torch.library.Library("kverify", "FRAGMENT")
_LIBRARY.define("_no_gradient(Tensor gradient, SymInt[] shape, ScalarType dtype, str reason) -> Tensor")
_LIBRARY.impl("_no_gradient", _raise, "CompositeExplicitAutograd")
torch.library.register_fake(
    "kverify::_no_gradient", lambda gradient, shape, dtype, reason: gradient.new_empty(shape, dtype=dtype), lib=_LIBRARY
)


class Gradient:
    """Runs a backward kernel, if there is one."""

    def __init__(self, forward: Interface, backward: Interface | None, run: Callable[[Sequence[Any]], Any]) -> None:
        self._forward, self._backward, self._run = forward, backward, run
        self._wires = wire(forward, backward) if backward else {}
        self._saved = [each.forward for each in self._wires.values() if each.role is Role.SAVED]

    def save(self, context: Any, arguments: Sequence[Any], result: Any) -> None:
        forward = self._forward
        tensors, scalars, _ = _tensors.split(forward, arguments)
        outputs = result if isinstance(result, tuple) else (result,)
        named = dict(zip((each.name for each in forward.inputs + forward.outputs), (*tensors, *outputs), strict=True))
        context.save_for_backward(*(named[name] for name in self._saved))
        context.shapes = {name: tensor.shape for name, tensor in named.items()}
        if self._backward and self._backward.asked:
            context.values = _tensors.admit(forward, tensors, scalars).values
        # None then tells an output that the loss does not depend on.
        context.set_materialize_grads(False)

    def backward(self, context: Any, *gradients: Any) -> tuple[Any, ...]:
        forward, backward = self._forward, self._backward
        results: list[Any] = [None] * len(context.needs_input_grad)
        pairs = zip(forward.outputs, gradients, strict=True)
        incoming = {buffer.name: each for buffer, each in pairs if each is not None and buffer.dtype in FLOATS}
        if not incoming:
            return tuple(results)
        unread = [name for name in incoming if (Role.INCOMING, name) not in self._wires.values()]
        outgoing = self._compute(backward, context, incoming) if backward and not unread else {}
        for index, buffer in enumerate(forward.inputs):
            if buffer.name in outgoing:
                results[index] = outgoing[buffer.name]
            elif context.needs_input_grad[index]:
                lacking = (*unread, buffer.name)[0]
                why = f"`{backward.name}` has no `d{lacking}`" if backward else "with_backward() gives it one"
                reason = f"`{forward.name}` has no gradient for `{buffer.name}`; {why}"
                shape, dtype = context.shapes[buffer.name], _tensors.dtype_of(buffer)
                results[index] = torch.ops.kverify._no_gradient(next(iter(incoming.values())), shape, dtype, reason)
        return tuple(results)

    def _compute(self, backward: Interface, context: Any, incoming: dict[str, Any]) -> dict[str, Any]:
        device = next(iter(incoming.values())).device
        saved = dict(zip(self._saved, context.saved_tensors, strict=True))
        tensors = []
        for buffer in backward.inputs:
            role, name = self._wires[buffer.name]
            tensor = saved[name] if role is Role.SAVED else incoming.get(name) if role is Role.INCOMING else None
            if tensor is None:
                tensor = torch.zeros(context.shapes[name], dtype=_tensors.dtype_of(buffer), device=device)
            # A gradient may have any strides: that of a sum is one element, expanded.
            tensors.append(tensor if role is Role.SAVED and buffer.strides else tensor.contiguous())
        returned = self._run((*tensors, *(context.values[each.name] for each in backward.asked)))
        tensors += [returned] if len(backward.outputs) == 1 else returned or ()
        wires = (self._wires[each.name] for each in backward.inputs + backward.outputs)
        return {name: tensor for (role, name), tensor in zip(wires, tensors, strict=True) if role is Role.OUTGOING}


def autograd_kernel(interface: Interface, overload: Any, gradient: Gradient) -> Callable[..., Any]:
    """torch.library's own takes no operator that changes a tensor, and gives zeros in forward mode."""
    changes_tensors = any(each.direction == "inout" for each in interface.inputs)

    def run(arguments: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return overload(*arguments)

    def forward(context: Any, *arguments: Any) -> Any:
        result = run(arguments)
        gradient.save(context, arguments, result)
        return result

    methods = {"forward": staticmethod(forward), "backward": staticmethod(gradient.backward)}
    function: Any = type(interface.name, (torch.autograd.Function,), methods)

    def kernel(*arguments: Any) -> Any:
        is_recorded = False
        for buffer, tensor in zip(interface.inputs, arguments, strict=False):
            if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
                raise RuntimeError(f"{interface.name}: `{buffer.name}` has a tangent, but a kernel has no forward mode")
            if tensor.requires_grad and torch.is_grad_enabled():
                is_recorded = True
                if changes_tensors:
                    raise RuntimeError(
                        f"{interface.name}: `{buffer.name}` requires a gradient, but a kernel that changes a buffer "
                        "in place has none; call it under torch.no_grad()"
                    )
        return function.apply(*arguments) if is_recorded and interface.outputs else run(arguments)

    return kernel
